package api

import (
	"errors"
	"time"
)

// Problem is an RFC 9457 problem document: the body of every error reply, and
// the error that the Go client returns for one.
type Problem struct {
	Title  string  `json:"title" doc:"The name of the status code."`
	Status int     `json:"status"`
	Detail string  `json:"detail" doc:"The place and the cause, complete in itself."`
	Errors []Fault `json:"errors,omitempty" doc:"Each fault of the request, where it has a place."`
	// RetryAfter is the reply's Retry-After header.
	RetryAfter time.Duration `json:"-"`
}

// Fault is one thing that is wrong with a request.
type Fault struct {
	Location string `json:"location" doc:"Such as body.jobs[3].backoff, query.limit, or FILE:LINE:COLUMN in a pipeline."`
	Message  string `json:"message"`
}

func (p *Problem) Error() string { return p.Detail }

// StatusOf returns the HTTP status of the Problem in err, or 0 if there is none.
func StatusOf(err error) int {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p.Status
	}
	return 0
}
