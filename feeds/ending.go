package feeds

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gridnode/gridnode/grid"
)

// Crashes can fail a feed's job without any code of this package running. So what
// must follow a feed's end is the work of a second job, which the grid wakes then.

// persistentAttempts is for jobs that others depend on, and that fail only while a partition has no owner.
const persistentAttempts = grid.MaxAttempts

// watched reports whether anything follows the feed's end.
func (f *feed) watched() bool {
	return f.spec.Parent != "" || f.spec.Scheduled || f.spec.OnSuccess+f.spec.OnFailure > 0
}

// watch adds to a change what makes the ending job wait for the round that it opens.
func (f *feed) watch(c *grid.Change) {
	if !f.watched() {
		return
	}
	ref := f.id.endingJob()
	c.Retry, c.Wake = append(c.Retry, ref), append(c.Wake, ref)
	c.Enqueue = append(c.Enqueue, grid.Job{
		Kind: kindEnding, Key: ref.Key, Payload: encode(payload{Feed: f.id}), MaxAttempts: persistentAttempts, Urgent: true, Trace: f.spec.Trace,
	})
}

func (s *Service) runEnding(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
	p, err := decode[payload](a.Payload)
	if err != nil {
		return grid.Outcome{}, err
	}
	f, err := s.find(ctx, string(p.Feed))
	switch {
	case errors.Is(err, grid.ErrNotFound):
		return grid.Outcome{}, nil // its retention has run out
	case err != nil:
		return grid.Outcome{}, err
	case !f.state().Ended():
		return waitUntil(time.Time{}), nil
	}
	if err := errors.Join(f.tellParent(ctx), f.tellSchedule(ctx)); err != nil {
		return grid.Outcome{}, err
	}
	hooks, err := f.hookJobs(ctx)
	if err != nil {
		return grid.Outcome{}, fmt.Errorf("prepare the hooks: %w", err)
	}
	outcome := grid.Outcome{Change: grid.Change{If: []grid.Check{f.sameControl}, Enqueue: hooks, Wake: f.distributionRefs()}}
	if f.state() == grid.Failed { // a job that has succeeded could not be retried with the feed
		outcome.Cancel, outcome.Next = []grid.Ref{f.id.endingJob()}, grid.Wait(time.Time{})
	}
	return outcome, nil
}

// reopen returns the change that gives the feed a new round, and edits its control record for that.
func (f *feed) reopen(ctx context.Context) (*grid.Change, error) {
	c := &grid.Change{Retry: []grid.Ref{f.id.job()}}
	if f.watched() {
		// A failure that is retried before the ending job has seen it is still a failure.
		view, err := f.grid.Read(ctx, f.id.partition(), grid.Query{Jobs: []grid.Ref{f.id.endingJob()}})
		if err == nil && view.Jobs[0] != nil && !view.Jobs[0].State.Ended() {
			c.Enqueue, err = f.hookJobs(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("prepare the hooks: %w", err)
		}
	}
	f.control.Round++
	f.watch(c)
	return c, nil
}
