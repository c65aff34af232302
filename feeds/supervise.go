package feeds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

const (
	// pauseRecheck is how soon a paused feed notices room that other feeds have made.
	pauseRecheck = 2 * time.Second
	// crashAttempts bounds the crashes in a row that a distribution or a clean-up
	// outlives. A target's own failures spend no attempts.
	crashAttempts = 10
)

// runFeed is the feed's job. It reads the source while it may, then waits for
// the distributions, holding its partition code until all have finished.
func (s *Service) runFeed(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
	f, _, err := s.open(ctx, a)
	if f == nil || err != nil {
		return waitUntil(s.grid.Now().Add(parkedFor)), err
	}
	f.try = a.Number
	for turn := 0; ; {
		if _, err := f.refresh(ctx); err != nil {
			return grid.Outcome{}, err
		}
		switch {
		case f.cancelled():
			return waitUntil(time.Time{}), nil // the change that says so has cancelled this job
		case !f.begun() || f.lacksDistribution():
			if err := a.Commit(ctx, f.beginning(s.grid.Now())); err != nil {
				return grid.Outcome{}, fmt.Errorf("begin the feed: %w", err)
			}
			continue
		case f.finished():
			return f.succeed(ctx, a)
		}
		if outcome, idle := f.idle(s.grid.Now()); idle {
			return outcome, nil
		}
		if turn++; turn > 1 && a.ShouldYield() {
			// Continue would forgive the earlier tries of a page that is still to be read.
			if f.try > 1 {
				return waitUntil(s.grid.Now()), nil
			}
			return grid.Outcome{Next: grid.Continue()}, nil
		}
		if waits, err := f.advance(ctx, a); waits && err == nil {
			return waitUntil(f.cascade.Deadline), nil
		} else if err != nil {
			if ctx.Err() != nil {
				return grid.Outcome{}, err
			}
			if err := f.noteReadError(ctx, a, err); err != nil {
				return grid.Outcome{Next: grid.RetryAt(err, f.byDeadline(notBefore(err)))}, nil
			}
		}
	}
}

// notBefore is when an error's server asked to be called again. Zero leaves that to the backoff.
func notBefore(err error) time.Time {
	var asked interface{ NotBefore() time.Time }
	if errors.As(err, &asked) {
		return asked.NotBefore()
	}
	return time.Time{}
}

// beginning opens a round: it starts the clock and every unfinished distribution.
// They start here, and not on submission or retry, because only now is the code held.
func (f *feed) beginning(now time.Time) grid.Change {
	next := f.cascade
	if !f.begun() {
		next.Round, next.Failure, next.Paused = f.control.Round, "", false
		if next.StartedAt.IsZero() {
			next.StartedAt = now.UTC()
		}
		next.Deadline = f.control.ParentDeadline
		if timeout := f.def.Limits.Timeout; timeout > 0 && (next.Deadline.IsZero() || now.Add(timeout).Before(next.Deadline)) {
			next.Deadline = now.Add(timeout).UTC()
		}
	}
	c := grid.Change{Ops: append(f.joinCode(), put(f.id.cascadeKey(), next))}
	for i, t := range f.targets {
		if t.Finished {
			continue
		}
		ref := f.id.distribution(i)
		c.Retry, c.Wake = append(c.Retry, ref), append(c.Wake, ref)
		c.Enqueue = append(c.Enqueue, grid.Job{
			Kind:        kindDistribution,
			Key:         ref.Key,
			Payload:     encode(payload{Feed: f.id, Target: i}),
			MaxAttempts: crashAttempts,
			Urgent:      true,
			Trace:       f.spec.Trace,
			Notify:      f.id.job().Key,
		})
	}
	return c
}

// lacksDistribution reports whether one that the last round's failure cancelled
// was still running when this round began.
func (f *feed) lacksDistribution() bool {
	for i, job := range f.distributions {
		if !f.targets[i].Finished && (job == nil || job.State == grid.Cancelled) {
			return true
		}
	}
	return false
}

func (f *feed) finished() bool {
	return !slices.ContainsFunc(f.targets, func(t targetRecord) bool { return !t.Finished })
}

// diskRecheck is how often a feed that waits for disk space looks again.
const diskRecheck = 2 * time.Second

// idle returns the outcome for a feed that is not to read a page now.
func (f *feed) idle(now time.Time) (grid.Outcome, bool) {
	if deadline := f.cascade.Deadline; !deadline.IsZero() && !now.Before(deadline) {
		if deadline.Equal(f.control.ParentDeadline) {
			return f.fail(fmt.Errorf("the feed did not finish within the timeout of its parent, feed %s (limits.timeout)", f.spec.Parent)), true
		}
		return f.fail(fmt.Errorf("the feed did not finish within its timeout of %s (limits.timeout)", f.def.Limits.Timeout)), true
	}
	cause := f.failure()
	switch {
	case cause != nil && !f.delivering():
		return f.fail(cause), true
	case cause != nil, !f.cascade.Exhausted && f.throttled():
		return f.pause(now), true
	case f.cascade.Exhausted:
		return waitUntil(f.cascade.Deadline), true
	case now.Before(f.cascade.NotBefore):
		return waitUntil(f.byDeadline(f.cascade.NotBefore)), true
	}
	// Reading a pushed body is what frees its room.
	if err := f.grid.Room(f.id.partition()); err != nil && !f.pushed() {
		if f.cfg.OnDemand {
			return f.fail(err), true
		}
		return waitUntil(f.byDeadline(now.Add(diskRecheck))), true
	}
	return grid.Outcome{}, false
}

// failure is why the feed cannot succeed in this round, or nil.
func (f *feed) failure() error {
	if f.cascade.Failure != "" {
		return errors.New(f.cascade.Failure)
	}
	for i, job := range f.distributions {
		if job != nil && job.State == grid.Failed {
			return fmt.Errorf("target %d (%s): %s", i+1, f.spec.Targets[i], job.Error)
		}
	}
	return f.violationLimit()
}

// delivering reports whether a healthy target still has work. A failing feed
// waits for that, so that nothing of it moves once the next feed has the code.
func (f *feed) delivering() bool {
	for i, job := range f.distributions {
		if job != nil && !job.State.Ended() && f.outage(i).Calls == 0 && (f.owed(i) || f.publishable()) {
			return true
		}
	}
	return false
}

// owed reports whether a target has blocks to come, or children that have not ended.
func (f *feed) owed(target int) bool {
	return !f.drained(target) || f.targets[target].Children.in(f.control.Round).open() > 0
}

// publishable reports whether a drained target may be finished.
func (f *feed) publishable() bool { return f.cascade.Exhausted && f.violationLimit() == nil }

// throttled reports whether the cascade must wait for deliveries. A feed with no
// backlog may always read a page, so one stuck target cannot stop a whole partition.
func (f *feed) throttled() bool { return f.undelivered >= f.cfg.MaxUndelivered && f.backlog() > 0 }

func (f *feed) pause(now time.Time) grid.Outcome {
	outcome := waitUntil(f.byDeadline(now.Add(pauseRecheck)))
	if !f.cascade.Paused {
		f.cascade.Paused = true
		outcome.Ops = []grid.KeyOp{put(f.id.cascadeKey(), f.cascade)}
		outcome.Wake = f.distributionRefs() // they may have gone to sleep before they could see it
	}
	return outcome
}

func (f *feed) byDeadline(t time.Time) time.Time {
	if deadline := f.cascade.Deadline; !deadline.IsZero() && deadline.Before(t) {
		return deadline
	}
	return t
}

func (f *feed) fail(cause error) grid.Outcome {
	return grid.Outcome{Change: grid.Change{Cancel: f.unendedDistributions()}, Next: grid.Fail(cause)}
}

func (f *feed) unendedDistributions() (refs []grid.Ref) {
	for i, job := range f.distributions {
		if job != nil && !job.State.Ended() {
			refs = append(refs, f.id.distribution(i))
		}
	}
	return refs
}

// noteReadError records an error of the source that another attempt should not
// follow at once. It returns any other, for the grid to back off and retry.
func (f *feed) noteReadError(ctx context.Context, a *grid.Attempt, cause error) error {
	// The error may be a commit's, which leaves it open what was committed.
	if _, err := f.refresh(ctx); err != nil {
		return err
	}
	commit := a.Commit
	wait, told := errors.AsType[*pipeline.WaitError](cause)
	switch {
	case errors.Is(cause, errDeadline):
		return nil
	case told:
		f.cascade.NotBefore = wait.Until.UTC()
		f.countWait(wait.Until)
	case pipeline.IsPermanent(cause), f.try >= f.def.Limits.MaxAttempts:
		f.count(SourceFailures, "", 1)
		f.cascade.Failure, commit = cause.Error(), a.Checkpoint
	default:
		f.count(SourceFailures, "", 1)
		return cause
	}
	return commit(ctx, grid.Change{Ops: []grid.KeyOp{put(f.id.cascadeKey(), f.cascade)}})
}

func (f *feed) succeed(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
	if err := f.closeReplay(ctx, a); err != nil {
		return grid.Outcome{}, err
	}
	if err := f.moveWatermark(ctx); err != nil {
		return grid.Outcome{}, err
	}
	if err := f.releaseParts(ctx); err != nil {
		return grid.Outcome{}, err
	}
	marks, err := f.overtake(ctx)
	if err != nil {
		return grid.Outcome{}, fmt.Errorf("look for overtaken feeds: %w", err)
	}
	f.cascade.Node, f.cascade.Warnings = a.Node, append(f.cascade.Warnings, f.markWarnings()...)
	outcome := grid.Outcome{Change: f.settlement(), Next: grid.Done(nil)}
	outcome.Ops = append(outcome.Ops, marks...)
	outcome.Enqueue = append(outcome.Enqueue, f.successJobs()...)
	return outcome, nil
}
