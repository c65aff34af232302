package backup

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/test/fuzzing"
)

// The input is tried as a file, and as a piece in a file whose checksums are right.
func FuzzBackup(f *testing.F) {
	f.Add(file(io.EOF, first, second))
	f.Add(first.Entries)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, whole := range [][]byte{data, file(io.EOF, grid.Piece{Entries: data})} {
			fuzzing.Frugal(t, len(whole), func() {
				about, err := Verify(bytes.NewReader(whole))
				if _, refused := errors.AsType[*Unusable](err); !refused && (err != nil || about.Bytes != int64(len(whole))) {
					t.Fatalf("got %+v, %v", about, err)
				}
			})
		}
	})
}
