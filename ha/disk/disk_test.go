package disk

import (
	"log/slog"
	"syscall"
	"testing"
	"testing/synctest"
)

func TestAQuotaCountsAsAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, err := Open(t.Context(), t.TempDir(), Config{Floor: 1}, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		tries := 0
		err = g.Write(1, func() error {
			if tries++; g.Exhausted() || tries == 10 {
				return nil
			}
			return syscall.EDQUOT
		})
		if err != nil || tries == 10 || g.Exhausted() {
			t.Errorf("after %d tries: %v, and exhausted is %t", tries, err, g.Exhausted())
		}
	})
}
