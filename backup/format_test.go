package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

var (
	first  = grid.Piece{Partition: 0, Entries: []byte("\x01a\x03one\x01b\x03two")}
	second = grid.Piece{Partition: 1, Entries: []byte("\x01c\x05three")}
)

// file is a backup of the pieces, whose source then returns end.
func file(end error, pieces ...grid.Piece) []byte {
	var b bytes.Buffer
	_ = encode(&b, header{api.Backup{ID: "id", Partitions: 2}, [][]byte{{1}, {2}}}, func() (piece grid.Piece, _ error) {
		if len(pieces) == 0 {
			return piece, end
		}
		piece, pieces = pieces[0], pieces[1:]
		return piece, nil
	})
	return b.Bytes()
}

func wantRefusal(t *testing.T, what string, data []byte, words string) {
	t.Helper()
	_, err := Verify(bytes.NewReader(data))
	if _, refused := errors.AsType[*Unusable](err); !refused || !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want a refusal with %q", what, err, words)
	}
}

func TestAWholeBackupIsDescribed(t *testing.T) {
	data := file(io.EOF, first, second)
	about, err := Verify(bytes.NewReader(data))
	if want := (api.Backup{ID: "id", Partitions: 2, Keys: 3, Bytes: int64(len(data)), SHA256: fmt.Sprintf("%x", sha256.Sum256(data))}); err != nil || about != want {
		t.Errorf("got %+v and %v, want %+v", about, err, want)
	}
}

func TestEveryTruncationAndEveryChangedByteIsRefused(t *testing.T) {
	data := file(io.EOF, first, second)
	for i := range data {
		wantRefusal(t, fmt.Sprint("cut after byte ", i), data[:max(i, 1)], "truncated")
		for _, bit := range []byte{0x01, 0x80} {
			changed := slices.Clone(data)
			changed[i] ^= bit
			wantRefusal(t, fmt.Sprint("changed at byte ", i), changed, "backup")
		}
	}
}

func TestRefusals(t *testing.T) {
	const lastFrame = 1 + 4 + sha256.Size + 4
	whole, short := file(io.EOF, first, second), file(io.EOF, first)
	newer := slices.Clone(whole)
	newer[len(magic)+3]++
	wantRefusal(t, "nothing", nil, "empty")
	wantRefusal(t, "another file", []byte("id,name\n"), "not a gridnode backup")
	wantRefusal(t, "a newer format", newer, "format 2, which is newer")
	wantRefusal(t, "two in one", slices.Concat(whole, whole), "follows its end")
	wantRefusal(t, "a frame left out", slices.Concat(short[:len(short)-lastFrame], whole[len(whole)-lastFrame:]), "missing")
	wantRefusal(t, "no such partition", file(io.EOF, grid.Piece{Partition: 2, Entries: second.Entries}), "damaged")
	wantRefusal(t, "half an entry", file(io.EOF, grid.Piece{Entries: second.Entries[:4]}), "damaged")
	wantRefusal(t, "a writer that gave up", file(errors.New("a node was lost"), first), "broke the backup off: a node was lost")
}
