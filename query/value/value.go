// Package value says how SQL orders values. It promises one total order (null,
// numbers, times, text, bytes), and keys whose bytes are in that same order and
// are equal exactly when the values are.
package value

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Class is a group of kinds that compare with each other by content.
type Class uint8

// The classes, in order.
const (
	Null Class = iota
	Number
	Time
	Text
	Bytes
)

var classes = [...]Class{
	record.KindInt: Number, record.KindDecimal: Number, record.KindFloat: Number, record.KindBool: Number,
	record.KindDate: Time, record.KindTimestamp: Time,
	record.KindText: Text, record.KindString: Text, record.KindJSON: Text, record.KindBytes: Bytes,
}

// ClassOf returns the class of a kind. A record.KindNumber must be converted first.
func ClassOf(kind record.Kind) Class { return classes[kind] }

// Compare orders two values.
func Compare(a, b record.Value) int {
	class := classes[a.Kind()]
	switch other := classes[b.Kind()]; {
	case class != other:
		return cmp.Compare(class, other)
	case class == Number:
		return compareNumbers(a, b)
	case class == Time:
		return a.Time().Compare(b.Time())
	}
	return strings.Compare(a.Str(), b.Str())
}

func compareNumbers(a, b record.Value) int {
	x, xScale, xSmall := a.Small()
	y, yScale, ySmall := b.Small()
	switch {
	case xSmall && ySmall && xScale == yScale:
		return cmp.Compare(x, y)
	case xSmall && ySmall || a.Kind() == record.KindFloat || b.Kind() == record.KindFloat:
		// Rounding keeps the order, so only a tie needs the digits.
		if order := cmp.Compare(Float(a), Float(b)); order != 0 || a.Kind() == b.Kind() && !xSmall {
			return order
		}
	}
	var left, right [32]byte
	return bytes.Compare(appendNumber(left[:0], a), appendNumber(right[:0], b))
}

// exactFloats is where floats stop holding every whole number.
const exactFloats = 1 << 53

// Float returns the float that is nearest to a number.
func Float(v record.Value) float64 {
	coefficient, scale, small := v.Small()
	switch {
	case v.Kind() == record.KindFloat:
		return v.Float()
	case v.Kind() == record.KindBool, small && scale == 0:
		return float64(v.Int())
	case small && coefficient > -exactFloats && coefficient < exactFloats:
		return float64(coefficient) / math.Pow10(scale)
	}
	f, _ := strconv.ParseFloat(v.String(), 64) // Out of range, it is infinite.
	return f
}

// appendDigits writes a number without an exponent. A float with a fraction
// stands for the shortest decimal that reads back as it.
func appendDigits(dst []byte, v record.Value) []byte {
	switch v.Kind() {
	case record.KindBool:
		return strconv.AppendInt(dst, v.Int(), 10)
	case record.KindFloat:
		if math.Abs(v.Float()) >= exactFloats {
			return strconv.AppendFloat(dst, v.Float(), 'f', 0, 64)
		}
		return strconv.AppendFloat(dst, v.Float(), 'f', -1, 64)
	}
	return v.AppendText(dst)
}

// AppendCode appends the text by which a value places its row. Equal values have
// the same. Stored rows and clients depend on it, so it never changes.
func AppendCode(dst []byte, v record.Value) []byte {
	switch classes[v.Kind()] {
	case Number:
		start := len(dst)
		if dst = appendDigits(dst, v); bytes.IndexByte(dst[start:], '.') >= 0 {
			dst = bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
		}
		if string(dst[start:]) == "-0" {
			return append(dst[:start], '0')
		}
		return dst
	case Time:
		return record.Timestamp(v.Time()).AppendText(dst)
	}
	return append(dst, v.Str()...)
}
