package grid

import (
	"fmt"
	"time"
)

// Defaults of a Job.
const (
	DefaultMaxAttempts = 5
	DefaultBackoff     = time.Second
)

// Bounds on what callers send.
const (
	MaxCodeBytes    = 1 << 10
	MaxKeyBytes     = 1 << 10
	MaxKindBytes    = 128
	MaxPayloadBytes = 4 << 20
	MaxResultBytes  = 1 << 20
	MaxAttempts     = 1_000_000
	// MaxChangeBytes leaves room below the largest log entry.
	MaxChangeBytes = 48 << 20

	maxErrorBytes    = 8 << 10
	maxStoreKeyBytes = 8 << 10
	// maxBackoff ends the doubling, unless the job's own backoff is longer.
	maxBackoff = 10 * time.Minute
)

// Bounds on unfinished work. A code's is below its partition's, so that one code
// cannot shut the others out.
const (
	defaultCodeBytes      = 512 << 20
	defaultPartitionBytes = 1 << 30
	// jobOverhead is what a job counts toward those bounds beside its body.
	jobOverhead = 32
	// maxSubmittingBytes bounds the submissions that wait on one node for their commit.
	maxSubmittingBytes = 256 << 20
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

func tooLarge(what string, size, limit int) error {
	return invalid("%s has %d bytes, and the limit is %d", what, size, limit)
}

// validate checks a job that is to run on this grid.
func (g *Grid) validate(job *Job) error {
	switch {
	case job.Kind == "":
		return invalid("kind is missing")
	case len(job.Kind) > MaxKindBytes:
		return tooLarge("kind", len(job.Kind), MaxKindBytes)
	case g.kinds[job.Kind] == nil:
		return invalid("no handler is registered for kind %q", job.Kind)
	case len(job.Code) > MaxCodeBytes:
		return tooLarge("the partition code", len(job.Code), MaxCodeBytes)
	case max(len(job.Key), len(job.Notify)) > MaxKeyBytes:
		return tooLarge("the idempotency key", max(len(job.Key), len(job.Notify)), MaxKeyBytes)
	case len(job.Payload) > MaxPayloadBytes:
		return tooLarge("the payload", len(job.Payload), MaxPayloadBytes)
	case job.MaxAttempts < 0 || job.MaxAttempts > MaxAttempts:
		return invalid("max_attempts must be from 1 to %d", MaxAttempts)
	case job.Backoff < 0:
		return invalid("backoff is negative")
	case job.Timeout < 0:
		return invalid("timeout is negative")
	case job.RunAt.Year() > 9999:
		return invalid("run_at is past the year 9999")
	}
	return nil
}

func (g *Grid) validateChange(c *Change) error {
	for i := range c.Enqueue {
		if err := g.validate(&c.Enqueue[i]); err != nil {
			return err
		}
	}
	longest := 0
	for _, check := range c.If {
		longest = max(longest, len(check.Key))
	}
	for _, op := range c.Ops {
		longest = max(longest, len(op.key))
	}
	if longest > maxStoreKeyBytes {
		return tooLarge("a key", longest, maxStoreKeyBytes)
	}
	if size := c.size(); size > MaxChangeBytes {
		return tooLarge("the change", size, MaxChangeBytes)
	}
	return nil
}
