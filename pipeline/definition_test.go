package pipeline

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/gridnode/gridnode/pipeline/expr"
	"github.com/gridnode/gridnode/pipeline/record"
)

func TestFaultsNameTheirPlace(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for _, c := range [][2]string{
		{"step: []", `1:1: unknown key "step" in the pipeline; did you mean "steps"?`},
		{"source:\n  apy: {}", `2:3: unknown source "apy"; did you mean "api"?`},
		{"source:\n  api:\n  url: x", `3:3: unknown key "url" beside api; if it is a key of api, indent it further`},
		{"source:\n  api:\n    methd: GET", `3:5: unknown key "methd" in api; did you mean "method"?`},
		{"source: {api: {method: PUSH}}", `1:24: unknown method "PUSH"; did you mean "POST"?`},
		{"source: {api: {timeout: 30}}", `1:25: "30" is not a duration`},
		{"source: {api: {paginate: {}}}", `1:26: paginate needs by`},
		{"source: {api: {body: [1]}}", `1:22: a GET has no body`},
		{"source: {api: {paginate: {by: x, while: bdy.more}}}", `1:41: while: unknown name "bdy"; did you mean "body"?`},
		{"params: {region: {}}\nsource: {api: {url: \"/a/${params.regoin}\"}}", `2:25: unknown param "regoin"; did you mean "region"?`},
		{"source: {api: {url: \"${HOME}\"}}", `1:22: unknown reference ${HOME}`},
		{"source: {api: {url: \"${cursor\"}}", `1:22: this ${ is never closed`},
		{"targets: []", `1:10: a pipeline needs from 1 to 64 targets`},
		{"name: a/b", `1:7: a name is`},
		{"concurrency: many", `1:14: concurrency must be a whole number, not "many"`},
		{"limits: {max_attempts: 0}", `1:24: max_attempts must be at least 1`},
		{"partition_code: ${secrets.KEY}", `1:17: partition_code may refer only to params`},
		{"params: {n: {type: int, default: x}}", `1:34: "x" is not a number`},
		{"schema: {id: integer}", `1:14: unknown type "integer"; did you mean "int"?`},
		{"schema: {at: {type: timestamp, timezone: Paris}}", `1:42: unknown time zone "Paris"`},
		{"schema: {at: {type: date, format: QQ}}", `1:35: "Q" has no meaning`},
		{"steps:\n  - fliter: a > 1", `2:5: unknown step "fliter"; did you mean "filter"?`},
		{"steps:\n  - filter: a > 1\n    drop: b", `3:5: one step cannot be both filter and drop`},
		{"steps:\n  - filter: a > lenn(b)", `2:17: filter: unknown function "lenn"; did you mean "len"?`},
		{"steps:\n  - filter: all(tags, # > 0)", `filter: the expression ends too soon; if YAML cut it off`},
		{"steps:\n  - set: {a: 1,5}", `2:16: 5 must be an expression (in quotes, if it has a comma`},
		{"steps:\n  - filter: !done", `2:13: YAML reads !done as a tag`},
		{"steps:\n  - validate: {name: x}", `2:16: validate needs rule`},
		{"schema: {quantity: int}\nsteps:\n  - filter: 0 < quantiy", `3:17: filter: unknown field "quantiy"; did you mean "quantity"?`},
		{"steps:\n  - rename: {name: n}\n  - drop: name", `3:11: there is no field "name" here: it was renamed to "n"`},
		{"schema: {n: int}\nsteps:\n  - filter: n > 'abc'", `3:17: filter: n is of type int, and "abc" is not a number`},
		{"steps: [{select: [alpha]}, {filter: alpa > 1}]", `1:37: filter: there is no field "alpa" after select; did you mean "alpha"?`},
		{"name: a\nname: b", `2:1: the key "name" is given twice; the first is on line 1`},
		{"name:\u00a0a", `1:6: this is a no-break or other special space (U+00A0)`},
		{"name\u00a0: a", `1:5: this is a no-break`},
		{"limits:\n\u00a0 timeout: 1s", `2:1: this is a no-break`},
		{"description: |\n  Note:\u00a0a\nname:\u00a0a", `3:6: this is a no-break`},
		{"limits:\n\ttimeout: 1s", `2:1: this line is indented with a tab`},
		{"steps:\n  - set:\n      a: b ? 1 : 2", `put all of it in quotes`},
		{"description: caf\xe9", `1:1: this line is not UTF-8`},
		{"name: a\n---\nname: b", `3:1: a file holds one pipeline`},
		{"name: a\n---\n---\nname: b", `4:1: a file holds one pipeline`},
		{"name: a\n---\n# old\n---\nsteps: []", `5:1: a file holds one pipeline`},
		{"name: a\n...\n---\n...\nsteps: []", `5:1: a file holds one pipeline`},
		{"%YAML 1.2\n---\n# empty\n---\nsteps: &s [*s]", `5:12: no anchor &s`},
		{"steps: &s [*s]", `1:12: no anchor &s`},
		{bomb, `with its aliases written out`},
		{"steps: " + strings.Repeat("[", 5000), `nested at most 64 deep`},
		{"steps:\n" + strings.Repeat("- ", 5000), `nested at most 64 deep`},
		{strings.Repeat("a:\n", maxKeys+1), `at most 10000 keys`},
		{"a: [" + strings.Repeat("1,", maxTokens) + "]", `at most 60000 keys, values and signs`},
		{strings.Repeat("k", 20000) + ": [" + strings.Repeat("1,", 5000) + "]", `too long for so many values`},
		{"description: " + strings.Repeat("a", MaxDefinitionBytes), `at most 1 MiB`},
	} {
		_, err := Parse("p.yaml", complete(c[0]), testRegistry)
		if err == nil || !strings.HasPrefix(err.Error(), "p.yaml:") || !strings.Contains(err.Error(), c[1]) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.80s\n got %v\nwant %s", c[0], err, c[1])
		}
	}
}

func TestAllFaultsAreReportedInOrder(t *testing.T) {
	_, err := Parse("p.yaml", []byte("steps: [{drop: []}]\nnme: a\nsource: {api: {url: []}}\n"), testRegistry)
	const want = `p.yaml:1:1: the pipeline needs targets
p.yaml:1:16: drop needs at least one field
p.yaml:2:1: unknown key "nme" in the pipeline; did you mean "name"?
p.yaml:3:21: url must be text, not a list`
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v", err)
	}
}

func TestEveryWayOfSavingReadsTheSame(t *testing.T) {
	const text = `# Déjà reçu
---
name: 007
description: |
  two
  lines
source:
  api: {method: post, scopes: one}
schema:
  a: &money {type: decimal, required: true}
  b: {<<: *money, required: no}
targets:
  lines:
limits: {max_requests: 10_000, timeout: 1d}
`
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, saved := range map[string]string{
		"plain": text, "mark": "\ufeff" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": string(wide), "no last line end": strings.TrimSpace(text),
	} {
		d, err := Parse("p.yaml", []byte(saved), testRegistry)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		source := d.Source.(*apiSource)
		got := []any{d.Name, d.Description, source.Method, source.Timeout, source.Scopes, d.Fields[1].Type, d.Fields[1].Required, d.Limits, d.Concurrency}
		want := []any{"007", "two\nlines\n", "POST", 30 * time.Second, []string{"one"}, "decimal", false, Limits{5, 10000, -1, 24 * time.Hour}, 50}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAWideSchemaFits(t *testing.T) {
	var block, flow strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&block, "  field_%d:\n    type: int\n    required: true\n", i)
		fmt.Fprintf(&flow, `"field_%d": {"type": "int"}, `, i)
	}
	for _, text := range []string{"schema:\n" + block.String(), "schema: {" + flow.String() + "}"} {
		if n := len(define(t, text).Fields); n != 3000 {
			t.Errorf("%d fields", n)
		}
	}
}

func TestTheManualNamesEveryKeyAndFunction(t *testing.T) {
	manual, err := os.ReadFile("../docs/pipelines.md")
	if err != nil {
		t.Fatal(err)
	}
	names := slices.Concat(expr.Functions(), record.TypeNames(), actionNames[:])
	for _, declared := range []any{document{}, Limits{}, Param{}, Field{}, ruleKeys{}} {
		for _, key := range keysOf(reflect.TypeOf(declared)) {
			names = append(names, key.Name)
		}
	}
	for _, name := range names {
		if !regexp.MustCompile("`" + name + "[`(]").Match(manual) {
			t.Errorf("%s is not in the manual", name)
		}
	}
}

func TestParams(t *testing.T) {
	d := define(t, "params: {id: {type: int}, zip: {default: 02134}, rate: {default: 1}, day: {type: date, required: false}}")
	params, err := d.BindParams(map[string]record.Value{"id": record.Text("7"), "rate": record.Text("1.250"), "day": record.Text("2027-01-02")})
	if err != nil {
		t.Fatal(err)
	}
	stored, _ := json.Marshal(params)
	var loaded Params
	if err := json.Unmarshal(stored, &loaded); err != nil || string(stored) != `{"day":"2027-01-02","id":7,"rate":1.250,"zip":"02134"}` {
		t.Errorf("got %s, %v", stored, err)
	}
	if loaded, err = d.BindParams(loaded); err != nil || !reflect.DeepEqual(loaded, params) {
		t.Errorf("after storing: got %v, %v", loaded, err)
	}
	for want, given := range map[string]Params{
		"the param id is required":        nil,
		`param id: "x" is not a number`:   {"id": record.Text("x")},
		`no param "zap"; did you mean "z`: {"id": record.Int(1), "zap": record.Int(1)},
	} {
		if _, err := d.BindParams(given); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestPartitionCode(t *testing.T) {
	params := Params{"b": record.String("x&a=2"), "a": record.Int(1)}
	for _, c := range []struct{ key, requested, want string }{
		{"", "", "test?a=1&b=x%26a%3D2"}, {"", "mine", "mine"}, {"", "none", ""},
		{"partition_code: none", "", ""}, {"partition_code: c-${params.a}", "", "c-1"},
	} {
		if got, err := define(t, "params: {a: , b: }\n"+c.key).PartitionCode(params, c.requested); err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
	d, long := define(t, ""), strings.Repeat("x", 2000)
	first, _ := d.PartitionCode(Params{"a": record.String(long + "1")}, "")
	second, _ := d.PartitionCode(Params{"a": record.String(long + "2")}, "")
	if _, err := d.PartitionCode(nil, long); first == second || len(first) > maxCodeBytes || err == nil {
		t.Errorf("long codes: %q, %q, %v", first, second, err)
	}
}
