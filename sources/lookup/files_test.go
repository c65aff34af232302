package lookup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/sources/file"
)

type lines struct{ pipeline.Target }

func (lines) Encode(dst []byte, b *record.Block) ([]byte, []pipeline.Refusal) {
	for _, r := range b.Records {
		dst = r.AppendJSON(dst)
	}
	return dst, nil
}

// join looks records up in one file.
type join struct {
	*Files
	definition *pipeline.Definition
	path       string
}

func newJoin(t *testing.T, name, keys string) join {
	target := pipeline.DeclareTarget("lines", "", func(*struct{}, pipeline.At) (pipeline.Target, error) { return lines{}, nil })
	text := fmt.Sprintf("{name: a, source: {file: {path: a.csv}}, targets: [{lines: {}}], steps: [{lookup: {file: {path: %s, min_age: 0s}, %s}}]}", name, keys)
	definition, err := pipeline.Parse("a.yaml", []byte(text), pipeline.NewRegistry(file.Connector(httpclient.New(nil)), target))
	if err != nil {
		t.Fatal(err)
	}
	return join{NewFiles(), definition, filepath.Join(t.TempDir(), name)}
}

func (j join) write(t *testing.T, content string) {
	if err := os.WriteFile(j.path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (j join) run(t *testing.T, object string) (out string) {
	env := pipeline.Env{FilesRoot: filepath.Dir(j.path), Confined: true, Lookup: j.Open}
	err := j.definition.NewGate(pipeline.NewPool(0), env).Run(t.Context(), func(_ context.Context, emit func(pipeline.Chunk) error) error {
		return emit(pipeline.Chunk{Parse: func(b *record.Block) error { return b.AddJSON([]byte(object), 1) }})
	}, func(r *pipeline.Result) error {
		out = string(r.Outputs[0].Data)
		for _, v := range r.Violations {
			out += v.Rule + " " + v.Field + ": " + v.Message
		}
		return nil
	})
	if err != nil {
		return fmt.Sprintf("permanent=%t: %v", pipeline.IsPermanent(err), err)
	}
	return out
}

func TestLookupInAFile(t *testing.T) {
	const people = "\uFEFFID;Name;Zip\r\n 7;Ann;02\r\n8;Bo;03\r\n8;Bo;04\r\n;nobody;\r\n"
	for _, c := range []struct{ name, file, content, keys, object, want string }{
		{"a number matches its cell", "p.csv", people, "key: {id: who}, fields: {called: name}", `{"who":7}`, `{"who":7,"called":"Ann"}`},
		{"no match is a violation", "p.csv", people, "key: {id: who}, fields: name", `{"who":"07"}`, `lookup who: p.csv has no row with id "07"`},
		{"a blank key matches nothing", "p.csv", people, "key: id, fields: name, on_missing: keep", `{"id":""}`, `{"id":"","name":null}`},
		{"two columns, and the whole row", "p.csv", people, "key: [id, zip], as: p", `{"id":8,"zip":"04"}`, `"p":{"ID":"8","Name":"Bo","Zip":"04"}`},
		{"a key with two answers", "p.csv", people, "key: id, fields: zip", `{"id":7}`, `permanent=true: lookup in p.csv: p.csv, row 4 has the key ["8"], as row 3 does`},
		{"a misspelt column", "p.csv", people, "key: id, fields: nane", `{"id":7}`, `did you mean "Name"?`},
		{"a broken row", "p.jsonl", "{\"id\":1}\n[2]", "key: id, as: p", `{"id":1}`, "permanent=true: lookup in p.jsonl: p.jsonl, row 2"},
		{"a field that some rows lack", "p.jsonl", "{\"id\":1}\n{\"id\":2,\"n\":5}", "key: id, fields: n", `{"id":"1"}`, `{"id":"1","n":null}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := newJoin(t, c.file, c.keys)
			j.write(t, c.content)
			if got := j.run(t, c.object); !strings.Contains(got, c.want) {
				t.Errorf("got %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestFeedsShareAFileUntilItChanges(t *testing.T) {
	j := newJoin(t, "p.csv", "key: id, fields: name")
	if got := j.run(t, `{"id":1}`); !strings.Contains(got, "permanent=true: lookup in p.csv") {
		t.Errorf("with no file: %s", got)
	}
	for version, name := range []string{"Ann", "Anna"} {
		j.write(t, "id,name\n1,"+name)
		for range 2 {
			if got := j.run(t, `{"id":1}`); got != `{"id":1,"name":"`+name+`"}` || len(j.kept) != version+1 {
				t.Errorf("got %s from %d copies", got, len(j.kept))
			}
		}
	}
}

func TestAFileIsBounded(t *testing.T) {
	j := newJoin(t, "p.csv", "key: id, fields: name")
	j.maxBytes = 1 << 20
	j.write(t, "id,name\n1,"+strings.Repeat("x", 1<<20))
	if got := j.run(t, `{"id":1}`); !strings.Contains(got, "more than the limit of 1 MiB") {
		t.Errorf("got %.200s", got)
	}
}
