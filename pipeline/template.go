package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gridnode/gridnode/pipeline/internal/spelling"
	"github.com/gridnode/gridnode/pipeline/record"
)

// Template is text with ${...} references. The zero Template is empty.
type Template struct {
	source string
	parts  []part
}

// part is literal text or, if reference is set, a name such as params.region.
type part struct {
	text      string
	reference bool
	offset    int // in runes
}

var (
	variables   = []string{"watermark", "until", "cursor", "part", "feed.id", "feed.date"}
	plainName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	errUnclosed = errors.New("this ${ is never closed; for the characters themselves, write $${")
)

// ParseTemplate reads a template outside a definition, where any param may be named.
func ParseTemplate(source string) (Template, error) {
	t, _, err := parseTemplate(source)
	return t, err
}

func parseTemplate(source string) (t Template, faultOffset int, err error) {
	t.source = source
	offset := 0
	for rest := source; rest != ""; {
		before, after, found := strings.Cut(rest, "${")
		offset += utf8.RuneCountInString(before)
		if escaped, ok := strings.CutSuffix(before, "$"); ok && found {
			t.parts, rest, offset = append(t.parts, part{text: escaped + "${"}), after, offset+2
			continue
		}
		if before != "" {
			t.parts = append(t.parts, part{text: before})
		}
		if !found {
			break
		}
		inside, after, closed := strings.Cut(after, "}")
		if !closed {
			return t, offset, errUnclosed
		}
		name := strings.TrimSpace(inside)
		space, key, _ := strings.Cut(name, ".")
		if !slices.Contains(variables, name) && (space != "params" && space != "secrets" || !plainName.MatchString(key)) {
			hint := Suggest(name, append([]string{"params." + key, "secrets." + key}, variables...))
			if hint == "" {
				hint = "; choose from params.NAME, secrets.NAME, " + spelling.List(variables)
			}
			return t, offset, fmt.Errorf("unknown reference ${%s}%s", name, hint)
		}
		t.parts = append(t.parts, part{text: name, reference: true, offset: offset})
		rest, offset = after, offset+utf8.RuneCountInString(inside)+len("${}")
	}
	return t, 0, nil
}

func (t *Template) decodeYAML(at At, _ reflect.StructTag) {
	if !at.expect(scalarNode, "text") {
		return
	}
	parsed, offset, err := parseTemplate(at.node.text)
	at.within(offset).report(err)
	for _, p := range parsed.parts {
		if name, ok := strings.CutPrefix(p.text, "params."); ok && p.reference {
			at.within(p.offset).report(at.parsing.checkParam(name))
		}
	}
	at.parsing.reach.note(at.name, parsed)
	*t = parsed
}

// String is the template as written. It holds no secret's value.
func (t Template) String() string { return t.source }

// IsZero reports whether the template is empty.
func (t Template) IsZero() bool { return t.source == "" }

// Literal returns the text of a template that has no references.
func (t Template) Literal() (string, bool) {
	var text strings.Builder
	for _, p := range t.parts {
		if p.reference {
			return "", false
		}
		text.WriteString(p.text)
	}
	return text.String(), true
}

// Uses reports whether t refers to name ("cursor", "feed.id") or to anything under it ("secrets").
func (t Template) Uses(name string) bool {
	return slices.ContainsFunc(t.parts, func(p part) bool {
		return p.reference && (p.text == name || strings.HasPrefix(p.text, name+"."))
	})
}

// References lists the names that t refers to, such as "params.region".
func (t Template) References() (names []string) {
	for _, p := range t.parts {
		if p.reference {
			names = append(names, p.text)
		}
	}
	return names
}

// Value keeps the type, and the null, of a template that is one reference. Any other gives a string.
func (t Template) Value(env Env) (record.Value, error) {
	if len(t.parts) == 1 && t.parts[0].reference {
		return env.lookup(t.parts[0].text)
	}
	text, err := t.Text(env)
	return record.String(text), err
}

// Text fills in t with no escaping. Null is empty.
func (t Template) Text(env Env) (string, error) {
	return t.Expand(env, func(s string) (string, error) { return s, nil })
}

// Expand fills in t, passing the text of each reference through escape, whose errors must not quote it.
func (t Template) Expand(env Env, escape func(string) (string, error)) (string, error) {
	var text strings.Builder
	for _, p := range t.parts {
		piece := p.text
		if p.reference {
			v, err := env.lookup(p.text)
			if err != nil {
				return "", err
			}
			if piece, err = escape(v.String()); err != nil {
				return "", Permanentf("${%s} in %q: %w", p.text, t.source, err)
			}
		}
		text.WriteString(piece)
	}
	return text.String(), nil
}

// Path fills in a file path. A value stays within one segment of it.
func (t Template) Path(env Env) (string, error) { return t.Expand(env, PathSegment) }

// PathSegment refuses a value that would change which folder a path leads to.
func PathSegment(value string) (string, error) {
	switch {
	case value == "":
		return "", errors.New("the value is empty")
	case strings.Trim(value, ".") == "" || strings.ContainsAny(value, "/\\\x00"):
		return "", errors.New(`a value in a path is one name: it cannot hold / or \ or be only dots`)
	}
	return value, nil
}

func (env *Env) lookup(name string) (record.Value, error) {
	var v record.Value
	switch space, key, _ := strings.Cut(name, "."); space {
	case "params":
		v = env.Params[key]
	case "secrets":
		if env.Secret == nil {
			return v, Permanentf("the secret %s is not set", key)
		}
		secret, err := env.Secret(key)
		return record.String(secret), Permanent(err)
	case "feed":
		if v = record.String(cmp.Or(env.Whole, env.FeedID)); key == "date" {
			v = record.Date(env.Started.UTC())
		}
	case "watermark":
		v = env.Watermark
	case "until":
		v = env.Until
	case "cursor":
		v = env.Cursor
	case "part":
		v = env.Part
	}
	if v.IsNull() {
		return record.Null(), nil
	}
	return v, nil
}

// JSONTemplate is YAML whose strings are templates, sent as JSON.
type JSONTemplate struct {
	given    bool
	constant record.Value
	text     Template
	schema   *record.Schema // of an object
	members  []JSONTemplate
}

func (j *JSONTemplate) decodeYAML(at At, tag reflect.StructTag) {
	j.given = true
	switch n := at.node; {
	case len(n.items) > 0:
		j.members = make([]JSONTemplate, len(n.items))
		for i, item := range n.items {
			j.members[i].decodeYAML(at.on(item), tag)
		}
		if n.kind == mapNode {
			j.schema = n.schema()
		}
	case strings.Contains(n.text, "${"):
		j.text.decodeYAML(at, tag)
	default:
		j.constant = n.value()
	}
}

// IsZero reports whether the definition left the key out.
func (j JSONTemplate) IsZero() bool { return !j.given }

// Uses is Template.Uses over every string in j.
func (j JSONTemplate) Uses(name string) bool {
	return j.text.Uses(name) || slices.ContainsFunc(j.members, func(m JSONTemplate) bool { return m.Uses(name) })
}

// Value fills in j. A string that is one reference takes its type.
func (j JSONTemplate) Value(env Env) (record.Value, error) {
	if !j.text.IsZero() {
		return j.text.Value(env)
	}
	if j.members == nil {
		return j.constant, nil
	}
	values := make([]record.Value, len(j.members))
	for i, member := range j.members {
		var err error
		if values[i], err = member.Value(env); err != nil {
			return record.Value{}, err
		}
	}
	if j.schema == nil {
		return record.Array(values...), nil
	}
	return record.Object(record.Record{Schema: j.schema, Values: values}), nil
}
