package pipeline

import (
	"fmt"
	"reflect"

	"github.com/gridnode/gridnode/pipeline/expr"
	"github.com/gridnode/gridnode/pipeline/record"
)

// Condition is a key of a target that holds a test of each record. It sees the
// record's fields and params. A field that the record lacks is null.
type Condition struct {
	program *expr.Program
	names   []expr.Name // by slot
}

func (c *Condition) decodeYAML(at At, _ reflect.StructTag) {
	c.program = at.compile(expr.Options{Mode: expr.Probe, Resolve: func(name expr.Name) (expr.Variable, error) {
		var err error
		if name.Space == "params" {
			err = at.parsing.checkParam(name.Name)
		} else if name.Space != "" {
			err = fmt.Errorf("%s is not known here; copy %[1]s.%s to a field with set", name.Space, name.Name)
		}
		c.names = append(c.names, name)
		return expr.Variable{Slot: len(c.names) - 1, Declared: true}, err
	}})
}

// Tester returns the test, for one goroutine. It is false where a null leaves the condition undecided.
func (c *Condition) Tester(env Env) func(record.Record) (bool, error) {
	frame := expr.Frame{Slots: make([]record.Value, len(c.names)), Now: env.Started}
	return func(r record.Record) (bool, error) {
		frame.Reset()
		for slot, name := range c.names {
			if frame.Slots[slot] = r.Get(name.Name); name.Space == "params" {
				frame.Slots[slot] = env.Params[name.Name]
			}
		}
		v, err := c.program.Test(&frame)
		if err != nil {
			return false, fmt.Errorf("%s: %w", c.program.Source, err)
		}
		return !v.IsNull() && v.Bool(), nil
	}
}

// CheckParam returns an error unless the definition declares the param.
func (a At) CheckParam(name string) error { return a.parsing.checkParam(name) }
