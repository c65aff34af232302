package formats

import (
	"bytes"
	"fmt"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"
)

// Path says where the records of a JSON value are. It is the part of JSONPath that can be
// followed in one pass, without holding the value.
type Path struct {
	text  string
	steps []spec.Selector // each a spec.Name, a spec.Index or a wildcard
	// elements is set instead by a path for XML, which does not begin with $.
	elements xmlPath
}

func (p *Path) UnmarshalText(text []byte) error {
	if !bytes.HasPrefix(text, []byte("$")) {
		elements, err := parseXMLPath(string(text))
		*p = Path{text: string(text), elements: elements}
		return err
	}
	parsed, err := jsonpath.Parse(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a JSONPath such as $.data: %w", text, err)
	}
	*p = Path{text: string(text)}
	for _, segment := range parsed.Query().Segments() {
		step := segment.Selectors()[0]
		_, name := step.(spec.Name)
		index, numbered := step.(spec.Index)
		if segment.IsDescendant() || len(segment.Selectors()) > 1 || !name && !isWildcard(step) && (!numbered || index < 0) {
			return fmt.Errorf("a file is read in one pass, so the path may hold only names, indexes from 0 and *, not %s", segment)
		}
		p.steps = append(p.steps, step)
	}
	return nil
}

// Check refuses a path that is of the wrong kind for a format.
func (p *Path) Check(format string) error {
	switch forXML := len(p.elements.names) > 0; {
	case forXML && format != "xml":
		return fmt.Errorf("%q is not a JSONPath such as $.data", p.text)
	case !forXML && format == "xml":
		return fmt.Errorf("%q is not a path of elements such as /orders/order", p.text)
	}
	return nil
}

func isWildcard(step spec.Selector) bool {
	_, ok := step.(spec.WildcardSelector)
	return ok
}
