package httpclient

import (
	"errors"
	"net/http"
	"testing"
	"time"
)

func TestReadingAReply(t *testing.T) {
	now := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	date := func(ahead time.Duration) string { return now.Add(ahead).Format(http.TimeFormat) }
	for _, c := range []struct {
		name             string
		status           int
		retryAfter, date string
		verdict          Verdict
		wait             time.Duration
	}{
		{"a request timeout", 408, "", "", Retry, 0},
		{"a server error", 500, "", "", Retry, 0},
		{"a server that names its return", 503, "7", "", Retry, 7 * time.Second},
		{"a client error", 422, "7", "", Fail, 0},
		{"a redirect to nowhere", 304, "", "", Fail, 0},
		{"seconds", 429, "3", "", Wait, 3 * time.Second},
		{"a fraction", 429, "0.5", "", Wait, 500 * time.Millisecond},
		{"zero", 429, "0", "", Wait, minWait},
		{"a date", 429, date(3 * time.Second), "", Wait, 3 * time.Second},
		{"a date in the past", 429, date(-time.Hour), "", Wait, minWait},
		{"a date on a clock that is ahead", 429, date(5*time.Hour + time.Minute), date(5 * time.Hour), Wait, time.Minute},
		{"an hour", 429, "3600", "", Wait, time.Hour},
		{"over an hour", 429, "3601", "", Fail, 0},
		{"more than a duration holds", 429, "1e999", "", Fail, 0},
		{"a date centuries ahead", 503, "Fri, 31 Dec 9999 23:59:59 GMT", "", Fail, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			reply := Reply{Status: c.status, Header: http.Header{"Retry-After": {c.retryAfter}, "Date": {c.date}},
				received: now, request: request(t, http.MethodGet, "https://shop.example")}
			var want time.Time
			if c.wait > 0 {
				want = now.Add(c.wait)
			}
			if got, _ := errors.AsType[*Error](reply.Err()); got == nil || got.Verdict != c.verdict || !got.NotBefore().Equal(want) {
				t.Errorf("got %#v, want verdict %d until %v", got, c.verdict, want)
			}
		})
	}
}

func TestUnnamedWaitsGrowUntilTheHostRelents(t *testing.T) {
	var hosts throttle
	now := time.Now()
	next := func() time.Duration {
		wait := throttleWait(hosts.observe("a", http.StatusTooManyRequests, now))
		now = now.Add(wait)
		return wait
	}
	for _, least := range []time.Duration{1, 1, 2, 4, 8, 16, 32, 60, 60} {
		if wait := next(); wait < least*time.Second || wait > 75*time.Second {
			t.Fatalf("waited %v, want %d s to 75 s", wait, least)
		}
	}
	hosts.observe("a", http.StatusOK, now)
	if wait := next(); wait > 2*time.Second {
		t.Errorf("waited %v after a success", wait)
	}
}
