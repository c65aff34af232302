package expr

import (
	"github.com/cockroachdb/apd/v3"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Calculator lends the exact arithmetic of expressions to other evaluators.
// After a fault, the result is null and Err is set.
type Calculator struct{ frame Frame }

// Operator returns +, -, *, / or % as a function of two numbers.
func Operator(symbol string) func(c *Calculator, a, b record.Value) record.Value {
	op := arithmetic[symbol]
	return func(c *Calculator, a, b record.Value) record.Value { return c.frame.calculate(op, a, b) }
}

// Round gives a number exactly this many decimal places.
func (c *Calculator) Round(v record.Value, places int64, mode apd.Rounder) record.Value {
	return c.frame.round(v, places, mode)
}

// Fail records a fault, and returns null.
func (c *Calculator) Fail(err error) record.Value { return c.frame.fail(err) }

// Err is the first fault.
func (c *Calculator) Err() error { return c.frame.err }
