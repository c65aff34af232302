package pipeline

import (
	"encoding/json"
	"math/big"
	"os"
	"strings"
	"testing"
)

func TestSchemaAndSteps(t *testing.T) {
	for _, c := range []struct{ name, definition, input, want string }{
		{"fields outside the schema pass through", "schema: {id: int, qty: int}", "zip,id,qty,note\n00501, 9007199254740993 ,,NA", `
{"zip":"00501","id":9007199254740993,"qty":null,"note":"NA"}
read 1, filtered 0, rejected 0, kept 1`},
		{"each record keeps its own fields and order", "schema: {b: int}", `{"a":1.0,"b":"2"}` + "\n" + `{"b":null,"a":[]}` + "\n{}\n[1]", `
{"a":1.0,"b":2}
{"b":null,"a":[]}
{}
page 1, row 4 [malformed] : a record must be a JSON object, not [1] [1]
read 4, filtered 0, rejected 1, kept 3`},
		{"a violation keeps the record as read", `
schema: {id: {type: int, required: true}, qty: int}
steps:
  - set: {id: id * 10}
  - validate: {name: positive, rule: qty > 0}`, "id,qty\n1,0\n2,\n,1\nx,1\n5,1", `
{"id":50,"qty":1}
in.csv, row 2 [positive] qty: qty > 0 is false: qty is 0 {"id":"1","qty":"0"}
in.csv, row 3 [positive] qty: qty > 0 met a null that it does not test for: qty is null {"id":"2","qty":""}
in.csv, row 4 [required] id: id is required, and is empty {"id":"","qty":"1"}
in.csv, row 5 [type] id: id: "x" is not a number {"id":"x","qty":"1"}
read 5, filtered 0, rejected 4, kept 1`},
		{"names match in any case, and from renames", `schema: {id: {type: int, from: Order No}, qty: int}`, "ORDER NO, Qty \n1,2", `
{"id":1,"qty":2}
read 1, filtered 0, rejected 0, kept 1`},
		{"from reaches into nested fields", `schema: {city: {from: $.address.city, required: true}}`, `{"address":{"city":"Oslo"}}`, `
{"address":{"city":"Oslo"},"city":"Oslo"}
read 1, filtered 0, rejected 0, kept 1`},
		{"steps run in order", `
params: {rate: {default: 0.2}}
steps:
  - filter: status != "draft"
  - set: {net: a * b, tax: net * params.rate, row: meta.row, nothing: null}
  - rename: {a: b, b: a}
  - drop: status`, "a,b,status\n2,5,paid\n1,1,draft", `
{"b":"2","a":"5","net":10,"tax":2.0,"row":2,"nothing":null}
read 2, filtered 1, rejected 0, kept 1`},
		{"a rename never overwrites", "steps: [{rename: {a: b}}]", `{"a":1,"b":2}` + "\n" + `{"a":1}`, `
{"b":1}
page 1, row 1 [rename] b: two fields would be named "b"; drop one, or choose another name {"a":1,"b":2}
read 2, filtered 0, rejected 1, kept 1`},
		{"targets have their own steps, and a record is counted once", `
targets:
  - lines: {}
    steps: [{filter: n > 1}, {set: {n: n * 10}}, {select: [n]}]
  - lines: {refuse: bad}
    steps: [{filter: n != 1}]`, `{"n":1}` + "\n" + `{"n":2,"bad":1}` + "\n" + `{"n":0}`, `
{"n":20}
{"n":0}
page 1, row 2 [target] bad: refused {"n":2,"bad":1}
read 3, filtered 1, rejected 1, kept 1`},
		{"a filter that cannot decide drops nothing silently", "steps: [{filter: n > 0}]", `{"n":null}`, `
page 1, row 1 [filter] n: n > 0 met a null that it does not test for: n is null {"n":null}
read 1, filtered 0, rejected 1, kept 0`},
		{"a table without a required column fails at once", "schema: {id: {required: true}}", "key,qty\n1,2", `
permanent=true: in.csv has no column "id", which the schema requires (it has key, qty)`},
		{"so does one without a column that a step uses", "steps: [{select: [staus]}]", "id,status\n1,a", `
permanent=true: in.csv has no column "staus", which a step uses (it has id, status); did you mean "status"?`},
		{"or with a near miss of a schema's field", "schema: {quantiy: int}", "id,quantity\n1,2", `
permanent=true: in.csv has no column "quantiy", which the schema names (it has id, quantity); did you mean "quantity"?`},
		{"a misspelt drop lets nothing through", "steps: [{drop: [pasword]}]", "id,password\n1,a", `
permanent=true: in.csv has no column "pasword", which a step uses (it has id, password); did you mean "password"?`},
		{"a misspelt field of JSON is a violation", "steps: [{set: {e: lower(emial)}}]", `{"email":"A"}`, `
page 1, row 1 [set] e: lower(emial): the record has no emial; did you mean "email"? If not, write (emial ?? null) {"email":"A"}
read 1, filtered 0, rejected 1, kept 0
no record had the field "emial"; check its spelling`},
		{"also in a select, rename or drop", "steps: [{drop: [pasword]}]", `{"password":"A"}`, `
page 1, row 1 [drop] pasword: the record has no pasword; did you mean "password"? If both exist, add pasword to the schema {"password":"A"}
read 1, filtered 0, rejected 1, kept 0
no record had the field "pasword"; check its spelling`},
		{"a field that never comes is reported", "steps: [{set: {c: user.town, n: nick}}]", `{"user":{"city":"A"}}` + "\n" + `{"nick":"b"}`, `
{"user":{"city":"A"},"c":null,"n":null}
{"nick":"b","c":null,"n":"b"}
read 2, filtered 0, rejected 0, kept 2
no record had the field "user.town"; check its spelling`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, want := report(t, c.definition, c.input), strings.TrimSpace(c.want); got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func TestRunways(t *testing.T) {
	data, err := os.ReadFile("../../shared/data/ourairports/runways.csv")
	if os.IsNotExist(err) {
		t.Skip("../shared/data is absent")
	} else if err != nil {
		t.Fatal(err)
	}
	const steps = "steps: [{validate: length_ft > 0}, {filter: closed == 0}, {set: {m: length_ft * 0.3048}}, {select: m}]"
	for _, schema := range []string{"", "schema: {length_ft: int, closed: int}\n", "schema: {length_ft: decimal, closed: bool}\n"} {
		lines := strings.Split(report(t, schema+steps, string(data)), "\n")
		sum := new(big.Rat)
		for _, line := range lines {
			var r struct{ M json.Number }
			if json.Unmarshal([]byte(line), &r) == nil {
				metres, _ := new(big.Rat).SetString(r.M.String())
				sum.Add(sum, metres)
			}
		}
		const want = "read 48184, filtered 1001, rejected 296, kept 46887"
		if got := lines[len(lines)-1]; got != want || sum.FloatString(8) != "45543492.14880000" {
			t.Errorf("%sgot %s, and the sum %s", schema, got, sum.FloatString(8))
		}
	}
}
