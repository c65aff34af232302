package record

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Type is what a schema asks of a field. NewType checks its parts.
type Type struct {
	kind   Kind
	mark   byte           // the decimal mark that the format gives
	format string         // as the user wrote it
	layout string         // format as package time reads it
	zone   *time.Location // of times that name none; nil is UTC
}

// TypeNames are the types that a schema may name.
func TypeNames() []string { return kindNames[KindString:] }

// TypeOf is the plain type of a kind from KindString on.
func TypeOf(kind Kind) Type { return Type{kind: kind} }

// NewType returns the type of a kind with a format, which may be empty, and a zone, which may be nil.
func NewType(kind Kind, format string, zone *time.Location) (Type, error) {
	t := Type{kind: kind, format: format, zone: zone}
	var err error
	switch {
	case format == "":
	case kind == KindDate || kind == KindTimestamp:
		if _, isEpoch := epochScales[format]; !isEpoch {
			t.layout, err = Layout(format, true)
		}
	case kind == KindInt || kind == KindDecimal || kind == KindFloat:
		if t.mark = DecimalMark(format); t.mark == 0 {
			err = errors.New(`the format of a number is an example that shows its decimal mark: "1,234.56" or "1.234,56"`)
		}
	default:
		err = fmt.Errorf("a %s field takes no format", kind)
	}
	return t, err
}

// Kind is the kind of the values that Convert returns.
func (t *Type) Kind() Kind { return t.kind }

// IsNumber reports whether the type is int, decimal or float.
func (t *Type) IsNumber() bool { return t.kind >= KindInt && t.kind <= KindFloat }

// EitherMark is the mark of an object whose strings may have a decimal point or a decimal comma.
// With no mark at all they have a point.
const EitherMark = '?'

// Marked returns a cell that knows its column's decimal mark, or an object that knows the mark of
// the strings in it. Other kinds are unchanged.
func (v Value) Marked(mark byte) Value {
	if v.kind == KindText || v.kind == KindJSON {
		v.fine = int32(mark)
	}
	return v
}

// Mark is the decimal mark that Marked gave a value, or 0.
func (v Value) Mark() byte {
	if v.kind != KindText && v.kind != KindJSON {
		return 0
	}
	return byte(v.fine)
}

// Convert returns v as a value of type t. Null and absent stay as they are, a cell
// is trimmed, and blank text is null unless t is string. It never rounds and never guesses.
func (t *Type) Convert(v Value) (Value, error) {
	if v.IsNull() || v.kind == t.kind && (t.zone == nil || !v.Zoneless()) {
		return v, nil
	}
	if t.kind == KindString {
		switch v.kind {
		case KindText:
			return String(strings.TrimSpace(v.text)), nil
		case KindJSON:
			return v, t.mismatch(v)
		}
		return String(v.String()), nil
	}
	if v.kind == KindText || v.kind == KindString && t.kind != KindJSON && t.kind != KindBytes {
		if v.text = strings.TrimSpace(v.text); v.text == "" {
			return Null(), nil
		}
	}
	switch t.kind {
	case KindInt, KindDecimal, KindFloat:
		return t.toNumber(v)
	case KindDate, KindTimestamp:
		return t.toTime(v)
	case KindBool:
		return t.toBool(v)
	case KindBytes:
		if data, err := base64.StdEncoding.DecodeString(v.text); err == nil && v.IsString() {
			return Bytes(data), nil
		}
		return v, fmt.Errorf("%s is not base64", v.Excerpt())
	}
	if v.kind != KindText {
		return v, nil // anything but a cell is JSON already
	}
	parsed, err := ParseJSON(bytesOf(v.text))
	if err != nil {
		return v, fmt.Errorf("%s is not valid JSON", v.Excerpt())
	}
	return parsed, nil
}

func (t *Type) mismatch(v Value) error {
	article := "a"
	if t.kind == KindInt {
		article = "an"
	}
	return fmt.Errorf("%s is not %s %s", v.Excerpt(), article, t.kind)
}

func (t *Type) toBool(v Value) (Value, error) {
	if v.IsString() || v.IsNumber() {
		switch strings.ToLower(v.String()) {
		case "true", "t", "yes", "y", "on", "1", "1.0":
			return Bool(true), nil
		case "false", "f", "no", "n", "off", "0", "0.0":
			return Bool(false), nil
		}
	}
	return v, fmt.Errorf("%s is not true or false, yes or no, 1 or 0", v.Excerpt())
}

func (t *Type) toNumber(v Value) (Value, error) {
	exact, err := t.toExact(v)
	switch {
	case err != nil:
		return v, err
	case t.kind == KindDecimal:
		return exact, nil
	case t.kind == KindFloat:
		f, err := strconv.ParseFloat(View(exact.AppendText(make([]byte, 0, 32))), 64)
		if err != nil || math.IsInf(f, 0) {
			return v, fmt.Errorf("%s is too large for a float", v.Excerpt())
		}
		return Float(f), nil
	case exact.fine == 0 && exact.text == "":
		return Int(exact.num), nil
	}
	whole, fraction, _ := strings.Cut(exact.String(), ".")
	if strings.Trim(fraction, "0") != "" {
		return v, fmt.Errorf("%s is not a whole number", v.Excerpt())
	}
	n, err := strconv.ParseInt(whole, 10, 64)
	if err != nil {
		return v, fmt.Errorf("%s is too large for an int; a decimal holds it", v.Excerpt())
	}
	return Int(n), nil
}

// toExact returns any number, or the number that text spells, as a decimal.
func (t *Type) toExact(v Value) (Value, error) {
	switch v.kind {
	case KindDecimal:
		return v, nil
	case KindInt:
		return Decimal(v.num, 0), nil
	case KindNumber:
		return ParseDecimal(v.text)
	case KindFloat:
		return ParseDecimal(v.String())
	case KindText, KindString:
	default:
		return v, t.mismatch(v)
	}
	mark := t.mark
	if mark == 0 {
		mark = byte(v.fine)
	}
	if mark == 0 && v.kind == KindString && !strings.Contains(v.text, ",") {
		mark = '.' // programs, which write strings, use a point
	}
	exact, err := ReadNumber(v.text, mark)
	if err == nil {
		return exact, nil
	}
	if ambiguous, ok := errors.AsType[*AmbiguousNumberError](err); ok {
		if t.kind == KindInt && !strings.HasSuffix(v.text, "000") { // only one reading is whole
			if ambiguous.WithPoint.fine == 0 {
				return ambiguous.WithPoint, nil
			}
			return ambiguous.WithComma, nil
		}
		if v.kind == KindText {
			return v, fmt.Errorf(`%w; set decimal: "." or decimal: "," on a file source, or give the field a format`, err)
		}
		return v, fmt.Errorf(`%w; give the field format: "1,234.56" or format: "1.234,56"`, err)
	}
	return v, err
}

// AsNumber returns v as an int, decimal or float, reading digits or text if it must.
func (v Value) AsNumber() (Value, error) {
	if v.kind >= KindInt && v.kind <= KindFloat {
		return v, nil
	}
	if !v.IsNull() && !v.IsString() && v.kind != KindNumber {
		return v, fmt.Errorf("%s is not a number", v.Excerpt())
	}
	t := TypeOf(KindDecimal)
	n, err := t.Convert(v)
	if err == nil && n.kind == KindDecimal && n.fine == 0 && n.text == "" {
		return Int(n.num), nil
	}
	return n, err
}
