package grid

import (
	"time"

	"github.com/gridnode/gridnode/telemetry"
)

// State is where a job stands.
type State uint8

// A job that is delayed, backing off, waiting or behind its code is Queued.
const (
	Queued State = iota + 1
	Running
	Succeeded
	Failed
	Cancelled
)

var stateNames = [...]string{"", "queued", "running", "succeeded", "failed", "cancelled"}

func (s State) String() string { return stateNames[s] }

// Ended reports whether the job will not run again unless someone retries it.
func (s State) Ended() bool { return s >= Succeeded }

// ParseState is the inverse of String.
func ParseState(name string) (State, bool) {
	for s := Queued; s <= Cancelled; s++ {
		if s.String() == name {
			return s, true
		}
	}
	return 0, false
}

// Job is a unit of work as it is submitted.
type Job struct {
	Kind    string
	Payload []byte
	// Code is the partition code. Jobs that share one run in order, one at a time.
	Code string
	// Key makes a repeated submission with the same code return the first job, for
	// as long as that is retained. In a Change it names the job instead, within its
	// partition and whatever its code: see Ref.
	Key string
	// MaxAttempts defaults to DefaultMaxAttempts.
	MaxAttempts int
	// Backoff is the wait after the first failure, and doubles with each further
	// one. It defaults to DefaultBackoff.
	Backoff time.Duration
	// Timeout bounds one attempt. Zero means no bound.
	Timeout time.Duration
	// RunAt delays the first attempt. The job keeps its place in its code.
	RunAt time.Time
	// Hold keeps the code blocked if the job fails for good, until a retry or cancel.
	Hold bool
	// Urgent puts the job ahead of the partition's backlog, and exempts it from the
	// queue bounds. It is for work that accepted work depends on.
	Urgent bool
	// Notify is the Key of a job in the same partition to wake when this one ends.
	Notify string
	// Trace is the span that the spans of its attempts are children of.
	Trace telemetry.Origin

	// followers is how many of the next jobs of a submission the Key stands for too.
	followers int
}

// Status is a job as it stands.
type Status struct {
	Job
	ID       ID
	State    State
	Attempts int
	// Node is the name of the node that runs the job, or last did.
	Node   string
	Result []byte
	// Error is why the last attempt failed.
	Error     string
	CreatedAt time.Time
	EndedAt   time.Time
	// DueAt is when a delayed job becomes runnable, else zero.
	DueAt time.Time
}

// Receipt answers the submission of one job.
type Receipt struct {
	ID ID
	// Repeat is set if the job's Key had been used, and ID is the earlier job.
	Repeat bool
	Err    error
}

// Counts are the jobs in each state. Pruned jobs are no longer counted.
type Counts struct {
	Queued, Running, Succeeded, Failed, Cancelled int64
	// Runnable are the queued jobs that wait only for a worker.
	Runnable int64
	// Accepted counts every job there has been, those past their retention too.
	Accepted int64
}
