package pipeline

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/pipeline/record"
)

func TestExplode(t *testing.T) {
	for _, c := range []struct{ name, definition, input, want string }{
		{"an item takes the place of its list", "steps: [{explode: {field: lines, as: line}}, {set: {of: len(lines)}}]", `{"lines":[1,{"a":2}],"id":7}`, `
{"line":1,"id":7,"of":2}
{"line":{"a":2},"id":7,"of":2}
read 1, filtered 0, rejected 0, kept 2`},
		{"an empty list gives nothing", "steps: [{explode: tags}]", "{\"tags\":[]}\n{\"tags\":null}\n{}\n{\"tags\":{\"a\":1}}\n{\"tags\":\"x\"}", `
{"tags":{"a":1}}
page 1, row 5 [explode] tags: tags is "x", which is not a list {"tags":"x"}
read 5, filtered 3, rejected 1, kept 1`},
		{"or one record, if asked", "steps: [{explode: {field: tags, keep_empty: true}}]", "id,tags\n1,\n2,[5]", `
{"id":"1","tags":null}
{"id":"2","tags":5}
read 2, filtered 0, rejected 0, kept 2`},
		{"lists nest, and items are filtered singly", "steps: [{explode: a}, {explode: a}, {filter: a != 2}]", `{"a":[[1,2],[],[3]]}`, `
{"a":1}
{"a":3}
read 1, filtered 2, rejected 0, kept 2`},
		{"a bad item holds back its whole record", "steps: [{explode: n}, {validate: n > 0}]", "{\"n\":[1]}\n{\"n\":[2,0,3]}\n{\"n\":[4]}", `
{"n":1}
{"n":4}
page 1, row 2 [n > 0] n: item 2 of n: n > 0 is false: n is 0 {"n":[2,0,3]}
read 3, filtered 0, rejected 1, kept 2`},
		{"but only from the target that rejects it", "steps: [{explode: n}]\ntargets: [{lines: {}, steps: [{validate: n > 0}]}, {lines: {}}]", `{"n":[2,0,-1]}`, `
{"n":2}
{"n":0}
{"n":-1}
page 1, row 1 [n > 0] n: item 2 of n: n > 0 is false: n is 0 {"n":[2,0,-1]}
read 1, filtered 0, rejected 1, kept 0`},
		{"so does an item that cannot be encoded", "targets: [{lines: {refuse: n}, steps: [{explode: n}]}]", "{\"n\":[null,1,2]}\n{\"n\":[null]}", `
{"n":null}
page 1, row 1 [target] n: refused {"n":[null,1,2]}
read 2, filtered 0, rejected 1, kept 1`},
		{"an item overwrites no field", "steps: [{explode: {field: a, as: b}}]", `{"a":[1],"b":2}`, `
page 1, row 1 [rename] b: item 1 of a: two fields would be named "b"; drop one, or choose another name {"a":[1],"b":2}
read 1, filtered 0, rejected 1, kept 0`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := "\n" + report(t, c.definition, c.input); got != c.want {
				t.Errorf("got %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestExplodeReportsWhatItAdds(t *testing.T) {
	d := define(t, "steps: [{explode: a}]\ntargets: [{lines: {}}, {lines: {}, steps: [{explode: b}, {filter: b > 1}]}]")
	err := d.NewGate(NewPool(0), Env{}).Run(t.Context(), emitting(chunkOf(t, `{"a":[1,2],"b":[1,2,3]}`)), func(r *Result) error {
		first, second := r.Outputs[0], r.Outputs[1]
		if got := fmt.Sprint(r.Read, r.Added, r.Kept, first.Added, first.Records, second.Added, second.Filtered, second.Records); got != "1 1 2 0 2 4 2 4" {
			t.Errorf("the counts are %s", got)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestExplodeIsBounded(t *testing.T) {
	input := fmt.Sprintf(`{"a":[%s1],"text":%q}`, strings.Repeat("1,", 5000), strings.Repeat("x", 60_000))
	if got := report(t, "steps: [{explode: a}]", input); !strings.HasPrefix(got, "page 1, row 1 [explode] a: a explodes into more than the limit of 256 MiB") {
		t.Errorf("got %.200s", got)
	}
}

// successors has a row for each id below 5, whose column next is one more.
type successors struct{ asked []string }

func (s *successors) Find(_ context.Context, keys [][]record.Value) ([]record.Record, error) {
	s.asked = append(s.asked, fmt.Sprint(keys))
	found := make([]record.Record, len(keys))
	for i, key := range keys {
		if n, _ := key[0].AsNumber(); n.Int() < 5 {
			found[i] = record.Record{Schema: record.NewSchema("next"), Values: []record.Value{record.Int(n.Int() + 1)}}
		}
	}
	return found, nil
}

func TestLookupsAskOnceForTheKeysOfABlock(t *testing.T) {
	finder := &successors{}
	d := define(t, `steps:
  - explode: id
  - lookup: {table: t, key: id, fields: next, on_missing: filter}
  - lookup: {table: t, key: {id: next * 2}, as: far, on_missing: keep}`)
	env := Env{Lookup: func(context.Context, Env, LookupSource) (Finder, error) { return finder, nil }}
	var got string
	err := d.NewGate(NewPool(0), env).Run(t.Context(), emitting(chunkOf(t, `{"id":[1,9,1,null,3]}`)), func(r *Result) error {
		got = fmt.Sprint(string(r.Outputs[0].Data), r.Filtered, finder.asked)
		return nil
	})
	want := `{"id":1,"next":2,"far":{"next":5}}
{"id":1,"next":2,"far":{"next":5}}
{"id":3,"next":4,"far":null}
2 [[[1] [9] [3]] [[4] [8]]]`
	if err != nil || got != want {
		t.Errorf("got %s (%v)\nwant %s", got, err, want)
	}
}

func TestFaultsOfExplodeAndLookup(t *testing.T) {
	for steps, want := range map[string]string{
		"{explode: {as: b}}":                             "explode needs field",
		"{explode: {field: a, as: b}}, {rename: {a: c}}": "has been exploded",
		"{lookup: {key: id, as: row}}":                   "either file or table",
		"{lookup: {table: t, key: id}}":                  "either fields",
		"{lookup: {table: t, key: {}, as: row}}":         "at least one column",
		"{lookup: {table: t, key: {id: 1 +}, as: row}}":  "ends too soon",
	} {
		if _, err := Parse("p.yaml", complete("steps: ["+steps+"]"), testRegistry); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", steps, err, want)
		}
	}
}
