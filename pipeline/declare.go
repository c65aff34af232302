package pipeline

import (
	"reflect"
	"slices"
	"strings"
)

// Connector is the declaration of one kind of source or target.
type Connector struct {
	Name, Doc string
	IsTarget  bool

	config reflect.Type
	build  func(At) any // nil after a fault
}

// DeclareSource declares a source whose keys are the tagged fields of the struct C:
//
//	Method string `key:"method" default:"GET" enum:"GET,POST" doc:"The request's method."`
//
// Further tags are required:"true", min and max for an integer, and vars for the
// names that an Expression sees. A field is a string, bool, integer, time.Duration,
// record.Value, Template, JSONTemplate, Expression, encoding.TextUnmarshaler or
// struct, or a pointer to, slice of or Map of these. build is called only if
// every key is valid, and must do no I/O.
func DeclareSource[C any](name, doc string, build func(config *C, at At) (Source, error)) Connector {
	return declare(Connector{Name: name, Doc: doc}, build)
}

// DeclareTarget is DeclareSource for a target.
func DeclareTarget[C any](name, doc string, build func(config *C, at At) (Target, error)) Connector {
	return declare(Connector{Name: name, Doc: doc, IsTarget: true}, build)
}

func declare[C, T any](c Connector, build func(*C, At) (T, error)) Connector {
	c.config = reflect.TypeFor[C]()
	c.build = func(at At) any {
		config := new(C)
		if !at.decode(config) {
			return nil
		}
		built, err := build(config, at)
		if at.report(err); err != nil {
			return nil
		}
		return built
	}
	return c
}

// Keys describes the connector's keys, in the order declared.
func (c Connector) Keys() []Key { return keysOf(c.config) }

// Registry holds the connectors that definitions may name.
type Registry struct {
	connectors []Connector
	pinServers bool
}

// NewRegistry returns a registry of these connectors. A later one replaces an earlier one of its name.
func NewRegistry(connectors ...Connector) *Registry {
	r := &Registry{}
	for _, c := range connectors {
		r.connectors = slices.DeleteFunc(r.connectors, func(old Connector) bool { return old.Name == c.Name && old.IsTarget == c.IsTarget })
		r.connectors = append(r.connectors, c)
	}
	return r
}

// Connectors returns the sources, or the targets.
func (r *Registry) Connectors(targets bool) []Connector {
	return slices.DeleteFunc(slices.Clone(r.connectors), func(c Connector) bool { return c.IsTarget != targets })
}

// Key is the declaration of one key.
type Key struct {
	Name, Doc string
	Type      reflect.Type
	Default   string
	Required  bool
	Enum      []string

	tag   reflect.StructTag
	index []int
}

// Keys describes the keys below k, if it holds a struct or a list of them.
func (k Key) Keys() []Key {
	t := k.Type
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	return keysOf(t)
}

func keysOf(t reflect.Type) []Key {
	var keys []Key
	for _, field := range reflect.VisibleFields(t) {
		if name := field.Tag.Get("key"); name != "" {
			keys = append(keys, Key{
				Name: name, Doc: field.Tag.Get("doc"), Type: field.Type, Default: field.Tag.Get("default"),
				Required: field.Tag.Get("required") == "true", Enum: tagList(field.Tag, "enum"), tag: field.Tag, index: field.Index,
			})
		}
	}
	return keys
}

func tagList(tag reflect.StructTag, name string) []string {
	return strings.FieldsFunc(tag.Get(name), func(r rune) bool { return r == ',' })
}

// Map is a YAML map with keys of the user's choosing, in the order written.
type Map[T any] []Entry[T]

// Entry is one key of a Map.
type Entry[T any] struct {
	Key   string
	Value T
}

func (m *Map[T]) decodeYAML(at At, tag reflect.StructTag) {
	if !at.expect(mapNode, "a map") {
		return
	}
	for key, value := range at.entries {
		entry := Entry[T]{Key: key.name}
		value.decodeValue(reflect.ValueOf(&entry.Value).Elem(), tag)
		*m = append(*m, entry)
	}
}
