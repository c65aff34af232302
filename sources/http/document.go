package httpsource

import (
	"slices"

	"github.com/theory/jsonpath/spec"

	"github.com/gridnode/gridnode/pipeline/record"
)

// maxItems bounds the records of a page. A tiny item takes many times its own
// size in memory, so the bound on the body is not enough.
const maxItems = 2_000_000

// member is a field of an object, or an item of an array.
type member struct {
	name  string
	value record.Value
}

// document is a reply's body. All paths start at the root, so it is split only once.
type document struct {
	root record.Value
	top  []member
	// tooLong is set once something had more than maxItems, and was cut short.
	tooLong bool
}

func newDocument(root record.Value) *document {
	d := &document{root: root}
	d.top = d.members(root)
	return d
}

func (d *document) members(of record.Value) (members []member) {
	if d.top != nil && of == d.root {
		return d.top
	}
	for name, item := range of.Members {
		if d.tooLong = d.tooLong || len(members) == maxItems; d.tooLong {
			break
		}
		members = append(members, member{name, item})
	}
	return members
}

// flatten makes records of matches. With lists set, an array stands for its items.
func (d *document) flatten(matches []record.Value, lists bool) (records []record.Value) {
	for _, match := range matches {
		if lists && match.IsArray() {
			records, _ = d.appendSelected(records, spec.Wildcard(), match)
		} else {
			records = append(records, match)
		}
	}
	return records
}

// find returns the values that a path matches. found is false if the path leads
// nowhere, which a wildcard over an empty array does not.
func (d *document) find(p *path) (matches []record.Value, found bool) {
	matches = []record.Value{d.root}
	for _, step := range p.steps {
		parents := matches
		matches, found = nil, len(parents) == 0
		for _, parent := range parents {
			selected, ok := d.appendSelected(matches, step, parent)
			matches, found = selected, found || ok
		}
		if !found {
			return nil, false
		}
	}
	return matches, true
}

func (d *document) appendSelected(dst []record.Value, step spec.Selector, parent record.Value) ([]record.Value, bool) {
	members := d.members(parent)
	switch step := step.(type) {
	case spec.Name:
		i := slices.IndexFunc(members, func(m member) bool { return m.name == string(step) })
		if i < 0 || !parent.IsObject() {
			return dst, false
		}
		return append(dst, members[i].value), true
	case spec.Index:
		i := int(step)
		if i < 0 {
			i += len(members)
		}
		if i < 0 || i >= len(members) || !parent.IsArray() {
			return dst, false
		}
		return append(dst, members[i].value), true
	}
	dst = slices.Grow(dst, len(members))
	for _, m := range members {
		dst = append(dst, m.value)
	}
	d.tooLong = d.tooLong || len(dst) > maxItems
	return dst, parent.Kind() == record.KindJSON
}
