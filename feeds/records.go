package feeds

import (
	"encoding/json"
	"fmt"
	"time"

	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/telemetry"
)

// The records in this file are stored as JSON and outlive the program that wrote
// them. Fields may be added, if their zero value means what their absence did.

// pipelineRecord is the newest version of a definition.
type pipelineRecord struct {
	Version   int       `json:"version"`
	Text      []byte    `json:"text"`
	UpdatedAt time.Time `json:"updated_at"`
}

// payload is what the jobs of a feed carry.
type payload struct {
	Feed   feedID `json:"feed"`
	Target int    `json:"target,omitzero"`
	// Pipeline and Part are set for the jobs whose end is counted or logged.
	Pipeline string `json:"pipeline,omitzero"`
	Part     int    `json:"part,omitzero"`
}

// specRecord is a feed as it was submitted.
type specRecord struct {
	Pipeline  string          `json:"pipeline"`
	Version   int             `json:"version"`
	Params    json.RawMessage `json:"params"`
	Code      string          `json:"code,omitzero"`
	Targets   []string        `json:"targets"` // their kinds
	CreatedAt time.Time       `json:"created_at"`
	OnceKey   string          `json:"once_key,omitzero"`
	// Trace is the span in which the feed was created.
	Trace telemetry.Origin `json:"trace,omitzero"`
	// Locations say where each target writes, if it can tell.
	Locations []string `json:"locations,omitzero"`
	// FilesRoot and Fingerprint are those of a feed that Start made: its paths stay
	// relative to its file, and it is resumed only while its source is the same.
	FilesRoot   string `json:"files_root,omitzero"`
	Fingerprint string `json:"fingerprint,omitzero"`
	// Replay is set if the source is another feed's violations.
	Replay *replayRecord `json:"replay,omitzero"`
	// Body is set if the records were pushed.
	Body *bodyRecord `json:"body,omitzero"`

	// Parent waits for this feed, as one of its Brood. Root is the parent that has none,
	// and Ancestors are the codes that they all hold.
	Parent         feedID   `json:"parent,omitzero"`
	ParentPipeline string   `json:"parent_pipeline,omitzero"`
	Brood          broodID  `json:"brood,omitzero"`
	Root           feedID   `json:"root,omitzero"`
	Ancestors      []string `json:"ancestors,omitzero"`
	// Work and WholeWork are those of pipeline.Env.
	Work      string `json:"work,omitzero"`
	WholeWork string `json:"whole_work,omitzero"`
	// Depth counts the feed targets and hooks that led to this feed.
	Depth int `json:"depth,omitzero"`
	// Part counts from 1 in a part of a split feed, which was created at WholeCreatedAt.
	Part           int       `json:"part,omitzero"`
	WholeCreatedAt time.Time `json:"whole_created_at,omitzero"`

	Scheduled bool `json:"scheduled,omitzero"`
	// OnSuccess and OnFailure count the hooks.
	OnSuccess int `json:"on_success,omitzero"`
	OnFailure int `json:"on_failure,omitzero"`
}

// controlRecord is what users have asked of a feed since.
type controlRecord struct {
	// Round counts from 1 and grows each time the feed is resumed.
	Round       int   `json:"round"`
	MaxRequests int64 `json:"max_requests"`
	// Raised says that a retry has raised MaxRequests, and Accepts that the one which opened
	// this round accepted the violations so far. Both are passed on to the children.
	Raised  bool `json:"raised,omitzero"`
	Accepts bool `json:"accepts,omitzero"`
	// Tolerated is how many records had been rejected at the last retry. The
	// limits on violations count from there.
	Tolerated   int64     `json:"tolerated,omitzero"`
	CancelledAt time.Time `json:"cancelled_at,omitzero"`
	// ParentDeadline is when the feed that set this round going runs out of time.
	ParentDeadline time.Time `json:"parent_deadline,omitzero"`
	// Generation names the prefix of the violations. A dismissal starts a new one.
	Generation int        `json:"generation,omitzero"`
	Dismissed  ruleCounts `json:"dismissed,omitzero"` // or replayed
	// Replay is the open replay of the violations, and BrokenReplay one that was cancelled after it had written.
	Replay       feedID `json:"replay,omitzero"`
	BrokenReplay feedID `json:"broken_replay,omitzero"`
}

// cascadeRecord is how far the source has been read and committed.
type cascadeRecord struct {
	// Round is the last one that the feed's job has begun.
	Round     int       `json:"round"`
	StartedAt time.Time `json:"started_at,omitzero"`
	Deadline  time.Time `json:"deadline,omitzero"`

	Cursor    pipeline.Cursor `json:"cursor,omitzero"`
	Pages     int64           `json:"pages,omitzero"`
	Exhausted bool            `json:"exhausted,omitzero"` // the last page is committed
	Done      int64           `json:"done,omitzero"`
	Total     int64           `json:"total,omitzero"`

	// Blocks are numbered from 1. Those up to Blocks are committed; those from
	// there up to Staged belong to a page that is not.
	Blocks uint64 `json:"blocks,omitzero"`
	Staged uint64 `json:"staged,omitzero"`

	Added    int64      `json:"added,omitzero"`
	Read     int64      `json:"read,omitzero"`
	Filtered int64      `json:"filtered,omitzero"`
	Rejected int64      `json:"rejected,omitzero"`
	Accepted int64      `json:"accepted,omitzero"` // given to some target, and rejected for none
	Rules    ruleCounts `json:"rules,omitzero"`
	Outputs  []output   `json:"outputs"` // per target
	Warnings []string   `json:"warnings,omitzero"`

	// Window is nil unless the feed is incremental and has begun to read. Highest is the
	// greatest mark within it, and Fresh counts the records that no earlier feed had read.
	Window    *windowRecord `json:"window,omitzero"`
	Highest   pipeline.Mark `json:"highest,omitzero"`
	HighestAt time.Time     `json:"highest_at,omitzero"` // when it was read
	Fresh     int64         `json:"fresh,omitzero"`

	// Parts read the source of a split feed, whose own counts stay zero until they have all succeeded.
	Parts      []feedID `json:"parts,omitzero"`
	PartsTally tally    `json:"parts_tally,omitzero"`

	// NotBefore is when the source has asked to be called again.
	NotBefore time.Time `json:"not_before,omitzero"`
	// QuietUntil is how long small pages wake no distribution: each must look by itself then.
	QuietUntil time.Time `json:"quiet_until,omitzero"`
	// Paused asks each distribution to wake the feed when it has done what it can.
	Paused bool `json:"paused,omitzero"`
	// Failure is why the source could not be read in this round.
	Failure string `json:"failure,omitzero"`

	// SettledAt is when the feed succeeded, or was cleaned up after a cancel. It
	// and Node stand in for the job, which is pruned sooner than violations are.
	SettledAt time.Time `json:"settled_at,omitzero"`
	Node      string    `json:"node,omitzero"`
}

// output is what the cascade has committed for one target.
type output struct {
	Added    int64  `json:"added,omitzero"`
	Filtered int64  `json:"filtered,omitzero"`
	Rejected int64  `json:"rejected,omitzero"`
	Records  int64  `json:"records,omitzero"`
	Bytes    int64  `json:"bytes,omitzero"`
	Last     uint64 `json:"last,omitzero"` // the number of its last block
}

// targetRecord is how far one target has been delivered to.
type targetRecord struct {
	State    pipeline.State `json:"state,omitzero"`
	Sealed   bool           `json:"sealed,omitzero"`
	Finished bool           `json:"finished,omitzero"`

	// These total the blocks up to Last, as output and cascadeRecord do.
	Last     uint64 `json:"last,omitzero"`
	Records  int64  `json:"records,omitzero"`
	Accepted int64  `json:"accepted,omitzero"`
	Bytes    int64  `json:"bytes,omitzero"`
	// Refused are the violations that the destination itself caused.
	Refused ruleCounts `json:"refused,omitzero"`
	// Ahead is how many of those are in blocks after Last, which it has had in part.
	Ahead int64 `json:"ahead,omitzero"`

	// Children are those of a feed target.
	Children tally `json:"children,omitzero"`

	Outage outage `json:"outage,omitzero"`
}

// outage is an unbroken run of failed calls to a target.
type outage struct {
	Round   int       `json:"round"`
	Since   time.Time `json:"since"`
	Calls   int       `json:"calls"`
	RetryAt time.Time `json:"retry_at"`
	Error   string    `json:"error"`
}

// ruleCounts counts violations by the name of their rule.
type ruleCounts map[string]int64

func (c *ruleCounts) add(rule string, n int64) {
	if *c == nil {
		*c = ruleCounts{}
	}
	(*c)[rule] += n
}

func (c ruleCounts) total() (n int64) {
	for _, count := range c {
		n += count
	}
	return n
}

func encode(record any) []byte {
	data, err := json.Marshal(record)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", record, err))
	}
	return data
}

func put(key string, record any) grid.KeyOp { return grid.Put(key, encode(record)) }

// decode returns the zero record for an absent key.
func decode[T any](data []byte) (record T, err error) {
	if len(data) == 0 {
		return record, nil
	}
	if err := jsonv1.Unmarshal(data, &record); err != nil {
		return record, fmt.Errorf("decode a stored %T: %w", record, err)
	}
	return record, nil
}
