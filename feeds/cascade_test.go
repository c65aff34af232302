package feeds

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

func TestACrashRepeatsOnlyThePageInFlight(t *testing.T) {
	t.Parallel()
	c, source := startCluster(t, 3), serveAPI(t, 1000, stall(500, 1))
	id := c.run(source.source(), toFile)
	c.crash(receive(t, source.stalled))

	f := c.ends(id, "succeeded")
	equal(t, "requests sent", source.requests.Load(), 1001)
	equal(t, "requests charged", f.Requests, 1001)
	equal(t, "pages", f.Pages, 1000)
	equal(t, "counts", f.Records, api.RecordCounts{Read: 3000, Delivered: 3000})
	equal(t, "output", c.read("out.jsonl"), linesOf(3000))
	equal(t, "files", c.files(), "out.jsonl")
	c.holdsNoBlocks(id)
}

func TestCrashesUseUpThePagesAttempts(t *testing.T) {
	t.Parallel()
	c, source := startCluster(t, 3), serveAPI(t, 2, stall(1, 3))
	id := c.run(source.source(), toFile, "limits: {max_attempts: 3}")
	for range 3 {
		node := receive(t, source.stalled)
		c.crash(node)
		c.Restart(node)
	}
	c.ends(id, "failed", "crashed")
	equal(t, "requests", source.requests.Load(), 3)
	c.until(id, func(api.Feed) bool {
		jobs := must(c.service().grid.Counts(c.ctx()))
		return jobs.Queued+jobs.Running == 0
	})

	c.retry(id, api.FeedRetry{})
	c.ends(id, "succeeded")
	equal(t, "output", c.read("out.jsonl"), linesOf(6))
}

func TestACrashCannotGetPastMaxRequests(t *testing.T) {
	t.Parallel()
	c, source := startCluster(t, 1), serveAPI(t, 10, stall(4, 1))
	id := c.run(source.source(), toFile, "limits: {max_requests: 6}")
	c.crash(receive(t, source.stalled))
	c.Restart(0)
	equal(t, "pages", c.ends(id, "failed", "max_requests").Pages, 5)
	equal(t, "requests", source.requests.Load(), 6)

	c.retry(id, api.FeedRetry{})
	c.ends(id, "failed", "max_requests")
	equal(t, "requests after a plain retry", source.requests.Load(), 6)

	c.retry(id, api.FeedRetry{MaxRequests: 11})
	c.ends(id, "succeeded")
	equal(t, "requests", source.requests.Load(), 11)
	equal(t, "output", c.read("out.jsonl"), linesOf(30))
}

func TestAFailedFeedResumesAtTheFailedPage(t *testing.T) {
	t.Parallel()
	c, source := startCluster(t, 1), serveAPI(t, 4, answer(2, 1, 500), answer(3, 2, 500))
	id := c.run(source.source(), toSink, "limits: {max_attempts: 2}")
	f := c.ends(id, "failed", "page 3", "500")
	equal(t, "requests, with two tries for each page", source.requests.Load(), 5)
	equal(t, "counts", f.Records, api.RecordCounts{Read: 6, Delivered: 6})
	for _, row := range c.stored("") {
		equal(t, "a secret in "+row.Key, strings.Contains(string(row.Value), secretToken), false)
	}

	c.retry(id, api.FeedRetry{})
	equal(t, "error", c.ends(id, "succeeded").Error, nil)
	equal(t, "requests", source.requests.Load(), 7)
	equal(t, "output", c.sink.received(), linesOf(12))
}

func TestAPermanentErrorIsNotRetried(t *testing.T) {
	t.Parallel()
	c, source := startCluster(t, 1), serveAPI(t, 3, answer(2, 9, http.StatusNotFound))
	c.ends(c.run(source.source(), toFile), "failed", "page 2", "404")
	equal(t, "requests", source.requests.Load(), 2)
}

func TestBeingToldToWaitSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	c, source := startCluster(t, 1), serveAPI(t, 3, answer(2, 1, http.StatusTooManyRequests, "Retry-After", "1"))
	began := time.Now()
	c.ends(c.run(source.source(), toFile, "limits: {max_attempts: 1}"), "succeeded")
	equal(t, "requests", source.requests.Load(), 4)
	equal(t, "waited", time.Since(began) >= time.Second, true)
}

func TestAWaitThatIsOverAtOnceForgivesNoEarlierTry(t *testing.T) {
	t.Parallel()
	// With the grid's date ahead, each wait has passed by the time that it is stored.
	c := startClusterWith(t, 1, grid.Config{Now: func() time.Time { return time.Now().Add(time.Minute) }})
	var failures atomic.Int32
	var restarted atomic.Bool
	waiting := make(chan struct{})
	source := serveAPI(t, 2, func(_ *pagedAPI, w http.ResponseWriter, _ *http.Request, page, try int) bool {
		if page == 2 && try == 2 {
			close(waiting)
		}
		if page == 2 && (try == 1 || restarted.Load()) {
			failures.Add(1)
			w.WriteHeader(http.StatusInternalServerError)
		} else if page == 2 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return page == 2
	})
	id := c.run(source.source(), toFile, "limits: {max_attempts: 2}")
	receive(t, waiting)
	c.Grid(0).Drain(t.Context())
	c.crash(0)
	restarted.Store(true)
	c.Restart(0)
	c.ends(id, "failed", "page 2", "500")
	equal(t, "failed tries", failures.Load(), 2)
}

func TestALeavingNodeRepeatsNoRequest(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	reached, drained := make(chan struct{}), make(chan struct{})
	source := serveAPI(t, 1500, func(_ *pagedAPI, _ http.ResponseWriter, _ *http.Request, page, try int) bool {
		if page == 5 && try == 1 {
			close(reached)
		}
		return false
	})
	id := c.run(source.source(), toFile)
	receive(t, reached)
	go func() {
		defer close(drained)
		c.Grid(0).Drain(context.Background())
	}()
	receive(t, drained)
	equal(t, "stopped early", c.feed(id).Pages < 1500, true)
	c.crash(0)
	c.Restart(0)

	equal(t, "requests charged", c.ends(id, "succeeded").Requests, 1500)
	equal(t, "requests sent", source.requests.Load(), 1500)
	equal(t, "output", c.read("out.jsonl"), linesOf(4500))
}

func TestTheTimeoutEndsAFeedWhereverItWaits(t *testing.T) {
	t.Parallel()
	for name, hindrance := range map[string]intercept{
		"in a request":   stall(1, 99),
		"told to wait":   answer(1, 99, http.StatusTooManyRequests, "Retry-After", "3000"),
		"asked to retry": answer(1, 99, http.StatusServiceUnavailable, "Retry-After", "3000"),
	} {
		t.Run(name, func(t *testing.T) {
			c, source := startCluster(t, 1), serveAPI(t, 2, hindrance)
			c.ends(c.run(source.source(), toFile, "limits: {timeout: 200ms}"), "failed", "limits.timeout")
		})
	}
}

func TestFeedsOfOneCodeDoNotOverlap(t *testing.T) {
	t.Parallel()
	c, source := startCluster(t, 1), serveAPI(t, 2, stall(2, 1))
	first := c.run(source.source(), toSink)
	receive(t, source.stalled)
	second := c.submit()
	equal(t, "the second's state", c.feed(second).State, "queued")
	equal(t, "the first's state", c.feed(first).State, "running")
	must(c.service().Cancel(c.ctx(), first))
	c.ends(second, "succeeded")
}

func TestManyFeedsShareOneWorker(t *testing.T) {
	t.Parallel()
	const feeds, pages = 30, 10
	c, source := startClusterWith(t, 1, grid.Config{Workers: 1}, func(cfg *Config) { cfg.MaxUndelivered = 200 }), serveAPI(t, pages)
	c.apply(source.source(), "partition_code: none", `targets: [{file: {path: "${feed.id}.jsonl"}}]`)
	var ids []string
	for range feeds {
		ids = append(ids, c.submit())
	}
	for _, id := range ids {
		equal(t, "requests charged", c.ends(id, "succeeded").Requests, pages)
		equal(t, "output", c.read(id+".jsonl"), linesOf(pages*perPage))
	}
	equal(t, "requests sent", source.requests.Load(), feeds*pages)
}
