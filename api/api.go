// Package api holds the types that travel over the REST API. It imports nothing
// else of gridnode, so that clients stay small. The doc tags feed /openapi.json.
package api

import (
	"encoding/json"
	"fmt"
	"time"
)

// The states of jobs and feeds.
const (
	Queued    = "queued"
	Running   = "running"
	Succeeded = "succeeded"
	Failed    = "failed"
	Cancelled = "cancelled"
)

// Ended reports whether a job or feed in that state stays so until someone retries it.
func Ended(state string) bool { return state == Succeeded || state == Failed || state == Cancelled }

// List is one page of a listing.
type List[T any] struct {
	Items []T  `json:"items" nullable:"false"`
	Next  Text `json:"next" nullable:"true" doc:"Send as ?after= for the next page. Null on the last one."`
}

// Text is a string that is null on the wire when it is empty.
type Text string

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) {
	if t == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(t))
}

// Duration is a time.Duration that is written like "1m30s".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf(`%.40q is not a duration such as "500ms", "30s" or "2h"`, text)
	}
	*d = Duration(parsed)
	return nil
}
