package formats_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline/record"
)

const twoRows = `2 {"id":"1","name":"a"}` + "\n" + `3 {"id":"2","name":"b"}`

func TestCSVWaysOfSaving(t *testing.T) {
	var cases []readCase
	for name, text := range map[string]string{
		"plain":                 "id,name\n1,a\n2,b\n",
		"CRLF":                  "id,name\r\n1,a\r\n2,b\r\n",
		"CR":                    "id,name\r1,a\r2,b\r",
		"mixed line ends":       "id,name\r\n1,a\r2,b\n",
		"no final line end":     "id,name\n1,a\n2,b",
		"byte order mark":       "\ufeff\"id\",name\n1,a\n2,b\n",
		"semicolons":            "id;name\n1;a\n2;b\n",
		"tabs":                  "id\tname\n1\ta\n2\tb\n",
		"bars":                  "id|name\n1|a\n2|b\n",
		"all quoted":            "\"id\";\"name\"\n\"1\";\"a\"\n\"2\";\"b\"\n\"\";\"\"",
		"spaces after commas":   "id, name\n1, a\n2, \"b\" \n",
		"spaces around names":   " id ,name \n1,a\n2,b\n",
		"trailing delimiters":   "id,name,,\n1,a,,\n2,b\n",
		"only rows trail":       "id,name\n1,a,\n2,b,\n",
		"blank and empty rows":  "id,name\n1,a\n2,b\n\n  \n,\n,,,\n",
		"UTF-16":                encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "id\tname\r\n1\ta\r\n2\tb\r\n"),
		"UTF-16 with big bytes": encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "id,name\n1,a\n2,b"),
	} {
		cases = append(cases,
			readCase{name: name, text: text, want: twoRows},
			readCase{name: name + " by schema", text: text, options: schema("!id", "name"), want: twoRows})
	}
	check(t, "csv", cases)
}

func encode(code encoding.Encoding, text string) string {
	encoded, _ := code.NewEncoder().String(text)
	return encoded
}

func TestCSVCells(t *testing.T) {
	check(t, "csv", []readCase{
		{name: "inch marks", text: "id,item\n1,12\" pipe\n2,3\" tap", want: `2 {"id":"1","item":"12\" pipe"}` + "\n" + `3 {"id":"2","item":"3\" tap"}`},
		{name: "a line break in a cell", text: "id,note\n1,\"a\n2,b\"\n3,c", want: `2 {"id":"1","note":"a\n2,b"}` + "\n" + `4 {"id":"3","note":"c"}`},
		{name: "CRLF and quotes in a cell", text: "a,b\r\n\"\"\"\r\n\"\"\",\"\"\r\n1,2", want: `2 {"a":"\"\r\n\"","b":""}` + "\n" + `4 {"a":"1","b":"2"}`},
		{name: "a quoted word first", text: "a,b\n\"Big\" Joe,1", want: `2 {"a":"\"Big\" Joe","b":"1"}`},
		{name: "text stays text", text: "id,zip,x\n9007199254740993,00501, NA ", want: `2 {"id":"9007199254740993","zip":"00501","x":" NA "}`},
		{name: "apostrophes", text: "a,b,c\n'tis,'-5,'=1+1", want: `2 {"a":"'tis","b":"'-5","c":"=1+1"}`},
		{name: "a quote that never closes", text: "id,item\n1,a\n2,\"b\n3,c\n", fault: "line 3: a quote opens a cell and never closes"},
		{name: "closed by a later cell", text: "id,item\n1,\"a\n2,\"b\"\n", fault: "line 2: a quote opens"},
		{name: "closed by an inch mark", text: "id,item\n1,\"a\n2,3\" tap\n", fault: "line 2: a quote opens"},
		{name: "an open quote in the header", text: "id,\"item\n1,a\n", fault: "line 1: a quote opens"},
		{name: "undoubled quotes", text: "a,b\n1,\"say \"hi\" now\"", want: `2! a quoted cell has a quote inside that is not doubled {"a":"1","b":"\"say \"hi\" now\""}`},
		{name: "ragged rows", text: "id,name\n1,a,x\n2\n3,c\nid,name", options: formats.Options{SkipRows: new(0)}, want: strings.Join([]string{
			`2! the row has 3 cells but the header has 2; a cell that holds ',' must be in quotes {"id":"1","name":"a","column_3":"x"}`,
			`3! the row has only 1 of the header's 2 cells {"id":"2"}`,
			`4 {"id":"3","name":"c"}`,
			`5! the row repeats the header {"id":"id","name":"name"}`}, "\n")},
		{name: "repeated names", text: "tag,tag,tag_2\nx,y,z", want: `2 {"tag":"x","tag_3":"y","tag_2":"z"}`},
		{name: "unnamed columns", text: ",column_1,a,\n1,2,3,4", want: `2 {"column_1_2":"1","column_1":"2","a":"3","column_4":"4"}`},
		{name: "an index column", text: ",a\n0,x\n1,y", want: `2 {"column_1":"0","a":"x"}` + "\n" + `3 {"column_1":"1","a":"y"}`},
		{name: "an empty file", text: ""},
		{name: "only a header", text: "id,name\n"},
	})
}

func TestCSVHeader(t *testing.T) {
	const record = ` {"id":"1","qty":"5"}`
	var cases []readCase
	for name, c := range map[string]struct{ text, row string }{
		"a title":             {"Stock report\n\nid,qty\n1,5", "4"},
		"a title with no gap": {"Stock report\nid,qty\n1,5", "3"},
		"a padded title":      {"Stock report;\n;\nid;qty\n1;5", "4"},
		"blank lines first":   {"\n\nid,qty\n1,5", "4"},
		"a sep line":          {"sep=:\nid:qty\n1:5", "3"},
	} {
		cases = append(cases,
			readCase{name: name, text: c.text, want: c.row + record},
			readCase{name: name + " by schema", text: c.text, options: schema("id", "qty"), want: c.row + record})
	}
	check(t, "csv", append(cases, []readCase{
		{name: "details above a wider table", text: "By,Ann\nOn,Monday\n\na,b,c,d\n1,2,3,4", want: `5 {"a":"1","b":"2","c":"3","d":"4"}`},
		{name: "details by schema", text: "Store,North\nid,qty\n1,5", options: schema("ID", "Qty"), want: "3" + record},
		{name: "details without one", text: "Store,North\nid,qty\n1,5", fault: `the header could be line 1 ("Store,North") or line 2 ("id,qty"): set ` + "`skip_rows` to 0 or 1"},
		{name: "details and a gap", text: "Year,2027\n\nid,qty\n1,5", fault: "line 1 (\"Year,2027\") or line 3"},
		{name: "skip_rows settles it", text: "Year,2027\n\nid,qty\n1,5", options: formats.Options{SkipRows: new(1)}, want: "4" + record},
		{name: "two headers", text: "id,qty\n1,5\n\nID,Qty\n2,6", options: schema("id", "qty"), fault: "line 1 (\"id,qty\") or line 4"},
		{name: "a value that is a field's name", text: "name,kind\nx,name", options: schema("name"), want: `2 {"name":"x","kind":"name"}`},
		{name: "such a value hides no rows", text: "a,b\nx,y\nz,name\nv,w", options: schema("name"), fault: "line 1 (\"a,b\") or line 3"},
		{name: "one column with commas", text: "name\nLee, Ann\nKay, Bo", fault: "the header could be line 1"},
		{name: "one column with some semicolons", text: "tags\na;b\nc\nd", want: `2 {"tags":"a;b"}` + "\n" + `3 {"tags":"c"}` + "\n" + `4 {"tags":"d"}`},
		{name: "words over numbers in one column", text: "name,qty\nAnn,none\nBo,3", want: `2 {"name":"Ann","qty":"none"}` + "\n" + `3 {"name":"Bo","qty":"3"}`},
		{name: "years as names", text: "land,2026,2027\nx,1,2", want: `2 {"land":"x","2026":"1","2027":"2"}`},
		{name: "digits in names of any script", text: "列1,列2\nx,y", want: `2 {"列1":"x","列2":"y"}`},
		{name: "no header", text: "1,Ann\n2,Bo", fault: `line 1: "1,Ann" looks like a record, not a header`},
		{name: "no header and text first", text: "Ann,3.50\nBo,4", options: schema("name"), fault: "set `skip_rows: 0`"},
		{name: "numbers as names", text: "0,1\n2,3", options: formats.Options{SkipRows: new(0)}, want: `2 {"0":"2","1":"3"}`},
		{name: "decimal commas", text: "id;price\n1;3,50\n2;1,20", want: `2 {"id":"1","price":"3,50"}` + "\n" + `3 {"id":"2","price":"1,20"}`},
		{name: "two delimiters fit", text: "a,b;c\n1,2;3", fault: "could be separated by ',' or by ';': set `delimiter`"},
		{name: "the schema picks one", text: "a,b;c\n1,2;3", options: schema("c"), want: `2 {"a,b":"1,2","c":"3"}`},
		{name: "delimiter picks one", text: "a,b;c\n1,2;3", options: formats.Options{Delimiter: ','}, want: `2 {"a":"1","b;c":"2;3"}`},
		{name: "the extension picks tabs", format: "tsv", text: "a,b\tc\n1,2\t3", want: `2 {"a,b":"1,2","c":"3"}`},
		{name: "a required column is missing", text: "id;name\n", options: schema("id", "!qty"), fault: `"qty"`},
		{name: "and the columns are listed", text: "id;name\n", options: schema("id", "!qty"), fault: `name`},
		{name: "an empty file lacks it too", text: "", options: schema("!qty"), fault: "empty"},
	}...))
}

func TestEncodings(t *testing.T) {
	const western = "name\nx\ncaf\xE9 \x80"
	check(t, "csv", []readCase{
		{name: "no guess", text: western, fault: "line 3: byte E9 is not UTF-8"},
		{name: "the key is named", text: "caf\xE9\n1", fault: "`encoding: windows-1252`"},
		{name: "with the key", text: western, options: formats.Options{Encoding: charmap.Windows1252}, want: `2 {"name":"x"}` + "\n" + `3 {"name":"café €"}`},
		{name: "a mark overrides it", text: "\ufeffa\né", options: formats.Options{Encoding: charmap.Windows1252}, want: `2 {"a":"é"}`},
		{name: "the wrong key", text: western, options: formats.Options{Encoding: japanese.ShiftJIS}, fault: "line 3: a byte here is no letter"},
		{name: "UTF-16 without its mark", text: "a\x00\n\x001\x00", fault: "encoding: utf-16le"},
		{name: "in JSON", format: "json", text: "[{},\n{\n\"a\":\"\xE9\"\n}]", fault: "line 3: byte E9"},
		{name: "in JSON Lines", format: "jsonl", text: "{}\n{\"a\":\"\xE9\"}", fault: "line 2: byte E9"},
	})
}

func TestDecimalMarks(t *testing.T) {
	format, _ := formats.Choose("csv", "")
	for _, c := range []struct {
		text    string
		decimal byte
		want    string
	}{
		{"a;b;c;d\n3,50;1.200;1.5;1.5\n1.200;7;1.200;2,5", 0, ",\x00.\x00"},
		{"a,b\n1.200,\"3,5\"", 0, ".,"},
		{"a;b\n1.200;7", ',', ",,"},
	} {
		reader, err := format.Open(strings.NewReader(c.text), formats.Options{Decimal: c.decimal}, formats.Position{})
		if err != nil {
			t.Fatal(err)
		}
		var b record.Block
		if chunk, err := reader.Next(1); err != nil || chunk.Parse(&b) != nil || string(b.DecimalMarks) != c.want {
			t.Errorf("%q: got %q, %v; want %q", c.text, b.DecimalMarks, err, c.want)
		}
	}
}
