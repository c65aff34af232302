package value_test

import (
	"bytes"
	"cmp"
	"math"
	"testing"
	"time"

	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/value"
)

func decimal(text string) record.Value {
	v, _ := record.ParseDecimal(text)
	return v
}

func TestKeysAndComparisonsHaveOneOrder(t *testing.T) {
	day := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	// Each line is below the next, and its values are equal.
	ladder := [][]record.Value{
		{record.Null(), {}},
		{record.Float(-1e300)},
		{record.Int(math.MinInt64), record.Float(math.MinInt64)},
		{decimal("-10.01")},
		{record.Int(-10), decimal("-10.00")},
		{decimal("-0.001")},
		{record.Int(0), decimal("0.00"), record.Float(math.Copysign(0, -1)), record.Bool(false)},
		{record.Float(1e-300)},
		{decimal("0.1"), record.Float(0.1)},
		{decimal("0.10000000000000000000001")},
		{record.Int(1), record.Bool(true), decimal("1.0000000000000000000000")},
		{record.Int(100), record.Float(100)},
		{record.Int(1 << 53), record.Float(1 << 53)},
		{record.Int(1<<53 + 1)},
		{record.Int(math.MaxInt64)},
		{record.Float(1 << 63), decimal("9223372036854775808")},
		{record.Timestamp(time.Unix(-1, 0))},
		{record.Date(day), record.Timestamp(day)},
		{record.Timestamp(day.Add(1))},
		{record.String("")},
		{record.String("\x00")},
		{record.String("\x00\x00")},
		{record.String("a")},
		{record.String("a\x00")},
		{record.String("é")},
		{record.Bytes(nil)},
		{record.Bytes([]byte{0xff})},
	}
	for i, low := range ladder {
		for j, high := range ladder {
			for _, a := range low {
				for _, b := range high {
					x, y, want := value.AppendKey(nil, a), value.AppendKey(nil, b), cmp.Compare(i, j)
					if value.Compare(a, b) != want || bytes.Compare(x, y) != want || want != 0 && bytes.HasPrefix(x, y) {
						t.Errorf("%s against %s: %d, with the keys %x and %x; want %d", a, b, value.Compare(a, b), x, y, want)
					}
					if want == 0 && !bytes.Equal(value.AppendCode(nil, a), value.AppendCode(nil, b)) {
						t.Errorf("%s and %s are equal, and have different codes", a, b)
					}
				}
			}
		}
	}
}

func TestStoredFormsNeverChange(t *testing.T) {
	key := value.AppendKey(value.AppendKey(nil, decimal("-12.50")), record.String("a"))
	code := value.AppendCode(value.AppendCode(nil, decimal("-12.50")), record.Int(100))
	if string(key) != "\x10\x7f\xfd\xf2\xcc\xff\x30a\x00\x01" || string(code) != "-12.5100" {
		t.Errorf("the key is %q, and the code %q", key, code)
	}
}
