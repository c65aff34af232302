package httpsource

import (
	"fmt"
	"iter"
	"regexp"
	"strings"

	"github.com/gridnode/gridnode/pipeline/record"
)

// envelopeDepth reaches the pageInfo of a GraphQL connection a few levels down.
const envelopeDepth = 6

// Names are compared in lower case and without separators.
var (
	pointerName = regexp.MustCompile(`^(@odata\.)?next(page)?(cursor|token|url|uri|link|href|offset|recordsurl)?$|^continuationtoken$`)
	flagName    = regexp.MustCompile(`^has(more|next)(pages?|results|items|records)?$`)
	separators  = strings.NewReplacer("_", "", "-", "")
	plainName   = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// field is a member of the objects around the records.
type field struct {
	member
	path string
}

// envelope yields the fields that are outside every array and outside skip.
func (d *document) envelope(skip record.Value) iter.Seq[field] {
	var walk func(members []member, parent string, depth int, yield func(field) bool) bool
	walk = func(members []member, parent string, depth int, yield func(field) bool) bool {
		for _, m := range members {
			f := field{m, parent + "." + m.name}
			if !plainName.MatchString(m.name) {
				f.path = fmt.Sprintf("%s[%q]", parent, m.name)
			}
			descend := m.value.IsObject() && m.value != skip && depth < envelopeDepth
			if !yield(f) || descend && !walk(d.members(m.value), f.path, depth+1, yield) {
				return false
			}
		}
		return true
	}
	return func(yield func(field) bool) {
		if d.root.IsObject() && d.root != skip {
			walk(d.top, "$", 1, yield)
		}
	}
}

// firstList is the path of the first array of objects, as a guess at the records.
func (d *document) firstList() string {
	for f := range d.envelope(record.Value{}) {
		if f.value.IsArray() && f.value.Str()[1] == '{' && f.name != "errors" {
			return f.path
		}
	}
	return ""
}

// announcement returns the field by which a body plainly says that more pages
// follow. A flag that says there are none outweighs a cursor.
func (p *page) announcement() (sign field, ok bool) {
	var pointer, flag field
	var skip record.Value
	if p.single && !hasList(p.records[0]) {
		skip = p.records[0]
	}
	denied := false
	for f := range p.body.envelope(skip) {
		name := separators.Replace(strings.ToLower(f.name))
		set := !isNothing(f.value) && f.value.Str() != "0" && f.value.Str() != "false"
		switch {
		case flagName.MatchString(name) && set:
			flag = f
		case flagName.MatchString(name):
			denied = true
		case pointerName.MatchString(name) && set && pointer.path == "":
			pointer = f
		}
	}
	if pointer.path != "" && (!denied || flag.path != "") {
		return pointer, true
	}
	return flag, flag.path != ""
}

// hasList tells an object that may be a page from one that is plainly a record.
func hasList(object record.Value) bool { return newDocument(object).firstList() != "" }

// paginate suggests a value for the paginate key.
func (f field) paginate() string {
	text := f.value.Str()
	switch {
	case flagName.MatchString(separators.Replace(strings.ToLower(f.name))) || f.value.Kind() == record.KindBool:
		return "{by: cursor, page or offset, ..., while: body" + f.path[1:] + "}"
	case f.value.IsObject():
		return "{by: cursor or next_url, from: " + f.path + ".FIELD}"
	case strings.HasPrefix(text, "http"), strings.HasPrefix(text, "/"), strings.HasPrefix(text, "?"):
		return "{by: next_url, from: " + f.path + "}"
	}
	return "{by: cursor, from: " + f.path + ", param: NAME}"
}
