package formats_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/gridnode/gridnode/formats"
)

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text)) // a buffer takes all
	w.Close()
	return out.String()
}

func zstdOf(text string) string { return string(zstd.EncodeTo(nil, []byte(text))) }

func TestCompressedFiles(t *testing.T) {
	for format, pack := range map[string]func(string) string{"csv.gz": gzipped, "csv.zst": zstdOf} {
		first, second := pack("id\n1\n"), pack("2\n")
		check(t, format, []readCase{
			{name: "joined members", text: first + second, want: "2 {\"id\":\"1\"}\n3 {\"id\":\"2\"}"},
			{name: "not compressed", text: "id,name\n1,plain text\n", fault: "the file is damaged, or is not"},
		})
		for cut := range len(first + second) {
			if _, err := read(format, (first + second)[:cut], formats.Options{}, 100, false); cut != len(first) && (err == nil || !strings.Contains(err.Error(), "truncated")) {
				t.Errorf("%s cut to %d bytes: %v", format, cut, err)
			}
		}
	}
}

func TestExpansionIsBounded(t *testing.T) {
	format, _ := formats.Choose("", "a.jsonl.zst")
	r, err := format.Open(strings.NewReader(strings.Repeat(zstdOf(strings.Repeat("{}\n", 1<<22)), 100)), formats.Options{}, formats.Position{})
	for err == nil {
		_, err = r.Next(1 << 20)
	}
	if !strings.Contains(err.Error(), "limit of 500 times") || r.Position().Offset > 400<<20 {
		t.Errorf("at %d: %v", r.Position().Offset, err)
	}
}

type unreachable struct{ *strings.Reader }

var errUnreachable = errors.New("the server is away")

func (unreachable) ReadAt([]byte, int64) (int, error) { return 0, errUnreachable }

func TestAFailedReadIsNotTakenForDamage(t *testing.T) {
	for _, name := range []string{"csv.gz", "xml.zst", "xlsx", "parquet"} {
		format, _ := formats.Choose(name, "")
		if _, err := format.Open(unreachable{strings.NewReader(strings.Repeat("x", 100))}, formats.Options{}, formats.Position{}); !errors.Is(err, errUnreachable) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
