package formats_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline/record"
)

// file is the whole file of one block.
func file(name string, b *record.Block) string {
	format, _ := formats.Choose(name, "")
	block, _ := format.Writer.Encode(nil, b)
	columns, _ := format.Writer.Widen(nil, block)
	var body, out bytes.Buffer
	_ = format.Writer.Body(&body, columns, block, true) // a buffer takes all
	if err := format.Join(&out, columns, []formats.Body{{Reader: &body, Columns: columns}}); err != nil {
		panic(err)
	}
	return out.String()
}

func TestFormulasStayText(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "@SUM(A1)": "'@SUM(A1)", "-2+3": "'-2+3", "+33 1 23": "'+33 1 23", "'=1": "''=1", "\t=1": "\"'\t=1\"",
		"-5": "-5", "+1.5e-3": "+1.5e-3", "-": "-", "a=b": "a=b", "'tis": "'tis",
	} {
		var b record.Block
		copy(b.Add(record.NewSchema("=n", "text"), 1), []record.Value{record.Int(-5), record.Text(text)})
		if got := file("csv", &b); got != "'=n,text\n-5,"+want+"\n" {
			t.Errorf("%q: got %q, want the cell %s", text, got, want)
		}
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	cell := rapid.StringOfN(rapid.RuneFrom([]rune("a1é \u00a0\t\r\n\"',;|=+-@")), 0, 5, -1)
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"csv", "tsv", "json", "jsonl"}).Draw(t, "format")
		fields := []string{"x", "y", "z"}[:rapid.IntRange(1, 3).Draw(t, "width")]
		shape, count := record.NewSchema(fields...), rapid.IntRange(1, 6).Draw(t, "rows")
		var b record.Block
		for range count {
			values := b.Add(shape, 0)
			for i := range values {
				values[i] = record.Text(cell.Draw(t, "cell"))
			}
		}
		text := file(name, &b)
		rows, err := read(name, text, schema(fields...), rapid.IntRange(1, 40).Draw(t, "size"), true)
		if err != nil || len(rows) != count {
			t.Fatalf("%q gave %q, %v", text, rows, err)
		}
		for i, r := range b.Records {
			if _, got, _ := strings.Cut(rows[i], " "); got != string(r.AppendJSON(nil)) {
				t.Fatalf("%q gave %s for %s", text, got, r.AppendJSON(nil))
			}
		}
		if name == "csv" {
			if strict, err := csv.NewReader(strings.NewReader(text)).ReadAll(); err != nil || len(strict) != count+1 {
				t.Fatalf("encoding/csv reads %q as %q, %v", text, strict, err)
			}
		}
	})
}

func TestCSVRefusesWhatHasNoRow(t *testing.T) {
	names := make([]string, formats.MaxColumns)
	for i := range names {
		names[i] = fmt.Sprint("k", i)
	}
	var b record.Block
	b.Add(record.NewSchema(), 1)
	b.Add(record.NewSchema(names...), 2)
	b.Add(record.NewSchema("more"), 3)
	format, _ := formats.Choose("csv", "")
	block, refused := format.Writer.Encode(nil, &b)
	if len(refused) != 2 || refused[0].Index != 0 || refused[1].Index != 2 {
		t.Errorf("refused %+v", refused)
	}
	if _, err := format.Writer.Widen([]string{"earlier"}, block); err == nil {
		t.Error("the header grew past the limit")
	}
}
