package feeds

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/gridnode/gridnode/api"
)

// replies answers the first tries of a page with a body.
func replies(at, tries int, body string) intercept {
	return func(_ *pagedAPI, w http.ResponseWriter, _ *http.Request, page, try int) bool {
		if page == at && try <= tries {
			fmt.Fprint(w, body)
		}
		return page == at && try <= tries
	}
}

func TestWhatAFeedMakesOfATroubledPage(t *testing.T) {
	c := startCluster(t, 1)
	for _, test := range []struct {
		name     string
		second   intercept
		fails    string
		requests int64 // in the end, after a retry if it fails
	}{
		{"an empty page is not the end", replies(2, 1, `{"data":[],"next":3}`), "", 3},
		{"a cursor that repeats", replies(2, 1, `{"data":[{"id":1}],"next":2}`), "cursor", 4},
		{"an error in a 200", replies(2, 2, `{"error":"busy"}`), "$.data", 5},
		{"a page of HTML", replies(2, 2, `<html>Sign in</html>`), "Sign in", 5},
		{"a wait without end", answer(2, 1, 429, "Retry-After", "8000000000"), "wait", 4},
	} {
		t.Run(test.name, func(t *testing.T) {
			c.t = t
			source := serveAPI(t, 3, test.second)
			id := c.run(source.source(), toFile, "limits: {max_attempts: 2}")
			if test.fails != "" {
				c.ends(id, "failed", "page 2", test.fails)
				c.retry(id, api.FeedRetry{})
			}
			equal(t, "pages", c.ends(id, "succeeded").Pages, 3)
			equal(t, "requests", source.requests.Load(), test.requests)
		})
	}
}

func TestNoRequestComesBeforeTheDateInRetryAfter(t *testing.T) {
	until := time.Now().Add(2 * time.Second).Truncate(time.Second)
	source := serveAPI(t, 1, answer(1, 1, 429, "Retry-After", until.UTC().Format(http.TimeFormat)))
	c := startCluster(t, 1)
	f := c.ends(c.run(source.source(), toFile, "limits: {max_attempts: 1}"), "succeeded")
	equal(t, "waited", f.EndedAt.Before(until), false)
	equal(t, "requests", source.requests.Load(), 2)
}

func TestLongNumericCursorSurvivesARestart(t *testing.T) {
	const cursor = 9007199254740993
	source := serveAPI(t, 1, replies(1, 1, fmt.Sprintf(`{"data":[{"id":1}],"next":%d}`, cursor)), stall(cursor, 1), replies(cursor, 2, `{"data":[{"id":2}]}`))
	c := startCluster(t, 1)
	id := c.run(source.source(), toFile)
	c.Kill(receive(t, source.stalled))
	c.Restart(0)
	c.ends(id, "succeeded")
	equal(t, "records", c.read("out.jsonl"), linesOf(2))
}
