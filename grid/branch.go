package grid

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gridnode/gridnode/ha"
)

// gatherMethod carries the calls of Gather.
const gatherMethod = "grid.gather"

// The calls: each but the first names a reading.
const (
	gatherOpen byte = iota
	gatherNext
	gatherKeep
	gatherClose
)

const (
	// A reading whose caller has been silent for readingPatience is given up. A
	// caller that is merely slow says so every keepEvery.
	readingPatience = 20 * time.Second
	keepEvery       = 4 * time.Second
)

// Branch is the answer of one node, read a page ahead.
type Branch struct {
	ctx   context.Context
	pages chan readPage
	ended error
}

type readPage struct {
	data []byte
	last bool
	err  error
}

// Next returns a page, which may be empty, or io.EOF after the last. If the node
// has gone meanwhile, the error is ErrUnavailable.
func (b *Branch) Next() ([]byte, error) {
	if b.ended != nil {
		return nil, b.ended
	}
	select {
	case p := <-b.pages:
		if b.ended = p.err; p.last && p.err == nil {
			b.ended = io.EOF
		}
		return p.data, p.err
	case <-b.ctx.Done():
		return nil, context.Cause(b.ctx)
	}
}

// follow fetches the pages of a reading after its first.
func (g *Grid) follow(ctx context.Context, node ha.NodeID, id uint64, p readPage) *Branch {
	b := &Branch{ctx: ctx, pages: make(chan readPage, 1)}
	if b.pages <- p; p.last {
		return b
	}
	call := func(ctx context.Context, op byte) (reader, error) {
		w := writer{op}
		w.uint(id)
		return g.node.Call(ctx, node, gatherMethod, w)
	}
	started := g.readings.start(func() {
		keep := time.NewTicker(keepEvery)
		defer keep.Stop()
		for !p.last {
			reply, err := call(ctx, gatherNext)
			if err != nil || guard(func() { p = reply.readPage() }) != nil {
				p = readPage{last: true, err: fmt.Errorf("%w: a node was lost while it answered", ErrUnavailable)}
			}
			for sent := false; !sent; {
				select {
				case b.pages <- p:
					sent = true
				case <-keep.C:
					_, _ = call(ctx, gatherKeep) // The next page meets the same fault.
				case <-ctx.Done():
					_, _ = call(g.life, gatherClose) // Otherwise the reading runs out of patience.
					return
				case <-g.life.Done():
					b.abandon()
					return
				}
			}
		}
	})
	if !started {
		b.abandon()
	}
	return b
}

// abandon puts an error in the place of the page that waits, if one does.
func (b *Branch) abandon() {
	select {
	case <-b.pages:
	default:
	}
	b.pages <- readPage{last: true, err: fmt.Errorf("%w: this node has stopped", ErrUnavailable)}
}

func (q *Gathering) encode(relay bool) []byte {
	w := make(writer, 0, len(q.Request)+2*len(q.Partitions)+64)
	w.byte(gatherOpen)
	w.bool(relay)
	w.string(q.Reader)
	w.bytes(q.Request)
	w.count(len(q.Partitions))
	for _, p := range q.Partitions {
		w.count(p)
	}
	w.bool(q.Stale)
	w.bool(q.Jobs)
	w.count(q.FanOut)
	w.count(q.relays)
	return w
}

func (r *reader) gathering() Gathering {
	return Gathering{
		Reader: r.string(), Request: r.bytes(), Partitions: readList(r, func() int { return int(r.uint() % maxPartitions) }),
		Stale: r.bool(), Jobs: r.bool(), FanOut: int(r.uint()), relays: int(r.uint()),
	}
}

// readerErrors are those that a reader's error still matches on the calling node.
var readerErrors = []error{ErrInvalid, ErrFull, ErrUnavailable, ErrNotFound, ErrState, ErrConflict, ErrDiskFull}

type readerError struct {
	text string
	kind error
}

func (e readerError) Error() string { return e.text }
func (e readerError) Unwrap() error { return e.kind }

func (w *writer) readPage(p readPage) {
	w.bool(p.last)
	if w.bool(p.err != nil); p.err == nil {
		w.bytes(p.data)
		return
	}
	w.string(p.err.Error())
	w.count(1 + slices.IndexFunc(readerErrors, func(kind error) bool { return errors.Is(p.err, kind) }))
}

func (r *reader) readPage() readPage {
	p := readPage{last: r.bool()}
	if !r.bool() {
		p.data = r.bytes()
		return p
	}
	failure := readerError{text: r.string()}
	if kind := r.uint(); kind > 0 && kind <= uint64(len(readerErrors)) {
		failure.kind = readerErrors[kind-1]
	}
	p.err = failure
	return p
}
