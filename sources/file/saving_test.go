package file_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestEveryWayOfSavingTextGivesTheSameRecords(t *testing.T) {
	const schema = "schema: {id: {type: int, required: true}, price: decimal, day: date}"
	const want = `{"id":1,"price":1200.50,"day":"2027-02-13"} {"id":2,"price":3,"day":null}`
	samples := map[string]string{
		"a.csv":   "id;price;day\n1;1200.50;2027-02-13\n2;3;\n",
		"a.jsonl": `{"id":1,"price":"1200.50","day":"2027-02-13"}` + "\n" + `{"id":2,"price":3,"day":null}` + "\n",
		"a.json":  "[\n" + `{"id":1,"price":"1200.50","day":"2027-02-13"},` + "\n" + `{"id":2,"price":3,"day":null}` + "\n]\n",
		"a.xml":   "<?xml version='1.0'?>\n<all>\n<row id='1'><price>1200.50</price><day>2027-02-13</day></row>\n<row\nid=\"2\"><price>3</price><day/></row>\n</all>\n",
	}
	replace := func(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
	ways := map[string]func(string) string{
		"CRLF":                replace("\n", "\r\n"),
		"CR":                  replace("\n", "\r"),
		"blank lines":         replace("\n", "\n\n"),
		"no final line end":   strings.TrimSpace,
		"a byte order mark":   func(text string) string { return "\ufeff" + text },
		"capitals":            replace("id", "ID", "price", "Price"),
		"padded values":       replace("1200.50", " 1200.50 ", "2027-02-13", " 2027-02-13 "),
		"commas for grouping": replace("1200.50", "1,200.50"),
		"a German user's":     replace("1200.50", "1.200,50", "2027-02-13", "13.02.2027"),
		"UTF-16": func(text string) string {
			encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			must(t, err)
			return encoded
		},
	}
	for name, text := range samples {
		for way, save := range ways {
			out, violations, err := throughGate(t, folder(t, name, save(text)), "path: "+name, schema)
			if got := strings.Join(strings.Fields(out), " "); got != want || err != nil {
				t.Errorf("%s, %s: got %s, %q, %v", name, way, got, violations, err)
			}
		}
	}
}
