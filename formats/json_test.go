package formats_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/formats"
)

const twoObjects = `1 {"id":1}` + "\n" + `2 {"id":2}`

func at(path string) formats.Options {
	var p formats.Path
	if err := p.UnmarshalText([]byte(path)); err != nil {
		panic(err)
	}
	return formats.Options{Records: &p}
}

func TestJSON(t *testing.T) {
	check(t, "json", []readCase{
		{name: "an array", text: `[{"id":1},{"id":2}]`, want: twoObjects},
		{name: "a mark and indentation", text: "\ufeff[\r\n {\r\n  \"id\": 1\r\n },\r\n {\"id\": 2}\r\n]\r\n", want: twoObjects},
		{name: "objects in a row", text: "{\"id\":1}\n{\"id\":2}\n", want: twoObjects},
		{name: "arrays in a row", text: `[{"id":1}] [] [{"id":2}]`, want: twoObjects},
		{name: "no items", text: "[]"},
		{name: "digits are kept", text: `{"a":9007199254740993,"b":1.50,"c":[1, 2]}`, want: `1 {"a":9007199254740993,"b":1.50,"c":[1,2]}`},
		{name: "a path", text: `{"x":{"data":[0]},"a":{"n":"]","data":[{"id":1},{"id":2}],"z":[{}]},"b":1}`, options: at("$.a.data"), want: twoObjects},
		{name: "a final wildcard", text: `{"data":[{"id":1},{"id":2}]}`, options: at("$.data[*]"), want: twoObjects},
		{name: "a wildcard over nothing", text: `{"data":[]}`, options: at("$.data[*]")},
		{name: "wildcards", text: `{"g":[{"r":[{"id":1}]},{},{"r":[{"id":2}]}]}`, options: at("$.g[*].r"), want: twoObjects},
		{name: "an object of records", text: `{"a":{"id":1},"b":{"id":2}}`, options: at("$.*"), want: twoObjects},
		{name: "an index", text: `[{"n":2},[{"id":1},{"id":2}],[{"id":3}]]`, options: at("$[1]"), want: twoObjects},
		{name: "a path that is not there", text: `{"error":"busy","items":[]}`, options: at("$.data"), fault: "nothing at `records: $.data`; the names found are [\"error\" \"items\"]"},
		{name: "a path to no records", text: `{"data":"none"}`, options: at("$.data"), fault: `records must be objects or an array of them, not`},
		{name: "a wrapper", text: `{"n":2,"result":{"all rows":[{"id":1}]}}`, fault: "set `records: $.result[\"all rows\"]`"},
		{name: "one record on request", text: `{"lines":[{"id":1}]}`, options: at("$"), want: `1 {"lines":[{"id":1}]}`},
		{name: "one record by schema", text: `{"id":1,"lines":[{}]}`, options: schema("id"), want: `1 {"id":1,"lines":[{}]}`},
		{name: "items that are no records", text: `[7,{"a":1,"a":2},{"id":1}]`, want: `1! a record must be a JSON object, not 7 7` + "\n" +
			`2! the field "a" appears twice "{\"a\":1,\"a\":2}"` + "\n" + `3 {"id":1}`},
		{name: "cut short", text: "[{\"id\":1},\n{\"id\":2}", fault: "line 2: not valid JSON: it ends in the middle"},
		{name: "cut short after the records", text: `{"data":[{"id":1}],"n":`, options: at("$.data"), fault: "it ends in the middle"},
		{name: "a trailing comma", text: "[\n{\"id\":1},\n{\"id\":2},\n]", fault: "line 3: not valid JSON: invalid character ','"},
		{name: "the text at a fault", text: `[{"id":1},{"id":NaN}]`, fault: `near ",{\"id\":NaN`},
		{name: "a comment", text: "// export\n[]", fault: "line 1: not valid JSON: invalid character '/'"},
		{name: "text after the end", text: "[{\"id\":1}]\nx", fault: "line 2: not valid JSON"},
		{name: "an empty file", text: " \n", fault: "the file is empty"},
	})
}

func TestJSONLines(t *testing.T) {
	check(t, "jsonl", []readCase{
		{name: "LF", text: "{\"id\":1}\n{\"id\":2}", want: twoObjects},
		{name: "marks and CRLF", text: "\ufeff{\"id\":1}\r\n\ufeff{\"id\":2}\r\n\r\n", want: twoObjects},
		{name: "CR", text: "{\"id\":1}\r{\"id\":2}\r", want: twoObjects},
		{name: "an array", text: "[{\"id\":1},\n{\"id\":2}]", want: twoObjects},
		{name: "indented objects", text: "{\n \"id\": 1\n}\n{\n \"id\": 2\n}", want: twoObjects},
		{name: "a page on each line", text: "{\"d\":[{\"id\":1}]}\n{\"d\":[{\"id\":2}]}", options: at("$.d"), want: twoObjects},
		{name: "a broken line spoils no other", text: "{\"id\":\n  \n{\"id\":2}", want: `1! not valid JSON: it ends in the middle of a value, as if cut short "{\"id\":"` + "\n" + `3 {"id":2}`},
		{name: "an empty file", text: ""},
	})
}

func TestJSONPassesValuesOfAnySize(t *testing.T) {
	item := fmt.Sprintf("%q,", strings.Repeat("x", 1000))
	text := `{"log":[` + strings.Repeat(item, formats.MaxRecordBytes/900) + `0],"data":[{"id":1},{"id":2}]}`
	if rows, err := read("json", text, at("$.data"), 1<<16, true); err != nil || strings.Join(rows, "\n") != twoObjects {
		t.Errorf("got %q, %v", rows, err)
	}
}

func TestPathsThatNeedTheWholeValueAreRefused(t *testing.T) {
	for _, path := range []string{"data", "$..data", "$.data[-1]", "$.data[?@.ok]", "$.data[0:2]", "$['a','b']"} {
		if p := new(formats.Path); p.UnmarshalText([]byte(path)) == nil && p.Check("json") == nil {
			t.Errorf("%s was accepted", path)
		}
	}
}
