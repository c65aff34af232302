// Package pipeline owns what a pipeline means: its definition, the interfaces
// of sources and targets, the schema, the steps and the gate. It does no I/O.
//
// It promises that an invalid definition is refused with the place and cause of
// every fault, that each record read comes out once (kept, filtered or as a
// violation), and that results keep the order of the source.
package pipeline

import (
	"context"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Cursor is a source's own note of where its next page begins. Nil is the start.
type Cursor []byte

// Source is a configured place to read from. Feeds share it, so it keeps no state.
type Source interface {
	// Open prepares to read the page at cursor and those after it. ctx covers only the call.
	Open(ctx context.Context, env Env, cursor Cursor) (Reader, error)
	// ReadAhead reports whether a page may be read before the one before it is committed.
	ReadAhead() bool
	// Fingerprint changes when the data does. It is empty if the source cannot tell.
	Fingerprint(ctx context.Context, env Env) (string, error)
}

// Reader reads pages in order. After an error it is closed and not used again.
type Reader interface {
	// Page emits the chunks of one page, in order. emit blocks while the gate is full.
	Page(ctx context.Context, emit func(Chunk) error) (Page, error)
	Close() error
}

// Page is how a page ended.
type Page struct {
	Next Cursor
	More bool
	// Done and Total measure progress over the whole source, in bytes for a
	// file. Total is 0 when it is not known.
	Done, Total int64
	// Files are those that the page read to their end, under Increment.Seen.
	Files []FileVersion
}

// Chunk is a block that has been read but not yet parsed.
type Chunk struct {
	// Bytes is the size of the input that the chunk holds.
	Bytes int
	// Parse fills an empty block, in a worker of the gate and possibly after Page
	// has returned. Values may point into the chunk's input. An error fails the page.
	Parse func(*record.Block) error
	// Release, if set, is called exactly once for every chunk given to emit, when
	// its input is no longer needed.
	Release func()
	// Routes, set only by a replay, has an element for each record that Parse adds.
	Routes []Route

	// Page and Mark are for the gate's caller, not for sources. Page becomes the
	// block's page number. Mark comes back in the chunk's Result; a chunk with no
	// Parse carries only that.
	Page int64
	Mark any
}

// State is a target's own note of what it has done, committed after each call. Nil is the start.
type State []byte

// Target is a configured place to write to. Feeds share it, so it keeps no state.
// Any call may be repeated, on another node too, with the last committed State.
type Target interface {
	// Encode appends the form in which b is committed and later given to Write,
	// leaving out the records that it refuses. It runs in the gate's workers and
	// must not change b.
	Encode(dst []byte, b *record.Block) ([]byte, []Refusal)
	// Write delivers blocks durably, and returns the records that the destination refused.
	Write(ctx context.Context, env Env, d Delivery, s State) (State, []Violation, error)
	// Seal follows the last Write, if any. Its State is committed before Finish is called.
	Seal(ctx context.Context, env Env, s State) (State, error)
	// Finish publishes what was written.
	Finish(ctx context.Context, env Env, s State) error
	// Abort removes what was written and not published.
	Abort(ctx context.Context, env Env, s State) error
}

// Refusal is a record that Encode cannot represent.
type Refusal struct {
	Index   int // in Block.Records
	Field   string
	Message string
}

// Delivery is a run of consecutive committed blocks.
type Delivery struct {
	Blocks []Encoded
}

// Encoded is one block as a target's Encode wrote it.
type Encoded struct {
	Seq     uint64 // grows from block to block, and is the same on a rerun
	Records int
	Data    []byte // valid until Write returns
}
