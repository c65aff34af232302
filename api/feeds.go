package api

import (
	"encoding/json"
	"time"
)

// Pipeline is one version of a stored definition.
type Pipeline struct {
	Name       string    `json:"name"`
	Version    int       `json:"version" doc:"Counts from 1. Storing the same text again makes no new version."`
	Definition string    `json:"definition,omitzero" doc:"The YAML text as it was sent. Lists leave it out."`
	UpdatedAt  time.Time `json:"updated_at"`
	Schedule   *Schedule `json:"schedule,omitzero"`

	Description string     `json:"description,omitzero"`
	Source      string     `json:"source,omitzero" doc:"The kind of its source, such as http or push."`
	Params      []Param    `json:"params,omitzero"`
	Runs        []Feed     `json:"runs,omitzero" doc:"With ?runs=, its last feeds, newest first. Parts and replays are left out."`
	Watermark   *Watermark `json:"watermark,omitzero" doc:"With ?runs=, that of the last run's params, if the pipeline is incremental."`
}

// Param is a param that a pipeline declares.
type Param struct {
	Name        string          `json:"name"`
	Type        string          `json:"type,omitzero"`
	Default     json.RawMessage `json:"default,omitzero"`
	Required    bool            `json:"required"`
	Description string          `json:"description,omitzero"`
}

// FeedRequest starts a feed.
type FeedRequest struct {
	Pipeline      string `json:"pipeline" minLength:"1"`
	Params        Params `json:"params,omitzero"`
	PartitionCode string `json:"partition_code,omitzero" doc:"Replaces the pipeline's own. The code none lifts it."`
	From          string `json:"from,omitzero" doc:"Makes the feed a backfill, from this value of the incremental field."`
	To            string `json:"to,omitzero" doc:"Makes the feed a backfill, which stops before this value."`
}

// FeedRetry resumes a failed feed.
type FeedRetry struct {
	MaxRequests int64 `json:"max_requests,omitzero" minimum:"0" doc:"A higher cap on the source requests of the whole feed."`
	Force       bool  `json:"force,omitzero" doc:"Resume even though a later feed of the same partition code has run."`
}

// Feed is one run of a pipeline, as it stands.
type Feed struct {
	ID            string       `json:"id"`
	Pipeline      string       `json:"pipeline"`
	Version       int          `json:"version" doc:"The version of the pipeline that the feed began with."`
	Params        Params       `json:"params"`
	State         string       `json:"state" enum:"queued,running,succeeded,failed,cancelled"`
	Partition     int          `json:"partition"`
	PartitionCode string       `json:"partition_code"`
	Node          string       `json:"node" doc:"The node that runs the feed, or last did."`
	Pages         int64        `json:"pages" doc:"Pages committed."`
	Requests      int64        `json:"requests" doc:"Source requests charged to max_requests."`
	MaxRequests   int64        `json:"max_requests"`
	Records       RecordCounts `json:"records"`
	Targets       []FeedTarget `json:"targets"`
	Violations    []RuleCount  `json:"violations" doc:"The stored violations by rule, most frequent first."`
	Parent        string       `json:"parent,omitzero" doc:"The feed that waits for this one."`
	Part          int          `json:"part,omitzero" doc:"Which part of a split feed this is, from 1."`
	Children      *Children    `json:"children,omitzero"`
	Window        *Window      `json:"window,omitzero"`
	ReplayOf      string       `json:"replay_of,omitzero" doc:"The feed whose violations this one replays."`
	ReplayedBy    string       `json:"replayed_by,omitzero" doc:"The replay of this feed's violations, until it has succeeded or been cancelled."`
	Progress      *Progress    `json:"progress,omitzero" doc:"Present if the source knows its size."`
	Warnings      []string     `json:"warnings,omitzero" doc:"Fields that the definition names and no record had."`
	Error         *string      `json:"error" doc:"Why the feed failed, or why it is being retried."`
	CreatedAt     time.Time    `json:"created_at"`
	StartedAt     *time.Time   `json:"started_at"`
	EndedAt       *time.Time   `json:"ended_at"`
}

// RecordCounts accounts for every record: read + added = filtered +
// rejected + pending + delivered.
type RecordCounts struct {
	Read      int64 `json:"read"`
	Added     int64 `json:"added,omitzero" doc:"What explode made, beyond one record for each that was read."`
	Filtered  int64 `json:"filtered"`
	Rejected  int64 `json:"rejected"`
	Pending   int64 `json:"pending"`
	Delivered int64 `json:"delivered"`
}

// FeedTarget is the delivery of a feed to one of its targets.
type FeedTarget struct {
	Kind     string       `json:"kind"`
	Location string       `json:"location,omitzero" doc:"Where the records go, such as the path of a file."`
	State    string       `json:"state" enum:"queued,running,succeeded,failed,cancelled"`
	Records  RecordCounts `json:"records" doc:"Here read is what the pipeline's steps passed on."`
	Error    *string      `json:"error"`
}

// Progress is how much of its source a feed has committed, in the source's own
// unit: bytes for a file.
type Progress struct {
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
}

// RuleCount is how many stored violations one rule has.
type RuleCount struct {
	Rule  string `json:"rule"`
	Count int64  `json:"count"`
}

// Violation is a record that broke the schema or a rule, or that a target refused.
type Violation struct {
	ID       string          `json:"id"`
	Rule     string          `json:"rule"`
	Field    string          `json:"field"`
	Message  string          `json:"message"`
	Position Position        `json:"position"`
	Target   int             `json:"target,omitzero" doc:"The target that rejected the record, from 1."`
	Record   json.RawMessage `json:"record" doc:"The record as the source gave it."`
}

// Position is where in its source a record was read.
type Position struct {
	File string `json:"file,omitzero"`
	Page int64  `json:"page,omitzero"`
	Row  int64  `json:"row"`
}
