package record

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/width"
)

// Blanks and apostrophes group digits in many countries, and never mark decimals.
var groupMarks = strings.NewReplacer(" ", "'", "\u00a0", "'", "\u202f", "'", "\u2009", "'", "’", "'")

// Digits are grouped in threes or, as in India, in twos before the last three.
func spelling(decimal, group string) *regexp.Regexp {
	grouped := func(g string) string {
		return `[1-9]\d{0,2}(?:` + g + `\d{3})+|[1-9]\d?(?:` + g + `\d\d)+` + g + `\d{3}`
	}
	return regexp.MustCompile(`^([-+]?)(\d*|` + grouped(group) + `|` + grouped("'") + `)(?:` + decimal + `(\d*))?([eE][-+]?\d+)?$`)
}

var (
	withPoint = spelling(`\.`, `,`)
	withComma = spelling(`,`, `\.`)
	digitsOf  = strings.NewReplacer(".", "", ",", "", "'", "")
)

// readings returns s in plain digits as read with a decimal point and with a
// decimal comma. A reading that is not possible is empty.
func readings(s string) (point, comma string) {
	s = groupMarks.Replace(strings.Replace(width.Fold.String(s), "−", "-", 1))
	if len(s) > 2 && s[0] == '(' && s[len(s)-1] == ')' { // an accountant's minus
		s = "-" + s[1:len(s)-1]
	} else if len(s) > 1 && s[len(s)-1] == '-' {
		s = "-" + s[:len(s)-1]
	}
	read := func(pattern *regexp.Regexp) string {
		m := pattern.FindStringSubmatch(s)
		switch {
		case m == nil || m[2] == "" && m[3] == "":
			return ""
		case m[3] == "":
			return m[1] + digitsOf.Replace(m[2]) + m[4]
		}
		return m[1] + digitsOf.Replace(m[2]) + "." + m[3] + m[4]
	}
	return read(withPoint), read(withComma)
}

// DecimalMark returns the decimal mark that a cell proves its column to use:
// ',' for 3,50 or 1.200.000, '.' for 3.5, and 0 for 12, 1.200 or anything else.
func DecimalMark(cell string) byte {
	if !strings.ContainsAny(cell, ".,") || len(cell) > MaxDigits {
		return 0
	}
	switch point, comma := readings(strings.TrimSpace(cell)); {
	case point != "" && comma == "":
		return '.'
	case comma != "" && point == "":
		return ','
	}
	return 0
}

// AmbiguousNumberError reports a number whose value depends on the decimal mark.
type AmbiguousNumberError struct {
	Text                 string
	WithPoint, WithComma Value
}

func (e *AmbiguousNumberError) Error() string {
	return fmt.Sprintf("%q could be %s (with a decimal point) or %s (with a decimal comma)", e.Text, e.WithPoint, e.WithComma)
}

// ReadNumber reads a trimmed number as people write it, into a decimal. mark,
// if not 0, settles a spelling that has two readings.
func ReadNumber(s string, mark byte) (Value, error) {
	if v, ok := parseSmallDecimal(s); ok && (mark == '.' || v.fine != 3) {
		return v, nil
	}
	if len(s) > 3*MaxDigits {
		return Value{}, ErrTooManyDigits
	}
	point, comma := readings(s)
	switch {
	case point == "" && comma == "":
		return Value{}, fmt.Errorf("%s is not a number", String(s).Excerpt())
	case comma == "" || point == comma || point != "" && mark == '.':
		return ParseDecimal(point)
	case point == "" || mark == ',':
		return ParseDecimal(comma)
	}
	withPoint, err := ParseDecimal(point)
	if err != nil {
		return Value{}, err
	}
	withComma, err := ParseDecimal(comma)
	if err != nil {
		return Value{}, err
	}
	return Value{}, &AmbiguousNumberError{Text: s, WithPoint: withPoint, WithComma: withComma}
}
