package web

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/pipeline"
)

// explain restates a decoding error without the names of Go types.
func explain(err error) error {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return faulty(http.StatusBadRequest, api.Fault{
			Location: location(syntax.JSONPointer),
			Message:  fmt.Sprintf("invalid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err),
		})
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return refuse(http.StatusBadRequest, "invalid JSON: %v", err)
	}
	at := location(wrong.JSONPointer)
	if errors.Is(err, json.ErrUnknownName) {
		known := fieldNames(wrong.GoType)
		hint := pipeline.Suggest(wrong.JSONPointer.LastToken(), known)
		if hint == "" {
			hint = "; the fields are " + strings.Join(known, ", ")
		}
		return invalid(at, "unknown field%s", hint)
	}
	return invalid(at, "expected %s", expectation(wrong.GoType))
}

func expectation(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[api.Duration]():
		return `a duration such as "500ms", "30s" or "2h"`
	case reflect.TypeFor[time.Time]():
		return `a time with its zone, such as "2030-01-31T09:00:00Z"`
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	default:
		return "an object"
	}
}

// location turns /jobs/3/kind into body.jobs[3].kind.
func location(pointer jsontext.Pointer) string {
	const longest = 200
	at := "body"
	for token := range pointer.Tokens() {
		if len(at) > longest {
			return at + "…"
		}
		if _, err := strconv.ParseUint(token, 10, 32); err == nil {
			at += "[" + token + "]"
		} else {
			at += fmt.Sprintf(".%.*s", longest, token)
		}
	}
	return at
}

func fieldNames(t reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}
