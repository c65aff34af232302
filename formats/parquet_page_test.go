package formats_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/gridnode/gridnode/formats"
)

// altered is a codec that writes something other than the page that it is given.
type altered struct {
	compress.Codec
	encode func(page []byte) ([]byte, error)
}

func (a altered) Encode(_, page []byte) ([]byte, error) { return a.encode(page) }

func TestAParquetPageMustUnpackToWhatItClaims(t *testing.T) {
	type row struct {
		ID   *int   `parquet:"id"`
		Kind string `parquet:"kind,dict"`
	}
	rows := make([]row, 500)
	for i := range rows {
		rows[i] = row{&i, fmt.Sprint("kind ", i%7)}
	}
	for _, codec := range []compress.Codec{&parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Brotli, &parquet.Lz4Raw} {
		for version := 1; version <= 2; version++ {
			through := func(codec compress.Codec) ([]string, error) {
				var out bytes.Buffer
				must(t, parquet.Write(&out, rows, parquet.Compression(codec), parquet.DataPageVersion(version), parquet.PageBufferSize(1<<10)))
				return read("parquet", out.String(), formats.Options{}, 8<<10, true)
			}
			if got, err := through(codec); err != nil || len(got) != len(rows) {
				t.Errorf("%s, version %d: %d rows, %v", codec, version, len(got), err)
			}
			for name, encode := range map[string]func([]byte) ([]byte, error){
				"longer": func(page []byte) ([]byte, error) {
					return codec.Encode(nil, append(bytes.Clone(page), make([]byte, 8<<10)...))
				},
				"garbled": func([]byte) ([]byte, error) { return bytes.Repeat([]byte{0xff}, 40), nil },
			} {
				_, err := through(altered{codec, encode})
				if _, ours := errors.AsType[*formats.Error](err); !ours || !strings.Contains(err.Error(), "the file is damaged: "+codec.String()) {
					t.Errorf("%s, version %d, a %s page: %v", codec, version, name, err)
				}
			}
		}
	}
}
