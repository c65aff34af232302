package record

import (
	"fmt"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

const (
	// MaxDigits bounds a decimal on each side of its point, so that 1e999999999
	// is refused instead of written out.
	MaxDigits = 1000
	// MaxScale is the most decimal places that go with an int64 coefficient.
	MaxScale = 18
)

// ErrTooManyDigits reports a decimal beyond MaxDigits.
var ErrTooManyDigits = fmt.Errorf("a decimal may have at most %d digits on each side of its point", MaxDigits)

// Decimal is coefficient / 10^scale, for a scale from 0 to MaxScale.
func Decimal(coefficient int64, scale int) Value {
	return Value{kind: KindDecimal, num: coefficient, fine: int32(scale)}
}

// BigDecimal is the finite decimal d.
func BigDecimal(d *apd.Decimal) (Value, error) {
	if d.Form != apd.Finite || d.Exponent < -MaxDigits || d.NumDigits()+int64(d.Exponent) > MaxDigits {
		return Value{}, ErrTooManyDigits
	}
	if d.IsZero() {
		return Decimal(0, min(max(int(-d.Exponent), 0), MaxScale)), nil
	}
	digits := d.Text('f')
	if v, ok := parseSmallDecimal(digits); ok {
		return v, nil
	}
	return Value{kind: KindDecimal, text: digits}, nil
}

// ParseDecimal reads digits with an optional sign, point and exponent, exactly.
func ParseDecimal(s string) (Value, error) {
	if v, ok := parseSmallDecimal(s); ok {
		return v, nil
	}
	if len(s) > 2*MaxDigits+2 {
		return Value{}, ErrTooManyDigits
	}
	d, _, err := apd.NewFromString(s)
	if err != nil || d.Form != apd.Finite {
		return Value{}, fmt.Errorf("%s is not a number that a decimal can hold", String(s).Excerpt())
	}
	return BigDecimal(d)
}

// parseSmallDecimal reads -?digits[.digits] of up to 18 digits, which always fit an int64.
func parseSmallDecimal(s string) (Value, bool) {
	negative := s != "" && s[0] == '-'
	if negative {
		s = s[1:]
	}
	var coefficient int64
	digits, scale := len(s), 0
	for i := range len(s) {
		switch c := s[i]; {
		case c-'0' <= 9:
			coefficient = coefficient*10 + int64(c-'0')
		case c == '.' && digits == len(s):
			digits, scale = digits-1, len(s)-i-1
		default:
			return Value{}, false
		}
	}
	if negative {
		coefficient = -coefficient
	}
	return Decimal(coefficient, scale), digits > 0 && digits <= MaxScale
}

// Small returns the parts of an int, or of a decimal whose coefficient is an int64.
func (v Value) Small() (coefficient int64, scale int, ok bool) {
	return v.num, int(v.fine), v.kind == KindInt || v.kind == KindDecimal && v.text == ""
}

// Big returns an int or a decimal in arbitrary precision.
func (v Value) Big() *apd.Decimal {
	if coefficient, scale, ok := v.Small(); ok {
		return apd.New(coefficient, int32(-scale))
	}
	d, _, err := apd.NewFromString(v.text)
	if err != nil {
		panic("record: not a decimal: " + v.text)
	}
	return d
}

func (v Value) appendDecimal(dst []byte) []byte {
	if v.text != "" {
		return append(dst, v.text...)
	}
	magnitude := uint64(v.num)
	if v.num < 0 {
		dst, magnitude = append(dst, '-'), -magnitude
	}
	var buf [20]byte
	digits := strconv.AppendUint(buf[:0], magnitude, 10)
	whole := len(digits) - int(v.fine)
	switch {
	case v.fine == 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(append(dst, "0.000000000000000000"[:2-whole]...), digits...)
	}
}
