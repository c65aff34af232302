package pipeline

import (
	"context"
	"encoding/csv"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/pipeline/record"
)

// apiSource is a declaration with a key of every type. Tests hand chunks straight to the gate.
type apiSource struct {
	Source
	URL     Template      `key:"url"`
	Method  string        `key:"method" default:"GET" enum:"GET,POST"`
	Query   Map[Template] `key:"query"`
	Body    JSONTemplate  `key:"body"`
	Timeout time.Duration `key:"timeout" default:"30s"`
	Scopes  []string      `key:"scopes"`
	Paging  *struct {
		By    string      `key:"by" required:"true"`
		While *Expression `key:"while" vars:"body,headers"`
	} `key:"paginate"`
}

// linesTarget encodes JSON Lines, and refuses records that have the field named by its key.
type linesTarget struct {
	Target
	Refuse string `key:"refuse"`
}

func (l *linesTarget) Encode(dst []byte, b *record.Block) (_ []byte, refusals []Refusal) {
	for i, r := range b.Records {
		if l.Refuse != "" && !r.Get(l.Refuse).IsNull() {
			refusals = append(refusals, Refusal{Index: i, Field: l.Refuse, Message: "refused"})
			continue
		}
		dst = append(r.AppendJSON(dst), '\n')
	}
	return dst, refusals
}

var testRegistry = NewRegistry(
	DeclareSource("api", "", func(c *apiSource, at At) (Source, error) {
		if at.Has("body") && c.Method == http.MethodGet {
			return nil, at.Key("body").Errorf("a GET has no body")
		}
		return c, nil
	}),
	DeclareTarget("lines", "", func(c *linesTarget, _ At) (Target, error) { return c, nil }),
)

// complete adds the required keys that text leaves out, after it.
func complete(text string) []byte {
	text += "\n"
	for _, line := range []string{"name: test", "source: {api: {}}", "targets: [{lines: {}}]"} {
		if key, _, _ := strings.Cut(line, " "); !strings.Contains("\n"+text, "\n"+key) {
			text += line + "\n"
		}
	}
	return []byte(text)
}

func define(t testing.TB, text string) *Definition {
	t.Helper()
	d, err := Parse("p.yaml", complete(text), testRegistry)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// table is a chunk of cells, as a CSV file gives.
func table(schema *record.Schema, rows [][]string) Chunk {
	marks := []byte(strings.Repeat(".", schema.Len()))
	return Chunk{Bytes: 1, Parse: func(b *record.Block) error {
		b.File, b.Header, b.DecimalMarks = "in.csv", true, marks
		for i, row := range rows {
			values := b.Add(schema, int64(i+2))
			for j, cell := range row {
				values[j] = record.Text(cell)
			}
		}
		return nil
	}}
}

// chunkOf reads JSON Lines, or CSV if text does not start with a brace.
func chunkOf(t testing.TB, text string) Chunk {
	if !strings.HasPrefix(text, "{") {
		rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		return table(record.NewSchema(rows[0]...), rows[1:])
	}
	lines := [][]byte{}
	for line := range strings.Lines(text) {
		lines = append(lines, []byte(strings.TrimSuffix(line, "\n")))
	}
	return Chunk{Bytes: len(text), Page: 1, Parse: func(b *record.Block) error {
		for i, line := range lines {
			if err := b.AddJSON(line, int64(i+1)); err != nil {
				return err
			}
		}
		return nil
	}}
}

func emitting(chunks ...Chunk) func(context.Context, func(Chunk) error) error {
	return func(_ context.Context, emit func(Chunk) error) error {
		for _, c := range chunks {
			if err := emit(c); err != nil {
				return err
			}
		}
		return nil
	}
}

// report runs one chunk and describes all that came of it, a line each.
func report(t *testing.T, definition, input string) string {
	d := define(t, definition)
	params, err := d.BindParams(nil)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	gate := d.NewGate(NewPool(0), Env{Params: params})
	err = gate.Run(t.Context(), emitting(chunkOf(t, input)), func(r *Result) error {
		for _, o := range r.Outputs {
			out.Write(o.Data)
		}
		for _, v := range r.Violations {
			fmt.Fprintf(&out, "%s [%s] %s: %s %s\n", v.Position, v.Rule, v.Field, v.Message, v.Record)
		}
		fmt.Fprintf(&out, "read %d, filtered %d, rejected %d, kept %d", r.Read, r.Filtered, r.Rejected, r.Kept)
		return nil
	})
	if err != nil {
		return fmt.Sprintf("permanent=%t: %v", IsPermanent(err), err)
	}
	return strings.Join(append([]string{out.String()}, gate.Warnings()...), "\n")
}
