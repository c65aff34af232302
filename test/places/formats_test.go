package places

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// convert runs a pipeline from one file of a folder to another.
func convert(t *testing.T, dir, from, to string) (string, error) {
	definition := fmt.Sprintf("name: convert\nsource: {file: {path: %q, min_age: 0s}}\ntargets: [{file: {path: %q}}]\n", from, to)
	harness.Must(t, os.WriteFile(filepath.Join(dir, "convert.yaml"), []byte(definition), 0o644))
	cmd := harness.Command(harness.Gridnode(t), "run", "convert.yaml")
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func convertThrough(t *testing.T, dir string, names ...string) {
	for i, to := range names[1:] {
		if out, err := convert(t, dir, names[i], to); err != nil {
			t.Fatalf("to %s: %v\n%s", to, err, out)
		}
	}
}

func duckDB(t *testing.T, dir, query string) string {
	cmd := exec.Command(harness.Tool(t, "duckdb", "duckdb-cli"), "-no-init", "-csv", "-c", query)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("DuckDB: %v\n%s", err, out)
	}
	return string(out)
}

func table(t *testing.T, text string) [][]string {
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	harness.Must(t, err)
	return rows
}

func TestRegionsGoThroughEveryFormatUnchanged(t *testing.T) {
	dir, regions := t.TempDir(), filepath.Join(harness.Root(t), "../shared/data/ourairports/regions.csv")
	original := contents(t, regions)
	if original == nil {
		t.Skip("../shared/data/ourairports/regions.csv is absent")
	}
	convertThrough(t, dir, regions, "a.xlsx", "a.parquet", "a.jsonl", "a.csv")
	want := table(t, string(original))
	for reader, text := range map[string]string{
		"the last CSV": string(contents(t, filepath.Join(dir, "a.csv"))), "DuckDB": duckDB(t, dir, "FROM 'a.parquet'"),
	} {
		if !slices.EqualFunc(table(t, text), want, slices.Equal) {
			t.Errorf("%s differs from the original", reader)
		}
	}
	if lines := string(contents(t, filepath.Join(dir, "a.jsonl"))); !strings.Contains(lines, `:"NA"`) || !strings.Contains(lines, `:"02"`) {
		t.Error("NA and 02 are no longer text")
	}
}

func TestDuckDBAgreesOnParquetTypes(t *testing.T) {
	dir := t.TempDir()
	duckDB(t, dir, `COPY (SELECT -1.50::DECIMAL(4,2) small, -12345678901234567890.123::DECIMAL(30,3) big, DATE '1969-12-31' d,
		TIMESTAMPTZ '2027-02-03 04:05:06.5+00' zoned, TIMESTAMP '2027-02-03 04:05:06' wall, 0.1::FLOAT f, true b, NULL::INT n,
		[{'a': [1, NULL], 'b': 'x'}, NULL] nested, MAP {'k': 2} m, '00000000-0000-0000-0000-000000000001'::UUID u) TO 'in.parquet' (COMPRESSION zstd)`)
	convertThrough(t, dir, "in.parquet", "out.parquet", "out.jsonl")
	want := `{"small":-1.50,"big":-12345678901234567890.123,"d":"1969-12-31","zoned":"2027-02-03T04:05:06.5Z","wall":"2027-02-03T04:05:06",` +
		`"f":0.1,"b":true,"n":null,"nested":[{"a":[1,null],"b":"x"},null],"m":{"k":2},"u":"00000000-0000-0000-0000-000000000001"}` + "\n"
	if got := string(contents(t, filepath.Join(dir, "out.jsonl"))); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	same := duckDB(t, dir, `SELECT count(*) FROM 'in.parquet' i JOIN 'out.parquet' o USING (small, big, d, zoned, wall, b)
		WHERE typeof(o.wall) = 'TIMESTAMP' AND (o.nested->>'$[0].b') = 'x'`)
	if table(t, same)[1][0] != "1" {
		t.Errorf("DuckDB reads other values:\n%s", duckDB(t, dir, "FROM 'out.parquet'"))
	}
}

func TestATruncatedGzipFailsTheFeedAndPublishesNothing(t *testing.T) {
	var joined bytes.Buffer
	for _, member := range []string{"id\n1\n", "2\n"} {
		w := gzip.NewWriter(&joined)
		fmt.Fprint(w, member)
		harness.Must(t, w.Close())
	}
	dir := t.TempDir()
	harness.Must(t, os.WriteFile(filepath.Join(dir, "whole.csv.gz"), joined.Bytes(), 0o644))
	harness.Must(t, os.WriteFile(filepath.Join(dir, "cut.csv.gz"), joined.Bytes()[:joined.Len()-6], 0o644))
	if convertThrough(t, dir, "whole.csv.gz", "whole.csv"); string(contents(t, filepath.Join(dir, "whole.csv"))) != "id\n1\n2\n" {
		t.Error("a member is missing")
	}
	out, err := convert(t, dir, "cut.csv.gz", "cut.csv")
	if err == nil || !strings.Contains(out, "cut.csv.gz: the file is truncated") || contents(t, filepath.Join(dir, "cut.csv")) != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestASplitFileIsJoinedInOrder(t *testing.T) {
	c := harness.Start(t, 3)
	text := []byte("id,note\n")
	for i := range 10_000 {
		text = fmt.Appendf(text, "%d,\"a\n%d,b\"\n", i, i)
	}
	harness.Must(t, os.WriteFile(filepath.Join(c.FilesRoot, "in.csv"), text, 0o644))
	feed := c.StartFeed("split", "name: split\nsource: {file: {path: in.csv, split: 4}}\n"+
		"targets: [{file: {path: out/all.csv}}, {file: {path: 'out/${part}.parquet'}}]\n")
	if feed = c.WaitFeed(feed.ID); feed.State != "succeeded" {
		t.Fatalf("the feed is %+v", feed)
	}
	names, _ := filepath.Glob(filepath.Join(c.FilesRoot, "out/*")) // the pattern is valid
	if !bytes.Equal(contents(t, filepath.Join(c.FilesRoot, "out/all.csv")), text) || len(names) != 5 {
		t.Errorf("the joined file differs, or the folder holds other than five files: %q", names)
	}
}
