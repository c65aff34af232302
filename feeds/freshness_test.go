package feeds

import (
	"testing"
	"time"

	"github.com/gridnode/gridnode/grid"
)

func TestAPipelineIsDueAtTheFirstTickThatHasNotSucceeded(t *testing.T) {
	c := startTimed(t, 1, "09:50")
	source := serveAPI(t, 1, answer(1, 1000, 400)).source()
	wantDue := func(when, want string) {
		t.Helper()
		var found []Freshness
		c.eventually("the pipeline's freshness", func() bool {
			found = c.service().Freshness(c.home())
			return len(found) == 1
		})
		got := "never"
		if due := found[0].Due; !due.IsZero() {
			got = due.UTC().Format("15:04")
		}
		equal(t, "due "+when, got, want)
	}
	succeed := func(ago time.Duration) {
		news := success{"p", c.now.Load() - int64(ago.Seconds())}
		var attempt grid.Attempt
		attempt.Payload = encode(news)
		must(c.service().runSuccess(c.ctx(), &attempt))
	}

	c.apply(source, toSink)
	wantDue("without a schedule", "never")
	c.apply(source, toSink, "schedule: {cron: '@hourly'}")
	c.eventually("the schedule's record", func() bool { return !c.service().Freshness(c.home())[0].Due.IsZero() })
	wantDue("at first", "10:00")
	c.pass("12:10")
	c.ends(c.ticks("13:00"), "failed")
	wantDue("after a failure", "10:00")
	succeed(0)
	wantDue("after a success", "13:00")
	succeed(time.Hour)
	wantDue("after late news of an earlier one", "13:00")
	c.Kill(0)
	c.Restart(0)
	wantDue("after a restart", "13:00")
	must(c.service().Pause(c.ctx(), "p"))
	wantDue("in a pause", "never")
	c.set("15:10")
	must(c.service().Resume(c.ctx(), "p"))
	wantDue("after a pause", "16:00")
	c.set("16:20")
	c.apply(source, toSink, "schedule: {cron: '30 * * * *'}")
	wantDue("after an edit", "16:30")
}
