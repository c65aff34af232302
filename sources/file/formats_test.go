package file_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/sources/file"
	"github.com/gridnode/gridnode/sources/sourcetest"
)

func notes(count int) (objects []string) {
	for i := range count {
		objects = append(objects, fmt.Sprintf(`{"id":"%d","note":"é\n%d"}`, i, i))
	}
	return objects
}

// written is the file of that name that holds the objects.
func written(t *testing.T, name string, objects []string) string {
	format, err := formats.Choose("", name)
	must(t, err)
	var b record.Block
	for _, object := range objects {
		must(t, b.AddJSON([]byte(object), 0))
	}
	block, _ := format.Writer.Encode(nil, &b)
	columns, err := format.Writer.Widen(nil, block)
	must(t, err)
	var body, out bytes.Buffer
	must(t, format.Writer.Body(&body, columns, block, true))
	must(t, format.Join(&out, columns, []formats.Body{{Reader: &body, Columns: columns}}))
	return out.String()
}

// forgetful is a source whose readers leave no bookmark.
type forgetful struct{ pipeline.Source }

type forgetfulReader struct{ pipeline.Reader }

func (f forgetful) Open(ctx context.Context, env pipeline.Env, at pipeline.Cursor) (pipeline.Reader, error) {
	r, err := f.Source.Open(ctx, env, at)
	return forgetfulReader{r}, err
}

func (f forgetfulReader) Close() error {
	defer file.ForgetBookmarks(f.Reader)
	return f.Reader.Close()
}

func TestSuiteOnEveryFormat(t *testing.T) {
	want, xml := notes(300), "<notes>"
	for i := range want {
		xml += fmt.Sprintf("<n id='%d'><note>é\r\n%d</note></n>", i, i)
	}
	xml += "</notes>"
	texts := map[string]string{"a.xml": xml, "a.xml.zst": string(zstd.EncodeTo(nil, []byte(xml)))}
	for _, name := range []string{"a.xlsx", "a.parquet", "a.csv.gz", "a.json.gz", "a.jsonl.zst"} {
		texts[name] = written(t, name, want)
	}
	for name, text := range texts {
		t.Run(name, func(t *testing.T) {
			source := paged(t, "path: "+name, 1000)
			for _, source := range []pipeline.Source{source, forgetful{source}} {
				sourcetest.Run(t, sourcetest.Case{Source: source, Env: folder(t, name, text), Want: want, MinPages: 3})
			}
			checkPauseAfterReadingAhead(t, source, folder(t, name, text), want)
		})
	}
}

// pauseAPageAhead reads two pages, and returns the first as the one that was committed.
func pauseAPageAhead(t *testing.T, source pipeline.Source, env pipeline.Env) sourcetest.Page {
	reader, err := source.Open(t.Context(), env, nil)
	must(t, err)
	committed, err := sourcetest.ReadPage(t.Context(), reader)
	must(t, err)
	_, err = sourcetest.ReadPage(t.Context(), reader)
	must(t, err)
	must(t, reader.Close())
	return committed
}

// The page that was read and not committed comes from the bookmark, after its chunks were released once.
func checkPauseAfterReadingAhead(t *testing.T, source pipeline.Source, env pipeline.Env, want []string) {
	env.FeedID = "paused"
	committed := pauseAPageAhead(t, source, env)
	pages, err := sourcetest.Read(t.Context(), source, env, committed.Next)
	if got := append(committed.Records, pages.Records()...); err != nil || !slices.Equal(got, want) {
		t.Errorf("after a pause: got %d of %d records, %v", len(got), len(want), err)
	}
}

// The middle of the file is spoilt once it has been read, so only a reader that goes on from memory gets past it.
func TestAPausedFeedDoesNotUnpackItsFileAgain(t *testing.T) {
	want := notes(20_000)
	packed := written(t, "a.csv.gz", want)
	env, source := folder(t, "a.csv.gz", packed), paged(t, "path: a.csv.gz", 10_000)
	committed := pauseAPageAhead(t, source, env)
	put(t, env, "a.csv.gz", packed[:10_000]+strings.Repeat("x", 100)+packed[10_100:], longAgo)

	pages, err := sourcetest.ReadReopening(t.Context(), source, env, committed.Next)
	if got := append(committed.Records, pages.Records()...); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %d records, %v", len(got), err)
	}
	if _, err := sourcetest.Read(t.Context(), source, env, nil); err == nil {
		t.Error("the spoilt file can be read from its start")
	}
}

func readParts(t *testing.T, source pipeline.Source, env pipeline.Env) (pages sourcetest.Pages, parts int) {
	cursors, err := source.(pipeline.Splitter).Split(t.Context(), env, 3)
	must(t, err)
	for _, cursor := range cursors {
		part, err := sourcetest.ReadReopening(t.Context(), source, env, cursor)
		must(t, err)
		pages = append(pages, part...)
	}
	return pages, len(cursors)
}

func TestASplitEdgeAtAnyByte(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		text := strings.ReplaceAll("id,note⏎1,\"a\n2,b\"⏎3,c⏎⏎4,d", "⏎", end)
		for split := 1; split <= len(text); split++ {
			pages, parts := readParts(t, paged(t, fmt.Sprint("path: a.csv, split: ", split), 4), folder(t, "a.csv", text))
			var rows []int64
			for _, page := range pages {
				rows = append(rows, page.Rows...)
			}
			got := fmt.Sprint(pages.Records(), rows)
			if got != `[{"id":"1","note":"a\n2,b"} {"id":"3","note":"c"} {"id":"4","note":"d"}] [2 4 6]` || split > 2 && parts < 2 {
				t.Fatalf("%q in %d parts of %d: %s", text, parts, split, got)
			}
		}
	}
}

func TestSplitOfAGlobReadsEachFileOnce(t *testing.T) {
	want, env := notes(700), folder(t)
	for i, name := range []string{"1.csv", "2.json", "3.jsonl", "4.csv.gz", "5.parquet", "6.xlsx", "7.tsv"} {
		put(t, env, name, written(t, name, want[100*i:100*i+100]), longAgo)
	}
	env.Increment.Seen = func(context.Context, pipeline.FileVersion) (bool, error) { return false, nil }
	for _, split := range []int{2, 5, 40} {
		pages, parts := readParts(t, paged(t, fmt.Sprint("path: '*', split: ", split), 700), env)
		var read []pipeline.FileVersion
		for _, page := range pages {
			read = append(read, page.Files...)
		}
		if !slices.Equal(pages.Records(), want) || parts < 2 || parts > split || len(read) != 7 {
			t.Errorf("split %d: %d records in %d parts, from %v", split, len(pages.Records()), parts, read)
		}
	}
}

func TestEachVersionOfAFileIsReadOnce(t *testing.T) {
	env, source, seen := folder(t), paged(t, "path: '*.csv'", 100), map[pipeline.FileVersion]bool{}
	env.Increment.Seen = func(_ context.Context, file pipeline.FileVersion) (bool, error) { return seen[file], nil }
	for _, step := range []struct{ name, text, want string }{
		{"other", "", ""}, {"b.csv", "id\n1\n", `{"id":"1"}`}, {"other", "", ""},
		{"a.csv", "id\n2\n", `{"id":"2"}`}, {"b.csv", "id\n33\n", `{"id":"33"}`},
	} {
		put(t, env, step.name, step.text, longAgo)
		pages, err := sourcetest.Read(t.Context(), source, env, nil)
		if got := strings.Join(pages.Records(), ""); err != nil || got != step.want {
			t.Errorf("after %s: got %s, %v", step.name, got, err)
		}
		for _, page := range pages {
			for _, file := range page.Files {
				seen[file] = true
			}
		}
		must(t, os.RemoveAll(filepath.Join(env.FilesRoot, "other")))
	}
}
