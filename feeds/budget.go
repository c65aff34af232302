package feeds

import (
	"context"
	"fmt"
	"sync/atomic"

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

	charged atomic.Int64
	credit  atomic.Bool
	// metered is set once the source has asked for a permit. Most never do.
	metered atomic.Bool
}

func newBudget(f *feed, a *grid.Attempt) *budget {
	b := &budget{attempt: a, key: f.id.requestsKey(), limit: f.control.MaxRequests}
	b.charged.Store(f.requests)
	return b
}

// permit is Env.Permit.
func (b *budget) permit(ctx context.Context) error {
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
