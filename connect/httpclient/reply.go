package httpclient

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// MaxWait is the longest wait that a server may ask for. A longer one is more
	// likely a mistake or a spent quota, which someone should hear of.
	MaxWait = time.Hour
	// minWait keeps a server that always answers "now" from causing a hot loop.
	minWait = 100 * time.Millisecond
)

// Verdict is what a caller should do about a call that did not succeed.
type Verdict uint8

const (
	// Retry spends an attempt and tries again.
	Retry Verdict = iota
	// Wait tries again later and spends no attempt.
	Wait
	// Fail gives up: the same request would get the same answer.
	Fail
)

// Error is a call that did not succeed. Its text is safe to store and show.
type Error struct {
	Verdict Verdict
	// Until is the earliest time for the next try. Wait always has one, and Retry
	// has one if the server named it.
	Until   time.Time
	message string
}

func (e *Error) Error() string { return e.message }

// NotBefore is Until, for callers that do not import this package.
func (e *Error) NotBefore() time.Time { return e.Until }

func (r *Request) failure(verdict Verdict, cause string) *Error {
	return &Error{Verdict: verdict, message: r.describe() + ": " + cause}
}

// Reply is a server's answer, after any redirects.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	// Partial is set if Request.Peek kept only the start of the body.
	Partial bool

	request  Request
	received time.Time
	// refusal says why a redirect was not followed.
	refusal string
	// throttledFor is how long the host has been answering 429.
	throttledFor time.Duration
}

func newReply(req Request, resp *http.Response) *Reply {
	return &Reply{Status: resp.StatusCode, Header: resp.Header, request: req, received: time.Now()}
}

// URL is where the reply came from, for resolving the links in it. It may hold secrets.
func (r *Reply) URL() *url.URL { return r.request.URL }

// Secrets are those of the request, with its credentials.
func (r *Reply) Secrets() Secrets { return r.request.Secrets }

// Err reads the reply by its status: nil for 2xx, and otherwise an *Error. 429
// waits, 408 and 5xx are retried, and the rest fail.
func (r *Reply) Err() error {
	switch {
	case r.Status/100 == 2:
		return nil
	case r.Status == http.StatusTooManyRequests:
		return r.Reject(Wait, time.Time{})
	case r.Status == http.StatusRequestTimeout, r.Status >= 500:
		return r.Reject(Retry, time.Time{})
	}
	return r.Reject(Fail, time.Time{})
}

// Reject turns the reply into an error with the given verdict. A zero until
// means the time that the reply asks for. A wait past MaxWait becomes Fail.
func (r *Reply) Reject(verdict Verdict, until time.Time) *Error {
	cause := strings.TrimSpace(strconv.Itoa(r.Status) + " " + http.StatusText(r.Status))
	if r.refusal != "" {
		cause += ": " + r.refusal
	} else if excerpt := r.Excerpt(); excerpt != "" {
		cause += ": " + excerpt
	}
	if verdict == Fail {
		return r.request.failure(Fail, cause)
	}
	if until.IsZero() {
		until = r.retryAfter()
	}
	if until.IsZero() && verdict == Wait {
		until = r.received.Add(throttleWait(r.throttledFor))
	}
	wait := until.Sub(r.received)
	if wait > MaxWait {
		return r.request.failure(Fail, fmt.Sprintf("%s: it asks for a wait of %.0f seconds, until %s, and the limit is an hour",
			cause, wait.Seconds(), until.UTC().Format(time.RFC3339)))
	}
	failure := r.request.failure(verdict, cause)
	if !until.IsZero() {
		failure.Until = r.received.Add(max(wait, minWait))
	}
	return failure
}

// Unusable is the error for a reply whose content is not what the caller needs.
// The cause must hold no secret.
func (r *Reply) Unusable(verdict Verdict, cause string) *Error {
	return r.request.failure(verdict, cause)
}

// Excerpt is the start of the body, fit for a message.
func (r *Reply) Excerpt() string { return r.request.Secrets.WithQuery(r.URL()).Excerpt(r.Body) }

// retryAfter is the time in the Retry-After header, or zero.
func (r *Reply) retryAfter() time.Time {
	text := r.Header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(text, 64); (err == nil || errors.Is(err, strconv.ErrRange)) && seconds >= 0 {
		return r.received.Add(Seconds(seconds))
	}
	at, err := http.ParseTime(text)
	if err != nil {
		return time.Time{}
	}
	// The date is on the server's clock, which may differ from this one.
	if now, err := http.ParseTime(r.Header.Get("Date")); err == nil {
		return r.received.Add(at.Sub(now))
	}
	return at
}

// Seconds converts a count that a server chose, which may overflow a Duration.
func Seconds(count float64) time.Duration {
	const longest = 9e9
	return time.Duration(max(-longest, min(count, longest)) * float64(time.Second))
}
