package feeds

import (
	"errors"
	"testing"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

var errDown = errors.New("connection refused")

func TestAnOutageCostsNoRequestAndHoldsUpNoOtherTarget(t *testing.T) {
	t.Parallel()
	c, source := startCluster(t, 1), serveAPI(t, 50)
	c.sink.fail(errDown)
	id := c.run(source.source(), toBoth)
	f := c.until(id, func(f api.Feed) bool { return f.Targets[0].Error != nil && f.Targets[1].State == "succeeded" })
	equal(t, "the file", c.read("out.jsonl"), linesOf(150))
	equal(t, "state", f.State, "running")
	equal(t, "counts", f.Records, api.RecordCounts{Read: 150, Pending: 150})
	equal(t, "the sink's error", *f.Targets[0].Error, errDown.Error())

	c.crash(0)
	c.Restart(0)
	c.sink.fail(nil)
	equal(t, "counts", c.ends(id, "succeeded").Records, api.RecordCounts{Read: 150, Delivered: 150})
	equal(t, "the sink", c.sink.received(), linesOf(150))
	equal(t, "requests", source.requests.Load(), 50)
	c.holdsNoBlocks(id)
}

func TestATargetThatFailsTheFeedIsResumedWithoutReadingAgain(t *testing.T) {
	t.Parallel()
	for text, failure := range map[string]error{
		"target 1 (sink): still failing after 100ms: connection refused": errDown,
		"target 1 (sink): connection refused":                            pipeline.Permanent(errDown),
	} {
		c, source := startCluster(t, 1, func(cfg *Config) { cfg.TargetPatience = 100 * time.Millisecond }), serveAPI(t, 20)
		c.sink.fail(failure)
		id := c.run(source.source(), toBoth)
		equal(t, "the sink's state", c.ends(id, "failed", text).Targets[0].State, "failed")

		c.sink.fail(nil)
		c.retry(id, api.FeedRetry{})
		c.ends(id, "succeeded")
		equal(t, "the sink", c.sink.received(), linesOf(60))
		equal(t, "the file", c.read("out.jsonl"), linesOf(60))
		equal(t, "requests", source.requests.Load(), 20)
	}
}

func TestTheCascadeWaitsAtTheBoundWithoutAWorker(t *testing.T) {
	t.Parallel()
	const bound = 400
	c, source := startCluster(t, 1, func(cfg *Config) { cfg.MaxUndelivered = bound }), serveAPI(t, 40)
	c.sink.fail(errDown)
	id := c.run(source.source(), toSink)
	var paused *feed
	c.until(id, func(api.Feed) bool {
		paused = must(c.service().find(c.ctx(), id))
		return paused.cascade.Paused && paused.job.State == grid.Queued
	})
	onePage := paused.undelivered/paused.cascade.Pages + 1
	equal(t, "within a page of the bound", paused.undelivered >= bound && paused.undelivered < bound+2*onePage, true)
	equal(t, "requests", source.requests.Load(), paused.cascade.Pages)

	c.sink.fail(nil)
	equal(t, "requests charged", c.ends(id, "succeeded").Requests, 40)
	equal(t, "the sink", c.sink.received(), linesOf(120))
}

func TestARefusalByTheDestinationIsAViolation(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	c.sink.with(func() { c.sink.refuses = `{"id":2}` + "\n" })
	c.write("in.csv", csvOf(3))
	id := c.run(fromCSV, toSink, "limits: {max_violations: 0}")
	equal(t, "counts", c.ends(id, "failed", "max_violations").Records, api.RecordCounts{Read: 3, Rejected: 1, Delivered: 2})
	v := c.violations(id, 10)[0]
	equal(t, "record", string(v.Record), `{"id":2}`)
	equal(t, "target", v.Target, 1)
	c.sink.with(func() { equal(t, "finished", c.sink.finished, 0) })
}

func TestCancelAbortsTargetsAndFreesBlocks(t *testing.T) {
	t.Parallel()
	for state, hindrance := range map[string]intercept{"running": stall(4, 1), "failed": answer(4, 1, 404)} {
		t.Run(state, func(t *testing.T) {
			c, source := startCluster(t, 1), serveAPI(t, 9, hindrance)
			c.sink.fail(errDown)
			id := c.run(source.source(), toBoth)
			c.until(id, func(f api.Feed) bool { return f.State == state && f.Targets[1].Records.Delivered == 9 })
			equal(t, "a part file exists", c.files() != "", true)

			equal(t, "state", must(c.service().Cancel(c.ctx(), id)).State, "cancelled")
			equal(t, "files", c.files(), "")
			c.sink.with(func() { equal(t, "aborted", c.sink.aborted, 1) })
			c.holdsNoBlocks(id)
			counts := must(c.Grid(0).Counts(c.ctx()))
			equal(t, "unfinished jobs", counts.Queued+counts.Running+counts.Failed, 0)

			equal(t, "state after another cancel", must(c.service().Cancel(c.ctx(), id)).State, "cancelled")
			_, err := c.service().Retry(c.ctx(), id, api.FeedRetry{})
			refused(t, err, grid.ErrState, "is cancelled")
		})
	}
}
