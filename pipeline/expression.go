package pipeline

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline/expr"
	"github.com/gridnode/gridnode/pipeline/internal/spelling"
	"github.com/gridnode/gridnode/pipeline/record"
)

// Expression is a key of a connector that holds an expression. It sees params
// and the names in the key's vars tag, or any name if that is *. Members of headers match in any case.
type Expression struct {
	program *expr.Program
	names   []expr.Name // by slot
}

func (e *Expression) decodeYAML(at At, tag reflect.StructTag) {
	vars := tagList(tag, "vars")
	e.program = at.compile(expr.Options{Mode: expr.Probe, Resolve: func(name expr.Name) (expr.Variable, error) {
		var err error
		if name.Space == "params" {
			err = at.parsing.checkParam(name.Name)
		} else if name.Space != "" || !slices.Contains(vars, name.Name) && !slices.Contains(vars, "*") {
			err = fmt.Errorf("unknown name %q%s", name.Name, spelling.Choices(name.Name, vars))
		}
		e.names = append(e.names, name)
		return expr.Variable{Slot: len(e.names) - 1, Declared: true, LowerKeys: name.Name == "headers" && slices.Contains(vars, name.Name)}, err
	}})
}

// compile returns nil after reporting a fault.
func (a At) compile(options expr.Options) *expr.Program {
	source := a.node.text
	if a.node.kind == nullNode && source != "" { // a key with no value is more likely the tail of a cut expression
		source = "null"
	} else if !a.expect(scalarNode, "an expression (in quotes, if it has a comma or starts with [ or {)") {
		return nil
	}
	options.Patterns = &a.parsing.patterns
	program, err := expr.Compile(source, options)
	if fault, ok := errors.AsType[*expr.Error](err); ok {
		if !a.node.quoted && strings.Count(source, "(") > strings.Count(source, ")") {
			fault.Message += "; if YAML cut it off at a comma or #, put all of it in quotes"
		}
		a.within(fault.Offset).failf("%s: %s", a.name, fault.Message)
	}
	return program
}

// String is the expression as written.
func (e *Expression) String() string { return e.program.Source }

// Uses reports whether the expression reads that variable.
func (e *Expression) Uses(name string) bool {
	return slices.ContainsFunc(e.names, func(n expr.Name) bool { return n.Space == "" && n.Name == name })
}

// Variables are the names that the expression reads, other than params.
func (e *Expression) Variables() (names []string) {
	for _, n := range e.names {
		if n.Space == "" {
			names = append(names, n.Name)
		}
	}
	return names
}

// Eval gives the expression's value: null or absent if it met one. It is safe for concurrent use.
func (e *Expression) Eval(env Env, vars map[string]record.Value) (record.Value, error) {
	frame := expr.Frame{Slots: make([]record.Value, len(e.names)), Now: env.Started}
	for slot, name := range e.names {
		if frame.Slots[slot] = vars[name.Name]; name.Space == "params" {
			frame.Slots[slot] = env.Params[name.Name]
		}
	}
	v, err := e.program.Eval(&frame)
	if err != nil {
		return record.Value{}, fmt.Errorf("%s: %w", e, err)
	}
	return v, nil
}
