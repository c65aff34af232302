package feeds

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

func refused(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %v with %q", err, kind, text)
	}
}

func TestPipelinesHaveVersionsAndAFeedKeepsItsOwn(t *testing.T) {
	t.Parallel()
	c, source := startCluster(t, 3), serveAPI(t, 2, answer(2, 1, 404))
	first := c.apply(source.source(), toFile)
	equal(t, "version of the same text", c.apply(source.source(), toFile).Version, 1)
	id := c.submit()
	c.ends(id, "failed")

	c.apply(source.source(), "steps: [{filter: id > 99}]", toFile)
	for i := range 3 {
		equal(t, "version", must(c.node(i).Pipeline(c.ctx(), "p")).Version, 2)
	}
	if _, applied, err := c.service().SeedPipeline(c.ctx(), "p.yaml", []byte(first.Definition)); applied || err != nil {
		t.Fatalf("seeding an old version: applied %v, %v", applied, err)
	}
	if err := c.service().DeletePipeline(c.ctx(), "p"); err != nil {
		t.Fatal(err)
	}
	_, err := c.node(1).Pipeline(c.ctx(), "p")
	refused(t, err, grid.ErrNotFound, `"p"`)

	c.retry(id, api.FeedRetry{})
	equal(t, "the feed's version", c.ends(id, "succeeded").Version, 1)
	equal(t, "output", c.read("out.jsonl"), linesOf(6))
}

func TestPipelinesAreListedByName(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	for _, name := range []string{"c", "a", "b"} {
		if _, applied, err := c.service().SeedPipeline(c.ctx(), "", []byte("name: "+name+"\n"+fromCSV+"\n"+toFile)); !applied {
			t.Fatal("not applied", err)
		}
	}
	items, next, err := c.service().Pipelines(c.ctx(), "", 2)
	equal(t, "error", err, nil)
	equal(t, "first page", items[0].Name+items[1].Name+next, "abb")
	items, next, err = c.service().Pipelines(c.ctx(), next, 2)
	equal(t, "error", err, nil)
	equal(t, "second page", items[0].Name+next, "c")
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	s, ctx := c.service(), c.ctx()
	c.write("in.csv", csvOf(1))
	text := c.apply("params: {n: {default: 1}}", fromCSV, toFile).Definition
	id := c.ends(c.submit(), "succeeded").ID

	_, err := s.PutPipeline(ctx, "q", "", []byte(text))
	refused(t, err, grid.ErrInvalid, `named "p"`)
	_, err = s.PutPipeline(ctx, "", "p.yaml", []byte(text+"\nstepz: []"))
	refused(t, err, grid.ErrInvalid, "p.yaml:6:1")
	_, located := errors.AsType[pipeline.Problems](err)
	equal(t, "has its problems", located, true)
	_, err = s.Submit(ctx, api.FeedRequest{Pipeline: "q"}, "")
	refused(t, err, grid.ErrNotFound, `"q"`)
	_, err = s.Submit(ctx, api.FeedRequest{Pipeline: "p", Params: api.Params{"n": "many"}}, "")
	refused(t, err, grid.ErrInvalid, "param n")
	for _, unknown := range []string{"x", strings.Repeat("0", 22), strings.Repeat("f", 22)} {
		_, err = s.Feed(ctx, unknown, 0)
		refused(t, err, grid.ErrNotFound, unknown)
	}
	_, _, err = s.Feeds(ctx, Filter{State: "done"})
	refused(t, err, grid.ErrInvalid, "done")
	_, err = s.Retry(ctx, id, api.FeedRetry{})
	refused(t, err, grid.ErrState, "succeeded")
	_, err = s.Cancel(ctx, id)
	refused(t, err, grid.ErrState, "succeeded")
	_, err = s.Submit(ctx, api.FeedRequest{Pipeline: "pp"}, "")
	refused(t, err, grid.ErrNotFound, `did you mean "p"?`)
	// Only the params show that these paths are one.
	c.apply(fromCSV, "params: {to: {type: string, default: out}}", `targets: [{file: {path: out.jsonl}}, {file: {path: "./${params.to}.jsonl"}}]`)
	_, err = s.Submit(ctx, api.FeedRequest{Pipeline: "p"}, "")
	refused(t, err, grid.ErrInvalid, "targets 1 and 2")
}

func TestOneIdempotencyKeyMakesOneFeed(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.write("in.csv", csvOf(2))
	c.apply(fromCSV, toSink)
	for _, code := range []string{"", "none"} {
		ids := make([]string, 10)
		var submitting sync.WaitGroup
		for i := range ids {
			submitting.Go(func() {
				ids[i] = must(c.node(i%3).Submit(c.ctx(), api.FeedRequest{Pipeline: "p", PartitionCode: code}, "key")).ID
			})
		}
		submitting.Wait()
		equal(t, "feeds", len(slices.Compact(ids)), 1)
		c.ends(ids[0], "succeeded")
	}
	equal(t, "delivered", c.sink.received(), linesOf(2)+linesOf(2))
}

func TestFeedsAreListedNewestFirst(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	c.write("in.csv", csvOf(1))
	c.apply("params: {file: {required: true}}", "partition_code: none", `source: {file: {path: "${params.file}", min_age: 0s}}`, toSink)
	want := map[string][]string{}
	for i := range feedsPerScan + 10 {
		file, state := "in.csv", "succeeded"
		if i%20 == 0 {
			file, state = "missing.csv", "failed"
		}
		id := must(c.service().Submit(c.ctx(), api.FeedRequest{Pipeline: "p", Params: api.Params{"file": file}}, "")).ID
		want[""], want[state] = append(want[""], id), append(want[state], id)
	}
	for _, state := range []string{"succeeded", "failed"} {
		for _, id := range want[state] {
			c.ends(id, state)
		}
	}
	for _, filter := range []Filter{{Limit: 50}, {Pipeline: "p", Limit: 500}, {State: "succeeded"}, {Pipeline: "p", State: "failed", Limit: 2}, {State: "running"}} {
		var got []string
		for more := true; more; more = filter.After != "" {
			items, next, err := c.service().Feeds(c.ctx(), filter)
			equal(t, "error", err, nil)
			for _, f := range items {
				got = append(got, f.ID)
			}
			filter.After = next
		}
		slices.Reverse(got)
		equal(t, "feeds of "+string(encode(filter)), strings.Join(got, " "), strings.Join(want[filter.State], " "))
	}
	items, _, err := c.service().Feeds(c.ctx(), Filter{Pipeline: "other", State: "failed"})
	equal(t, "error", err, nil)
	equal(t, "feeds of another pipeline", len(items), 0)
}

func TestAnOvertakenFeedIsRetriedOnlyByForce(t *testing.T) {
	t.Parallel()
	c, source := startCluster(t, 1), serveAPI(t, 1, answer(1, 1, 404), stall(1, 2))
	old := c.run(source.source(), toFile)
	c.ends(old, "failed")

	running := c.submit()
	receive(t, source.stalled)
	_, err := c.service().Retry(c.ctx(), old, api.FeedRetry{})
	refused(t, err, grid.ErrState, running)
	must(c.service().Cancel(c.ctx(), running))

	succeeded := c.ends(c.submit(), "succeeded").ID
	_, err = c.service().Retry(c.ctx(), old, api.FeedRetry{})
	refused(t, err, grid.ErrState, succeeded)
	c.retry(old, api.FeedRetry{Force: true})
	c.ends(old, "succeeded")
}
