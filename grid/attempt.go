package grid

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// timeSlice is how long an attempt may go on while other jobs wait for a worker.
const timeSlice = 3 * time.Second

// Handler runs one attempt of a job. An error or a panic means Retry. Its context
// ends on a timeout, a cancel, a lost lease or a shutdown; it must then return
// soon, since its code's next job waits until it has.
type Handler func(ctx context.Context, attempt *Attempt) (Outcome, error)

// Attempt is one run of a job.
type Attempt struct {
	Job
	ID ID
	// Number counts from 1.
	Number int
	// Fence is higher than that of every earlier attempt in the partition.
	Fence uint64
	// Term is the owner's. Attempts of one job in one term run on one node, and
	// never overlap.
	Term uint64
	// Node is the name of this node.
	Node string

	grid  *Grid
	task  *task
	began time.Duration
}

// Commit applies a change in the job's partition, once, if this is still the
// job's current attempt. It may be called concurrently.
func (a *Attempt) Commit(ctx context.Context, change Change) error {
	_, _, err := a.grid.commit(ctx, opFencedCommit, a.ID, a.Fence, &change)
	return err
}

// Checkpoint is a Commit that also begins a fresh count of attempts, with this
// one as the first.
func (a *Attempt) Checkpoint(ctx context.Context, change Change) error {
	if _, _, err := a.grid.commit(ctx, opCheckpoint, a.ID, a.Fence, &change); err != nil {
		return err
	}
	s := a.grid.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	a.task.attempts, a.task.alone = 1, false
	return nil
}

// Read reads the job's partition as of the attempt's start and commits, or later.
// On the node that began it as the owner, no other node is asked: what that may
// miss, a pause after any read would miss too, and a Wake that it misses still counts.
func (a *Attempt) Read(ctx context.Context, q Query) (view View, err error) {
	g, partition := a.grid, a.ID.Partition
	if g.node.Route(partition) == g.self.Value().ID {
		var reply writer
		err := g.machine.replicas[partition].asOwner(func(l *ledger) {
			if l.position.Term == a.task.term {
				reply = l.answerQuery(q.encode())
			}
		})
		if err == nil && reply != nil {
			err = guard(func() { view = decodeView(partition, reader(reply)) })
			return view, err
		}
	}
	return g.Read(ctx, partition, q)
}

// ShouldYield reports whether a long job should return Continue at its next
// chance: the node is leaving or no longer the owner, or others need the worker.
func (a *Attempt) ShouldYield() bool {
	s := a.grid.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leaving || s.desk(a.ID.Partition).term != a.task.term || (s.isolation.quiet && !a.task.alone) {
		return true
	}
	if s.pool.running < a.grid.config.Workers || a.grid.clock()-a.began < timeSlice {
		return false
	}
	for _, d := range s.desks {
		if d.outlook.runnable > 0 {
			return true
		}
	}
	return false
}

// attempt runs a task's handler, and returns what is to be committed.
func (g *Grid) attempt(ctx context.Context, t *task, began time.Duration) (next Next, _ *Change) {
	a := &Attempt{
		ID: t.id, Number: int(t.attempts), Fence: t.fence, Term: t.term + t.termOffset, Node: g.self.Value().Name,
		grid: g, task: t, began: began,
	}
	if err := guard(func() { a.Job = decodeJob(t.body, t.flags, t.maxAttempts) }); err != nil {
		return Fail(err), nil
	}
	// The body is the store's memory, and the handler may write to its payload.
	a.Payload = bytes.Clone(a.Payload)
	t.kind = g.kinds[a.Kind]
	if g.config.Tracer != nil {
		var span trace.Span
		ctx, span = g.startSpan(ctx, a)
		defer func() { endSpan(span, next.step) }()
	}
	backoff := a.Backoff
	if a.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, a.Timeout, fmt.Errorf("timed out after %v", a.Timeout))
		defer cancel()
	}

	outcome, err := g.handle(ctx, a)
	if err != nil {
		return g.afterError(ctx, err, t, backoff), nil
	}
	next = outcome.Next
	if next.step == stepRetry && next.until.IsZero() {
		next.until = g.retryTime(backoff, t.attempts)
	}
	if len(next.note) > MaxResultBytes {
		return Fail(tooLarge("the result", len(next.note), MaxResultBytes)), nil
	}
	if outcome.empty() {
		return next, nil
	}
	change := outcome.Change
	if err := g.validateChange(&change); err != nil {
		return Fail(err), nil
	}
	return next, &change
}

func (g *Grid) handle(ctx context.Context, a *Attempt) (outcome Outcome, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			g.config.Logger.Error("a job's handler panicked", "job", a.ID.String(), "kind", a.Kind, "partition", a.ID.Partition, a.Trace.LogAttr(),
				"panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if a.task.kind == nil {
		return outcome, fmt.Errorf("node %s has no handler for kind %q", a.Node, a.Kind)
	}
	return a.task.kind.handler(ctx, a)
}

// afterError names the interruption behind a handler's error, if there was one.
func (g *Grid) afterError(ctx context.Context, err error, t *task, backoff time.Duration) Next {
	cause := context.Cause(ctx)
	if cause != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) {
		err = cause
	}
	if errors.Is(cause, errLeaving) || errors.Is(cause, errLeaseLost) {
		// The job is not at fault, so another node may try at once.
		return Retry(err)
	}
	return RetryAt(err, g.retryTime(backoff, t.attempts))
}

// retryTime is when to try again after the given number of failures: a doubling
// wait, and up to a quarter more so that jobs that failed together spread out.
func (g *Grid) retryTime(backoff time.Duration, failures uint32) time.Time {
	const longest = 100 * 365 * 24 * time.Hour
	wait := min(backoff, longest)
	for i := uint32(1); i < failures && wait < maxBackoff; i++ {
		wait = min(2*wait, maxBackoff)
	}
	return g.Now().Add(wait + rand.N(wait/4+1))
}
