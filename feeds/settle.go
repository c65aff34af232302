package feeds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gridnode/gridnode/grid"
)

// stopRecheck is how often a clean-up looks whether the cancelled jobs have stopped.
const stopRecheck = 25 * time.Millisecond

// settlement closes a feed that has succeeded or been cancelled. Its retention
// starts now, or else when its violations are dismissed.
func (f *feed) settlement() grid.Change {
	f.cascade.SettledAt = f.grid.Now().UTC()
	c := grid.Change{
		If: []grid.Check{f.sameControl},
		Ops: []grid.KeyOp{
			put(f.id.cascadeKey(), f.cascade),
			grid.Delete(openPrefix + f.id.inverted()),
			grid.Delete(f.codeKey()),
		},
	}
	if body := f.spec.Body; body != nil {
		c.Ops = append(c.Ops, grid.Purge(f.id.bodyPrefix()), grid.Add(pushedKey, -body.Stored))
	}
	if f.spec.Part > 0 {
		return c // the whole feed has yet to gather it
	}
	if f.tracks() {
		c.Ops = append(c.Ops, grid.Purge(f.id.sightedPrefix()))
	}
	if len(f.storedViolations()) == 0 {
		c.Ops = append(c.Ops, f.expiry()...)
	}
	return c
}

func (f *feed) expiry() []grid.KeyOp {
	var ops []grid.KeyOp
	if f.spec.OnceKey != "" {
		ops = append(ops, grid.Expire(f.spec.OnceKey))
	}
	return append(ops,
		grid.Expire(allPrefix+f.id.inverted()),
		grid.Expire(ofPipelinePrefix(f.spec.Pipeline)+f.id.inverted()),
		grid.Expire(f.id.prefix()))
}

// runCleanup is the job that follows a cancel.
func (s *Service) runCleanup(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
	f, _, err := s.open(ctx, a)
	if err != nil {
		return grid.Outcome{}, err
	}
	if _, err := f.refresh(ctx); err != nil {
		return grid.Outcome{}, err
	}
	// A cancelled job can still write until its handler has returned. And the
	// feed's job may have started distributions after the cancel was committed.
	unended := func(job *grid.Status) bool { return job != nil && !job.State.Ended() }
	if unended(f.job) || slices.ContainsFunc(f.distributions, unended) {
		outcome := waitUntil(s.grid.Now().Add(stopRecheck))
		outcome.Cancel = f.distributionRefs()
		return outcome, nil
	}
	if settled, err := f.cancelChildren(ctx); !settled || err != nil {
		return waitUntil(s.grid.Now().Add(stopRecheck)), err
	}
	if err := errors.Join(f.abortParts(ctx), f.abortTargets(ctx)); err != nil {
		if a.Number < crashAttempts || ctx.Err() != nil {
			return grid.Outcome{}, err
		}
		f.env.Logger.Error("a cancelled feed left unpublished data behind", "error", err)
	}
	if err := errors.Join(f.closeReplay(ctx, a), f.dropSeen(ctx), f.releaseParts(ctx)); err != nil {
		return grid.Outcome{}, err
	}
	if f.job != nil {
		f.cascade.Node = f.job.Node
	}
	c := f.settlement()
	c.Ops = append(c.Ops, grid.Purge(f.id.blocksPrefix()), grid.Add(undeliveredKey, -f.backlog()))
	return grid.Outcome{Change: c}, nil
}

func (f *feed) abortTargets(ctx context.Context) error {
	if f.cascade.StartedAt.IsZero() {
		return nil
	}
	var errs []error
	for i, t := range f.targets {
		if t.Finished || f.splits() && !f.publishes(i) {
			continue
		}
		if err := f.def.Targets[i].Target.Abort(ctx, f.env, t.State); err != nil {
			errs = append(errs, fmt.Errorf("abort target %d: %w", i+1, err))
		}
	}
	return errors.Join(errs...)
}
