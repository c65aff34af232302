package record

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestConvert(t *testing.T) {
	type conversion struct {
		in   Value
		want string // JSON, or after "!" a part of the error
	}
	for name, group := range map[string]struct {
		kind         Kind
		format, zone string
		cases        []conversion
	}{
		"decimals in every spelling with one reading": {kind: KindDecimal, cases: []conversion{
			{Text(" 19.90 "), "19.90"}, {Text("3,50"), "3.50"}, {Text("1.200,75"), "1200.75"}, {Text("1,200.75"), "1200.75"},
			{Text("1.200.000"), "1200000"}, {Text("1\u202f200,5"), "1200.5"}, {Text("1'200.5"), "1200.5"}, {Text("12,34,567.5"), "1234567.5"},
			{Text("0.125"), "0.125"}, {Text("1234.567"), "1234.567"}, {Text("+.5"), "0.5"}, {Text("(12.50)"), "-12.50"}, {Text("5-"), "-5"},
			{Text("−0,05"), "-0.05"}, {Text("1.5E+3"), "1500"}, {Text("  "), "null"}, {String("1.200"), "1.200"}, {Number("1e-3"), "0.001"},
			{Text("1234567890123456789012345678.0123456789"), "1234567890123456789012345678.0123456789"},
		}},
		"a column's mark settles two readings": {kind: KindDecimal, cases: []conversion{
			{Text("1.200"), `!could be 1.200 (with a decimal point) or 1200 (with a decimal comma); set decimal:`},
			{String("1,200"), "!give the field format"},
			{Text("1.200").Marked(','), "1200"}, {Text("1.200").Marked('.'), "1.200"}, {Text("1,200").Marked(','), "1.200"},
		}},
		"a format settles them too": {kind: KindDecimal, format: "1.234,56", cases: []conversion{{String("1.200"), "1200"}}},
		"what is no decimal": {kind: KindDecimal, cases: []conversion{
			{Text("NaN"), "!not a number"}, {Text("1,2,3"), "!not a number"}, {Text("."), "!not a number"}, {Text("-"), "!not a number"},
			{Text("1 2"), "!not a number"}, {Text("(-1)"), "!not a number"}, {Number("1e5000"), "!at most 1000 digits"},
			{Number("1e999999999999"), "!decimal can hold"}, {Bool(true), "!not a decimal"},
		}},
		"ints are exact": {kind: KindInt, cases: []conversion{
			{Text("9007199254740993"), "9007199254740993"}, {Text("-9223372036854775808"), "-9223372036854775808"}, {Text("007"), "7"},
			{Text("5.0"), "5"}, {Number("1e3"), "1000"}, {Text("1,200"), "1200"}, {Text("1.000"), "!could be"},
			{Text("1.200").Marked('.'), "!not a whole number"}, {Number("2.5"), "!not a whole number"}, {Text("9223372036854775808"), "!too large"},
		}},
		"floats": {kind: KindFloat, cases: []conversion{{Text("0,1"), "0.1"}, {Number("1e300"), "1e+300"}, {Text("1e400"), "!too large"}}},
		"bools": {kind: KindBool, cases: []conversion{
			{Text("TRUE"), "true"}, {Text(" no"), "false"}, {Number("1"), "true"}, {Text(""), "null"}, {Number("2"), "!not true or false"},
		}},
		"a string is trimmed only if it was a cell": {kind: KindString, cases: []conversion{
			{Text(" 02 "), `"02"`}, {String(" a"), `" a"`}, {Text(""), `""`}, {Number("1.50"), `"1.50"`}, {Array(), "!not a string"},
		}},
		"json":  {kind: KindJSON, cases: []conversion{{Text(`{"a": [1, null]}`), `{"a":[1,null]}`}, {String("{"), `"{"`}, {Text("{"), "!not valid JSON"}}},
		"bytes": {kind: KindBytes, cases: []conversion{{String("AP9c"), `"AP9c"`}, {String(""), `""`}, {Text(""), "null"}, {Text("a b"), "!not base64"}}},
		"dates in every spelling with one reading": {kind: KindDate, cases: []conversion{
			{Text("2027-02-03"), `"2027-02-03"`}, {Text("2027/2/3"), `"2027-02-03"`}, {Text("20270203"), `"2027-02-03"`},
			{Text("13/02/2027"), `"2027-02-13"`}, {Text("2/13/2027"), `"2027-02-13"`}, {Text("02/02/2027"), `"2027-02-02"`},
			{Text("03.02.2027"), `"2027-02-03"`}, {Text("03-FEB-2027"), `"2027-02-03"`}, {Text("Wednesday, February 3rd, 2027"), `"2027-02-03"`},
			{Text("1 August 2027"), `"2027-08-01"`}, {Text("2027-02-03 00:00:00"), `"2027-02-03"`},
			{Text("03/02/2027"), "!could be 2027-02-03 or 2027-03-02; give the field a format"},
			{Text("2027-02-30"), "!not a date"}, {Text("3/2/27"), "!format"}, {Text("46402"), "!spreadsheet"}, {Text("2027-02-03 10:00"), "!time of day"},
		}},
		"day first":       {kind: KindDate, format: "DD/MM/YYYY", cases: []conversion{{Text("3/2/2027"), `"2027-02-03"`}, {Text("02/13/2027"), "!in the format"}}},
		"strftime":        {kind: KindTimestamp, format: "%m/%d/%y %I:%M %p", cases: []conversion{{Text("03/02/27 1:05 PM"), `"2027-03-02T13:05:00Z"`}}},
		"month or minute": {kind: KindTimestamp, format: "dd/mm/yyyy hh:mm", cases: []conversion{{Text("03/02/2027 14:05"), `"2027-02-03T14:05:00Z"`}}},
		"timestamps": {kind: KindTimestamp, cases: []conversion{
			{Text("2027-01-05T10:00:00.123456+01:00"), `"2027-01-05T09:00:00.123456Z"`}, {Text("2027-01-05 10:00:00"), `"2027-01-05T10:00:00Z"`},
			{Text("2027-01-05 10:00:00-07"), `"2027-01-05T17:00:00Z"`}, {Text("2027-01-05T10:00"), `"2027-01-05T10:00:00Z"`},
			{Text("Tue, 05 Jan 2027 10:00:00 GMT"), `"2027-01-05T10:00:00Z"`}, {Text("1/15/2027 12:30 AM"), `"2027-01-15T00:30:00Z"`},
			{Text("20270105T100000Z"), `"2027-01-05T10:00:00Z"`}, {Text("2027-01-05"), `"2027-01-05T00:00:00Z"`},
			{Text("2027-01-05 10:00:00 CST"), "!not a timestamp"}, {Text("2027-01-05 25:00"), "!not a timestamp"}, {Number("1800000000"), "!format: unix"},
		}},
		"a zone applies to times that name none": {kind: KindTimestamp, zone: "Europe/Paris", cases: []conversion{
			{Text("2027-07-01 12:00:00"), `"2027-07-01T10:00:00Z"`}, {Text("2027-07-01T12:00:00Z"), `"2027-07-01T12:00:00Z"`},
			{Text("2027-03-28 03:00:00"), `"2027-03-28T01:00:00Z"`}, {Text("2027-03-28 02:30:00"), "!never came"}, {Text("2027-10-31 02:30:00"), "!came twice"},
		}},
		"milliseconds": {kind: KindTimestamp, format: "unix_ms", cases: []conversion{
			{Number("1800000000123"), `"2027-01-15T08:00:00.123Z"`}, {Number("-500"), `"1969-12-31T23:59:59.5Z"`}, {Number("1e30"), "!outside the years"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var zone *time.Location
			if group.zone != "" {
				zone, _ = Zone(group.zone)
			}
			typ, err := NewType(group.kind, group.format, zone)
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range group.cases {
				v, err := typ.Convert(c.in)
				if part, fails := strings.CutPrefix(c.want, "!"); fails {
					if err == nil || !strings.Contains(err.Error(), part) {
						t.Errorf("%q: got %s, %v; want an error with %q", c.in, v, err, part)
					}
				} else if got := string(v.AppendJSON(nil)); err != nil || got != c.want {
					t.Errorf("%q: got %s, %v; want %s", c.in, got, err, c.want)
				}
			}
		})
	}
}

func TestDecimalMark(t *testing.T) {
	for cell, want := range map[string]byte{"3,50": ',', " 1.200.000": ',', "3.5": '.', "1,200.5": '.', "1.200": 0, "12": 0, "a,b": 0, "3.2.2027": 0} {
		if got := DecimalMark(cell); got != want {
			t.Errorf("%q: got %q, want %q", cell, got, want)
		}
	}
}

func TestDecimalsKeepTheirDigits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		digits := rapid.StringMatching(`(0|-?[1-9][0-9]{0,24})(\.[0-9]{0,24}[1-9]0?)?`).Draw(t, "digits")
		if v, err := ParseDecimal(digits); err != nil || v.String() != digits {
			t.Fatalf("got %s, %v", v, err)
		}
	})
}

func TestFullWidthDigitsAreDigits(t *testing.T) {
	if v, err := ReadNumber("－１，２００．５", 0); err != nil || v.String() != "-1200.5" {
		t.Errorf("got %s, %v", v, err)
	}
}
