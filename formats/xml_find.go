package formats

import (
	"bytes"
	"slices"

	"github.com/tdewolff/parse/v2/xml"

	"github.com/gridnode/gridnode/pipeline"
)

// outline is all the elements at one path of a document.
type outline struct {
	path     xmlPath
	count    int
	fields   map[string]bool // the folded names of their attributes and children
	children []*outline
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
			inTag = false
		}
	}
	return all
}

// findRecords returns the elements that have the most of the schema's fields or, failing that, the
// list that is all the document holds, which makes that path the sole one.
func findRecords(text []byte, fields []pipeline.Field) (path xmlPath, sole bool, err error) {
	all := outlineOf(text)
	if len(all) == 1 || !bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")) {
		return path, false, errorAt(0, "the file is not XML: it does not begin with an element")
	}
	var best []*outline
	most := 1
	for _, o := range all[1:] {
		known := 0
		for name := range foldedNames(fields) {
			if top, _, _ := bytes.Cut([]byte(name), []byte(".")); o.fields[name] || o.fields[string(top)] {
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
