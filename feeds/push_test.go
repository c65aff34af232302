package feeds

import (
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

func (c *cluster) push(key, format string, body io.Reader) (api.Feed, error) {
	return c.service().Push(c.ctx(), api.FeedRequest{Pipeline: "p"}, key, format, body)
}

// bulky is a CSV text of n ids that is too large, even compressed, for one commit.
func bulky(n int) string {
	var text strings.Builder
	for line := range strings.Lines(csvOf(n)) {
		text.WriteString(strings.TrimSpace(line) + "," + rand.Text() + rand.Text() + "\n")
	}
	return text.String()
}

func TestPushesArriveInOrderAndOncePerKey(t *testing.T) {
	c := startCluster(t, 1)
	c.apply("source: {push: {}}", "schema: {id: int}", toSink)
	first := must(c.push("k", "csv", strings.NewReader("\ufeffid\r\n1\r\nx\r\n")))
	equal(t, "repeat", must(c.push("k", "csv", strings.NewReader("id\n1\n"))).ID, first.ID)
	must(c.push("", "json", strings.NewReader(`[{"id":2}]`)))
	c.ends(must(c.push("", "jsonl", strings.NewReader(`{"id":3}`))).ID, "succeeded")
	equal(t, "records", c.sink.received(), linesOf(3))
	equal(t, "counts", c.feed(first.ID).Records, api.RecordCounts{Read: 2, Rejected: 1, Delivered: 1})
	equal(t, "counters", len(c.stored(pushedKey)), 0)
	if _, err := c.service().Submit(c.ctx(), api.FeedRequest{Pipeline: "p"}, ""); !errors.Is(err, grid.ErrInvalid) {
		t.Errorf("a submission without records gave %v", err)
	}
}

func TestLargePushOutlivesTheNodeThatTookIt(t *testing.T) {
	const rows = 100_000
	c := startCluster(t, 3)
	c.apply("source: {push: {}}", "schema: {id: int}", idsToSink)
	f := must(c.push("", "csv", strings.NewReader(bulky(rows))))
	c.crash(0)
	c.ends(f.ID, "succeeded")
	equal(t, "records", c.sink.received(), linesOf(rows))
	c.vanishes(feedID(f.ID).bodyPrefix())
}

func TestPushThatBreaksOffLeavesNothing(t *testing.T) {
	c := startCluster(t, 1)
	c.apply("source: {push: {}}", toSink)
	if _, err := c.push("", "csv", io.MultiReader(strings.NewReader(bulky(60_000)), iotest.ErrReader(io.ErrUnexpectedEOF))); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("got %v", err)
	}
	c.vanishes("feed/")
}

func TestPushesPastTheBoundAreTurnedAway(t *testing.T) {
	c := startCluster(t, 1, func(cfg *Config) { cfg.MaxUndelivered = 1 })
	c.apply("source: {push: {}}", toSink)
	c.sink.fail(errors.New("down"))
	must(c.push("", "csv", strings.NewReader(csvOf(1))))
	if _, err := c.push("", "csv", strings.NewReader(csvOf(1))); !errors.Is(err, grid.ErrFull) {
		t.Errorf("got %v", err)
	}
}

func TestNodesBookTurnsAtAHostOneIntervalApart(t *testing.T) {
	c := startCluster(t, 3)
	first := must(c.node(0).pace(c.ctx(), "a", time.Hour, false))
	equal(t, "another node's turn", must(c.node(1).pace(c.ctx(), "a", time.Hour, true)).Sub(first), time.Hour)
	_, err := c.node(2).pace(c.ctx(), "a", time.Hour, false)
	if wait, ok := errors.AsType[*pipeline.WaitError](err); !ok || wait.Until.Sub(first) < 2*time.Hour-maxBooking {
		t.Errorf("a turn that is far off gave %v", err)
	}
	equal(t, "another host's turn is near", must(c.node(2).pace(c.ctx(), "b", time.Hour, false)).Sub(first) < time.Hour, true)
}
