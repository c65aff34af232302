package feeds

import (
	"testing"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

func TestRetentionSparesFailedFeedsAndViolations(t *testing.T) {
	t.Parallel()
	c := startClusterWith(t, 1, grid.Config{Retention: 500 * time.Millisecond})
	c.apply(fromCSV, toSink)
	failed := c.ends(c.submit(), "failed", "in.csv").ID
	c.write("in.csv", csvOf(2)+"three\n")
	flawed := c.ends(c.submit(), "succeeded").ID
	c.write("in.csv", csvOf(2))
	clean := must(c.service().Submit(c.ctx(), api.FeedRequest{Pipeline: "p"}, "key")).ID

	c.vanishes(feedID(clean).prefix())
	c.until(flawed, func(api.Feed) bool { return must(c.service().find(c.ctx(), flawed)).job == nil })
	equal(t, "node, with the job pruned", c.ends(flawed, "succeeded").Node, "n1")
	equal(t, "violations", len(c.violations(flawed, 10)), 1)
	c.ends(failed, "failed", "in.csv")

	must(c.service().Dismiss(c.ctx(), flawed))
	must(c.service().Cancel(c.ctx(), failed))
	c.vanishes("feed/")
	c.vanishes("feeds/")
}
