package expr

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/gridnode/gridnode/test/fuzzing"
)

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{
		`round(quantity * price / 7, 2) ** 2 % 5 > ratio ? -nine : ten ?? none`,
		`sum(customer.lines, .qty * .price) in 1..9 && any(customer.tags, # == "a")`,
		`lower(trim(email))[1:4] + replace(word, "N", "é") matches "^a.*"`,
		`{"a": [customer?.name, field("unit price"), split(email, "@")[-1]]}`,
		`date(at) < now() - duration("24h") and not (blank contains "x")`,
		`int(decimal("1e3")) + len(string(float(nine))) + abs(min(1, 2.5))`,
	} {
		f.Add(seed, uint8(0))
	}
	fields := sample(f)
	f.Fuzz(func(t *testing.T, source string, mode uint8) {
		if !utf8.ValidString(source) {
			return // A definition is refused for that.
		}
		fuzzing.Frugal(t, len(source), func() {
			if got := evaluate(source, Mode(mode%4), fields); !strings.HasPrefix(got, "!") && !json.Valid([]byte(got)) {
				t.Fatalf("%s gave %s, which is not JSON", source, got)
			}
		})
	})
}
