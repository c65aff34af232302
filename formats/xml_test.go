package formats_test

import (
	"strings"
	"testing"

	"github.com/gridnode/gridnode/formats"
)

func TestXML(t *testing.T) {
	const export = `<export><meta><by>x</by></meta><orders><order><id>1</id></order><order><id>2</id></order></orders></export>`
	const two = "1 {\"id\":\"1\"}\n2 {\"id\":\"2\"}"
	check(t, "xml", []readCase{
		{name: "attributes and children", text: "\ufeff<?xml version='1.0'?>\r\n<!-- <o> -->\r\n<os>\r\n <o id='007'><n>a &amp; &#233;</n><e/></o>\r\n <o id=\"a>b\"/>\r\n</os>\r\n",
			want: `1 {"id":"007","n":"a & é","e":""}` + "\n" + `2 {"id":"a>b"}`},
		{name: "nested and repeated", text: `<os><o id="1"><id>x</id><t>a</t><p c="EUR">3.5</p><t>b</t><c><n>z</n></c></o></os>`,
			want: `1 {"@id":"1","id":"x","t":["a","b"],"p":{"c":"EUR","#text":"3.5"},"c":{"n":"z"}}`},
		{name: "namespaces, nil and CDATA", text: `<a:os xmlns:a="u"><a:o xmlns="v"><a:n><![CDATA[</a:o> &]]></a:n><m xsi:nil="true"/></a:o></a:os>`,
			want: `1 {"n":"</a:o> &","m":null}`},
		{name: "a declared encoding", text: "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?><os><o n='caf\xe9'/></os>", want: `1 {"n":"café"}`},
		{name: "an undeclared one", text: "<os>\n<o n='caf\xe9'/></os>", fault: "line 2: byte E9 is not UTF-8"},
		{name: "wrappers", text: `<r><os><o><id>1</id></o><o><id>2</id></o></os></r>`, want: two},
		{name: "one record with a list", text: `<os><o><id>1</id><l><n>1</n></l><l><n>2</n></l></o></os>`, want: `1 {"id":"1","l":[{"n":"1"},{"n":"2"}]}`},
		{name: "found by the schema", text: export, options: schema("ID"), want: two},
		{name: "named from the root", text: export, options: at("/export/*/order"), want: two},
		{name: "named anywhere", text: export, options: at("//order"), want: two},
		{name: "not to be guessed", text: export, fault: "`records: /export/orders/order`"},
		{name: "two lists fit", text: `<r><a id="1"/><b id="2"/></r>`, options: schema("id"), fault: "could be /r/a or /r/b"},
		{name: "a wrong path", text: export, options: at("/export/order"), fault: "the file has /export/orders/order"},
		{name: "a path for JSON", text: export, options: at("$.a"), fault: "not a path of elements"},
		{name: "an empty list", text: `<os/>`},
		{name: "an empty list, named", text: `<r><n>0</n><os></os></r>`, options: at("/r/os/o")},
		{name: "empty", text: "", fault: "is not XML"},
		{name: "cut short", text: "<os>\n<o id='1'/>\n<o id='2'/>", fault: "line 3: not valid XML: the file ends inside <os>"},
		{name: "tags that do not match", text: "<os>\n<o><a>1</b></o></os>", options: at("//o"), fault: "line 2: not valid XML: </b> closes no element"},
		{name: "entities are not expanded", text: `<!DOCTYPE os [<!ENTITY e "x">]><os><o n="&e;"/><o n="b"/></os>`,
			want: `1! not valid XML: "&e;" begins with no entity of XML's own; a plain & is written &amp; "<o n=\"&e;\"/>"` + "\n" + `2 {"n":"b"}`},
	})
}

func TestXMLLimits(t *testing.T) {
	list := "<os>" + strings.Repeat("<o a='1'/>", 150_000)
	for want, text := range map[string]string{
		"deeper than the limit":        "<os><o a='1'>" + strings.Repeat("<a>", formats.MaxXMLDepth),
		"a record is larger":           "<os><o a='1'>" + strings.Repeat("x", formats.MaxRecordBytes+1),
		"<p> is not among the records": list + "<p a='2'/></os>",
	} {
		if _, err := read("xml", text, formats.Options{}, 1<<20, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
