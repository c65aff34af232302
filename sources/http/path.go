package httpsource

import (
	"fmt"
	"slices"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"github.com/gridnode/gridnode/pipeline/record"
)

// path is a JSONPath of names, indexes and wildcards. The library only parses it:
// its evaluator works on Go maps, which lose the order of fields.
type path struct {
	text  string
	steps []spec.Selector
}

func (p *path) UnmarshalText(text []byte) error {
	parsed, err := jsonpath.Parse(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a JSONPath such as $.data or $['@odata.nextLink']: %w", text, err)
	}
	*p = path{text: string(text)}
	for _, segment := range parsed.Query().Segments() {
		step := segment.Selectors()[0]
		_, named := step.(spec.Name)
		_, numbered := step.(spec.Index)
		if segment.IsDescendant() || len(segment.Selectors()) > 1 || !named && !numbered && !isWildcard(step) {
			return fmt.Errorf("a path may hold only names, indexes and *, not %s; use a filter step to choose records", segment)
		}
		p.steps = append(p.steps, step)
	}
	return nil
}

func isWildcard(step spec.Selector) bool {
	_, ok := step.(spec.WildcardSelector)
	return ok
}

// singular reports whether the path can match only one value.
func (p *path) singular() bool { return !slices.ContainsFunc(p.steps, isWildcard) }

// member is a field of an object, or an item of an array.
type member struct {
	name  string
	value record.Value
}

func membersOf(value record.Value) (members []member) {
	for name, item := range value.Members {
		members = append(members, member{name, item})
	}
	return members
}

// document is a reply's body. All paths start at the root, so it is split only once.
type document struct {
	root record.Value
	top  []member
}

func newDocument(root record.Value) document { return document{root, membersOf(root)} }

// find returns the values that a path matches. found is false if the path leads
// nowhere, which a wildcard over an empty array does not.
func (d document) find(p *path) (matches []record.Value, found bool) {
	matches = []record.Value{d.root}
	for depth, step := range p.steps {
		parents := matches
		matches, found = nil, len(parents) == 0
		for _, parent := range parents {
			members := d.top
			if depth > 0 {
				members = membersOf(parent)
			}
			selected, ok := appendSelected(matches, step, parent, members)
			matches, found = selected, found || ok
		}
		if !found {
			return nil, false
		}
	}
	return matches, true
}

func appendSelected(dst []record.Value, step spec.Selector, parent record.Value, members []member) ([]record.Value, bool) {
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
	for _, m := range members {
		dst = append(dst, m.value)
	}
	return dst, parent.Kind() == record.KindJSON
}

// locator is where one value of a reply is: in a header, or at a path.
type locator struct {
	path
	header string
}

func (l *locator) UnmarshalText(text []byte) error {
	if name, ok := strings.CutPrefix(string(text), "headers."); ok && name != "" {
		l.text, l.header = string(text), name
		return nil
	}
	if !strings.HasPrefix(string(text), "$") {
		return fmt.Errorf("%q is neither a JSONPath such as $.next nor a header such as headers.X-Next", text)
	}
	if err := l.path.UnmarshalText(text); err != nil {
		return err
	}
	if !l.singular() {
		return fmt.Errorf("%s can match many values; [-1] picks the last item of a list", text)
	}
	return nil
}
