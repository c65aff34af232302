package databases

import (
	"fmt"
	"testing"
	"time"
)

func TestAStampFromTheFutureHidesNoRowWestOfUTC(t *testing.T) {
	on(t, func(_ *testing.T, d *database) {
		row := func(id int) string {
			return fmt.Sprintf("(%d, '%s')", id, time.Now().UTC().Add(-7*time.Hour).Format(time.DateTime))
		}
		f := d.follow("table: t, split: 2")
		f.adds(row(1)+", (2, '2999-01-01 00:00:00'), (3, NULL)", "1 2 3")
		f.adds(row(4), "4")
		f.adds("", "")
	})
}
