package feeds

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

const (
	// quietMargin lets a page that began its commit in the quiet spell finish it.
	quietMargin = quietSpell / 2
	// orphanRecheck is how soon an idle distribution notices that crashes have
	// failed its feed. The first one is told at once, if it has not finished.
	orphanRecheck = time.Minute

	firstTargetBackoff = 250 * time.Millisecond
	maxTargetBackoff   = 30 * time.Second
)

// distribution delivers a feed's committed blocks to one of its targets.
type distribution struct {
	*feed
	attempt *grid.Attempt
	index   int
	target  pipeline.Target
}

// targetError tells a failed call to the target from a failure of the grid.
type targetError struct{ error }

func (s *Service) runDistribution(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
	f, index, err := s.open(ctx, a)
	if f == nil || err != nil {
		return waitUntil(s.grid.Now().Add(parkedFor)), err
	}
	d := &distribution{feed: f, attempt: a, index: index, target: f.def.Targets[index].Target}
	outcome, err := d.run(ctx)
	if failed, ok := errors.AsType[targetError](err); ok && ctx.Err() == nil {
		d.count(TargetFailures, d.spec.Targets[index], 1)
		return d.backOff(failed.error, s.grid.Now()), nil
	}
	return outcome, err
}

func (d *distribution) run(ctx context.Context) (grid.Outcome, error) {
	var last uint64 // unknown at first; delivered blocks are gone, so 0 is right too
	for tended := false; ; {
		found, err := d.refresh(ctx, grid.Range{
			Prefix: d.id.blockPrefix(d.index), After: d.id.blockKey(d.index, last),
			Limit: deliveryBlocks, MaxBytes: boundsOf(d.target).stored,
		})
		if err != nil {
			return grid.Outcome{}, err
		}
		retryAt := d.outage(d.index).RetryAt
		switch {
		case d.state().Ended():
			// The feed's job has ended without a last word, and its code may be another feed's now.
			outcome := waitUntil(time.Time{})
			outcome.If, outcome.Cancel = []grid.Check{d.sameControl}, d.unendedDistributions()
			return outcome, nil
		case !d.begun():
			return waitUntil(time.Time{}), nil
		case d.grid.Now().Before(retryAt):
			return d.sleep(retryAt), nil
		case !tended && d.children().open() > 0:
			moved, err := d.tendChildren(ctx)
			if err != nil {
				return grid.Outcome{}, err
			}
			if tended = !moved; moved && d.attempt.ShouldYield() {
				return grid.Outcome{Next: grid.Continue()}, nil
			}
		case !d.drained(d.index) && d.children().Waiting == 0:
			if err := d.deliver(ctx, found[0].Rows); err != nil {
				return grid.Outcome{}, err
			}
			if d.attempt.ShouldYield() {
				return grid.Outcome{Next: grid.Continue()}, nil
			}
			last, tended = d.targets[d.index].Last, false
		case !d.owed(d.index) && d.publishable():
			if children := d.children(); children.Failed > 0 {
				return grid.Outcome{}, targetError{children.failure("child feeds")}
			}
			return d.finish(ctx)
		default:
			return d.sleep(d.nextLook(d.grid.Now())), nil
		}
	}
}

// nextLook is when a distribution that has caught up looks again, if nothing wakes it.
func (d *distribution) nextLook(now time.Time) time.Time {
	if afterQuiet := d.cascade.QuietUntil.Add(quietMargin); now.Before(afterQuiet) {
		return afterQuiet
	}
	return now.Add(orphanRecheck)
}

// sleep waits for more blocks or for the time. It wakes a feed that waits for
// this, or that has yet to learn that refusals took it past a limit on violations.
func (d *distribution) sleep(until time.Time) grid.Outcome {
	outcome := waitUntil(until)
	if d.cascade.Paused || d.violationLimit() != nil {
		outcome.Wake = []grid.Ref{d.id.job()}
	}
	return outcome
}

func (d *distribution) save(t targetRecord) grid.Change {
	return grid.Change{Ops: []grid.KeyOp{put(d.id.targetKey(d.index), t)}}
}

// finish commits the intent to publish, and then publishes.
func (d *distribution) finish(ctx context.Context) (grid.Outcome, error) {
	t := d.targets[d.index]
	if !t.Sealed {
		state, err := d.seal(ctx, t.State)
		if err != nil {
			return grid.Outcome{}, targetError{err}
		}
		t.State, t.Sealed, t.Outage = state, true, outage{}
		if err := d.attempt.Checkpoint(ctx, d.save(t)); err != nil {
			return grid.Outcome{}, fmt.Errorf("commit the intent to publish: %w", err)
		}
		d.targets[d.index] = t
	}
	if d.publishes(d.index) {
		publish := func(ctx context.Context) error { return d.target.Finish(ctx, d.env, t.State) }
		if err := d.call(ctx, "publish", publish); err != nil {
			return grid.Outcome{}, targetError{err}
		}
	}
	t.Finished, t.Outage = true, outage{}
	return grid.Outcome{Change: d.save(t), Next: grid.Done(nil)}, nil
}

// backOff is the outcome of a failed call to the target.
func (d *distribution) backOff(cause error, now time.Time) grid.Outcome {
	if pipeline.IsPermanent(cause) {
		return grid.Outcome{Next: grid.Fail(cause)}
	}
	o := d.outage(d.index)
	if o.Calls == 0 {
		o = outage{Round: d.control.Round, Since: now.UTC()}
		d.env.Logger.Warn("a target is failing and will be retried", "target", d.index+1, "error", cause)
	}
	if now.Sub(o.Since) >= d.cfg.TargetPatience {
		return grid.Outcome{Next: grid.Fail(fmt.Errorf("still failing after %s: %w", d.cfg.TargetPatience, cause))}
	}
	delay := min(firstTargetBackoff<<min(o.Calls, 16), maxTargetBackoff)
	o.Calls, o.Error, o.RetryAt = o.Calls+1, cause.Error(), now.Add(delay/2+rand.N(delay/2)).UTC()
	if wait, told := errors.AsType[*pipeline.WaitError](cause); told {
		o.RetryAt = wait.Until.UTC()
	} else if asked := notBefore(cause); asked.After(o.RetryAt) {
		o.RetryAt = asked.UTC()
	}
	t := d.targets[d.index]
	t.Outage = o
	outcome := d.sleep(o.RetryAt)
	outcome.Ops = d.save(t).Ops
	return outcome
}
