package pipeline

import (
	"context"
	"log/slog"
	"time"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Env is what a feed gives its source, steps and targets.
type Env struct {
	Pipeline string
	FeedID   string
	// Started is when the feed was submitted. It gives ${feed.date} and now().
	Started time.Time
	Params  Params
	// Fields is the pipeline's schema, for a source that finds its header by it.
	Fields []Field

	// Watermark, Until and Part are null where they do not apply. A source sets
	// Cursor on its own copy before it fills in a template.
	Watermark, Until, Part, Cursor record.Value

	// Increment is zero unless the pipeline is incremental. Watermark has the
	// lookback taken off already.
	Increment Increment
	// Whole is the id of the split feed that this one is a part of, if it is.
	Whole string
	// Work is set for a feed that another has started. Unlike FeedID it is the same when a restored
	// cluster starts that feed again, so a target knows repeats by it. WholeWork is that of Whole.
	Work, WholeWork string

	// Replay says that the feed carries only violations of another, to be added to what that wrote.
	Replay bool
	// FilteredOut tells a target that is being sealed that the steps filtered more of its records than
	// were rejected. If it then has none, that is the result of good input.
	FilteredOut bool

	// Lookup opens the file or table of a lookup step.
	Lookup OpenLookup
	// Secret returns the value of ${secrets.name}, or an error if it is not set.
	Secret func(name string) (string, error)
	// FilesRoot is where relative paths start. With Confined, no path may leave it.
	FilesRoot string
	Confined  bool

	// Term is the ownership term of the running attempt. Calls with the same Term
	// run on one node and never overlap; one with an older Term may still be running.
	Term uint64
	// RenewGrant, if set, replaces the encrypted token that the cluster keeps under a name.
	// One call for a name runs at a time.
	RenewGrant func(ctx context.Context, name string, renew func(ctx context.Context, sealed []byte) ([]byte, error)) error

	// Permit must succeed before each request to an HTTP source.
	Permit func(ctx context.Context) error
	// Pace, if set, books a request to a host that may have one per interval from the whole
	// cluster, and returns when to send it. Unless must is set, a long wait is a WaitError.
	Pace   func(ctx context.Context, host string, interval time.Duration, must bool) (time.Time, error)
	Logger *slog.Logger
}
