// Package record owns the data that flows through a pipeline: values, the
// records that hold them by position, and the blocks that hold records.
//
// It promises that nothing is changed by passing through: numbers keep their
// digits, fields keep their order, and an absent field differs from a null one.
// Filling a reused block allocates nothing per record or value.
package record

import (
	"math"
	"strings"
	"time"
	"unsafe"
)

// Kind says what a Value holds.
type Kind uint8

// The kinds. KindText and KindNumber are what a source read and no schema has typed.
const (
	KindAbsent Kind = iota
	KindNull
	KindText   // a cell of a format that has no types, such as CSV
	KindNumber // a JSON number, as its digits
	KindString
	KindInt
	KindDecimal
	KindFloat
	KindBool
	KindDate
	KindTimestamp
	KindBytes
	KindJSON // an object or array, as compact JSON
)

var kindNames = [...]string{
	"absent", "null", "text", "number", "string", "int", "decimal", "float", "bool", "date", "timestamp", "bytes", "json",
}

func (k Kind) String() string { return kindNames[k] }

// Value is one field of a record. The zero Value is absent. Its text may point
// into its block's memory: Clone a value that must outlive the block.
type Value struct {
	kind Kind
	fine int32  // a decimal's scale, or a timestamp's nanoseconds
	num  int64  // an int, a decimal's coefficient, float bits, a bool, or Unix seconds
	text string // for a decimal, the digits of one that num cannot hold
}

// Null is the null value.
func Null() Value { return Value{kind: KindNull} }

// Text is an untyped cell. It must be valid UTF-8.
func Text(s string) Value { return Value{kind: KindText, text: s} }

// String is a string. It must be valid UTF-8.
func String(s string) Value { return Value{kind: KindString, text: s} }

// Number is a number kept as written. digits must be a valid JSON number.
func Number(digits string) Value { return Value{kind: KindNumber, text: digits} }

// Int is a whole number.
func Int(n int64) Value { return Value{kind: KindInt, num: n} }

// Float is a binary floating-point number. It must be finite.
func Float(f float64) Value { return Value{kind: KindFloat, num: int64(math.Float64bits(f))} }

// Bool is true or false.
func Bool(b bool) Value {
	if b {
		return Value{kind: KindBool, num: 1}
	}
	return Value{kind: KindBool}
}

// Date is the calendar day that t shows in its own zone.
func Date(t time.Time) Value {
	year, month, day := t.Date()
	return Value{kind: KindDate, num: time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()}
}

// Timestamp is the instant t, to the nanosecond.
func Timestamp(t time.Time) Value {
	return Value{kind: KindTimestamp, num: t.Unix(), fine: int32(t.Nanosecond())}
}

// Bytes is binary data. It keeps b.
func Bytes(b []byte) Value { return Value{kind: KindBytes, text: View(b)} }

// View returns b as a string without copying. b must not change while the string is in use.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bytesOf is the inverse of View, for callees that only read.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Kind says what v holds.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether v is null or absent.
func (v Value) IsNull() bool { return v.kind <= KindNull }

// IsString reports whether v is a string or an untyped cell.
func (v Value) IsString() bool { return v.kind == KindString || v.kind == KindText }

// IsNumber reports whether v is a number of any kind.
func (v Value) IsNumber() bool {
	return v.kind == KindNumber || v.kind >= KindInt && v.kind <= KindFloat
}

// IsTime reports whether v is a date or a timestamp.
func (v Value) IsTime() bool { return v.kind == KindDate || v.kind == KindTimestamp }

// Str is the content of a text, string, number, bytes or JSON value.
func (v Value) Str() string { return v.text }

// Data is Str without a copy. The caller must not change it.
func (v Value) Data() []byte { return bytesOf(v.text) }

// Int is the content of an int.
func (v Value) Int() int64 { return v.num }

// Bool is the content of a bool.
func (v Value) Bool() bool { return v.num != 0 }

// Float is the content of a float.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.num)) }

// Time is the content of a timestamp, or midnight of a date, in UTC.
func (v Value) Time() time.Time { return time.Unix(v.num, int64(v.fine)).UTC() }

// Clone returns v with its own copy of any text.
func (v Value) Clone() Value {
	v.text = strings.Clone(v.text)
	return v
}
