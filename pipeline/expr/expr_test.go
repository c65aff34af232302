package expr

import (
	"errors"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gridnode/gridnode/pipeline/record"
)

func sample(t testing.TB) map[string]record.Value {
	customer, err := record.ParseJSON([]byte(`{"name":"Zoë","tags":["a","b"],"lines":[{"qty":2,"price":1.10},{"qty":1,"price":0.05}]}`))
	if err != nil {
		t.Fatal(err)
	}
	return map[string]record.Value{
		"quantity": record.Int(3), "price": record.Decimal(1990, 2), "ratio": record.Float(0.5), "none": record.Null(),
		"email": record.String(" Ann@Exämple.COM"), "customer": customer, "unit price": record.Number("2.50"),
		"nine": record.Text("9"), "ten": record.Text("10"), "blank": record.Text(""), "word": record.Text("NA"),
		"at": record.Timestamp(time.Date(2027, 1, 31, 23, 30, 0, 0, time.UTC)),
	}
}

// evaluate gives the result as JSON, or "!" and the error.
func evaluate(source string, mode Mode, fields map[string]record.Value) string {
	frame := Frame{Now: time.Date(2027, 2, 2, 8, 0, 0, 0, time.UTC)}
	for name := range fields {
		frame.Others = append(frame.Others, name)
	}
	program, err := Compile(source, Options{Mode: mode, Resolve: func(n Name) (Variable, error) {
		frame.Slots = append(frame.Slots, fields[n.Name])
		return Variable{Slot: len(frame.Slots) - 1}, nil
	}})
	if fault, ok := errors.AsType[*Error](err); ok {
		return fmt.Sprintf("!at %d: %s", fault.Offset, fault.Message)
	}
	v, err := program.Eval(&frame)
	if err != nil {
		return "!" + err.Error()
	}
	return string(v.AppendJSON(nil))
}

// transcript checks lines of "expression => JSON" or "expression => !part of the error".
func transcript(t *testing.T, mode Mode, lines string) {
	t.Helper()
	fields := sample(t)
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		source, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		got := evaluate(source, mode, fields)
		if part, fails := strings.CutPrefix(want, "!"); got != want && (!fails || got[0] != '!' || !strings.Contains(got, part)) {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestArithmeticIsExact(t *testing.T) {
	transcript(t, Compute, `
		quantity * price => 59.70
		0.1 + 0.2 == 0.3 => true
		len("é") * 0.12345678901234567890123 => 0.12345678901234567890123
		9223372036854775807 + 1 => 9223372036854775808
		-9223372036854775807 - 2 => -9223372036854775809
		4294967296 * 4294967296 => 18446744073709551616
		7 / 2 => 3.5
		1 / 3 => 0.3333333333333333333333333333333333
		-7 % 3 => -1
		price / 0 => !division by zero
		ratio * 3 => 1.5
		1e300 * 1e300 * 1e300 * 1e300 => !at most 1000 digits
		none + 1 => null
		round(2.345, 2) => 2.35
		round(-2.5) => -3
		round(1250, -2) => 1300
		round(0.004, 2) => 0.00
		round(0.5) => 1
		round(0.005, 2) => 0.01
		floor(-0.001) => -1
		ceil(0.001) => 1
		abs(-price) => 19.90
		max(quantity, price, 4) => 19.90
		min([3, 1.5]) => 1.5
		int(price) => !not a whole number`)
}

func TestUntypedCells(t *testing.T) {
	transcript(t, Compute, `
		nine * 0.3048 => 2.7432
		nine < ten => true
		nine == 9.0 => true
		nine + ten => !could be a sum or joined text
		word + "!" => "NA!"
		word > 0 => !"NA" is not a number
		blank > 0 => null
		blank == null => true
		blank == "" => true
		blank ?? "none" => "none"
		field("unit price") * 2 => 5.00`)
}

func TestNullsInRules(t *testing.T) {
	transcript(t, Rule, `
		none > 0 => null
		none != "draft" => null
		not (none == 1) => null
		none not in ["a"] => null
		none in ["a", null] => true
		word in ["a", null] => false
		none == null or none > 0 => true
		none > 0 or none == nil => true
		none != null and none > 0 => false
		none > 0 and quantity > 0 => null
		none > 0 and quantity < 0 => false
		(none ?? 1) > 0 => true
		none > 0 ? true : true => null`)
}

func TestMissingFields(t *testing.T) {
	transcript(t, Filter, `
		none != "draft" => true
		none == "paid" => false
		state == "paid" => !the record has no state
		(state ?? null) == "paid" => false
		state == "paid" or state == null => true
		quantity < 0 and state == "paid" => false
		customer.country == "FR" => !the record has no customer.country
		customer?.country == "FR" => false
		has(none) and not has(state) => true`)
	transcript(t, Compute, `
		lower(emial) => !did you mean "email"
		customer.nmae => !did you mean "name"
		customer.phone.prefix => null
		nickname => null`)
}

func TestTextAndNestedData(t *testing.T) {
	transcript(t, Compute, `
		lower(trim(email)) => "ann@exämple.com"
		upper(customer.name) + lower("AZ[@") => "ZOËaz[@"
		concat(customer.name, none, "-", quantity) => "Zoë-3"
		substring(customer.name, -2, 5) => "oë"
		padLeft(nine, 3, "0") => "009"
		padLeft("", 9000000000, "0") => !at most 4096
		replace(replace(padLeft("", 4096, "0"), "0", padLeft("", 4096, "0")), "0", "0123456789abcdef") => !more than 256 MiB
		replace(trimPrefix("xa-b", "x"), "-", "+") => "a+b"
		join(split("a,b", ","), ";") => "a;b"
		extract(email, "@(.*)") => "Exämple.COM"
		email matches "(?i)com$" and email contains "@" => true
		nullIf(word, "NA") => null
		coalesce(none, blank, 2) => 2
		customer.tags[-1] => "b"
		customer.tags[5] => null
		"a" in customer.tags and quantity in 1..3 => true
		sum(customer.lines, .qty * .price) => 2.25
		map(filter(customer.lines, .qty > 1), .price) => [1.10]
		all(customer.lines, .qty > 0) and not any(customer.tags, # == "z") => true
		{n: quantity, list: [none]} => {"n":3,"list":[null]}
		fromJSON(toJSON(customer)).name => "Zoë"
		quantity.name => !3 is not an object`)
}

func TestTimes(t *testing.T) {
	transcript(t, Compute, `
		at > "2027-01-31" and at < now() => true
		at + duration("1d1h") => "2027-02-02T00:30:00Z"
		now() - at => 117000
		date(at) => "2027-01-31"
		date(at, "", "Asia/Tokyo") => "2027-02-01"
		date("03/02/2027", "DD/MM/YYYY") => "2027-02-03"
		addDays(date(at), 29) => "2027-03-01"
		addDays(at, 9999999) => !outside the years
		daysBetween(at, today()) => 2
		[year(at), month(at), day(at), hour(at), weekday(at)] => [2027,1,31,23,7]
		formatTime(at, "DD.MM.YYYY HH:mm", "Europe/Paris") => "01.02.2027 00:30"
		unix(timestamp("1970-01-01T00:00:01.5Z")) => 1.5
		today() + 1 => !use addDays`)
}

func TestFaultsInTheText(t *testing.T) {
	transcript(t, Filter, `
		lowr(email) == "a" => !at 0: unknown function "lowr"; did you mean "lower"?
		"é" == lower() => !at 7: lower takes 1 argument(s), not 0
		quantity = 1 => !at 9: unexpected "="; to compare, write ==
		quantity > => !ends too soon
		quantity + 1 => !must be true or false
		not quantity == 1 => !in brackets
		quantity > 0 AND price > 0 => !operators are in lower case
		email matches "(" => !at 14: error parsing regexp
		email.lower() == "a" => !no methods
		at > date("2027-13-01") => !not a date
		quantity > ${params.least} => !write params.name
		`+strings.Repeat("!", 5000)+` true => !
		`+strings.Repeat("[", 600)+strings.Repeat("]", 600)+` => !nested too deeply
		`+strings.Repeat("(1 < ", 40)+"2"+strings.Repeat(" < 3)", 40)+` => !nested too deeply`)
}

func TestArithmeticAgreesWithFractions(t *testing.T) {
	number := rapid.OneOf(
		rapid.StringMatching(`-?[0-9]{1,20}(\.[0-9]{1,19})?`),
		rapid.SampledFrom([]string{"9223372036854775807", "-9223372036854775808", "-1", "0", "3037000500"}),
	)
	rapid.Check(t, func(t *rapid.T) {
		fields, exact := map[string]record.Value{}, map[string]*big.Rat{}
		for _, name := range []string{"a", "b"} {
			digits := number.Draw(t, name)
			exact[name], _ = new(big.Rat).SetString(digits)
			if fields[name], _ = record.ParseDecimal(digits); exact[name].IsInt() && exact[name].Num().IsInt64() {
				fields[name] = record.Int(exact[name].Num().Int64())
			}
		}
		a, b := exact["a"], exact["b"]
		wants := map[string]*big.Rat{
			"a + b": new(big.Rat).Add(a, b), "a - b": new(big.Rat).Sub(a, b), "a * b": new(big.Rat).Mul(a, b),
			"a < b ? -1 : a == b ? 0 : 1": big.NewRat(int64(a.Cmp(b)), 1),
		}
		if b.Sign() != 0 {
			wants["a * b / b"] = a
		}
		for source, want := range wants {
			text := evaluate(source, Compute, fields)
			if got, ok := new(big.Rat).SetString(text); !ok || got.Cmp(want) != 0 {
				t.Fatalf("%s: got %s, want %s", source, text, want.FloatString(40))
			}
		}
	})
}
