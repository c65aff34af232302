package gridnode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/feeds"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// Handler runs one attempt of a job, and must return soon after ctx ends. Its
// result is kept as JSON. An error or a panic means another attempt after the
// backoff; Permanent and WaitUntil ask for something else. A job runs at least
// once, so what a handler does must be safe to repeat.
type Handler func(ctx context.Context, attempt *Attempt) (result any, err error)

// Attempt is one start of a job.
type Attempt struct {
	JobID         string
	PartitionCode string
	Payload       json.RawMessage
	// Number counts from 1.
	Number int
	// Fence is higher for each later attempt of the job and of its partition code,
	// so that a store can refuse the writes of a process that was paused.
	Fence uint64
}

// Decode parses the payload into v. Its error is Permanent: the payload will not change.
func (a *Attempt) Decode(v any) error {
	if len(a.Payload) == 0 {
		return Permanent(errors.New("the job has no payload"))
	}
	if err := json.Unmarshal(a.Payload, v); err != nil {
		return Permanent(fmt.Errorf("decode the payload: %w", err))
	}
	return nil
}

// Permanent, returned by a handler, fails the job whatever attempts it has left.
func Permanent(err error) error { return pipeline.Permanent(err) }

// WaitUntil, returned by a handler, runs the job again at that time and spends no
// attempt. The job keeps its place in its partition code and holds no worker.
func WaitUntil(t time.Time) error {
	return pipeline.WaitUntil(t, fmt.Errorf("waiting until %s", t.Format(time.RFC3339)))
}

// Handle registers a job kind. Every node of the cluster must register the same
// ones. It panics if the node has started, or the name is taken.
func (n *Node) Handle(kind string, handler Handler) {
	_, taken := n.kinds[kind]
	switch {
	case n.claimed.Load():
		panic("gridnode: Handle after Start")
	case taken || feeds.OwnsKind(kind):
		panic(fmt.Sprintf("gridnode: the job kind %q is taken", kind))
	case kind == "" || len(kind) > grid.MaxKindBytes:
		panic(fmt.Sprintf("gridnode: a job kind has 1 to %d bytes", grid.MaxKindBytes))
	}
	n.register(kind, func(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
		// The payload is copied because the grid's own is shared with its store.
		attempt := &Attempt{JobID: a.ID.String(), PartitionCode: a.Code, Payload: append([]byte(nil), a.Payload...), Number: a.Number, Fence: a.Fence}
		next, err := nextStep(handler(ctx, attempt))
		return grid.Outcome{Next: next}, err
	}, nil)
}

func nextStep(result any, err error) (grid.Next, error) {
	if wait, ok := errors.AsType[*pipeline.WaitError](err); ok {
		if now := time.Now(); wait.Until.Before(now) {
			return grid.Wait(now), nil // The zero time would wait for ever.
		}
		return grid.Wait(wait.Until), nil
	}
	if pipeline.IsPermanent(err) {
		return grid.Fail(err), nil
	}
	if err != nil || result == nil {
		return grid.Done(nil), err
	}
	encoded, err := json.Marshal(result)
	if err != nil {
		return grid.Fail(fmt.Errorf("encode the result: %w", err)), nil
	}
	return grid.Done(encoded), nil
}

func (n *Node) register(kind string, handler grid.Handler, checkPayload func([]byte) error) {
	n.kinds[kind] = checkPayload
	n.grid.Register(kind, handler)
}

// Job is work to submit. Only Kind is required.
type Job struct {
	Kind string
	// Payload is encoded by encoding/json.
	Payload any
	// PartitionCode makes the jobs that share it run one at a time, in order.
	PartitionCode string
	// IdempotencyKey makes a repeat with the same code return the first job.
	IdempotencyKey string
	// MaxAttempts counts crashes too. It defaults to 5.
	MaxAttempts int
	// Backoff is the wait after the first failure, a second by default. It then doubles.
	Backoff time.Duration
	// Timeout bounds one attempt.
	Timeout time.Duration
	RunAt   time.Time
	// Hold blocks the partition code if the job fails for good, until a retry or cancel.
	Hold bool
}

// Submit returns the job's id once a majority of its replicas has it on disk.
// A refusal is an *api.Problem. Client has batches and all the other calls.
func (n *Node) Submit(ctx context.Context, job Job) (id string, err error) {
	request := api.JobRequest{
		Kind: job.Kind, PartitionCode: job.PartitionCode, IdempotencyKey: job.IdempotencyKey, MaxAttempts: job.MaxAttempts,
		Backoff: api.Duration(job.Backoff), Timeout: api.Duration(job.Timeout), RunAt: job.RunAt, Hold: job.Hold,
	}
	if job.Payload != nil {
		if request.Payload, err = json.Marshal(job.Payload); err != nil {
			return "", fmt.Errorf("encode the payload: %w", err)
		}
	}
	accepted, err := n.client.SubmitJob(ctx, request)
	return accepted.ID, err
}

// JobError is what Wait returns for a job that failed or was cancelled.
type JobError struct{ Job api.Job }

func (e *JobError) Error() string {
	if e.Job.State == api.Cancelled {
		return fmt.Sprintf("job %s was cancelled", e.Job.ID)
	}
	return fmt.Sprintf("job %s failed: %s", e.Job.ID, e.Job.Error)
}

// Wait returns when the job has ended, on whichever node it ran. If it succeeded
// and result is not nil, the handler's result is decoded into that.
func (n *Node) Wait(ctx context.Context, id string, result any) error {
	job, err := n.client.WaitJob(ctx, id)
	switch {
	case err != nil:
		return err
	case job.State != api.Succeeded:
		return &JobError{job}
	case result == nil:
		return nil
	}
	return json.Unmarshal(job.Result, result)
}
