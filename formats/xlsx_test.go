package formats_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridnode/gridnode/pipeline/record"
)

func TestTextComesBackFromAWorkbook(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "02", "=1+1", "'", " ", "\t", "\r", "\n", "&", "<", "]]>", "_x0041", "_", "\x01", "😀", "\ufffe"})
	rapid.Check(t, func(t *rapid.T) {
		var b record.Block
		text := strings.Join(rapid.SliceOfN(piece, 0, 6).Draw(t, "text"), "")
		copy(b.Add(record.NewSchema("id", "text"), 2), []record.Value{record.Int(1), record.Text(text)})
		rows, err := read("xlsx", file("xlsx", &b), schema("id"), rapid.IntRange(1, 400).Draw(t, "size"), true)
		if want := "2 " + string(b.Records[0].AppendJSON(nil)); err != nil || len(rows) != 1 || rows[0] != want {
			t.Fatalf("got %q, %v\nwant %s", rows, err, want)
		}
	})
}
