package feeds

import (
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

func onDemand(cfg *Config) { cfg.OnDemand = true }

func (c *cluster) start(fresh bool) Started {
	return must(c.service().Start(c.ctx(), api.FeedRequest{Pipeline: "p"}, fresh))
}

func TestStartAfterAnInterruption(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fresh     bool
		edit      string
		restarted string
		requests  int64
	}{
		"resumes":            {requests: 6},
		"fresh":              {fresh: true, restarted: "a fresh start was asked for", requests: 8},
		"changed definition": {edit: "concurrency: 2", restarted: "the definition has changed", requests: 8},
	} {
		t.Run(name, func(t *testing.T) {
			c, source := startCluster(t, 1, onDemand), serveAPI(t, 5, stall(3, 1))
			c.apply(source.source(), toFile, "")
			first := c.start(false).Feed.ID
			c.crash(receive(t, source.stalled))
			c.Restart(0)
			c.until(first, func(api.Feed) bool {
				job := must(c.service().find(c.ctx(), first)).job
				return job.State == grid.Queued && !job.DueAt.IsZero()
			})
			equal(t, "requests while parked", source.requests.Load(), 3)

			c.apply(source.source(), toFile, test.edit)
			second := c.start(test.fresh)
			equal(t, "restarted", second.Restarted, test.restarted)
			equal(t, "resumed", second.Resumed, test.restarted == "")
			equal(t, "the same feed", second.Feed.ID == first, second.Resumed)
			c.ends(second.Feed.ID, "succeeded")
			equal(t, "requests", source.requests.Load(), test.requests)
			equal(t, "output", c.read("out.jsonl"), linesOf(15))
			equal(t, "files", c.files(), "out.jsonl")
		})
	}
}

func TestStartResumesAFeedThatTheCrashExhausted(t *testing.T) {
	t.Parallel()
	c, source := startCluster(t, 1, onDemand), serveAPI(t, 3, stall(2, 1))
	c.apply(source.source(), toFile, "limits: {max_attempts: 1}")
	id := c.start(false).Feed.ID
	c.crash(receive(t, source.stalled))
	c.Restart(0)
	equal(t, "resumed", c.start(false).Resumed, true)
	c.ends(id, "succeeded")
	equal(t, "requests", source.requests.Load(), 4)
}

func TestStartAcceptsNoViolationsAndNoticesAChangedSource(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, onDemand)
	c.apply(fromCSV, toFile)
	c.write("in.csv", "id\n"+numbered("x%d\n", 200))
	id := c.start(false).Feed.ID
	c.ends(id, "failed", "all 200")
	equal(t, "resumed", c.start(false).Resumed, true)
	c.ends(id, "failed", "all 200")

	c.write("in.csv", csvOf(200))
	mended := c.start(false)
	equal(t, "restarted", mended.Restarted, "the source has changed")
	c.ends(mended.Feed.ID, "succeeded")
	equal(t, "output", c.read("out.jsonl"), linesOf(200))

	again := c.start(false)
	equal(t, "a run after a success is a plain new feed", again.Resumed || again.Restarted != "", false)
}
