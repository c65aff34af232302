package formats_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"github.com/gridnode/gridnode/formats"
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

type (
	rows = [][]any
	// styled is a number with a number format.
	styled struct {
		value  float64
		format string
	}
	formula string
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// workbook has another library write the sheets S0, S1 and so on.
func workbook(t *testing.T, change func(*excelize.File) error, sheets ...rows) string {
	f := excelize.NewFile()
	for i, sheet := range sheets {
		name := fmt.Sprint("S", i)
		_, err := f.NewSheet(name)
		must(t, err)
		for y, row := range sheet {
			for x, value := range row {
				cell, _ := excelize.CoordinatesToCellName(x+1, y+1)
				switch v := value.(type) {
				case styled:
					style, _ := f.NewStyle(&excelize.Style{CustomNumFmt: &v.format})
					must(t, f.SetCellValue(name, cell, v.value))
					must(t, f.SetCellStyle(name, cell, cell, style))
				case formula:
					must(t, f.SetCellFormula(name, cell, string(v)))
				default:
					must(t, f.SetCellValue(name, cell, value))
				}
			}
		}
	}
	if change != nil {
		must(t, change(f))
	}
	out, err := f.WriteToBuffer()
	must(t, err)
	return out.String()
}

func TestWorkbooks(t *testing.T) {
	stock, other := rows{{"id", "qty"}, {1, 5}}, rows{{"note"}, {"x"}}
	const one = `2 {"id":1,"qty":5}`
	twice := rows{{"id", "qty"}, {}, {"id", "qty"}, {1, 5}}
	for name, c := range map[string]struct {
		sheets  []rows
		change  func(*excelize.File) error
		options formats.Options
		want    string
	}{
		"a title":            {sheets: []rows{{{"Stock report"}, {}, {"id", "qty"}, {1, 5}}}, want: `4 {"id":1,"qty":5}`},
		"a title, by schema": {sheets: []rows{{{"Store", "North"}, {" ID ", "Qty"}, {1}}}, options: schema("id", "qty"), want: `3 {"ID":1,"Qty":""}`},
		"two headers":        {sheets: []rows{twice}, options: schema("id", "qty"), want: `could be line 1 ("id,qty") or line 3`},
		"skip_rows":          {sheets: []rows{twice}, options: formats.Options{SkipRows: new(2)}, want: `4 {"id":1,"qty":5}`},
		"a margin":           {sheets: []rows{{{}, {nil, "id", "qty"}, {nil, 1, 5}, {nil, " "}}}, want: `3 {"id":1,"qty":5}`},
		"two sheets":         {sheets: []rows{other, stock}, want: `any of the sheets ["S0" "S1"]: set`},
		"the schema's sheet": {sheets: []rows{other, stock}, options: schema("id"), want: one},
		"a named sheet":      {sheets: []rows{other, stock}, options: formats.Options{Sheet: "s1"}, want: one},
		"an unknown sheet":   {sheets: []rows{stock}, options: formats.Options{Sheet: "x"}, want: `one of ["Sheet1" "S0"]`},
		"a hidden sheet":     {sheets: []rows{other, stock}, change: func(f *excelize.File) error { return f.SetSheetVisible("S0", false) }, want: one},
		"a missing column":   {sheets: []rows{{{"id"}}}, options: schema("!qty"), want: `no column "qty"`},
		"a formula":          {sheets: []rows{{{"id", "qty"}, {1, formula("1+1")}}}, want: "2! a formula has no stored result"},
		"numbers":            {sheets: []rows{{{"a", "b", "c", "d", "e"}, {0.30000000000000004, 1234.5599999999999, 1e-7, styled{501, "00000"}, styled{0.5, `0.0 "days";[Red]General`}}}}, want: `2 {"a":0.3,"b":1234.56,"c":0.0000001,"d":"00501","e":0.5}`},
		"dates":              {sheets: []rows{{{"a", "b", "c", "d"}, {styled{46421, "dd/mm/yyyy"}, time.Date(2027, 2, 3, 4, 5, 6, 0, time.UTC), styled{1.5, "[h]:mm"}, true}}}, want: `2 {"a":"2027-02-03","b":"2027-02-03T04:05:06","c":"36:00:00","d":true}`},
		"the calendar of 1904": {
			sheets: []rows{{{"a"}, {styled{44959, "d-mmm-yy"}}}}, want: `2 {"a":"2027-02-03"}`,
			change: func(f *excelize.File) error {
				return f.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)})
			},
		},
	} {
		data := workbook(t, c.change, c.sheets...)
		for _, size := range []int{1, 1 << 16} {
			rows, err := read("xlsx", data, c.options, size, true)
			if got := fmt.Sprint(rows, err); !strings.Contains(got, c.want) || len(rows) > 1 {
				t.Errorf("%s: got %s\nwant %s", name, got, c.want)
			}
		}
	}
}

func TestAnotherLibraryReadsAWorkbook(t *testing.T) {
	when := time.Date(2027, 2, 3, 4, 5, 6, 0, time.UTC)
	b := column(record.Text("=1+1"), record.Text("02"), record.Decimal(350, 2), record.Int(9007199254740993), record.Bool(true),
		record.Date(when), record.Timestamp(when), record.Date(when.AddDate(-200, 0, 0)))
	f, err := excelize.OpenReader(strings.NewReader(file("xlsx", b)))
	must(t, err)
	got, err := f.GetCols("Sheet1")
	if want := "[[v =1+1 02 3.5 9007199254740993 TRUE 2027-02-03 2027-02-03 04:05:06 1827-02-03]]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v", got, err)
	}
	if formula, _ := f.GetCellFormula("Sheet1", "A2"); formula != "" {
		t.Errorf("text became the formula %s", formula)
	}
}

func TestAWorkbookRefusesWhatASpreadsheetCannotOpen(t *testing.T) {
	format, _ := formats.Choose("xlsx", "")
	full := strings.Repeat("é", formats.MaxCellLength)
	if _, refused := format.Writer.Encode(nil, column(record.Text(full), record.Text(full+"x"))); len(refused) != 1 || refused[0].Index != 1 {
		t.Errorf("refused %+v", refused)
	}
	book, err := formats.NewWorkbook(io.Discard, nil)
	added := -1
	for ; err == nil; added++ {
		err = book.Add(nil)
	}
	if added != formats.MaxSheetRecords || !errors.Is(err, formats.ErrSheetFull) {
		t.Errorf("after %d rows: %v", added, err)
	}
}
