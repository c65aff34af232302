package formats

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tdewolff/parse/v2/xml"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// outline is all the elements at one path of a document.
type outline struct {
	path     xmlPath
	count    int
	fields   map[string]bool // the folded names of their attributes and children
	children []*outline
	text     bool // one of them holds some
}

func (o *outline) has(field string) bool {
	top, _, _ := strings.Cut(field, ".")
	return o.fields[field] || o.fields[top]
}

// beside reports whether two outlines are siblings, or have one name and neither is inside the other.
func (o *outline) beside(other *outline) bool {
	a, b := o.path.names, other.path.names
	shared := min(len(a), len(b))
	return !slices.Equal(a[:shared], b[:shared]) && (a[len(a)-1] == b[len(b)-1] || slices.Equal(a[:len(a)-1], b[:len(b)-1]))
}

// outlineOf returns the outlines of the start of a document, parents first. The first is the document itself.
func outlineOf(text []byte) []*outline {
	type place struct {
		parent *outline
		name   string
	}
	all, known := []*outline{{fields: map[string]bool{}}}, map[place]*outline{}
	open, inTag := slices.Clone(all), false
	for m := newMarkup(text); len(open) <= MaxXMLDepth; {
		top := open[len(open)-1]
		switch kind, _ := m.Next(); {
		case kind == xml.ErrorToken, kind == xml.StartTagToken && m.input.Offset() == len(text):
			return all
		case kind == xml.StartTagToken:
			name := string(m.name())
			o := known[place{top, name}]
			if o == nil {
				o = &outline{path: xmlPath{names: append(slices.Clip(top.path.names), name)}, fields: map[string]bool{}}
				all, top.children, known[place{top, name}], top.fields[foldName(name)] = append(all, o), append(top.children, o), o, true
			}
			o.count++
			open, inTag = append(open, o), true
		case kind == xml.AttributeToken:
			if inTag && !isSchemaAttribute(m.Text()) {
				top.fields[foldName(string(m.name()))] = true
			}
		case (kind == xml.EndTagToken || kind == xml.StartTagCloseVoidToken) && len(open) > 1:
			open, inTag = open[:len(open)-1], false
		default:
			inTag, top.text = false, top.text || (kind == xml.TextToken || kind == xml.CDATAToken) && !isBlank(m.Text())
		}
	}
	return all
}

// findRecords returns the elements that have the most of the schema's fields or, failing that, the
// list that is all the document holds, which makes that path the sole one.
func findRecords(text []byte, all []*outline, fields []pipeline.Field) (path xmlPath, sole bool, err error) {
	if len(all) == 1 || !bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")) {
		return path, false, errorAt(0, "the file is not XML: it does not begin with an element")
	}
	var best []*outline
	most := 1
	for _, o := range all[1:] {
		known := 0
		for name := range foldedNames(fields) {
			if o.has(name) {
				known++
			}
		}
		if known > most {
			best, most = nil, known
		}
		if known == most {
			best = append(best, o)
		}
	}
	for _, o := range all[1:] {
		if len(best) == 1 && o.beside(best[0]) && rivals(o.has, most, fields) {
			best = append(best, o)
		}
	}
	if len(best) > 1 {
		return path, false, errorf(0, "the records could be %s or %s: set `records`", best[0].path, best[1].path)
	}
	// A few fields on an element that comes once, around a list, are more likely its heading.
	if len(best) == 1 && (best[0].count > 1 || 2*most > len(fields)) {
		return best[0].path, false, nil
	}
	return soleList(all)
}

func soleList(all []*outline) (xmlPath, bool, error) {
	for o := all[1]; len(all[0].children) == 1; o = o.children[0] {
		if len(o.children) == 0 && o.text {
			return o.path, true, errorf(0, "the file has no list of records, only the text of %s", o.path)
		}
		if len(o.children) == 0 {
			return xmlPath{names: append(slices.Clip(o.path.names), "*")}, true, nil
		}
		if len(o.children) > 1 {
			break
		}
		item := o.children[0]
		wraps := len(item.fields) == 0 || len(item.fields) == 1 && len(item.children) == 1 && len(item.children[0].fields) > 0
		if item.count > 1 || !wraps {
			return item.path, true, nil
		}
		if len(item.children) == 0 { // an empty list, or one value
			return item.path, true, errorf(0, "the file has no list of records: set `records`, such as `records: %s/*`", item.path)
		}
	}
	return xmlPath{}, false, errorf(0, "the file has several kinds of element: name the records, such as `records: %s`", likeliest(all))
}

// likeliest is the first list of elements that have fields.
func likeliest(all []*outline) xmlPath {
	if i := slices.IndexFunc(all, func(o *outline) bool { return o.count > 1 && len(o.fields) > 0 }); i >= 0 {
		return all[i].path
	}
	return all[min(1, len(all)-1)].path
}

// checkPath returns the fault of a path by which no record was found, unless its list is only empty.
func checkPath(text []byte, p xmlPath) error {
	all := outlineOf(text)
	parent := xmlPath{names: p.names[:len(p.names)-1], anywhere: p.anywhere}
	for _, o := range all {
		var open [][]byte
		for _, name := range o.path.names {
			open = append(open, []byte(name))
		}
		if len(o.children) == 0 && len(open) > 0 && parent.matches(open) && (len(parent.names) > 0 || len(all) == 2) {
			return nil
		}
	}
	return errorf(0, "no element is at %s: correct `records`; the file has %s", p, likeliest(all))
}

// strays finds records that a path, which was chosen by the start of a document, would leave out further on.
type strays struct {
	names map[string]bool // folded, of the records and their fields
	seen  map[string]bool // the paths in that start
}

func newStrays(all []*outline, records xmlPath, fields []pipeline.Field) strays {
	s := strays{foldedNames(fields), map[string]bool{}}
	s.names[foldName(records.names[len(records.names)-1])] = true
	for _, o := range all {
		s.seen[o.path.String()] = true
	}
	return s
}

// find returns the path of the open element, which is outside the records, if its name or its attribute's gives it away.
func (s strays) find(open [][]byte, name []byte) string {
	if s.names == nil || !s.names[foldName(string(name))] {
		return ""
	}
	var p xmlPath
	for _, element := range open {
		p.names = append(p.names, string(localName(element)))
	}
	if s.seen[p.String()] {
		return ""
	}
	return p.String()
}

// hasDecimalCommas reports whether a field for fractions has one in the start of a document.
func hasDecimalCommas(text []byte, fields []pipeline.Field) bool {
	fractions := fractionNames(fields)
	var element []byte
	for m := newMarkup(text); len(fractions) > 0; {
		var name, value []byte
		switch kind, _ := m.Next(); kind {
		case xml.ErrorToken:
			return false
		case xml.StartTagToken:
			element = m.name()
		case xml.AttributeToken:
			name, value = m.name(), m.value()
		case xml.TextToken, xml.CDATAToken:
			name, value = element, m.Text()
		}
		if bytes.IndexByte(value, ',') >= 0 && fractions[foldName(string(name))] && record.DecimalMark(record.View(value)) == ',' {
			return true
		}
	}
	return false
}
