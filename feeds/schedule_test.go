package feeds

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

// timed is a cluster whose schedules follow a clock that the test sets.
type timed struct {
	*cluster
	now atomic.Int64
}

func startTimed(t *testing.T, nodes int, at string) *timed {
	c := &timed{}
	c.set(at)
	c.cluster = startCluster(t, nodes, func(cfg *Config) { cfg.Now = func() time.Time { return time.Unix(c.now.Load(), 0) } })
	return c
}

func (c *timed) set(at string) { c.now.Store(must(time.Parse("2006 15:04", "2027 "+at)).Unix()) }

// pass sets the clock, and ends the schedule's wait as the real time would.
func (c *timed) pass(to string) {
	c.set(to)
	must(c.service().grid.Commit(c.ctx(), c.home(), arm(grid.Change{}, "p", false)))
}

func (c *timed) home() int { return must(c.service().grid.Place(c.ctx(), pipelinePrefix+"p", "")) }

// ticks waits until the schedule has acted on every tick before this one, and returns its last feed.
func (c *timed) ticks(next string) (last string) {
	c.t.Helper()
	c.eventually("the tick at "+next, func() bool {
		t := must(c.service().readTimetable(c.ctx(), "p"))
		last = string(t.Last)
		return t.Due.Format("15:04") == next && t.Owed == nil
	})
	return last
}

func (c *cluster) eventually(what string, met func() bool) {
	c.t.Helper()
	for tick, deadline := time.Tick(5*time.Millisecond), time.After(patience); !met(); {
		select {
		case <-tick:
		case <-deadline:
			c.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func TestTicksMissedWhileDownMakeOneFeed(t *testing.T) {
	c := startTimed(t, 1, "09:50")
	c.apply(serveAPI(t, 1).source(), toSink, "schedule: {cron: '@hourly'}")
	c.Kill(0)
	c.set("13:10")
	c.Restart(0)
	c.pass("13:10")
	c.ends(c.ticks("14:00"), "succeeded")
	equal(t, "feeds", len(c.list(Filter{})), 1)
}

func TestTickThatTwoOwnersSeeMakesOneFeed(t *testing.T) {
	c := startTimed(t, 3, "09:59")
	c.apply(serveAPI(t, 1).source(), toSink, "schedule: {cron: '@hourly'}")
	owner := 0
	for c.Node(owner).Self().ID != c.Node(0).Route(c.home()) {
		owner++
	}
	stale := must(c.node(owner).readTimetable(c.ctx(), "p"))
	c.Isolate(owner, true)
	c.via = (owner + 1) % 3
	c.pass("10:00")
	last := c.ticks("11:00")
	c.Isolate(owner, false)

	// The old owner goes on from what it had read: first with the tick, then with the feed that it owed.
	must(stale.tick(c.ctx(), time.Unix(c.now.Load(), 0)))
	if _, err := c.node(owner).grid.Commit(c.ctx(), c.home(), stale.change()); !isConflict(err) {
		t.Fatalf("the old owner's tick gave %v", err)
	}
	stale.Last = feedID(last)
	equal(t, "error", stale.startOwed(c.ctx()), nil)
	c.ends(last, "succeeded")
	equal(t, "feeds", len(c.list(Filter{})), 1)
	equal(t, "records", c.sink.received(), linesOf(perPage))
}

func TestTicksDuringASlowFeedBecomeOneThatStartsFromItsWatermark(t *testing.T) {
	asked, release := make(chan string, 8), make(chan struct{})
	source := serveAPI(t, 1, func(_ *pagedAPI, _ http.ResponseWriter, r *http.Request, _, _ int) bool {
		asked <- r.URL.Query().Get("since")
		select {
		case <-release:
		case <-r.Context().Done():
		}
		return false
	})
	c := startTimed(t, 1, "10:00")
	c.apply(strings.Replace(source.source(), "query: {", `query: {since: "${watermark}", `, 1), "incremental: {field: id}", toSink, "schedule: {cron: '* * * * *'}")
	c.pass("10:01")
	equal(t, "first query", receive(t, asked), "")
	for _, at := range []string{"10:02", "10:03", "10:04"} {
		c.pass(at)
	}
	equal(t, "feeds while the first runs", len(c.list(Filter{})), 1)
	close(release)
	equal(t, "second query", receive(t, asked), "3")
	c.ends(c.ticks("10:05"), "succeeded")
	equal(t, "feeds", len(c.list(Filter{})), 2)
}

func TestTicksResumeAFailedFeedAndBackOff(t *testing.T) {
	source := serveAPI(t, 2, answer(2, 3, 400))
	c := startTimed(t, 1, "10:00")
	c.apply(source.source(), toSink, "schedule: {cron: '* * * * *'}")
	var requests []int64
	for minute := 1; minute <= 8; minute++ {
		c.pass(fmt.Sprintf("10:%02d", minute))
		must(c.service().Feed(c.ctx(), c.ticks(fmt.Sprintf("10:%02d", minute+1)), patience))
		requests = append(requests, source.requests.Load())
	}
	equal(t, "requests after each tick", fmt.Sprint(requests), "[2 3 3 4 4 4 4 5]")
	equal(t, "feeds", len(c.list(Filter{})), 1)
	equal(t, "records", c.sink.received(), linesOf(2*perPage))
}

func TestPauseOutlastsANewVersionAndResumeCatchesNothingUp(t *testing.T) {
	c := startTimed(t, 1, "10:00")
	source := serveAPI(t, 1).source()
	c.apply(source, toSink, "schedule: {cron: '* * * * *'}")
	must(c.service().Pause(c.ctx(), "p"))
	equal(t, "paused", c.apply(source, toSink, "schedule: {cron: '*/5 * * * *'}").Schedule.Paused, true)
	c.pass("10:21")
	equal(t, "next", must(c.service().Resume(c.ctx(), "p")).Schedule.NextAt.Format("15:04"), "10:25")
	c.pass("10:25")
	c.ends(c.ticks("10:30"), "succeeded")
	equal(t, "feeds", len(c.list(Filter{})), 1)
	equal(t, "error", c.service().DeletePipeline(c.ctx(), "p"), nil)
	c.eventually("no job to be left", func() bool {
		counts := must(c.service().grid.Counts(c.ctx()))
		return counts.Queued+counts.Running == 0
	})
}

// serveHook returns the hook's target, and the summaries that it gets.
func serveHook(t *testing.T) (string, chan api.Feed) {
	got := make(chan api.Feed, 16)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var summaries []api.Feed
		if err := json.NewDecoder(r.Body).Decode(&summaries); err != nil || len(summaries) != 1 {
			t.Errorf("the hook got %v, %v", summaries, err)
			return
		}
		got <- summaries[0]
	}))
	t.Cleanup(server.Close)
	return `{http: {url: "` + server.URL + `"}}`, got
}

func TestHooksFollowEachEnd(t *testing.T) {
	hook, got := serveHook(t)
	c := startCluster(t, 1)
	c.write("in.csv", csvOf(1))
	c.applyChild(fromCSV, "targets: [{file: {path: 'after-${params.id}.jsonl'}}]", "on_success: "+hook)
	id := c.run(serveAPI(t, 2, answer(2, 1, 400)).source(), toSink,
		"on_failure: "+hook, "on_success: {feed: {pipeline: child, params: {id: records.delivered}}}")
	c.ends(id, "failed")
	c.retry(id, api.FeedRetry{})
	states := map[string]string{}
	for range 2 {
		summary := receive(t, got)
		states[summary.Pipeline] = summary.State
	}
	equal(t, "summaries", fmt.Sprint(states), "map[child:succeeded p:failed]")
	equal(t, "files", c.files(), "after-6.jsonl in.csv")
}

func TestFailureByCrashesIsAnnounced(t *testing.T) {
	hook, got := serveHook(t)
	source := serveAPI(t, 1, stall(1, 1))
	c := startCluster(t, 3)
	id := c.run(source.source(), toSink, "on_failure: "+hook, "limits: {max_attempts: 1}")
	c.crash(receive(t, source.stalled))
	if summary := receive(t, got); summary.ID != id || !strings.Contains(orZero(summary.Error), "crashed") {
		t.Errorf("the hook got %s", encode(summary))
	}
}
