package feeds

import (
	"context"
	"errors"
	"fmt"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

func isConflict(err error) bool { return errors.Is(err, grid.ErrConflict) }

// closeReplay comes before a feed is settled, and may be repeated. If the feed is a replay
// whose targets have all finished, its violations leave their origin. Otherwise they stay
// there, and those that the replay rejected again are dropped here, so that none is kept twice.
func (f *feed) closeReplay(ctx context.Context, a *grid.Attempt) error {
	if f.spec.Replay == nil {
		return nil
	}
	err := untilAgreed(func() error {
		origin, err := f.load(ctx, f.spec.Replay.Of)
		if errors.Is(err, grid.ErrNotFound) || err == nil && origin.control.Replay != f.id {
			return nil
		}
		if err != nil {
			return err
		}
		var c grid.Change
		if f.finished() {
			err = origin.removeReplayed(ctx, a, f.replaySource())
		} else {
			c, err = f.abandonReplay(ctx, origin)
		}
		if err != nil {
			return err
		}
		origin.control.Replay = ""
		c.If = append(c.If, origin.sameCascade)
		c.Ops = append(c.Ops, grid.Purge(origin.id.replayPrefix(f.id)))
		if origin.settled() && len(origin.storedViolations()) == 0 {
			c.Ops = append(c.Ops, origin.expiry()...)
		}
		return origin.commitControl(ctx, a, c)
	})
	if err == nil {
		_, err = f.refresh(ctx)
	}
	if err != nil {
		return fmt.Errorf("close the replay of feed %s: %w", f.spec.Replay.Of, err)
	}
	return nil
}

func (f *feed) abandonReplay(ctx context.Context, origin *feed) (grid.Change, error) {
	if _, err := f.refresh(ctx); err != nil {
		return grid.Change{}, err
	}
	if f.hasWritten() {
		origin.control.BrokenReplay = f.id
	}
	purge := f.dropViolations()
	return grid.Change{If: []grid.Check{f.sameControl}, Ops: []grid.KeyOp{purge, put(f.id.controlKey(), f.control)}}, nil
}

// commitControl commits c with f's control record, if that has not changed since it was read.
func (f *feed) commitControl(ctx context.Context, a *grid.Attempt, c grid.Change) error {
	control := encode(f.control)
	c.If, c.Ops = append(c.If, f.sameControl), append(c.Ops, grid.Put(f.id.controlKey(), control))
	f.sameControl.Value = control
	return a.Checkpoint(ctx, c)
}

// removeReplayed blanks the violations of a replay's source in f's packs, which keeps the
// ids of the others. Each commit counts those that it blanks, so a crash counts none twice.
func (f *feed) removeReplayed(ctx context.Context, a *grid.Attempt, source replaySource) error {
	for reader, more := (&replayReader{replaySource: source}), true; more; {
		replayed, further, err := reader.next(ctx)
		if err != nil {
			return err
		}
		var ops []grid.KeyOp
		for held := 0; len(replayed) > 0; {
			var key string
			var pack []byte
			if key, pack, replayed, err = f.blankPack(ctx, replayed); err != nil {
				return err
			}
			if ops, held = append(ops, grid.Put(key, pack)), held+len(pack); held < stageBytes && len(replayed) > 0 {
				continue
			}
			if err := f.commitControl(ctx, a, grid.Change{Ops: ops}); err != nil {
				return err
			}
			ops, held = nil, 0
		}
		more = further
	}
	return nil
}

// blankPack returns the pack of the first of replayed without those that it holds, or
// nil if that leaves nothing. rest are the violations of later packs.
func (f *feed) blankPack(ctx context.Context, replayed []storedViolation) (key string, pack []byte, rest []storedViolation, err error) {
	name, _, _ := parseViolationID(replayed[0].ID)
	key = f.id.violationsPrefix(f.control.Generation) + name
	view, err := f.grid.Read(ctx, f.id.partition(), grid.Query{Keys: []string{key}})
	var violations []pipeline.Violation
	if err == nil && view.Values[0] != nil {
		violations, err = unpackViolations(view.Values[0])
	}
	if err != nil {
		return "", nil, nil, err
	}
	for rest = replayed; len(rest) > 0; rest = rest[1:] {
		in, place, _ := parseViolationID(rest[0].ID)
		if in != name {
			break
		}
		if place <= len(violations) && !isBlank(violations[place-1]) {
			f.control.Dismissed.add(violations[place-1].Rule, 1)
			violations[place-1] = pipeline.Violation{}
		}
	}
	for _, v := range violations {
		if !isBlank(v) {
			pack, err = packJSON(violations)
			break
		}
	}
	return key, pack, rest, err
}
