package expr

import (
	"errors"
	"math"
	"math/bits"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/gridnode/gridnode/pipeline/record"
)

var (
	// exact has room for the product of any two decimals, so it never rounds.
	exact = apd.BaseContext.WithPrecision(4*record.MaxDigits + 1)

	errDivisionByZero = errors.New("division by zero")
	powersOfTen       = func() (powers [record.MaxScale + 1]int64) {
		powers[0] = 1
		for i := 1; i < len(powers); i++ {
			powers[i] = 10 * powers[i-1]
		}
		return powers
	}()
)

// quotientDigits is the precision of a division that does not come out even: that of decimal128.
const quotientDigits = 34

// operation is one arithmetic operator at each width of number.
type operation struct {
	// small gives up if the result does not fit an int64 coefficient.
	small   func(a, b record.Value) (coefficient int64, scale int, ok bool)
	big     func(result, a, b *apd.Decimal) (apd.Condition, error)
	float   func(a, b float64) float64
	divides bool
}

var (
	addition = operation{big: exact.Add, float: func(a, b float64) float64 { return a + b },
		small: func(a, b record.Value) (int64, int, bool) {
			x, y, scale, ok := aligned(a, b)
			return x + y, scale, ok && (x+y > x) == (y > 0)
		}}
	subtraction = operation{big: exact.Sub, float: func(a, b float64) float64 { return a - b },
		small: func(a, b record.Value) (int64, int, bool) {
			x, y, scale, ok := aligned(a, b)
			return x - y, scale, ok && (x-y < x) == (y > 0)
		}}
	multiplication = operation{big: exact.Mul, float: func(a, b float64) float64 { return a * b },
		small: func(a, b record.Value) (int64, int, bool) {
			x, xScale, xSmall := a.Small()
			y, yScale, ySmall := b.Small()
			product, fits := multiply(x, y)
			return product, xScale + yScale, xSmall && ySmall && fits && xScale+yScale <= record.MaxScale
		}}
	division = operation{big: quotient, float: func(a, b float64) float64 { return a / b }, divides: true,
		small: func(a, b record.Value) (int64, int, bool) {
			x, y, _, ok := aligned(a, b)
			for scale := 0; ok && scale <= record.MaxScale && x != math.MinInt64; scale++ {
				if x%y == 0 {
					return x / y, scale, true
				}
				x, ok = multiply(x, 10)
			}
			return 0, 0, false
		}}
	remainder = operation{big: exact.Rem, float: math.Mod, divides: true,
		small: func(a, b record.Value) (int64, int, bool) {
			if x, y, scale, ok := aligned(a, b); ok {
				return x % y, scale, true
			}
			return 0, 0, false
		}}

	arithmetic = map[string]*operation{"+": &addition, "-": &subtraction, "*": &multiplication, "/": &division, "%": &remainder}
)

func multiply(x, y int64) (product int64, fits bool) {
	high, low := bits.Mul64(uint64(max(x, -x)), uint64(max(y, -y)))
	return x * y, high == 0 && low <= math.MaxInt64
}

// aligned returns the coefficients of two exact numbers at one scale, if both fit.
func aligned(a, b record.Value) (x, y int64, scale int, ok bool) {
	x, xScale, xSmall := a.Small()
	y, yScale, ySmall := b.Small()
	ok = xSmall && ySmall
	if ok && xScale < yScale {
		x, ok = multiply(x, powersOfTen[yScale-xScale])
	} else if ok && yScale < xScale {
		y, ok = multiply(y, powersOfTen[xScale-yScale])
	}
	return x, y, max(xScale, yScale), ok
}

// quotient keeps more digits for operands that have more, so that a long number divided by 10 loses none.
func quotient(result, a, b *apd.Decimal) (apd.Condition, error) {
	condition, err := apd.BaseContext.WithPrecision(uint32(max(quotientDigits, a.NumDigits()+3*b.NumDigits()))).Quo(result, a, b)
	result.Reduce(result)
	return condition, err
}

func (f *Frame) number(v record.Value) record.Value { return f.check(v.AsNumber()) }

// calculate applies op. Two ints give an int if the result is one, else a decimal.
func (f *Frame) calculate(op *operation, a, b record.Value) record.Value {
	if a, b = f.number(a), f.number(b); a.IsNull() || b.IsNull() {
		return record.Null()
	}
	if op.divides && f.compareNumbers(b, record.Int(0)) == 0 {
		return f.fail(errDivisionByZero)
	}
	if a.Kind() == record.KindFloat || b.Kind() == record.KindFloat {
		result := op.float(f.convert(record.KindFloat, a).Float(), f.convert(record.KindFloat, b).Float())
		if math.IsInf(result, 0) || math.IsNaN(result) {
			return f.failf("the result is too large for a float")
		}
		return record.Float(result)
	}
	if coefficient, scale, ok := op.small(a, b); ok {
		if a.Kind() == record.KindInt && b.Kind() == record.KindInt && op != &division {
			return record.Int(coefficient)
		}
		return record.Decimal(coefficient, scale)
	}
	var result apd.Decimal
	if _, err := op.big(&result, a.Big(), b.Big()); err != nil {
		return f.fail(err)
	}
	return f.check(record.BigDecimal(&result))
}

func (f *Frame) add(a, b record.Value) record.Value {
	switch {
	case a.Kind() == record.KindText && b.Kind() == record.KindText && areNumericCells(a, b):
		return f.failf("%s + %s could be a sum or joined text; give the fields a type in the schema, or use concat()", a.Excerpt(), b.Excerpt())
	case a.IsString() && b.IsString():
		return f.concat(a, b)
	case a.IsTime():
		return f.shift(a, b)
	}
	return f.calculate(&addition, a, b)
}

func (f *Frame) subtract(a, b record.Value) record.Value {
	switch {
	case !a.IsTime() && !b.IsTime():
		return f.calculate(&subtraction, a, b)
	case b.IsNumber():
		return f.shift(a, f.calculate(&subtraction, record.Int(0), b))
	case a.Kind() == record.KindDate || b.Kind() == record.KindDate:
		return f.failf("to subtract dates, use daysBetween(from, to)")
	}
	return f.calculate(&subtraction, f.unix(a), f.unix(b))
}

// unix is a time in seconds since 1970, exactly.
func (f *Frame) unix(v record.Value) record.Value {
	if v = f.convert(record.KindTimestamp, v); v.IsNull() {
		return v
	}
	seconds, fraction, scale := record.Int(v.Time().Unix()), int64(v.Time().Nanosecond()), 9
	if fraction == 0 {
		return seconds
	}
	for fraction%10 == 0 {
		fraction, scale = fraction/10, scale-1
	}
	return f.calculate(&addition, seconds, record.Decimal(fraction, scale))
}

var unixTime, _ = record.NewType(record.KindTimestamp, "unix", time.UTC)

func (f *Frame) shift(when, seconds record.Value) record.Value {
	if when.Kind() == record.KindDate {
		return f.failf("to move a date, use addDays(date, days)")
	}
	return f.check(unixTime.Convert(f.calculate(&addition, f.unix(when), seconds)))
}

// round gives v exactly this many decimal places.
func (f *Frame) round(v record.Value, places int64, mode apd.Rounder) record.Value {
	if places < -record.MaxDigits || places > record.MaxDigits {
		return f.fail(record.ErrTooManyDigits)
	}
	if v = f.number(v); v.IsNull() {
		return v
	}
	kind := v.Kind()
	if v = f.convert(record.KindDecimal, v); v.IsNull() {
		return v
	}
	context := *exact
	context.Rounding = mode
	var result apd.Decimal
	var err error
	switch mode { // Quantize takes a value far below one unit for zero, whatever the mode
	case apd.RoundFloor:
		_, err = context.Floor(&result, v.Big())
	case apd.RoundCeiling:
		_, err = context.Ceil(&result, v.Big())
	default:
		_, err = context.Quantize(&result, v.Big(), int32(-places))
	}
	if err != nil {
		return f.fail(err)
	}
	if v = f.check(record.BigDecimal(&result)); places <= 0 {
		return f.number(record.Number(v.String()))
	} else if kind == record.KindFloat {
		return f.convert(kind, v)
	}
	return v
}
