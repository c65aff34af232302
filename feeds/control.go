package feeds

import (
	"context"
	"fmt"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

// cleanupWait is how long Cancel waits for the targets to be aborted before it answers.
const cleanupWait = 10 * time.Second

// Retry resumes a failed feed at the page or the block that failed. It accepts
// the violations so far: the limits on them count afresh.
func (s *Service) Retry(ctx context.Context, id string, opts api.FeedRetry) (api.Feed, error) {
	f, err := s.retry(ctx, id, opts, true, time.Time{})
	if err == nil {
		err = f.rouseFamily(ctx)
	}
	if err != nil {
		return api.Feed{}, err
	}
	return f.report(ctx)
}

func (s *Service) retry(ctx context.Context, id string, opts api.FeedRetry, acceptViolations bool, parentDeadline time.Time) (*feed, error) {
	return s.amend(ctx, id, func(f *feed) (*grid.Change, error) {
		if state := f.state(); state != grid.Failed {
			return nil, refuse(grid.ErrState, "feed %s is %s: only a failed feed can be retried", id, state)
		}
		if opts.MaxRequests != 0 && opts.MaxRequests < f.control.MaxRequests {
			return nil, refuse(grid.ErrInvalid, "max_requests can only be raised, and is %d already", f.control.MaxRequests)
		}
		later, err := f.overtakenBy(ctx)
		if err != nil {
			return nil, fmt.Errorf("look for later feeds: %w", err)
		}
		if later != "" && !opts.Force {
			return nil, refuse(grid.ErrState, "feed %s of the same partition code came after feed %s, "+
				"and a retry could write older data over newer; force the retry to do it anyway", later, id)
		}
		if err := f.countParts(ctx); err != nil {
			return nil, err
		}
		c, err := f.reopen(ctx)
		if err != nil {
			return nil, err
		}
		if opts.MaxRequests > f.control.MaxRequests {
			f.control.MaxRequests, f.control.Raised = opts.MaxRequests, true
		}
		if f.control.Accepts = acceptViolations; acceptViolations {
			f.control.Tolerated = f.counts().Rejected
		}
		f.control.ParentDeadline = parentDeadline
		s.demand(f.root())
		c.If = append(c.If, f.sameCascade)
		return c, nil
	})
}

// Cancel stops a feed and its children for good, aborts its unfinished targets and frees its blocks.
func (s *Service) Cancel(ctx context.Context, id string) (api.Feed, error) {
	f, err := s.cancel(ctx, id, false)
	if err != nil {
		return api.Feed{}, err
	}
	view, err := s.grid.Read(ctx, f.id.partition(), grid.Query{Jobs: []grid.Ref{f.id.cleanupJob()}})
	if err == nil && view.Jobs[0] != nil {
		_, err = s.grid.Job(ctx, view.Jobs[0].ID, cleanupWait)
	}
	if err != nil {
		return api.Feed{}, fmt.Errorf("feed %s is cancelled; wait for its clean-up: %w", id, err)
	}
	return s.Feed(ctx, id, 0)
}

func (s *Service) cancel(ctx context.Context, id string, byParent bool) (*feed, error) {
	return s.amend(ctx, id, func(f *feed) (*grid.Change, error) {
		if f.cancelled() {
			return nil, nil
		}
		if f.settled() {
			return nil, refuse(grid.ErrState, "feed %s has succeeded, so it cannot be cancelled", id)
		}
		if f.spec.Part > 0 && !byParent {
			return nil, refuse(grid.ErrState, "feed %s is a part of feed %s, which can be cancelled only as a whole", id, f.spec.Parent)
		}
		f.control.CancelledAt = s.grid.Now().UTC()
		// Success deletes the open key. The cascade record changes too often to check.
		return &grid.Change{
			If:     []grid.Check{{Key: openPrefix + f.id.inverted(), Value: []byte(f.spec.Pipeline)}},
			Ops:    []grid.KeyOp{grid.Delete(f.codeKey())},
			Cancel: append(f.distributionRefs(), f.id.job()),
			Enqueue: []grid.Job{{
				Kind: kindCleanup, Key: f.id.cleanupJob().Key, Payload: encode(payload{Feed: f.id}),
				MaxAttempts: crashAttempts, Urgent: true, Trace: f.spec.Trace,
			}},
		}, nil
	})
}

// Dismiss drops the violations of a feed that has ended.
func (s *Service) Dismiss(ctx context.Context, id string) (api.Feed, error) {
	f, err := s.amend(ctx, id, func(f *feed) (*grid.Change, error) {
		if state := f.state(); !state.Ended() {
			return nil, refuse(grid.ErrState, "feed %s is %s: its violations can be dismissed once it has ended", id, state)
		}
		if f.cancelled() && !f.settled() {
			return nil, refuse(grid.ErrState, "feed %s is still being cancelled", id)
		}
		if err := f.checkNoReplay(); err != nil {
			return nil, err
		}
		if len(f.storedViolations()) == 0 {
			return nil, nil
		}
		c := &grid.Change{
			If:  []grid.Check{f.sameCascade},
			Ops: []grid.KeyOp{f.dropViolations()},
		}
		if f.settled() && f.spec.Part == 0 {
			c.Ops = append(c.Ops, f.expiry()...)
		}
		return c, nil
	})
	if err != nil {
		return api.Feed{}, err
	}
	return f.report(ctx)
}

// amend lets decide edit a feed's control record, and commits that with the change
// it returns, if any. It returns the feed as it is afterwards.
func (s *Service) amend(ctx context.Context, id string, decide func(*feed) (*grid.Change, error)) (*feed, error) {
	var f *feed
	err := untilAgreed(func() (err error) {
		if f, err = s.find(ctx, id); err != nil {
			return err
		}
		c, err := decide(f)
		if c == nil || err != nil {
			return err
		}
		c.If = append(c.If, f.sameControl)
		c.Ops = append(c.Ops, put(f.id.controlKey(), f.control))
		return f.commit(ctx, *c)
	})
	if err != nil {
		return nil, err
	}
	_, err = f.refresh(ctx)
	return f, err
}
