package pipeline

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/gridnode/gridnode/pipeline/record"
)

// shape is a JSON Schema.
type shape map[string]any

// JSONSchema describes pipeline files to editors, in draft 7, which they all
// read. It allows what Parse does. Parse refuses more: what is wrong inside an
// expression or a template, and keys that do not go together.
func (r *Registry) JSONSchema() []byte {
	sources, targets, hooks := shape{}, shape{}, shape{}
	definitions := shape{}
	for _, c := range r.connectors {
		name, kinds := c.Name+"_source", sources
		if c.IsTarget {
			name, kinds = c.Name+"_target", targets
		}
		definitions[name] = structShape(c.Keys(), nil)
		kinds[c.Name] = shape{"allOf": []shape{reference(name)}, "description": c.Doc}
		if c.IsTarget && isHook(c) {
			hooks[c.Name] = kinds[c.Name]
		}
	}
	lookupFile := scalarShape()
	if sources["file"] != nil {
		lookupFile = byKind("object", reference("file_source"), scalarShape())
	}
	definitions["step"] = oneKeyOf(stepShapes(lookupFile), nil)
	definitions["steps"] = listShape(reference("step"))
	definitions["target"] = oneKeyOf(targets, shape{"steps": optional(reference("steps"))})
	definitions["hooks"] = listShape(oneKeyOf(hooks, nil))

	field := structShape(keysOf(reflect.TypeFor[Field]()), nil)
	param := structShape(keysOf(reflect.TypeFor[Param]()), nil)
	root := structShape(Keys(), map[string]shape{
		"name":    scalarShape().with(shape{"pattern": pipelineName.String()}),
		"params":  mapShape(param).with(shape{"propertyNames": shape{"pattern": plainName.String()}}),
		"source":  oneKeyOf(sources, nil),
		"schema":  mapShape(byKind("object", field, enumShape(record.TypeNames()))),
		"steps":   reference("steps"),
		"targets": listShape(reference("target")).with(shape{"minItems": 1, "maxItems": maxTargets}),

		"on_success": reference("hooks"),
		"on_failure": reference("hooks"),
	})
	text, err := json.MarshalIndent(root.with(shape{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "A gridnode pipeline", "definitions": definitions,
	}), "", "  ")
	if err != nil {
		panic(err) // It holds only maps, lists, strings and numbers.
	}
	return append(text, '\n')
}

// stepShapes has an entry for each of stepCompilers.
func stepShapes(lookupFile shape) shape {
	expression := shape{"type": []string{"string", "number", "boolean", "null"}}
	names := listShape(scalarShape()).with(shape{"minItems": 1})
	rule := structShape(keysOf(reflect.TypeFor[ruleKeys]()), map[string]shape{"rule": scalarShape()})
	lookup := structShape(keysOf(reflect.TypeFor[lookupKeys]()), map[string]shape{
		"file":   lookupFile,
		"key":    byKind("object", mapShape(expression), names),
		"fields": byKind("object", mapShape(scalarShape()), names),
	})
	explosion := structShape(keysOf(reflect.TypeFor[explodeKeys]()), nil)
	return shape{
		"validate": listShape(byKind("object", rule, expression)).described("Rules; a record that breaks one becomes a violation."),
		"filter":   expression.described("Keeps the records for which this is true."),
		"set":      mapShape(expression).described("Fields, and the expressions that they get."),
		"explode":  byKind("object", explosion, scalarShape()).described("Makes a record of each item of a list."),
		"lookup":   lookup.described("Adds fields from the matching row of a file or a grid table."),
		"rename":   mapShape(scalarShape()).described("Old names of fields, and their new ones."),
		"select":   names.described("The only fields to keep."),
		"drop":     names.described("The fields to leave out."),
	}
}

// structShape follows decodeStruct. special has the keys that their type does not describe.
func structShape(keys []Key, special map[string]shape) shape {
	properties, required := shape{}, []string{}
	for _, key := range keys {
		s, ok := special[key.Name]
		if !ok {
			s = typeShape(key.Type, key)
		}
		if key.Required {
			required = append(required, key.Name)
		} else {
			s = optional(s)
		}
		if key.Default != "" {
			s = s.with(shape{"default": json.RawMessage((&node{kind: scalarNode, text: key.Default}).value().AppendJSON(nil))})
		}
		properties[key.Name] = s.described(key.Doc)
	}
	s := shape{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		s["type"], s["required"] = "object", required
	}
	return s
}

// typeShape follows decodeValue.
func typeShape(t reflect.Type, key Key) shape {
	switch into := reflect.New(t).Interface().(type) {
	case *record.Value, *JSONTemplate, *At:
		return shape{}
	case *time.Duration:
		return shape{"type": []string{"string", "integer"}, "maximum": 0, "pattern": `^(\+?0|\+?([0-9.]+(ns|us|µs|μs|ms|s|m|h|d))+)$`}
	case interface{ valueType() reflect.Type }:
		return mapShape(typeShape(into.valueType(), key))
	case *Expression, *Condition:
		return optional(scalarShape())
	case yamlDecoder, encoding.TextUnmarshaler:
		return scalarShape()
	}
	switch t.Kind() {
	case reflect.Pointer:
		return typeShape(t.Elem(), key)
	case reflect.Struct:
		return structShape(keysOf(t), nil)
	case reflect.Slice:
		return listShape(typeShape(t.Elem(), key))
	case reflect.Bool:
		return shape{"anyOf": []shape{{"type": "boolean"}, {"enum": []int{0, 1}}, anyCase(strings.Fields("true t yes y on 1 false f no n off 0"))}}
	case reflect.Int, reflect.Int64:
		s := shape{"type": []string{"integer", "string"}, "pattern": `^[-+]?[0-9_]+$`}
		for tag, keyword := range map[string]string{"min": "minimum", "max": "maximum"} {
			if bound, err := strconv.Atoi(key.tag.Get(tag)); err == nil {
				s[keyword] = bound
			}
		}
		return s
	}
	if len(key.Enum) > 0 {
		return enumShape(key.Enum)
	}
	return scalarShape()
}

func (*Map[T]) valueType() reflect.Type { return reflect.TypeFor[T]() }

func (s shape) with(more shape) shape {
	s = maps.Clone(s)
	maps.Copy(s, more)
	return s
}

func (s shape) described(doc string) shape { return s.with(shape{"description": doc}) }

func reference(name string) shape { return shape{"$ref": "#/definitions/" + name} }

func scalarShape() shape { return shape{"type": []string{"string", "number", "boolean"}} }

func mapShape(value shape) shape { return shape{"type": "object", "additionalProperties": value} }

// byKind chooses by the kind of value. Unlike with anyOf, an editor then reports the fault of that branch alone.
func byKind(kind string, then, otherwise shape) shape {
	return shape{"if": shape{"type": kind}, "then": then, "else": otherwise}
}

// listShape also takes a lone item.
func listShape(item shape) shape { return byKind("array", shape{"items": item}, item) }

// optional lets a key stand without a value, which leaves it out.
func optional(s shape) shape {
	switch kinds := s["type"].(type) {
	case []string:
		if kinds[len(kinds)-1] == "null" {
			return s
		}
		return s.with(shape{"type": append(kinds[:len(kinds):len(kinds)], "null")})
	case string:
		return s.with(shape{"type": []string{kinds, "null"}})
	}
	return shape{"if": shape{"type": "null"}, "else": s}
}

// enumShape offers the choices as declared, and takes them in any case.
func enumShape(choices []string) shape {
	return shape{"anyOf": []shape{{"enum": choices}, anyCase(choices)}}
}

// anyCase spells out each letter, since the patterns of JSON Schema have no flags.
func anyCase(words []string) shape {
	var pattern strings.Builder
	for _, r := range strings.Join(words, "|") {
		if lower, upper := strings.ToLower(string(r)), strings.ToUpper(string(r)); lower != upper {
			pattern.WriteString("[" + lower + upper + "]")
		} else {
			pattern.WriteRune(r)
		}
	}
	return shape{"type": "string", "pattern": "^(" + pattern.String() + ")$"}
}

// oneKeyOf follows At.oneOf.
func oneKeyOf(kinds, beside shape) shape {
	s := shape{"type": "object", "properties": kinds.with(beside), "additionalProperties": false}
	one := shape{"minProperties": 1, "maxProperties": 1}
	for name := range beside { // At most one.
		one = shape{"if": shape{"required": []string{name}}, "then": shape{"minProperties": 2, "maxProperties": 2}, "else": one}
	}
	return s.with(one)
}
