package formats_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

func TestParquetChunksEndAnywhereInAPage(t *testing.T) {
	type row struct {
		ID    int64    `parquet:"id" json:"id"`
		Flag  *bool    `parquet:"flag" json:"flag"`
		Note  *string  `parquet:"note" json:"note"`
		Kind  *string  `parquet:"kind,dict" json:"kind"`
		Tags  []string `parquet:"tags,list" json:"tags"`
		Marks []bool   `parquet:"marks,list" json:"marks"`
	}
	rows, want := make([]row, 3000), []string(nil)
	for i := range rows {
		r := row{ID: int64(i), Tags: []string{"a", "bc", "def"}[:i%4], Marks: []bool{i%5 == 0, i%3 == 0}[:i%3]}
		if i%7 > 0 {
			r.Flag, r.Note, r.Kind = new(i%3 == 0), new(strings.Repeat("n", i%11)), new(fmt.Sprint("kind ", i%13))
		}
		text, err := json.Marshal(r)
		must(t, err)
		rows[i], want = r, append(want, fmt.Sprintf("%d %s", i+1, text))
	}
	for version := 1; version <= 2; version++ {
		var out bytes.Buffer
		must(t, parquet.Write(&out, rows, parquet.DataPageVersion(version), parquet.PageBufferSize(3<<10), parquet.MaxRowsPerRowGroup(1234)))
		for _, size := range []int{1, 20 << 10, 1 << 20} {
			for _, resume := range []bool{false, true} {
				if got, err := read("parquet", out.String(), formats.Options{}, size, resume); err != nil || !slices.Equal(got, want) {
					t.Errorf("version %d, size %d, resume %t: %d rows, which differ; %v", version, size, resume, len(got), err)
				}
			}
		}
	}
}

// A source that stopped between pages emits its last chunks a second time.
func TestAParquetChunkCanBeParsedAgain(t *testing.T) {
	format, _ := formats.Choose("parquet", "")
	reader, err := format.Open(strings.NewReader(file("parquet", orders(1000))), formats.Options{}, formats.Position{})
	must(t, err)
	parse := func(c pipeline.Chunk) []byte {
		var b record.Block
		must(t, c.Parse(&b))
		return b.Encode(nil)
	}
	first, err := reader.Next(1)
	must(t, err)
	want := parse(first)
	for chunk := first; err == nil; chunk, err = reader.Next(1) {
		if parse(chunk); chunk.Release != nil {
			chunk.Release()
		}
	}
	if !bytes.Equal(parse(first), want) {
		t.Error("the chunk's records changed")
	}
}

func TestAParquetChunkCountsTheTextsOfItsDictionary(t *testing.T) {
	type row struct {
		Text string `parquet:"text,dict"`
	}
	var out bytes.Buffer
	must(t, parquet.Write(&out, slices.Repeat([]row{{strings.Repeat("a", 10<<10)}}, 1000)))
	format, _ := formats.Choose("parquet", "")
	reader, err := format.Open(bytes.NewReader(out.Bytes()), formats.Options{}, formats.Position{})
	must(t, err)
	chunk, err := reader.Next(128 << 10)
	if rows := int(reader.Position().Records); err != nil || rows > 100 || chunk.Bytes < rows*10<<10 {
		t.Errorf("%d rows in %d bytes, %v", rows, chunk.Bytes, err)
	}
}

func TestParquetKeepsRecordsOfManyShapesInOrder(t *testing.T) {
	shapes := []*record.Schema{record.NewSchema("a", "b"), record.NewSchema("b"), record.NewSchema("c", "a")}
	var b record.Block
	var want []string
	for i := range 140_000 { // more than a row group
		shape, cells := shapes[(i/700+i%50/49)%3], map[string]any{"a": "null", "b": "null", "c": "null"}
		values := b.Add(shape, 0)
		for j, name := range shape.Names() {
			values[j], cells[name] = record.Int(int64(i+j)), i+j
		}
		want = append(want, fmt.Sprintf(`%d {"a":%v,"b":%v,"c":%v}`, i+1, cells["a"], cells["b"], cells["c"]))
	}
	if got, err := read("parquet", file("parquet", &b), formats.Options{}, 128<<10, false); err != nil || !slices.Equal(got, want) {
		t.Errorf("%d rows, which differ; %v", len(got), err)
	}
}
