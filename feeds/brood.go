package feeds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// childPlan is a child feed as its parent keeps it, until it has succeeded.
type childPlan struct {
	// ID is committed before the child is created, so that a repeat creates no second one.
	ID feedID `json:"id,omitzero"`
	// Work is empty for a child in the place of a cancelled one, which begins anew at its targets.
	Work string `json:"work,omitzero"`
	// Round is the parent's in which the child was set going, and 0 until then.
	Round int `json:"round,omitzero"`

	Params json.RawMessage `json:"params,omitzero"`
	Code   string          `json:"code,omitzero"`
	Part   int             `json:"part,omitzero"`
	Cursor pipeline.Cursor `json:"cursor,omitzero"`
}

// tally counts the children of a brood.
type tally struct {
	Total     int64 `json:"total"`
	Waiting   int64 `json:"waiting,omitzero"` // never started
	Succeeded int64 `json:"succeeded,omitzero"`
	// Failed and Error hold for Round. A later round gives those children another try.
	Round  int    `json:"round,omitzero"`
	Failed int64  `json:"failed,omitzero"`
	Error  string `json:"error,omitzero"`
}

func (t tally) in(round int) tally {
	if t.Round != round {
		t.Round, t.Failed, t.Error = round, 0, ""
	}
	return t
}

func (t tally) open() int64 { return t.Total - t.Succeeded - t.Failed }

func (t tally) failure(what string) error {
	return pipeline.Permanentf("%d of %d %s did not succeed; %s", t.Failed, t.Total, what, t.Error)
}

// broodID names a set of children: those of a feed target by its index, or the parts.
type broodID int

const partsBrood broodID = -1

// tender is the job that starts and follows a brood.
func (b broodID) tender(parent feedID) grid.Ref {
	if b == partsBrood {
		return parent.job()
	}
	return parent.distribution(int(b))
}

// The shelves of a brood. A plan moves from waiting to running, and from there to
// failed, under the round, or out. A child that ends leaves word on the news shelf.
const (
	waitingShelf = "waiting/"
	runningShelf = "running/"
	failedShelf  = "failed/"
	newsShelf    = "news/"
)

func (b broodID) shelf(parent feedID, shelf string) string {
	return parent.prefix() + "brood/" + strconv.Itoa(int(b)) + "/" + shelf
}

// brood is a set of children in the hands of the job that tends it, which holds no worker between steps.
type brood struct {
	*feed
	attempt  *grid.Attempt
	name     broodID
	pipeline string
	parallel int
	tally    tally
	save     func(tally) grid.KeyOp
	// compose makes the feed of a plan.
	compose func(context.Context, childPlan) (*feed, error)

	change grid.Change
}

func (b *brood) key(shelf, name string) string { return b.name.shelf(b.id, shelf) + name }

func (b *brood) failedKey(round int, id feedID) string {
	return b.key(failedShelf, seqText(uint64(round))+"/"+string(id))
}

func (b *brood) do(ops ...grid.KeyOp) { b.change.Ops = append(b.change.Ops, ops...) }

// step starts children and takes note of those that have ended. It reports whether there was anything to do.
func (b *brood) step(ctx context.Context) (moved bool, err error) {
	var q grid.Query
	for _, shelf := range []string{runningShelf, newsShelf, failedShelf, waitingShelf} {
		q.Ranges = append(q.Ranges, grid.Range{Prefix: b.key(shelf, ""), Limit: b.parallel, MaxBytes: grid.MaxChangeBytes})
	}
	view, err := b.grid.Read(ctx, b.id.partition(), q)
	if err != nil {
		return false, fmt.Errorf("read the child feeds: %w", err)
	}
	running := map[feedID]childPlan{}
	for _, row := range view.Ranges[0].Rows {
		plan, err := decode[childPlan](row.Value)
		if err != nil {
			return false, err
		}
		running[plan.ID] = plan
	}
	if err = b.start(ctx, running); err == nil && len(b.change.Ops) == 0 {
		if err = b.hear(ctx, view.Ranges[1].Rows, running); err == nil {
			err = b.fill(ctx, view.Ranges[2].Rows, view.Ranges[3].Rows, b.parallel-len(running))
		}
	}
	if err != nil || len(b.change.Ops) == 0 {
		return false, err
	}
	b.do(b.save(b.tally))
	if err := b.attempt.Checkpoint(ctx, b.change); err != nil && !errors.Is(err, grid.ErrConflict) {
		return false, fmt.Errorf("commit the child feeds: %w", err)
	}
	return true, nil
}

// start creates, or resumes, the children that have a place but have not been set going.
func (b *brood) start(ctx context.Context, running map[feedID]childPlan) error {
	starts, ctx := errgroup.WithContext(ctx)
	starts.SetLimit(parallelLoads)
	for id, plan := range running {
		if plan.Round > 0 {
			continue
		}
		starts.Go(func() error { return b.launch(ctx, plan) })
		started := plan
		started.Round = b.tally.Round
		// One that had ended already will send no more word.
		b.do(put(b.key(runningShelf, string(id)), started), grid.Put(b.key(newsShelf, string(id)), []byte("started")))
	}
	err := starts.Wait()
	if errors.Is(err, grid.ErrInvalid) || errors.Is(err, grid.ErrNotFound) {
		return pipeline.Permanentf("start a child feed: %w", err)
	}
	return err
}

func (b *brood) launch(ctx context.Context, plan childPlan) error {
	child, err := b.load(ctx, plan.ID)
	switch {
	case errors.Is(err, grid.ErrNotFound):
		if child, err = b.compose(ctx, plan); err != nil {
			return err
		}
		child.descendFrom(b.feed, b.name)
		child.spec.Code, child.spec.Work = plan.Code, plan.Work
		return child.createAs(ctx, plan.ID)
	case err != nil || child.state() != grid.Failed:
		return err
	}
	opts := api.FeedRetry{Force: true}
	if b.control.Raised && b.control.MaxRequests > child.control.MaxRequests {
		opts.MaxRequests = b.control.MaxRequests
	}
	if _, err = b.retry(ctx, string(plan.ID), opts, b.control.Accepts, b.cascade.Deadline); errors.Is(err, grid.ErrState) {
		return nil // someone else was quicker
	}
	return err
}

// hear looks at each child that has left word, and takes those that have ended out of running.
func (b *brood) hear(ctx context.Context, news []grid.Row, running map[feedID]childPlan) error {
	ids := make([]feedID, len(news))
	for i, row := range news {
		ids[i] = feedID(strings.TrimPrefix(row.Key, b.key(newsShelf, "")))
		b.change.If = append(b.change.If, grid.Check{Key: row.Key, Value: row.Value})
		b.do(grid.Delete(row.Key))
	}
	children, err := b.loadAll(ctx, ids)
	if err != nil {
		return err
	}
	for i, child := range children {
		id, state := ids[i], grid.Cancelled // one that has expired unheard of is not known to have succeeded
		if child != nil {
			state = child.state()
		}
		switch plan, isRunning := running[id]; {
		case !state.Ended():
			continue
		case isRunning && state == grid.Succeeded:
			b.tally.Succeeded++
		case isRunning && plan.Round < b.tally.Round: // the parent's retry has yet to reach it
			b.do(put(b.failedKey(plan.Round, id), plan))
		case isRunning:
			if b.tally.Failed++; b.tally.Error == "" {
				b.tally.Error = epitaph(id, child)
			}
			b.do(put(b.failedKey(b.tally.Round, id), plan))
		case state == grid.Succeeded: // a user has retried it
			view, err := b.grid.Read(ctx, b.id.partition(), grid.Query{Keys: []string{b.failedKey(b.tally.Round, id)}})
			if err != nil {
				return err
			}
			if view.Values[0] != nil {
				b.tally.Succeeded, b.tally.Failed = b.tally.Succeeded+1, b.tally.Failed-1
				b.do(grid.Delete(b.failedKey(b.tally.Round, id)))
			}
		}
		delete(running, id)
		b.do(grid.Delete(b.key(runningShelf, string(id))))
	}
	return nil
}

func epitaph(id feedID, f *feed) string {
	if f == nil {
		return fmt.Sprintf("feed %s is past its retention", id)
	}
	if f.state() == grid.Failed {
		return fmt.Sprintf("feed %s failed: %s", f.id, f.job.Error)
	}
	return fmt.Sprintf("feed %s was cancelled", f.id)
}

// fill gives the free places to children that failed in earlier rounds, and then to new ones.
func (b *brood) fill(ctx context.Context, failed, waiting []grid.Row, free int) error {
	for i, row := range append(failed[:len(failed):len(failed)], waiting...) {
		if free == 0 || strings.HasPrefix(row.Key, b.failedKey(b.tally.Round, "")) {
			continue
		}
		plan, err := decode[childPlan](row.Value)
		if err != nil {
			return err
		}
		if i >= len(failed) {
			b.tally.Waiting--
			plan.Work = b.workOf(strings.TrimPrefix(row.Key, b.id.prefix()), plan.Params)
		} else if child, err := b.load(ctx, plan.ID); errors.Is(err, grid.ErrNotFound) || err == nil && child.cancelled() {
			plan.ID, plan.Work = "", "" // a cancel is for good, so a new feed takes its place
		} else if err != nil {
			return err
		}
		if plan.ID == "" {
			partition, err := b.grid.Place(ctx, plan.Code, "")
			if err != nil {
				return err
			}
			plan.ID = newFeedID(b.grid.Now(), partition)
		}
		plan.Round, free = 0, free-1
		b.do(grid.Delete(row.Key), put(b.key(runningShelf, string(plan.ID)), plan),
			grid.Put(b.id.childrenPrefix()+plan.ID.inverted(), []byte(b.pipeline)))
	}
	return nil
}
