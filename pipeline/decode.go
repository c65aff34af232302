package pipeline

import (
	"encoding"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gridnode/gridnode/pipeline/internal/spelling"
	"github.com/gridnode/gridnode/pipeline/record"
)

// yamlDecoder is a type that reads itself, and reports its faults to at.
type yamlDecoder interface {
	decodeYAML(at At, tag reflect.StructTag)
}

// A field of type At keeps its place, to be read once what it depends on is known.
func (a *At) decodeYAML(at At, _ reflect.StructTag) { *a = at }

func (a At) given() bool { return a.node != nil }

// decode fills what into points to, and reports whether it found no fault.
func (a At) decode(into any) bool {
	before := a.parsing.faults
	a.decodeValue(reflect.ValueOf(into).Elem(), "")
	return a.parsing.faults == before
}

func (a At) decodeValue(v reflect.Value, tag reflect.StructTag) {
	switch into := v.Addr().Interface().(type) {
	case yamlDecoder:
		into.decodeYAML(a, tag)
	case *record.Value:
		*into = a.node.value()
	case *time.Duration:
		if a.expect(scalarNode, "a duration such as 30s") {
			d, err := record.ParseDuration(a.node.text)
			*into = d
			a.report(err)
		}
	case encoding.TextUnmarshaler:
		if a.expect(scalarNode, "a single value") {
			a.report(into.UnmarshalText([]byte(a.node.text)))
		}
	default:
		a.decodeKind(v, tag)
	}
}

func (a At) decodeKind(v reflect.Value, tag reflect.StructTag) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		a.decodeValue(v.Elem(), tag)
	case reflect.Struct:
		a.decodeStruct(v)
	case reflect.Slice:
		items := a.items()
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			item.decodeValue(v.Index(i), tag)
		}
	case reflect.String:
		if a.expect(scalarNode, "text") {
			v.SetString(a.choose(tagList(tag, "enum")))
		}
	case reflect.Bool:
		truth := record.TypeOf(record.KindBool)
		b, err := truth.Convert(record.String(a.node.text))
		if err != nil || b.IsNull() {
			a.failf("%s must be true or false, not %s", a.name, a.node.describe())
		}
		v.SetBool(err == nil && b.Bool())
	case reflect.Int, reflect.Int64:
		v.SetInt(a.integer(tag))
	default:
		panic("pipeline: a key cannot be of type " + v.Type().String())
	}
}

// items are the places of a list's items. A lone value stands for a list of one.
func (a At) items() []At {
	if a.node.kind != listNode {
		return []At{a}
	}
	items := make([]At, len(a.node.items))
	for i, item := range a.node.items {
		items[i] = a.on(item)
	}
	return items
}

// choose returns the scalar, which must be one of choices if there are any.
func (a At) choose(choices []string) string {
	for _, choice := range choices {
		if strings.EqualFold(choice, a.node.text) {
			return choice
		}
	}
	if len(choices) > 0 {
		a.failf("unknown %s %s%s", a.name, a.node.describe(), spelling.Choices(a.node.text, choices))
	}
	return a.node.text
}

func (a At) integer(tag reflect.StructTag) int64 {
	n, err := strconv.ParseInt(strings.ReplaceAll(a.node.text, "_", ""), 10, 64)
	if err != nil {
		a.failf("%s must be a whole number, not %s", a.name, a.node.describe())
	} else if least, err := strconv.ParseInt(tag.Get("min"), 10, 64); err == nil && n < least {
		a.failf("%s must be at least %d", a.name, least)
	} else if most, err := strconv.ParseInt(tag.Get("max"), 10, 64); err == nil && n > most {
		a.failf("%s must be at most %d", a.name, most)
	}
	return n
}

func (a At) decodeStruct(v reflect.Value) {
	keys := keysOf(v.Type())
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.Name
	}
	if a.node.kind != nullNode && !a.expect(mapNode, "a map with keys such as "+spelling.List(names[:min(len(names), 3)])) {
		return
	}
	var hints string
	for key := range a.entries {
		if !slices.Contains(names, key.name) {
			key.failf("unknown key %q in %s%s", key.name, a.name, spelling.Choices(key.name, names))
			hints += spelling.Suggest(key.name, names)
		}
	}
	for _, key := range keys {
		field, at := v.FieldByIndex(key.index), a.Key(key.Name)
		switch {
		case a.Has(key.Name):
			at.decodeValue(field, key.tag)
		case key.Required && !strings.Contains(hints, strconv.Quote(key.Name)): // a misspelt key is one fault, not two
			at.failf("%s needs %s", a.name, key.Name)
		case key.Default != "":
			at.on(&node{kind: scalarNode, text: key.Default}).decodeValue(field, key.tag)
		case field.Kind() == reflect.Struct && !key.Required:
			at.setDefaults(field)
		}
	}
}

// setDefaults fills a struct that the definition leaves out.
func (a At) setDefaults(v reflect.Value) {
	for _, key := range keysOf(v.Type()) {
		if key.Default != "" {
			a.on(&node{kind: scalarNode, text: key.Default}).decodeValue(v.FieldByIndex(key.index), key.tag)
		}
	}
}

// value is n as JSON would have it. A scalar that is no JSON number or bool, such as 007, is a string.
func (n *node) value() record.Value {
	values := make([]record.Value, len(n.items))
	for i, item := range n.items {
		values[i] = item.value()
	}
	switch n.kind {
	case nullNode:
		return record.Null()
	case listNode:
		return record.Array(values...)
	case mapNode:
		return record.Object(record.Record{Schema: n.schema(), Values: values})
	}
	if !n.quoted {
		if v, err := record.ParseJSON([]byte(strings.ToLower(n.text))); err == nil && (v.IsNumber() || v.Kind() == record.KindBool) {
			return v
		}
	}
	return record.String(n.text)
}

func (n *node) schema() *record.Schema {
	names := make([]string, len(n.keys))
	for i, key := range n.keys {
		names[i] = key.text
	}
	return record.NewSchema(names...)
}
