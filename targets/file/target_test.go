package file_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/targets/file"
	"github.com/gridnode/gridnode/targets/targettest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// feed returns a feed to a path, with a block for each object.
func feed(t *testing.T, path string, objects ...string) targettest.Feed {
	f := targettest.Feed{Target: targettest.Target(t, file.Connector(httpclient.New(nil)), "file: {path: "+path+"}"), Env: targettest.Env(t)}
	for i, object := range objects {
		f.Blocks = append(f.Blocks, targettest.Encode(t, f.Target, uint64(i+1), object))
	}
	return f
}

func hidden(f targettest.Feed, dir string) []string {
	names, _ := filepath.Glob(filepath.Join(f.Env.FilesRoot, dir, ".*")) // the pattern is valid
	return names
}

func wantFile(t *testing.T, f targettest.Feed, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(f.Env.FilesRoot, name)); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func readRows(t *testing.T, name string) (rows []targettest.Row) {
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	format, _ := formats.Choose("", name)
	reader, err := format.Open(strings.NewReader(string(text)), formats.Options{}, formats.Position{})
	must(t, err)
	for {
		chunk, err := reader.Next(1 << 10)
		if errors.Is(err, io.EOF) {
			return rows
		}
		must(t, err)
		var b record.Block
		if must(t, chunk.Parse(&b)); len(b.Malformed) > 0 {
			t.Fatalf("%q has malformed rows", text)
		}
		for _, r := range b.Records {
			rows = append(rows, targettest.RowOf(r))
		}
	}
}

func TestSuite(t *testing.T) {
	for _, name := range []string{"out/a.jsonl", "out/a.csv", "out/a.json", "out/a.xlsx", "out/a.parquet", "out/a.csv.gz", "out/a.json.zst"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			targettest.Run(t, func(t *testing.T) targettest.Case {
				f := feed(t, name)
				return targettest.Case{
					Target: f.Target, Env: f.Env, Whole: true,
					Read:      func() []targettest.Row { return readRows(t, filepath.Join(f.Env.FilesRoot, name)) },
					Leftovers: func() []string { return hidden(f, "out") },
				}
			})
		})
	}
}

func TestBytesWritten(t *testing.T) {
	objects := []string{`{"id":1}`, `{"note":"a,\nb","id":-5}`, `{"id":null}`, `{"x":"=1+1","y":[1,"a"]}`}
	for name, want := range map[string][2]string{
		"a.csv":   {"id,note,x,y\n1,,,\n-5,\"a,\nb\",,\n\"\",,,\n,,'=1+1,\"[1,\"\"a\"\"]\"\n", ""},
		"a.tsv":   {"id\tnote\tx\ty\n1\t\t\t\n-5\t\"a,\nb\"\t\t\n\"\"\t\t\t\n\t\t'=1+1\t\"[1,\"\"a\"\"]\"\n", ""},
		"a.jsonl": {strings.Join(objects, "\n") + "\n", ""},
		"a.json":  {"[\n" + strings.Join(objects, ",\n") + "\n]\n", "[\n]\n"},
	} {
		wantFile(t, feed(t, name, objects...).Advance(t, -1), name, want[0])
		wantFile(t, feed(t, name).Advance(t, -1), name, want[1])
	}
}

func TestAFormerOwnerCannotTouchThePublishedFile(t *testing.T) {
	for calls := range 4 {
		paused := feed(t, "a.jsonl", `{"n":1}`, `{"n":2}`).Advance(t, calls)
		paused.Moved().Advance(t, -1)
		later := feed(t, "a.jsonl", `{"n":3}`)
		later.Env.FilesRoot, later.Env.FeedID = paused.Env.FilesRoot, "2"
		later.Advance(t, -1)
		_, _ = paused.Call(t) // it may fail, but must do no harm
		wantFile(t, later, "a.jsonl", "{\"n\":3}\n")
	}
}

func TestAFormerOwnersOpenFileIsNotThePublishedOne(t *testing.T) {
	paused := feed(t, "a.jsonl", `{"n":1}`).Advance(t, 1)
	part, err := os.OpenFile(hidden(paused, ".")[0], os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer part.Close()
	paused.Moved().Advance(t, -1)
	_, err = part.WriteString("late")
	must(t, err)
	wantFile(t, paused, "a.jsonl", "{\"n\":1}\n")
}

func TestLostPartsFailTheFeedAndKeepTheOldFile(t *testing.T) {
	for name, lose := range map[string]func(string) error{
		"removed":   os.Remove,
		"cut short": func(name string) error { return os.Truncate(name, 3) },
	} {
		for calls := 1; calls <= 3; calls++ {
			for moves := range uint64(2) {
				f := feed(t, "a.jsonl", `{"n":1}`, `{"n":2}`)
				old := filepath.Join(f.Env.FilesRoot, "a.jsonl")
				must(t, errors.Join(os.WriteFile(old, []byte("old"), 0o644), os.Chtimes(old, time.Time{}, time.Unix(1e9, 0))))
				f = f.Advance(t, calls)
				f.Env.Term += moves
				err := lose(hidden(f, ".")[0])
				for err == nil && !f.Finished {
					f, err = f.Call(t)
				}
				if !pipeline.IsPermanent(err) || !strings.Contains(err.Error(), "records already written are gone") {
					t.Errorf("%s after %d calls and %d moves: %v", name, calls, moves, err)
				}
				wantFile(t, f, "a.jsonl", "old")
			}
		}
	}
}

func TestUnusablePaths(t *testing.T) {
	for path, want := range map[string]string{
		"../a.csv":    "outside the files root",
		"folder.csv":  "folder.csv is a folder",
		"plain/a.csv": "not a directory",
	} {
		f := feed(t, path, `{"n":1}`)
		must(t, errors.Join(os.Mkdir(f.Env.FilesRoot+"/folder.csv", 0o755), os.WriteFile(f.Env.FilesRoot+"/plain", nil, 0o644)))
		if _, err := f.Call(t); !pipeline.IsPermanent(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
		must(t, f.Target.Abort(t.Context(), f.Env, nil))
	}
	for path, want := range map[string]string{"a.txt": "set `format`", "out/": "not a folder", "'https://h/a.csv'": "cannot be written to a URL", "a.xml": "only read"} {
		if _, err := targettest.Define(file.Connector(httpclient.New(nil)), "file: {path: "+path+"}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestLocationIsWhereTheFileAppears(t *testing.T) {
	for _, path := range []string{`"out/${feed.id}.jsonl"`, t.TempDir() + "/1.jsonl"} {
		f := feed(t, path, `{"n":1}`)
		f.Env.Confined = false
		location := f.Advance(t, -1).Target.(interface{ Location(pipeline.Env) string }).Location(f.Env)
		if len(readRows(t, location)) != 1 {
			t.Errorf("%s is not at %s", path, location)
		}
	}
}

func TestHiddenFilesAreNoMoreReadableThanTheDestination(t *testing.T) {
	f := feed(t, "a.csv.gz", `{"n":1}`)
	must(t, os.WriteFile(filepath.Join(f.Env.FilesRoot, "a.csv.gz"), nil, 0o600))
	names := hidden(f.Advance(t, 2), ".")
	for _, name := range names {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm() != 0o600 || len(names) != 2 {
			t.Errorf("of %q: %v, %v", names, info.Mode(), err)
		}
	}
}

// sealParts seals a part of the whole feed for each list of objects.
func sealParts(t *testing.T, whole targettest.Feed, path string, parts ...[]string) (states []pipeline.State) {
	for i, objects := range parts {
		f := feed(t, path, objects...)
		f.Env = whole.Env
		f.Env.FeedID, f.Env.Whole, f.Env.Part, f.Env.Term = fmt.Sprint("part", i), whole.Env.FeedID, record.Int(int64(i+1)), 7
		states = append(states, f.Advance(t, len(objects)+1).State)
	}
	return states
}

func TestPartsAreJoinedInOrder(t *testing.T) {
	for _, path := range []string{"a.csv", "a.json", "a.jsonl.gz", "a.xlsx", "a.parquet", `"a${part}.csv"`} {
		whole := feed(t, path)
		states := sealParts(t, whole, path, []string{`{"a":1}`, `{"b":"x\ny"}`}, nil, []string{`{"b":"z","a":2}`})
		state, err := whole.Target.(pipeline.Joiner).Join(t.Context(), whole.Env, states)
		must(t, err)
		for range 2 {
			must(t, whole.Target.Finish(t.Context(), whole.Env, state))
		}
		var rows []targettest.Row
		names, _ := filepath.Glob(whole.Env.FilesRoot + "/a*")
		for _, name := range names {
			rows = append(rows, readRows(t, name)...)
		}
		if got := fmt.Sprint(rows, hidden(whole, ".")); got != "[map[a:1] map[b:x\ny] map[a:2 b:z]] []" {
			t.Errorf("%s: got %q", path, got)
		}
	}
}

func TestAbortingTheWholeRemovesItsParts(t *testing.T) {
	whole := feed(t, "a.csv")
	sealParts(t, whole, "a.csv", []string{`{"a":1}`}, []string{`{"a":2}`})
	before := hidden(whole, ".")
	if must(t, whole.Target.Abort(t.Context(), whole.Env, nil)); len(before) != 2 || len(hidden(whole, ".")) > 0 {
		t.Errorf("of %q, %q are left", before, hidden(whole, "."))
	}
}

func TestOnlyAPathThatVariesReplacesNothing(t *testing.T) {
	for path, want := range map[string]string{"a.csv": "path", `"${feed.date}.csv"`: "path", `"${feed.date}-${feed.id}.csv"`: ""} {
		if got := feed(t, path).Target.(pipeline.Replacer).Replaces(func(reference string) bool { return reference == "feed.id" }); got != want {
			t.Errorf("%s: got %q", path, got)
		}
	}
}
