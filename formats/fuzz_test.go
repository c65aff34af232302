package formats_test

import (
	"archive/zip"
	"encoding/csv"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/test/fuzzing"
)

// readEveryWay checks that where a file is cut, and whether it is opened again there, makes no difference.
func readEveryWay(t *testing.T, format, text string, size uint8) (rows []string, err error) {
	fuzzing.Frugal(t, len(text), func() { rows, err = read(format, text, formats.Options{}, 1<<20, false) })
	if _, ours := errors.AsType[*formats.Error](err); err != nil && !ours {
		t.Fatalf("%q fails as if a retry could help: %v", text, err)
	}
	cut, cutErr := read(format, text, formats.Options{}, 1+int(size), size%2 == 1)
	// A sheet is cut wherever a row seems to begin, so broken XML in it may be noticed only there.
	if (err == nil) != (cutErr == nil) && format != "xlsx" || err == nil && cutErr == nil && !slices.Equal(rows, cut) {
		t.Fatalf("%q whole: %q, %v\nin chunks of %d: %q, %v", text, rows, err, 1+int(size), cut, cutErr)
	}
	return rows, err
}

func fuzzFormat(f *testing.F, format string, seeds ...string) {
	for i, seed := range seeds {
		f.Add(seed, uint8(i))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) { _, _ = readEveryWay(t, format, text, size) })
}

func FuzzCSV(f *testing.F) {
	fuzzFormat(f, "csv", "a,b\r\n1,\"x\"\"\ny\"\r\n\n2,12\" pipe\n", "\ufeffsep=;\na;b\n1,5;x\n", "Report\n\na, b, c\n1, \"2\", 3\n4,5\r")
}

func FuzzJSON(f *testing.F) {
	fuzzFormat(f, "json", `[{"a":1,"b":"]\""}, 7, {"a":[{}]}]`, `{"n":2,"data":[{"a":"1,5"},{"a":null}]}`, "{\"a\":1}\n{\"a\":2}")
}

func FuzzJSONLines(f *testing.F) {
	fuzzFormat(f, "jsonl", "{\"a\":1}\r\n\n{\"a\":\n[2]\n{\"a\":\"\\n\"}")
}

func FuzzXML(f *testing.F) {
	fuzzFormat(f, "xml", `<?xml version="1.0"?><r xmlns:n="u"><o id="1"><n:a>x&amp;</n:a><b><![CDATA[<]]></b></o><!-- c --><o><b/><b>2</b></o></r>`)
}

func FuzzCSVAgreesWithTheLibrary(f *testing.F) {
	f.Add("x\"y", "1,\n2")
	f.Fuzz(func(t *testing.T, a, b string) {
		if !utf8.ValidString(a+" "+b) || strings.ContainsFunc(a+b, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			return
		}
		var file strings.Builder
		must(t, csv.NewWriter(&file).WriteAll([][]string{{"id", "a", "b"}, {"1", "x", "y"}, {"2", "x" + a, "y" + b}}))
		rows, err := read("csv", file.String(), formats.Options{Delimiter: ','}, 8, false)
		if err != nil || len(rows) != 2 {
			t.Fatalf("%q gave %q, %v", &file, rows, err)
		}
		var got struct{ A, B string }
		if _, object, _ := strings.Cut(rows[1], " "); json.Unmarshal([]byte(object), &got) != nil || got.A != "x"+a || got.B != "y"+b {
			t.Fatalf("%q gave %q", &file, rows)
		}
	})
}

// The parts are zipped here, since the fuzzer would never find their checksums.
func FuzzWorkbook(f *testing.F) {
	f.Add(`<row r="1"><c r="A1" t="s"><v>0</v></c><c r="B1" t="inlineStr"><is><t>b</t></is></c></row>`+
		`<row r="3"><c r="A3" s="1"><v>45000.5</v></c><c t="b"><f>1</f><v>1</v></c></row>`, `<si><r><t>a_x000D_</t></r></si>`, `d/m/yy "x"`)
	f.Fuzz(func(t *testing.T, rows, texts, style string) {
		const relation = `<Relationship Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/`
		var file strings.Builder
		archive := zip.NewWriter(&file)
		for name, text := range map[string]string{
			"_rels/.rels":     `<Relationships>` + relation + `officeDocument" Id="w" Target="xl/workbook.xml"/></Relationships>`,
			"xl/workbook.xml": `<workbook><sheets><sheet name="S" id="s"/></sheets></workbook>`,
			"xl/_rels/workbook.xml.rels": `<Relationships>` + relation + `worksheet" Id="s" Target="sheet.xml"/>` +
				relation + `sharedStrings" Id="t" Target="sharedStrings.xml"/>` + relation + `styles" Id="y" Target="styles.xml"/></Relationships>`,
			"xl/sheet.xml":         `<worksheet><sheetData>` + rows + `</sheetData></worksheet>`,
			"xl/sharedStrings.xml": `<sst>` + texts + `</sst>`,
			"xl/styles.xml": `<styleSheet><numFmts><numFmt numFmtId="164" formatCode='` + style +
				`'/></numFmts><cellXfs><xf/><xf numFmtId="164"/></cellXfs></styleSheet>`,
		} {
			part, err := archive.CreateHeader(&zip.FileHeader{Name: name})
			must(t, err)
			_, _ = part.Write([]byte(text))
		}
		must(t, archive.Close())
		got, err := readEveryWay(t, "xlsx", file.String(), uint8(len(rows)))
		if strings.HasSuffix(t.Name(), "seed#0") && len(got) != 1 {
			t.Fatalf("the seed is no workbook: %q, %v", got, err)
		}
	})
}
