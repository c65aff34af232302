package api

import (
	"encoding/json"
	"time"
)

// JobRequest is a job to submit. Only Kind is required.
type JobRequest struct {
	Kind           string          `json:"kind" doc:"http, noop, or a kind that an embedding program registered."`
	Payload        json.RawMessage `json:"payload,omitzero" doc:"Any JSON value, handed to the kind's handler."`
	PartitionCode  string          `json:"partition_code,omitzero" doc:"Jobs that share a code run one at a time, in the order accepted."`
	MaxAttempts    int             `json:"max_attempts,omitzero" doc:"How often the job may start, crashes included."`
	Backoff        Duration        `json:"backoff,omitzero" example:"1s" doc:"The wait after the first failure. It doubles with each further one."`
	Hold           bool            `json:"hold,omitzero" doc:"If the job fails for good, its code waits for a retry or a cancel."`
	RunAt          time.Time       `json:"run_at,omitzero" doc:"Do not start before this time."`
	Timeout        Duration        `json:"timeout,omitzero" example:"5m" doc:"The bound on one attempt."`
	IdempotencyKey string          `json:"idempotency_key,omitzero" doc:"A repeat with the same key and code returns the first job."`
	Traceparent    string          `json:"traceparent,omitzero" doc:"The trace that the job belongs to, if not its request's: a W3C traceparent, then optionally a space and a tracestate."`
}

// JobKeyPrefix comes before a job's IdempotencyKey in the grid. Without a code,
// the two together pick the job's partition.
const JobKeyPrefix = "job/"

// Job is a job as it stands.
type Job struct {
	ID            string          `json:"id"`
	Kind          string          `json:"kind"`
	State         string          `json:"state" enum:"queued,running,succeeded,failed,cancelled"`
	Partition     int             `json:"partition"`
	PartitionCode Text            `json:"partition_code" nullable:"true"`
	Node          Text            `json:"node" nullable:"true" doc:"The name of the node that runs the job, or last did."`
	Feed          string          `json:"feed,omitzero" doc:"The feed that the job carries, if it is one of a feed's."`
	Attempts      int             `json:"attempts"`
	Result        json.RawMessage `json:"result" doc:"What the handler returned, or null."`
	Error         Text            `json:"error" nullable:"true" doc:"Why the last attempt failed."`
	CreatedAt     time.Time       `json:"created_at,omitzero"`
	DueAt         time.Time       `json:"due_at,omitzero" doc:"When a delayed job may next start."`
	EndedAt       time.Time       `json:"ended_at,omitzero"`
}

// Batch is many jobs in one request.
type Batch struct {
	Jobs []JobRequest `json:"jobs" nullable:"false"`
}

// BatchReply answers a Batch, in its order.
type BatchReply struct {
	Items []Receipt `json:"items" nullable:"false"`
}

// Receipt has either the id of an accepted job, or why it was refused.
type Receipt struct {
	ID     string `json:"id,omitzero"`
	Repeat bool   `json:"repeat,omitzero" doc:"The job's own idempotency_key had been used, and the id is the first job's."`
	Error  string `json:"error,omitzero"`
	Status int    `json:"status,omitzero" doc:"With an error, what the job alone would have got. Send 429 and 503 again later."`
}

// Stats are counts over the whole cluster.
type Stats struct {
	Jobs     JobCounts `json:"jobs"`
	Runnable int64     `json:"runnable" doc:"The queued jobs that wait only for a worker."`
	Accepted int64     `json:"accepted" doc:"All jobs ever accepted. Retention does not lower it."`
}

// JobCounts are the jobs in each state. Jobs past their retention are not counted.
type JobCounts struct {
	Queued    int64 `json:"queued"`
	Running   int64 `json:"running"`
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
}
