package expr

import (
	"cmp"
	"strings"

	"github.com/gridnode/gridnode/pipeline/record"
)

// equal is a == b. With strict, a null makes it unknown; without, null equals only null.
func (f *Frame) equal(a, b record.Value, strict bool) record.Value {
	if a.IsString() && b.IsString() || a.Kind() == record.KindJSON && b.Kind() == record.KindJSON {
		return record.Bool(a.Str() == b.Str())
	}
	if order, known := f.compare(a, b); known {
		return record.Bool(order == 0)
	}
	if strict {
		return record.Null()
	}
	return record.Bool(isEmpty(a) && isEmpty(b))
}

// compare orders two values, reading text as the type of the other side.
// The order is not known if either is null.
func (f *Frame) compare(a, b record.Value) (order int, known bool) {
	switch {
	case a.Kind() == record.KindInt && b.Kind() == record.KindInt:
		return cmp.Compare(a.Int(), b.Int()), true
	case a.IsNull() || b.IsNull():
		return 0, false
	case a.IsTime() || b.IsTime():
		a, b = f.convert(record.KindTimestamp, a), f.convert(record.KindTimestamp, b)
		return a.Time().Compare(b.Time()), !a.IsNull() && !b.IsNull()
	case a.Kind() == record.KindBool || b.Kind() == record.KindBool:
		a, b = f.truth(a), f.truth(b)
		return cmp.Compare(a.Int(), b.Int()), !a.IsNull() && !b.IsNull()
	case a.IsNumber() || b.IsNumber() || areNumericCells(a, b):
		if a, b = f.number(a), f.number(b); a.IsNull() || b.IsNull() {
			return 0, false
		}
		return f.compareNumbers(a, b), true
	case a.IsString() && b.IsString(), a.Kind() == record.KindBytes && b.Kind() == record.KindBytes:
		return strings.Compare(a.Str(), b.Str()), !isEmpty(a) && !isEmpty(b)
	}
	f.failf("%s and %s cannot be compared", a.Excerpt(), b.Excerpt())
	return 0, false
}

// areNumericCells reports whether an untyped cell meets other text and both spell numbers.
func areNumericCells(a, b record.Value) bool {
	if a.Kind() != record.KindText && b.Kind() != record.KindText {
		return false
	}
	spellsNumber := func(v record.Value) bool {
		if !v.IsString() || strings.Trim(v.Str(), "0123456789+-.,eE' ") != "" {
			return false
		}
		_, err := record.ReadNumber(strings.TrimSpace(v.Str()), '.')
		return err == nil
	}
	return spellsNumber(a) && spellsNumber(b)
}

func (f *Frame) compareNumbers(a, b record.Value) int {
	if a.Kind() == record.KindFloat || b.Kind() == record.KindFloat {
		return cmp.Compare(f.convert(record.KindFloat, a).Float(), f.convert(record.KindFloat, b).Float())
	}
	if x, y, _, ok := aligned(a, b); ok {
		return cmp.Compare(x, y)
	}
	return a.Big().Cmp(b.Big())
}
