package feeds

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// budget holds a feed to max_requests: every request is charged in a commit before
// it is sent. A page's commit pays for the next page's request, but only the
// attempt that paid may spend that: after a crash nobody knows whether it was sent.
type budget struct {
	attempt *grid.Attempt
	key     string
	limit   int64
	// shared is the budget of a family, which is its root's. It is nil for a feed on its own.
	shared *sharedBudget
	isRoot bool

	charged atomic.Int64
	credit  atomic.Bool
	// metered is set once the source has asked for a permit. Most never do.
	metered atomic.Bool
}

func newBudget(f *feed, a *grid.Attempt) *budget {
	b := &budget{attempt: a, key: f.id.requestsKey(), limit: f.control.MaxRequests}
	b.charged.Store(f.requests)
	if f.spec.Root != "" || f.begets() {
		b.shared, b.isRoot = &sharedBudget{f.grid, f.root()}, f.spec.Root == ""
	}
	return b
}

// permit is Env.Permit.
func (b *budget) permit(ctx context.Context) error {
	if b.isRoot {
		return b.shared.charge(ctx)
	}
	if err := b.chargeOwn(ctx); err != nil || b.shared == nil {
		return err
	}
	err := b.shared.charge(ctx)
	b.credit.Store(err != nil)
	return err
}

func (b *budget) chargeOwn(ctx context.Context) error {
	b.metered.Store(true)
	if b.credit.Swap(false) {
		return nil
	}
	if b.charged.Add(1) > b.limit {
		return pipeline.Permanentf("the feed has used all %d requests that max_requests allows; "+
			"retry it with a higher --max-requests to go on from here", b.limit)
	}
	if err := b.attempt.Commit(ctx, grid.Change{Ops: []grid.KeyOp{b.charge()}}); err != nil {
		return fmt.Errorf("charge the request: %w", err)
	}
	return nil
}

func (b *budget) charge() grid.KeyOp { return grid.Add(b.key, 1) }

// canPrepay and prepaid are called between pages, while the source is at rest.
func (b *budget) canPrepay() bool {
	return b.metered.Load() && !b.credit.Load() && b.charged.Load() < b.limit
}

func (b *budget) prepaid() {
	b.charged.Add(1)
	b.credit.Store(true)
}

// refund gives back a request that was paid for and never sent. If that fails, it
// stays charged, which errs on the side of the cap.
func (b *budget) refund(ctx context.Context) {
	if b.credit.Swap(false) {
		_ = b.attempt.Commit(ctx, grid.Change{Ops: []grid.KeyOp{grid.Add(b.key, -1)}})
	}
}

// sharedBudget is the request counter of a root feed, which all its descendants charge.
type sharedBudget struct {
	grid *grid.Grid
	root feedID
}

// charge adds first and reads afterwards, so no two feeds contend, and the last request goes to only one.
func (b *sharedBudget) charge(ctx context.Context) error {
	for {
		over, limit, err := b.add(ctx, 1)
		if err != nil || over <= 0 {
			return err
		}
		if over, _, err = b.add(ctx, -1); err != nil {
			return err
		}
		if over >= 0 {
			return pipeline.Permanentf("feed %s and its child feeds have used all %d requests that max_requests allows; "+
				"retry that feed with a higher --max-requests to go on from here", b.root, limit)
		}
		time.Sleep(rand.N(collisionPause)) // several wanted the last requests, and all stepped back
	}
}

const collisionPause = 10 * time.Millisecond

// add returns how far the counter is above the limit afterwards.
func (b *sharedBudget) add(ctx context.Context, n int64) (over, limit int64, err error) {
	var view grid.View
	if _, err = b.grid.Commit(ctx, b.root.partition(), grid.Change{Ops: []grid.KeyOp{grid.Add(b.root.requestsKey(), n)}}); err == nil {
		view, err = b.grid.Read(ctx, b.root.partition(), grid.Query{Keys: []string{b.root.requestsKey(), b.root.controlKey()}})
	}
	if err != nil {
		return 0, 0, fmt.Errorf("charge the request to feed %s: %w", b.root, err)
	}
	control, err := decode[controlRecord](view.Values[1])
	return grid.Counter(view.Values[0]) - control.MaxRequests, control.MaxRequests, err
}
