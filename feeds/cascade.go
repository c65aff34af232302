package feeds

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/telemetry"
)

const (
	// The cascade looks at its targets and at the partition's undelivered bytes
	// this often, and whenever it has committed lookBytes or this fraction of their bound.
	lookEvery    = 250 * time.Millisecond
	lookBytes    = 1 << 20
	looksToBound = 64

	// A cascade that has its lead on all its targets gives them up to
	// paceSteps steps to catch up: blocks that are delivered promptly never reach
	// the store. The wait is short because the gate is full meanwhile.
	paceStep  = 2 * time.Millisecond
	paceSteps = 50
)

var (
	errStop     = errors.New("the cascade stops after this page")
	errDeadline = errors.New("the feed's deadline has passed")
)

// cascade reads pages through the gate, in a goroutine of its own, and commits them.
type cascade struct {
	*feed
	attempt *grid.Attempt
	source  pipeline.Source
	gate    *pipeline.Gate
	budget  *budget
	page    *pageWriter
	// committed lets a source that may not be read ahead go on to its next page.
	committed chan struct{}
	// whole says that this gate sees the source from its first page.
	whole bool

	lookedAt time.Time
	unseen   int64 // bytes committed since
}

// readPages commits pages until there are no more, or there is a reason to stop.
func (f *feed) readPages(ctx context.Context, a *grid.Attempt) error {
	c := &cascade{
		feed: f, attempt: a, source: f.source(), budget: newBudget(f, a), page: newPageWriter(f, a),
		committed: make(chan struct{}, 1), whole: f.cascade.Pages == 0, lookedAt: time.Now(),
	}
	if err := c.page.discardStaged(ctx); err != nil {
		return err
	}
	env := f.metered(c.budget)
	window, err := f.recall(ctx, &env)
	if err != nil {
		return err
	}
	c.gate = f.def.NewGate(f.pool, env)
	c.gate.Pack, c.gate.Window = packBlock, window

	reading := ctx
	if deadline := f.cascade.Deadline; !deadline.IsZero() {
		var cancel context.CancelFunc
		reading, cancel = context.WithTimeout(ctx, deadline.Sub(f.grid.Now()))
		defer cancel()
	}
	cursor, first := f.cascade.Cursor, f.cascade.Pages+1
	err = c.gate.Run(reading,
		func(ctx context.Context, emit func(pipeline.Chunk) error) error {
			return c.produce(ctx, env, cursor, first, emit)
		},
		func(r *pipeline.Result) error { return c.consume(ctx, r) })
	c.budget.refund(ctx)
	switch {
	case err == nil, errors.Is(err, errStop):
		return nil
	case ctx.Err() == nil && reading.Err() != nil:
		return errDeadline
	}
	return fmt.Errorf("page %d: %w", f.cascade.Pages+1, err)
}

// produce runs beside consume, so it touches none of the feed's records.
func (c *cascade) produce(ctx context.Context, env pipeline.Env, cursor pipeline.Cursor, number int64, emit func(pipeline.Chunk) error) error {
	reader, err := c.source.Open(ctx, env, cursor)
	if err != nil {
		return err
	}
	defer reader.Close()
	for ; ; number++ {
		var page pipeline.Page
		err := c.traced(ctx, "page", func(ctx context.Context) (err error) {
			page, err = reader.Page(ctx, func(chunk pipeline.Chunk) error {
				chunk.Page = number
				return emit(chunk)
			})
			return err
		}, telemetry.Page.Int64(number))
		if err != nil {
			return err
		}
		if err := emit(pipeline.Chunk{Mark: page}); err != nil || !page.More {
			return err
		}
		if !c.source.ReadAhead() {
			select {
			case <-c.committed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

func (c *cascade) consume(ctx context.Context, r *pipeline.Result) error {
	page, ends := r.Mark.(pipeline.Page)
	if !ends {
		return c.page.add(ctx, r)
	}
	if err := c.look(ctx); err != nil {
		return err
	}
	change, next, bytes := c.page.end(page)
	if !page.More && c.whole {
		next.Warnings = c.gate.Warnings()
	}
	change.Ops = append(change.Ops, put(c.id.cascadeKey(), next))

	// Whether to go on is decided before the commit, because the commit charges the next request.
	after := *c.feed
	after.cascade, after.undelivered = next, c.undelivered+bytes
	_, idle := after.idle(c.grid.Now())
	goOn := !idle && !c.attempt.ShouldYield()
	prepay := goOn && !c.source.ReadAhead() && c.budget.canPrepay()
	if prepay {
		change.Ops = append(change.Ops, c.budget.charge())
	}
	if err := c.attempt.Checkpoint(ctx, change); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	c.countPage(&c.cascade, &next)
	c.cascade, c.undelivered, c.try = next, c.undelivered+bytes, 1
	c.unseen += bytes
	if !goOn {
		return errStop
	}
	if prepay {
		c.budget.prepaid()
	}
	if !c.source.ReadAhead() {
		c.committed <- struct{}{}
	}
	return nil
}

// look keeps the cascade's view of the distributions and the partition recent.
func (c *cascade) look(ctx context.Context) error {
	if time.Since(c.lookedAt) < lookEvery && c.unseen < min(lookBytes, c.cfg.MaxUndelivered/looksToBound) {
		return nil
	}
	c.lookedAt, c.unseen = time.Now(), 0
	for step := 0; ; step++ {
		if _, err := c.refresh(ctx); err != nil || step == paceSteps || !c.outruns() {
			return err
		}
		time.Sleep(paceStep)
	}
}

// outruns reports whether every target is at work and still far behind.
func (c *cascade) outruns() bool {
	for i, job := range c.distributions {
		if job == nil || job.State != grid.Running || c.cascade.Outputs[i].Bytes-c.targets[i].Bytes < boundsOf(c.def.Targets[i].Target).lead {
			return false
		}
	}
	return true
}
