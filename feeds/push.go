package feeds

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

const (
	// MaxPushBytes bounds the body of one push.
	MaxPushBytes = 1 << 30
	// A body is stored in pieces of pieceBytes. All but the last few are staged ahead of the feed's creation.
	pieceBytes = 256 << 10
	// uploadTimeout bounds a push. What a node that died had staged is swept up after twice that.
	uploadTimeout = time.Hour
)

// bodyRecord describes the records that a feed was sent.
type bodyRecord struct {
	Format string `json:"format"`
	Bytes  int64  `json:"bytes"`
	Stored int64  `json:"stored"` // compressed
}

// Push starts a feed of a pipeline with a push source. format names that of the body,
// which is in the grid when Push returns.
func (s *Service) Push(ctx context.Context, req api.FeedRequest, idempotencyKey, format string, body io.Reader) (api.Feed, error) {
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	f, err := s.composeRequest(ctx, req)
	if err != nil {
		return api.Feed{}, err
	}
	if !f.pushed() {
		return api.Feed{}, refuse(grid.ErrState, "pipeline %s has the %s source: only one with `source: {push: {}}` takes records", req.Pipeline, f.def.SourceKind)
	}
	if err := f.place(ctx, idempotencyKey); err != nil {
		return api.Feed{}, err
	}
	view, err := s.grid.Read(ctx, f.id.partition(), grid.Query{Keys: []string{pushedKey, f.spec.OnceKey}})
	switch {
	case err != nil:
		return api.Feed{}, fmt.Errorf("push to %s: %w", req.Pipeline, err)
	case view.Values[1] != nil:
		return s.Feed(ctx, string(view.Values[1]), 0)
	case grid.Counter(view.Values[0]) >= s.cfg.MaxUndelivered:
		return api.Feed{}, refuse(grid.ErrFull, "too many pushed records are waiting: send these later, or retry or cancel the failed feeds of %s", req.Pipeline)
	}
	f.spec.Body = &bodyRecord{Format: format}
	staged, err := f.stageBody(ctx, body)
	var started api.Feed
	if err == nil {
		if started, err = f.submit(ctx); err != nil {
			return started, err // the feed may yet be created, so the sweep must wait its time
		}
	}
	if staged {
		over := grid.Change{Ops: []grid.KeyOp{put(f.id.uploadOverKey(), true)}, Wake: []grid.Ref{f.id.sweepJob()}}
		_ = f.commit(context.WithoutCancel(ctx), over) // if this fails, the sweep's own time comes
	}
	return started, err
}

// stageBody stores the body, but for the end of it, which it leaves to the feed's creation.
func (f *feed) stageBody(ctx context.Context, body io.Reader) (staged bool, err error) {
	piece, held := make([]byte, pieceBytes), 0
	for seq := uint64(0); ; seq++ {
		n, err := fill(piece, body)
		if err != nil && !errors.Is(err, io.EOF) {
			return staged, err
		}
		if n > 0 {
			packed := packBlock(piece[:n])
			f.firstOps = append(f.firstOps, grid.Put(f.id.bodyPrefix()+seqText(seq), packed))
			f.spec.Body.Bytes, f.spec.Body.Stored, held = f.spec.Body.Bytes+int64(n), f.spec.Body.Stored+int64(len(packed)), held+len(packed)
		}
		if err != nil && f.spec.Body.Bytes == 0 {
			return false, refuse(grid.ErrInvalid, "the body is empty")
		} else if err != nil {
			f.firstOps = append(f.firstOps, grid.Add(pushedKey, f.spec.Body.Stored))
			return staged, nil
		}
		if held < stageBytes {
			continue
		}
		if err := f.grid.Room(f.id.partition()); err != nil {
			return staged, err
		}
		sweep := grid.Job{Kind: kindSweep, Key: f.id.sweepJob().Key, Payload: encode(payload{Feed: f.id}), MaxAttempts: persistentAttempts, Urgent: true}
		if err := f.commit(ctx, grid.Change{Ops: f.firstOps, Enqueue: []grid.Job{sweep}}); err != nil {
			return true, fmt.Errorf("store the records: %w", err)
		}
		f.firstOps, held, staged = nil, 0, true
	}
}

// fill is io.ReadFull, but for a clean end: that cannot be told there from a body that broke off.
func fill(buffer []byte, from io.Reader) (n int, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = from.Read(buffer[n:])
		n += more
	}
	return n, err
}

// runSweep removes a staged body whose feed was never created.
func (s *Service) runSweep(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
	p, err := decode[payload](a.Payload)
	if err != nil {
		return grid.Outcome{}, err
	}
	view, err := s.grid.Read(ctx, p.Feed.partition(), grid.Query{Keys: []string{p.Feed.specKey(), p.Feed.uploadOverKey()}})
	if err != nil || view.Values[0] != nil {
		return grid.Outcome{}, err
	}
	if due := p.Feed.time().Add(2 * uploadTimeout); view.Values[1] == nil && s.grid.Now().Before(due) {
		return waitUntil(due), nil
	}
	return grid.Outcome{Change: grid.Change{Ops: []grid.KeyOp{grid.Purge(p.Feed.prefix())}}}, nil
}
