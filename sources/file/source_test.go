package file_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/sources/file"
	"github.com/gridnode/gridnode/sources/sourcetest"
)

var longAgo = time.Unix(1e8, 0)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folder returns an Env whose files root holds these files, as name and text in turn.
func folder(t *testing.T, namesAndTexts ...string) pipeline.Env {
	env := sourcetest.Env()
	env.FilesRoot, env.Confined = t.TempDir(), true
	for pair := range slices.Chunk(namesAndTexts, 2) {
		put(t, env, pair[0], pair[1], longAgo)
	}
	return env
}

func put(t *testing.T, env pipeline.Env, name, text string, modified time.Time) {
	t.Helper()
	name = filepath.Join(env.FilesRoot, name)
	must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(t, os.WriteFile(name, []byte(text), 0o644))
	must(t, os.Chtimes(name, modified, modified))
}

// paged returns a source with these keys that makes a page of about size bytes.
func paged(t *testing.T, keys string, size int) pipeline.Source {
	source := sourcetest.Source(t, file.Connector(httpclient.New(nil)), "file: {"+keys+"}")
	file.SetSizes(source, max(size/2, 1), size)
	return source
}

func wantFailure(t *testing.T, err error, text string) {
	t.Helper()
	if !pipeline.IsPermanent(err) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a permanent error with %q", err, text)
	}
}

func TestSuite(t *testing.T) {
	var want []string
	var rows, wide string
	for i := range 30 {
		want = append(want, fmt.Sprintf(`{"id":"%d","note":"é\n%d"}`, i, i))
		rows += fmt.Sprintf("%d;\"é\n%d\"\r\n", i, i)
	}
	for _, r := range "\ufeffid;note\n" + rows {
		wide += string([]byte{byte(r), byte(r >> 8)})
	}
	env := folder(t,
		"a.csv", "\ufeffNotes\n\nid;note\n"+rows+"ragged\n",
		"wide.csv", wide,
		"western.txt", strings.ReplaceAll("id;note\n"+rows, "é", "\xE9"),
		"a.jsonl", strings.Join(want, "\n"),
		"a.json", `{"n":30,"data":[`+strings.Join(want, ",\n")+`],"more":false}`,
		"in/1.jsonl", strings.Join(want[:9], "\n"), "in/2.jsonl", "", "in/3.json", "["+strings.Join(want[9:], ",")+"]")
	for _, keys := range []string{
		"path: a.csv", "path: wide.csv", "path: western.txt, format: csv, encoding: windows-1252",
		"path: a.jsonl", "path: a.json, records: $.data", "path: in/*",
	} {
		t.Run(keys, func(t *testing.T) {
			sourcetest.Run(t, sourcetest.Case{Source: paged(t, keys, 50), Env: env, Want: want, MinPages: 5})
		})
	}
}

func TestKeys(t *testing.T) {
	env := folder(t, "a.csv", "a:b\nc:d,e\n1:2,3\n")
	pages, err := sourcetest.Read(t.Context(), paged(t, `path: a.csv, delimiter: ":", skip_rows: 1, encoding: UTF-8`, 100), env, nil)
	if got := pages.Records(); err != nil || !slices.Equal(got, []string{`{"c":"1","d,e":"2,3"}`}) {
		t.Errorf("got %q, %v", got, err)
	}
	for keys, want := range map[string]string{
		"path: a.dat":                             "set `format`",
		"path: 'ftp://host/a.csv'":                "ftp:// is not supported",
		"path: 's3://bucket'":                     "must name a file",
		"path: 'sftp://u:pw@host/a.csv'":          "a password goes in `auth`",
		"path: 'sftp://u@host/a.csv'":             "needs `auth: {sftp",
		"path: 'https://host/a.csv', split: 2":    "cannot be split",
		"path: 's3://b/a.csv', auth: {bearer: x}": "auth takes s3",
		"path: a.csv, split: 0":                   "split is auto, or",
		"path: a.xml, records: $.a":               "not a path of elements",
		"path: a.json, records: data":             "not a JSONPath",
		"path: a.parquet.gz":                      "compresses itself",
		"path: '${secrets.X}.csv'":                "cannot hold a secret",
		"path: a.csv, delimiter: ab":              "one ASCII character",
		"path: a.csv, decimal: x":                 "the decimal mark must be",
		"path: a.csv, encoding: klingon":          "unknown encoding",
		"path: a.csv, records: $.data":            "records does not apply",
		"path: a.json, skip_rows: 1":              "skip_rows does not apply",
		"path: a.json, records: $..data":          "one pass",
	} {
		_, err := sourcetest.Define(file.Connector(httpclient.New(nil)), "file: {"+keys+"}")
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "test.yaml:4:") {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}

func TestFailuresNameTheFile(t *testing.T) {
	env := folder(t, "in/a.csv", "id\n1\n", "in/b.csv", "id\n1\n\"2\n", "c.csv", "id\n1\ncaf\xE9", "other/a.txt", "")
	for path, want := range map[string]string{
		"in/*.json": "no file matches in/*.json",
		"in/*.csv":  "in/b.csv: line 3: a quote opens",
		"c.csv":     "c.csv: line 3: byte E9",
		"other/*":   "the format of other/a.txt is not known",
		"../a.csv":  "outside the files root",
	} {
		_, err := sourcetest.Read(t.Context(), paged(t, "path: "+path, 100), env, nil)
		wantFailure(t, err, want)
	}
}

func TestAParameterIsNoPattern(t *testing.T) {
	env := folder(t, "a*.csv", "id\n1\n", "ab.csv", "id\n2\n")
	definition, err := sourcetest.Define(file.Connector(httpclient.New(nil)), `file: {path: "${params.x}.csv"}`, "params: {x: {}}")
	must(t, err)
	env.Params, err = definition.BindParams(map[string]record.Value{"x": record.Text("a*")})
	must(t, err)
	pages, err := sourcetest.Read(t.Context(), definition.Source, env, nil)
	if got := pages.Records(); err != nil || !slices.Equal(got, []string{`{"id":"1"}`}) {
		t.Errorf("got %q, %v", got, err)
	}
}
