package formats_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline/record"
)

func TestNoListOfRecordsIsLeftOut(t *testing.T) {
	const order = `<o><id>1</id><n>2</n></o>`
	options := schema("!id", "n")
	check(t, "xml", []readCase{
		{name: "a sibling with fewer fields", text: "<r>" + order + `<rush id="2"/></r>`, options: options, fault: "could be /r/o or /r/rush"},
		{name: "the same name elsewhere", text: "<r><a>" + order + `</a><b><o id="2"/></b></r>`, options: options, fault: "could be /r/a/o or /r/b/o"},
		{name: "a sibling that can be no record", text: "<r>" + order + `<sum n="2"/></r>`, options: options, want: `1 {"id":"1","n":"2"}`},
		{name: "a child", text: `<r><o id="1" n="2"><c id="3"/></o></r>`, options: options, want: `1 {"id":"1","n":"2","c":{"id":"3"}}`},
	})
	long := "<r><head><n>9</n></head>" + strings.Repeat(order, 50_000)
	for tail, want := range map[string]string{
		"<late>" + order + "</late>":                       "/r/late/o is not among the records",
		`<rush id="2"/>`:                                   "/r/rush is not among the records",
		"<end><count>2</count></end><head><n>9</n></head>": "<nil>",
	} {
		if _, err := read("xml", long+tail+"</r>", options, 1<<18, false); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s after the first MiB: got %v, want %s", tail, err, want)
		}
	}

	january, february, totals := rows{{"id", "n"}, {1, 5}}, rows{{"id"}, {2}}, rows{{"n"}, {5}}
	if got, err := read("xlsx", workbook(t, nil, february, january), options, 1<<10, false); !strings.Contains(fmt.Sprint(err), `["S0" "S1"]`) {
		t.Errorf("a sheet with fewer fields: got %q, %v", got, err)
	}
	if got, err := read("xlsx", workbook(t, nil, totals, january), options, 1<<10, false); err != nil || len(got) != 1 {
		t.Errorf("a sheet that can hold no record: got %q, %v", got, err)
	}
}

func TestAFailedExportIsNotAnEmptyList(t *testing.T) {
	oneOfSeveral := schema("!id")
	oneOfSeveral.MayBeEmpty = true
	check(t, "jsonl", []readCase{
		{name: "no bytes", options: schema("!id"), fault: "the file is empty"},
		{name: "a line end", text: "\r\n", options: schema("!id"), fault: "the file is empty"},
		{name: "nothing is required", options: schema("id")},
		{name: "one of several", options: oneOfSeveral},
		{name: "a message", format: "xml", text: "<error>Access denied</error>", fault: "has no list of records"},
		{name: "an empty list", format: "xml", text: "<os count='0'>\n</os>"},
	})
}

func TestAFileOfAnotherKindIsNamed(t *testing.T) {
	b := column(record.Text("a"))
	check(t, "csv", []readCase{
		{name: "gzip", text: file("csv.gz", b), fault: "compressed with gzip"},
		{name: "zstd", format: "jsonl", text: file("jsonl.zst", b), fault: "compressed with zstd"},
		{name: "a workbook", text: file("xlsx", b)[:40], fault: "`format: xlsx`"},
		{name: "Parquet", text: file("parquet", b)[:40], fault: "`format: parquet`"},
		{name: "tar", text: "in.csv\x00\x00\x00ustar\x00id,n\n1,2\n", fault: "line 1: the header holds a zero byte"},
	})
}

func TestAHeaderThatComesAgainIsNoRecord(t *testing.T) {
	for _, again := range []string{"\ufeffid,name", "\ufeff\"id\",\"name\"", "ID, Name"} {
		got, err := read("csv", "id,name\n1,a\n"+again+"\n2,name\n", formats.Options{}, 1<<10, false)
		if err != nil || len(got) != 3 || !strings.HasPrefix(got[1], "3! the row repeats the header") || strings.Contains(got[2], "!") {
			t.Errorf("%q: got %q, %v", again, got, err)
		}
	}
}

func TestXMLWithDecimalCommasHasNoUsualPoint(t *testing.T) {
	options := schema("price")
	options.Fields[0].Type = "decimal"
	format, _ := formats.Choose("xml", "")
	for other, want := range map[string]byte{`<o price="3,50"/>`: 0, "<o><price>3,50</price></o>": 0, `<o price="3.5" sizes="1,2"/>`: '.'} {
		reader, err := format.Open(strings.NewReader(`<r><o price="1.200"/>`+other+"</r>"), options, formats.Position{})
		must(t, err)
		chunk, err := reader.Next(1 << 10)
		must(t, err)
		var b record.Block
		if must(t, chunk.Parse(&b)); b.Records[0].Values[0].Mark() != want {
			t.Errorf("beside %s the mark is %q, want %q", other, b.Records[0].Values[0].Mark(), want)
		}
	}
}

func TestParquetTimesOfDayAndIntervals(t *testing.T) {
	var out bytes.Buffer
	w := parquet.NewWriter(&out, parquet.NewSchema("r", parquet.Group{"a": parquet.Time(parquet.Microsecond), "b": parquet.IntervalNode()}))
	_, err := w.WriteRows([]parquet.Row{{
		parquet.Int64Value((24 * time.Hour).Microseconds()).Level(0, 0, 0),
		parquet.FixedLenByteArrayValue([]byte{1, 0, 0, 0, 2, 0, 0, 0, 0xB9, 0x0B, 0, 0}).Level(0, 0, 1),
	}})
	must(t, err)
	must(t, w.Close())
	if got, err := read("parquet", out.String(), formats.Options{}, 1, false); fmt.Sprint(got, err) != `[1 {"a":"24:00:00","b":"P1M2DT3.001S"}] <nil>` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestJSONStringsAreReadAsCellsAre(t *testing.T) {
	options, decimal := schema("price", "tax"), record.TypeOf(record.KindDecimal)
	options.Fields[0].Type, options.Fields[1].Type = "decimal", "decimal"
	for _, c := range []struct {
		other string
		mark  byte
		want  string
	}{
		{`{"price": "3,50"}`, 0, "1200"},
		{`{"note":"a \" b","Price":"3,50"}`, 0, "1200"},
		{`{"pr\u0069ce":"1\u00a0200,5"}`, 0, "1200"},
		{"{\"price\":\n  \"3,50\"}", 0, "1200"},
		{`{"price":"3.5","sizes":"1,2"}`, 0, "1.200"},
		{`{"price":3.5}`, 0, "1.200"},
		{`{"price":"3,50"} {"price":"3.5"}`, 0, "could be"},
		{`{"tax":"3,50"}`, 0, "could be"},
		{`{"price":"3"}`, ',', "1200"},
	} {
		for _, name := range []string{"json", "jsonl"} {
			format, _ := formats.Choose(name, "")
			options.Decimal = c.mark
			reader, err := format.Open(strings.NewReader(`{"price":"1.200"}`+"\n"+c.other), options, formats.Position{})
			must(t, err)
			chunk, err := reader.Next(1 << 10)
			must(t, err)
			var b record.Block
			must(t, chunk.Parse(&b))
			got, err := decimal.Convert(b.Records[0].Values[0])
			if err == nil && got.String() != c.want || err != nil && (c.want != "could be" || !strings.Contains(err.Error(), c.want)) {
				t.Errorf("%s beside %s: got %s, %v; want %s", name, c.other, got, err, c.want)
			}
		}
	}
}

func TestAMergedCellIsReadOnce(t *testing.T) {
	merge := func(f *excelize.File) error {
		return errors.Join(f.MergeCell("S0", "A1", "C1"), f.MergeCell("S0", "A3", "A4"), f.MergeCell("S0", "B5", "C5"))
	}
	sheet := rows{{"Orders by region"}, {"region", "id", "n"}, {"North", 1, 5}, {nil, 2, 6}, {"South", 3}}
	want := `[3 {"region":"North","id":1,"n":5} 4 {"region":"","id":2,"n":6} 5 {"region":"South","id":3,"n":""}] <nil>`
	for _, options := range []formats.Options{{}, schema("region", "id")} {
		if got, err := read("xlsx", workbook(t, merge, sheet), options, 1<<10, true); fmt.Sprint(got, err) != want {
			t.Errorf("got %s, %v", got, err)
		}
	}
}

func TestASheetsTextCellsShowTheirDecimalMark(t *testing.T) {
	sheet := rows{{"a", "b", "c", "d"}, {"1.200", "1,200", "3,50", "1.200"}, {"3,50", "1,200.75", "3.5", 3.5}}
	format, _ := formats.Choose("xlsx", "")
	reader, err := format.Open(strings.NewReader(workbook(t, nil, sheet)), schema("a", "b"), formats.Position{})
	must(t, err)
	chunk, err := reader.Next(1 << 16)
	must(t, err)
	var b record.Block
	if must(t, chunk.Parse(&b)); string(b.DecimalMarks) != ",.\x00\x00" {
		t.Errorf("the marks are %q", b.DecimalMarks)
	}
}
