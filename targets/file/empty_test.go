package file_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/targets/targettest"
)

func after(t *testing.T, earlier targettest.Feed, keys string, objects ...string) targettest.Feed {
	f := feed(t, keys, objects...)
	f.Env.FilesRoot = earlier.Env.FilesRoot
	return f
}

func wantWipeRefused(t *testing.T, err error) {
	t.Helper()
	if !pipeline.IsPermanent(err) || !strings.Contains(err.Error(), "allow_empty") {
		t.Errorf("got %v, want a refusal that names allow_empty", err)
	}
}

func TestAnEmptyFeedReplacesOnlyAnEmptyFile(t *testing.T) {
	for _, name := range []string{"a.csv", "a.json", "a.jsonl", "a.csv.gz", "a.json.zst", "a.xlsx", "a.parquet"} {
		t.Run(name, func(t *testing.T) {
			first := feed(t, name).Advance(t, -1)
			records := func() int { return len(readRows(t, filepath.Join(first.Env.FilesRoot, name))) }
			after(t, first, name).Advance(t, -1)
			after(t, first, name, `{"id":1}`).Advance(t, -1)

			empty := after(t, first, name)
			_, err := empty.Target.Seal(t.Context(), empty.Env, nil)
			if wantWipeRefused(t, err); records() != 1 || len(hidden(first, ".")) > 0 {
				t.Errorf("a refused feed left %d records and %q", records(), hidden(first, "."))
			}
			if after(t, first, name+", allow_empty: true").Advance(t, -1); records() != 0 {
				t.Error("allow_empty did not empty the file")
			}
		})
	}
}

func TestEmptyPartsReplaceFilesOnlyBesideOthers(t *testing.T) {
	for _, path := range []string{"a1.csv", `"a${part}.csv"`} {
		for _, second := range [][]string{nil, {`{"id":2}`}} {
			whole := feed(t, path)
			must(t, os.WriteFile(filepath.Join(whole.Env.FilesRoot, "a1.csv"), []byte("id\n1\n"), 0o644))
			_, err := whole.Target.(pipeline.Joiner).Join(t.Context(), whole.Env, sealParts(t, whole, path, nil, second))
			if second == nil {
				wantWipeRefused(t, err)
			} else if err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
