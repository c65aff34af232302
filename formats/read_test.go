package formats_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// read returns a line for each record ("row json") and malformed row ("row! message json"). With
// resume, it opens the file again after every chunk.
func read(name, text string, options formats.Options, size int, resume bool) (rows []string, err error) {
	format, err := formats.Choose(name, "")
	if err != nil {
		return nil, err
	}
	reader, err := format.Open(strings.NewReader(text), options, formats.Position{})
	var b record.Block
	for err == nil {
		var chunk pipeline.Chunk
		if chunk, err = reader.Next(size); err != nil {
			break
		}
		b.Reset()
		if err = chunk.Parse(&b); err != nil {
			break
		}
		malformed := b.Malformed
		flush := func(before int64) {
			for ; len(malformed) > 0 && malformed[0].Row < before; malformed = malformed[1:] {
				rows = append(rows, fmt.Sprintf("%d! %s %s", malformed[0].Row, malformed[0].Message, malformed[0].Original))
			}
		}
		for _, r := range b.Records {
			flush(r.Row)
			rows = append(rows, fmt.Sprintf("%d %s", r.Row, r.AppendJSON(nil)))
		}
		if flush(1 << 62); resume {
			reader, err = format.Open(strings.NewReader(text), options, reader.Position())
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return rows, err
}

type readCase struct {
	name, format, text string
	options            formats.Options
	want               string // the rows, a line each
	fault              string // or a part of the error
}

// check reads each case with a chunk's edge at every byte in turn, straight through and resuming.
func check(t *testing.T, format string, cases []readCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			for size := 1; size <= len(c.text)+1; size++ {
				for _, resume := range []bool{false, true} {
					rows, err := read(cmp.Or(c.format, format), c.text, c.options, size, resume)
					_, ours := errors.AsType[*formats.Error](err)
					if c.fault != "" && (!ours || !strings.Contains(err.Error(), c.fault)) {
						t.Fatalf("size %d, resume %t: got %q, %v\nwant the fault %s", size, resume, rows, err, c.fault)
					}
					if got := strings.Join(rows, "\n"); c.fault == "" && (err != nil || got != c.want) {
						t.Fatalf("size %d, resume %t: %v\n got %s\nwant %s", size, resume, err, got, c.want)
					}
				}
			}
		})
	}
}

// schema names fields; a leading ! makes one required.
func schema(names ...string) (options formats.Options) {
	for _, name := range names {
		name, required := strings.CutPrefix(name, "!")
		options.Fields = append(options.Fields, pipeline.Field{Name: name, From: name, Required: required})
	}
	return options
}

func TestLimits(t *testing.T) {
	long := strings.Repeat("x", formats.MaxRecordBytes)
	var keys []string
	for i := range formats.MaxColumns + 1 {
		keys = append(keys, fmt.Sprintf(`"k%d"`, i))
	}
	deep := `{"a":` + strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001) + "}"
	for name, c := range map[string]struct{ format, text, want string }{
		"a long row":        {"csv", "a\nb\n" + long + "\n", "line 3: a record is larger than the limit of 16 MiB"},
		"a long header":     {"csv", long + "x", "line 1: a record is larger"},
		"a long open quote": {"csv", "a\nb\n\"c\n" + long, "line 3: a quote opens a cell and never closes it, or a record is larger"},
		"a long line":       {"jsonl", "{}\n" + long + "\n", "line 2: a record is larger"},
		"a long item":       {"json", `[{"a":"` + long + `"}]`, "line 1: a record is larger"},
		"a long wrapper":    {"json", `{"a":"` + long + `"}`, "records: $.data"},
		"a wide header":     {"csv", strings.Join(keys, ","), "line 1: there are more columns than the limit of 16384"},
		"a wide row":        {"csv", "a,b\n1,2\n1,2\n" + strings.Repeat(",", 1e5) + "x,", "4! there are more columns"},
		"a wide object":     {"jsonl", "{" + strings.Join(keys, ":1,") + ":1}", "1! there are more columns"},
		"a deep line":       {"jsonl", deep, "1! not valid JSON: exceeded max depth"},
		"a deep item":       {"json", "[" + deep + "]", "line 1: not valid JSON: exceeded max depth"},
	} {
		rows, err := read(c.format, c.text, formats.Options{}, 1<<16, false)
		if got := fmt.Sprint(err, rows); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %.200s, want %s", name, got, c.want)
		}
	}
	within := long[:formats.MaxRecordBytes-100]
	for format, text := range map[string]string{"csv": "a\n\"" + within + "\"\n", "json": `[{"a":"` + within + `"}]`} {
		rows, err := read(format, text, formats.Options{}, 1<<16, false)
		if err != nil || !slices.ContainsFunc(rows, func(row string) bool { return strings.Contains(row, within) }) {
			t.Errorf("%s: a record within the limit was not read: %v", format, err)
		}
	}
}

func TestChoose(t *testing.T) {
	for file, want := range map[string]string{"a.CSV": "csv", "a.b.ndjson": "jsonl", "a.tab": "tsv"} {
		if format, err := formats.Choose("", file); err != nil || format.Name != want {
			t.Errorf("%s: got %v, %v", file, format, err)
		}
	}
	if _, err := formats.Choose("", "a.dat"); err == nil || !strings.Contains(err.Error(), "set `format`") {
		t.Errorf("an unknown extension: %v", err)
	}
}

func TestWhereAFileIsCutChangesNothing(t *testing.T) {
	pieces := map[string][]string{
		"csv":   {"a", "1", ",", ",", ";", " ", `"`, `"`, "\n", "\r", "\r\n"},
		"jsonl": {`{"a":1}`, `{"a":`, "}", "[", "]", ",", " ", "\n", "\r"},
		"json":  {`{"a":1}`, `[{"a":[]},{}]`, `{"a":`, "}", "[", "]", ",", "\r\n"},
	}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom(formatNames).Draw(t, "format")
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces[name]), 0, 25).Draw(t, "text"), "")
		options := rapid.SampledFrom([]formats.Options{{}, {SkipRows: new(0), Delimiter: ','}, schema("a"), at("$.a")}).Draw(t, "options")
		want, wantErr := read(name, text, options, 1<<10, false)
		for size := 1; size < len(text); size++ {
			got, err := read(name, text, options, size, true)
			if fmt.Sprint(err) != fmt.Sprint(wantErr) || err == nil && !slices.Equal(got, want) {
				t.Fatalf("%q at size %d gave %q, %v; whole, it gave %q, %v", text, size, got, err, want, wantErr)
			}
		}
	})
}
