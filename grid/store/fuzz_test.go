package store

import (
	"bytes"
	"log/slog"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/gridnode/gridnode/test/fuzzing"
)

// The stream is compressed here, since the fuzzer would never find its checksums.
func FuzzSnapshot(f *testing.F) {
	db, err := Open(f.TempDir(), nil, slog.New(slog.DiscardHandler))
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = db.Close() })
	f.Add(appendWrite(appendWrite(appendField(nil, []byte("head")), write{[]byte("key"), []byte("value")}), write{}))
	f.Add([]byte{0x80, 0x80, 0x80, 0x80, 0x01})
	f.Fuzz(func(t *testing.T, fields []byte) {
		var stream bytes.Buffer
		w := s2.NewWriter(&stream, s2.WriterConcurrency(1), s2.WriterBlockSize(snapshotBlock))
		_, _ = w.Write(fields)
		check(t, w.Close())
		// A member is believed about the length of a field, up to the limit.
		fuzzing.Within(t, len(fields), largestValue, func() {
			if stored, err := db.Receive(0, &stream); err == nil {
				if !bytes.Contains(fields, stored.Head) {
					t.Fatalf("the head %q was never sent", stored.Head)
				}
				stored.Space.Abandon()
			}
		})
	})
}
