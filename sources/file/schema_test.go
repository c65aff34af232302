package file_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/sources/file"
	filetarget "github.com/gridnode/gridnode/targets/file"
)

// throughGate takes a source through a schema and steps. It returns the JSON Lines and the violations.
func throughGate(t *testing.T, env pipeline.Env, keys, more string) (out string, violations []string, err error) {
	text := "name: test\ntargets: [{file: {path: out.jsonl}}]\nsource: {file: {" + keys + "}}\n" + more
	definition, err := pipeline.Parse("test.yaml", []byte(text), pipeline.NewRegistry(file.Connector(httpclient.New(nil)), filetarget.Connector(httpclient.New(nil))))
	must(t, err)
	env.Fields = definition.Fields
	reader, err := definition.Source.Open(t.Context(), env, nil)
	must(t, err)
	defer reader.Close()
	err = definition.NewGate(pipeline.NewPool(0), env).Run(t.Context(), func(ctx context.Context, emit func(pipeline.Chunk) error) (err error) {
		for page := (pipeline.Page{More: true}); page.More && err == nil; {
			page, err = reader.Page(ctx, emit)
		}
		return err
	}, func(result *pipeline.Result) error {
		out += string(result.Outputs[0].Data)
		for _, v := range result.Violations {
			violations = append(violations, fmt.Sprintf("%s: %s", v.Position, v.Message))
		}
		return nil
	})
	return out, violations, err
}

func TestReadingByTheSchema(t *testing.T) {
	const prices = "schema: {id: {type: int, required: true}, price: decimal}"
	for name, c := range map[string]struct{ text, keys, want, problem string }{
		"a large id":           {text: "id,zip\n9007199254740993,00501", want: `{"id":9007199254740993,"zip":"00501"}`},
		"names in any case":    {text: "Prices\n\n ID ;Price\n1; 2 ", want: `{"id":1,"price":2}`},
		"decimal commas":       {text: "id;price\n1;3,50\n2;1.200,75\n3;1.200", want: `{"id":1,"price":3.50} {"id":2,"price":1200.75} {"id":3,"price":1200}`},
		"two readings":         {text: "id;price\n\n1;1.200", problem: `a.csv, row 3: price: "1.200" could be 1.200 (with a decimal point) or 1200`},
		"decimal settles it":   {text: "id;price\n1;1.200", keys: `, decimal: ","`, want: `{"id":1,"price":1200}`},
		"commas mean a point":  {text: "id,price\n1,1.200", want: `{"id":1,"price":1.200}`},
		"unless they are both": {text: "id,price\n1.200,\"3,5\"", want: `{"id":1200,"price":3.5}`},
		"a ragged row":         {text: "id,price\n1,\"2\n\"\n2,3,50\n3,4", want: `{"id":1,"price":2} {"id":3,"price":4}`, problem: "a.csv, row 4: the row has 3 cells"},
		"a missing column":     {text: "key;price\n1;2", problem: `a.csv has no column "id", which the schema requires (it has key, price)`},
	} {
		out, violations, err := throughGate(t, folder(t, "a.csv", c.text), "path: a.csv"+c.keys, prices)
		if err != nil {
			violations = append(violations, err.Error())
		}
		got, problems := strings.Join(strings.Fields(out), " "), strings.Join(violations, "\n")
		if got != c.want || !strings.HasPrefix(problems, c.problem) || c.problem == "" && problems != "" {
			t.Errorf("%s: got %s and %q, want %s and %q", name, got, problems, c.want, c.problem)
		}
	}
}

func TestRealFiles(t *testing.T) {
	env := folder(t)
	env.FilesRoot = "../../../shared/data/ourairports"
	if _, err := os.Stat(env.FilesRoot); err != nil {
		t.Skip("the OurAirports files are not in ../shared/data")
	}
	for name, want := range map[string]map[string]int{
		"countries.csv": {"\n": 249, `"code":"NA"`: 1},
		"regions.csv":   {"\n": 3987, `"continent":"NA"`: 440, `"iso_country":"NA"`: 15, `"local_code":"0`: 525},
		"runways.csv":   {"\n": 48184, `"length_ft":""`: 290},
	} {
		out, violations, err := throughGate(t, env, "path: "+name, "")
		if err != nil || len(violations) > 0 {
			t.Fatalf("%s: %v, %q", name, err, violations)
		}
		for text, count := range want {
			if got := strings.Count(out, text); got != count {
				t.Errorf("%s has %q %d times, want %d", name, text, got, count)
			}
		}
	}
}

func TestNestedNumbersHaveOneReading(t *testing.T) {
	const schema = "schema: {price: {type: decimal, from: item.price}}\nsteps: [{select: [price]}]"
	texts := map[string]func(prices ...string) string{
		"a.jsonl": func(prices ...string) string {
			return `{"item":{"price":"` + strings.Join(prices, `"}}`+"\n"+`{"item":{"price":"`) + `"}}`
		},
		"a.xml": func(prices ...string) string {
			return "<all><row><item><price>" + strings.Join(prices, "</price></item></row><row><item><price>") + "</price></item></row></all>"
		},
	}
	for _, c := range []struct{ file, keys, others, want string }{
		{"a.jsonl", "", "3.5", "1.200"},
		{"a.jsonl", "", "3,50", "1200"},
		{"a.jsonl", "", "3,50 3.5", ""},
		{"a.jsonl", `, decimal: ","`, "3", "1200"},
		{"a.xml", ", records: /all/row", "3.5", "1.200"},
		{"a.xml", ", records: /all/row", "3,50", ""},
		{"a.xml", `, records: /all/row, decimal: ","`, "3", "1200"},
	} {
		env := folder(t, c.file, texts[c.file](strings.Fields("1.200 "+c.others)...))
		out, violations, err := throughGate(t, env, "path: "+c.file+c.keys, schema)
		must(t, err)
		if c.want == "" && !strings.Contains(fmt.Sprint(violations), "could be") || c.want != "" && !strings.HasPrefix(out, `{"price":`+c.want+"}") {
			t.Errorf("%+v: got %s and %q", c, out, violations)
		}
	}
}
