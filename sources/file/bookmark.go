package file

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
)

// manyFiles is how long a listing must be for a bookmark to keep it.
const manyFiles = 100

// bookmarks holds what readers that stopped between pages leave for the next reader of their feed.
// A feed stops whenever other jobs wait for a worker or its targets are behind. Were a compressed
// file unpacked from its start each time, the feed would take quadratic time.
var bookmarks = files.Shelf[bookmark]{Life: 10 * time.Minute, Room: 32}

// bookmark holds only memory: no file and no connection.
type bookmark struct {
	found []files.Entry
	tape  *tape
}

// input is a file's bytes, which a later reader supplies from its own opening of the file.
type input struct {
	io.ReaderAt
	size int64
}

func (in *input) Size() int64 { return in.size }

// tape is a formats.Reader that can go back over its last chunks, because a reader runs ahead of what is committed.
type tape struct {
	formats.Reader
	in       *input
	name     string
	identity identity

	opening    formats.Position // of the file's first record, if it was opened there
	start      formats.Position
	chunks     []*taped
	next       int
	held, room int // in bytes
}

// taped is a chunk whose input is released once the tape, and all who were given it, have let go.
type taped struct {
	pipeline.Chunk
	end     formats.Position
	holders atomic.Int32
}

func (t *taped) hold() pipeline.Chunk {
	t.holders.Add(1)
	chunk := t.Chunk
	chunk.Release = t.letGo
	return chunk
}

func (t *taped) letGo() {
	if t.holders.Add(-1) == 0 && t.Release != nil {
		t.Release()
	}
}

func (t *tape) Next(size int) (pipeline.Chunk, error) {
	if t.next == len(t.chunks) {
		chunk, err := t.Reader.Next(size)
		if err != nil {
			return chunk, err
		}
		for t.held += chunk.Bytes; t.held > t.room && len(t.chunks) > 0; t.next-- {
			t.start, t.held = t.chunks[0].end, t.held-t.chunks[0].Bytes
			t.chunks[0].letGo()
			t.chunks[0], t.chunks = nil, t.chunks[1:]
		}
		kept := &taped{Chunk: chunk, end: t.Reader.Position()}
		kept.hold()
		t.chunks = append(t.chunks, kept)
	}
	t.next++
	return t.chunks[t.next-1].hold(), nil
}

func (t *tape) Position() formats.Position {
	if t.next == 0 {
		return t.start
	}
	return t.chunks[t.next-1].end
}

// rewind reports whether the tape reaches back to a cursor.
func (t *tape) rewind(at cursor) bool {
	if t == nil || t.name != string(at.File) || t.identity != at.Identity {
		return false
	}
	for t.next = len(t.chunks); t.next >= 0; t.next-- {
		if t.Position() == at.Position {
			return true
		}
	}
	return false
}
