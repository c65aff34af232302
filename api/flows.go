package api

import "time"

// Children counts the child feeds, or the parts, of a feed.
type Children struct {
	Total     int64 `json:"total"`
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed" doc:"Those that failed or were cancelled."`
}

// Window is the values of the incremental field that a feed reads. Null is no bound.
type Window struct {
	From     *string `json:"from"`
	To       *string `json:"to"`
	Backfill bool    `json:"backfill"`
}

// Schedule is where a pipeline's schedule stands.
type Schedule struct {
	Cron     string     `json:"cron"`
	Timezone string     `json:"timezone"`
	Paused   bool       `json:"paused"`
	NextAt   *time.Time `json:"next_at" doc:"The next tick. It is past while a tick waits for the last feed to end."`
	LastFeed string     `json:"last_feed,omitzero"`
	Error    *string    `json:"error" doc:"Why the last tick could not start a feed."`
}

// Watermark is how far an incremental pipeline has read with one set of params.
type Watermark struct {
	Pipeline  string     `json:"pipeline"`
	Params    Params     `json:"params"`
	Field     string     `json:"field,omitzero" doc:"Absent for a pipeline that remembers files."`
	Value     *string    `json:"value" doc:"As the source is given it, before the lookback is taken off."`
	Feed      string     `json:"feed,omitzero" doc:"The feed that last moved it."`
	UpdatedAt *time.Time `json:"updated_at"`
}

// WatermarkValue sets a watermark.
type WatermarkValue struct {
	Value string `json:"value" minLength:"1" doc:"In the field's own format, or an ISO 8601 time."`
}
