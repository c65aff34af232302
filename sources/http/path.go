package httpsource

import (
	"fmt"
	"slices"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"
)

// path is a JSONPath of names, indexes and wildcards. The library only parses it:
// its evaluator works on Go maps, which lose the order of fields.
type path struct {
	text  string
	steps []spec.Selector
}

// maxPathBytes also bounds nesting, for which the library has no limit.
const maxPathBytes = 4 << 10

func (p *path) UnmarshalText(text []byte) error {
	if len(text) > maxPathBytes {
		return fmt.Errorf("a JSONPath may be at most %d KiB long", maxPathBytes>>10)
	}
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
