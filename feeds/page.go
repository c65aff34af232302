package feeds

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// stageBytes is how much of a page is held in memory, and so about the size of
// the largest command. The rest is staged: stored, but not yet counted or delivered.
const stageBytes = 2 << 20

// After a page has woken the distributions, pages under wakeBytes do not for a
// quietSpell. Small, quick pages then share a write, and its commits.
const (
	wakeBytes  = 128 << 10
	quietSpell = 500 * time.Millisecond
)

// pageWriter gathers the results of a page into the change that commits it.
type pageWriter struct {
	feed    *feed
	attempt *grid.Attempt

	next  cascadeRecord // the record as it will be once the page is committed
	ops   []grid.KeyOp
	held  int   // the bytes in ops
	bytes int64 // of the page's blocks, staged or not
}

func newPageWriter(f *feed, a *grid.Attempt) *pageWriter {
	w := &pageWriter{feed: f, attempt: a}
	w.reset(f.cascade)
	return w
}

func (w *pageWriter) reset(from cascadeRecord) {
	from.Outputs, from.Rules = slices.Clone(from.Outputs), maps.Clone(from.Rules)
	w.next, w.ops, w.held, w.bytes = from, nil, 0, 0
}

func (w *pageWriter) add(ctx context.Context, r *pipeline.Result) error {
	id, next := w.feed.id, &w.next
	next.Blocks++
	next.Read += int64(r.Read)
	next.Added += int64(r.Added)
	next.Filtered += int64(r.Filtered)
	next.Rejected += int64(r.Rejected)
	next.Accepted += int64(r.Kept)

	for i, out := range r.Outputs {
		total := &next.Outputs[i]
		total.Added += int64(out.Added)
		total.Filtered += int64(out.Filtered)
		total.Rejected += int64(out.Rejected)
		block := storedBlock(out.Data)
		if out.Records == 0 && out.Data == nil {
			if r.Kept == 0 {
				continue
			}
			block = packBlock(nil) // carries the count of records that this target's steps dropped
		}
		block.setCounts(out.Records, r.Kept)
		total.Records += int64(out.Records)
		total.Bytes += int64(len(block))
		total.Last = next.Blocks
		w.bytes += int64(len(block))
		w.hold(id.blockKey(i, next.Blocks), block)
	}
	if w.feed.tracks() && len(r.Sifted.Sightings) > 0 {
		next.noteHighest(r.Sifted.Highest, w.feed.grid.Now().UTC())
		next.Fresh += int64(r.Sifted.Fresh)
		inc, window := w.feed.def.Incremental, next.Window
		floor := inc.Start(window.Mark.Later(inc.Lowest(next.Highest, window.Began, window.Horizon)))
		if pack := packSightings(r.Sifted, floor.Rank()); pack != nil {
			w.hold(id.sightedPrefix()+seqText(next.Blocks), pack)
		}
	}
	if len(r.Violations) > 0 {
		pack, err := packViolations(r.Violations, &next.Rules)
		if err != nil {
			return err
		}
		w.hold(w.packKey(next.Blocks), pack)
	}
	if w.held < stageBytes {
		return nil
	}
	return w.stage(ctx)
}

func (w *pageWriter) packKey(seq uint64) string {
	return w.feed.id.violationsPrefix(w.feed.control.Generation) + seqText(seq)
}

func (w *pageWriter) hold(key string, value []byte) {
	w.ops = append(w.ops, grid.Put(key, value))
	w.held += len(value)
}

func (w *pageWriter) stage(ctx context.Context) error {
	committed := w.feed.cascade
	committed.Staged = w.next.Blocks
	ops := append(w.ops, put(w.feed.id.cascadeKey(), committed))
	w.ops, w.held = nil, 0
	if err := w.attempt.Commit(ctx, grid.Change{Ops: ops}); err != nil {
		return fmt.Errorf("stage blocks: %w", err)
	}
	return nil
}

// discardStaged removes what an earlier try of the page staged. This try may cut
// the page differently, so it cannot count on overwriting all of that.
func (w *pageWriter) discardStaged(ctx context.Context) error {
	f := w.feed
	if f.cascade.Staged <= f.cascade.Blocks {
		return nil
	}
	var ops []grid.KeyOp
	for seq := f.cascade.Blocks + 1; seq <= f.cascade.Staged; seq++ {
		ops = append(ops, grid.Delete(w.packKey(seq)), grid.Delete(f.id.sightedPrefix()+seqText(seq)))
		for i := range f.targets {
			ops = append(ops, grid.Delete(f.id.blockKey(i, seq)))
		}
	}
	f.cascade.Staged = 0
	if err := w.attempt.Commit(ctx, grid.Change{Ops: append(ops, put(f.id.cascadeKey(), f.cascade))}); err != nil {
		return fmt.Errorf("discard staged blocks: %w", err)
	}
	return nil
}

// end returns the page's change, all but the record that goes with it, and the
// bytes that it leaves to be delivered. The writer is then ready for the next page.
func (w *pageWriter) end(page pipeline.Page) (change grid.Change, next cascadeRecord, bytes int64) {
	next, bytes = w.next, w.bytes
	next.Pages++
	next.Cursor, next.Exhausted, next.Done, next.Total = page.Next, !page.More, page.Done, page.Total
	next.Staged, next.Paused, next.NotBefore = 0, false, time.Time{}
	change.Ops = append(w.ops, grid.Add(undeliveredKey, bytes))
	if len(page.Files) > 0 && w.feed.tracks() {
		change.Ops = append(change.Ops, put(w.feed.id.sightedPrefix()+"page"+seqText(uint64(next.Pages)), noteFiles(page.Files)))
	}
	if now := w.feed.grid.Now(); !page.More || bytes >= wakeBytes || bytes > 0 && now.After(next.QuietUntil) {
		change.Wake, next.QuietUntil = w.feed.distributionRefs(), now.Add(quietSpell).UTC()
	}
	w.reset(next)
	return change, next, bytes
}
