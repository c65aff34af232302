package sql

import (
	"testing"

	"github.com/gridnode/gridnode/connect/sqldb"
)

func TestTimesAreReadWithEveryFormOfOffset(t *testing.T) {
	for text, want := range map[string]string{
		"2026-05-25 15:54:33":             "2026-05-25T15:54:33Z",
		"2026-05-25T15:54:33.25Z":         "2026-05-25T15:54:33.25Z",
		"2026-05-25 15:54:33-06":          "2026-05-25T21:54:33Z",
		"2026-05-25 15:54:33.5+05:30":     "2026-05-25T10:24:33.5Z",
		"1880-05-25 15:54:33-06:59:56":    "1880-05-25T22:54:29Z",
		"":                                "",
		"2026-05-25":                      "",
		"2026-02-30 15:54:33":             "",
		"2026-05-25 15:54:33Z1":           "",
		"2026-05-25 15:54:33+0530":        "",
		"2026-05-25 15:54:33+05:61":       "",
		"2026-05-25 15:54:33+05:00:00:00": "",
		"0044-03-15 12:00:00+00 BC":       "",
		"9999-12-31 23:00:00-06":          "",
	} {
		v, err := decodeTime(text, sqldb.Instant)
		if (err != nil) != (want == "") || err == nil && v.String() != want {
			t.Errorf("%q is read as %s, %v; want %q", text, v, err, want)
		}
	}
}
