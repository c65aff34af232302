package feeds

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

// applyChild stores the pipeline named child, which has the param id.
func (c *cluster) applyChild(lines ...string) {
	must(c.service().PutPipeline(c.ctx(), "", "child.yaml", []byte("name: child\nparams: {id: {type: int}}\n"+strings.Join(lines, "\n"))))
}

func toChildren(parallel int) string {
	return fmt.Sprintf("targets: [{feed: {pipeline: child, params: {id: id}, max_parallel: %d}}]", parallel)
}

func (c *cluster) list(filter Filter) []api.Feed {
	filter.Limit = maxPageSize
	items, _, err := c.service().Feeds(c.ctx(), filter)
	return must(items, err)
}

func TestChildrenRunOnceEachThroughACrash(t *testing.T) {
	source := serveAPI(t, 1)
	c := startCluster(t, 3)
	c.applyChild(source.source(), toSink)
	c.write("in.csv", csvOf(40))
	id := c.run(fromCSV, toChildren(3))
	f := c.until(id, func(f api.Feed) bool { return f.Children != nil && f.Children.Succeeded >= 5 })
	c.crash(int(f.Node[1] - '1'))

	equal(t, "children", *c.ends(id, "succeeded").Children, api.Children{Total: 40, Succeeded: 40})
	equal(t, "listed", len(c.list(Filter{Parent: id, State: "succeeded"})), 40)
	equal(t, "feeds of the child", len(c.list(Filter{Pipeline: "child"})), 40)
	equal(t, "records", strings.Count(c.sink.received(), "\n"), 40*perPage)
}

func TestWaitingParentsHoldNoWorker(t *testing.T) {
	c := startClusterWith(t, 1, grid.Config{Workers: 8})
	c.write("in.csv", csvOf(1))
	c.applyChild(fromCSV, `partition_code: "code-${params.id}"`, toSink)
	c.apply("params: {n: {type: int}}", `partition_code: "code-${params.n}"`, fromCSV,
		`targets: [{feed: {pipeline: child, params: {id: "params.n == 7 ? 7 : params.n + 1000"}}}]`)
	var ids []string
	for n := range 300 {
		ids = append(ids, must(c.service().Submit(c.ctx(), api.FeedRequest{Pipeline: "p", Params: api.Params{"n": n}}, "")).ID)
	}
	for _, id := range ids {
		c.ends(id, "succeeded")
	}
	equal(t, "records", strings.Count(c.sink.received(), "\n"), 299)
	if refused := c.violations(ids[7], 100); len(refused) != 1 || !strings.Contains(refused[0].Message, `"code-7"`) {
		t.Errorf("the child with its parent's code left %+v", refused)
	}
}

func TestFamilySharesOneBudgetAndRetryReachesTheChildren(t *testing.T) {
	source := serveAPI(t, 2)
	c := startCluster(t, 3)
	c.applyChild(source.source(), toSink)
	c.write("in.csv", csvOf(20))
	id := c.run(fromCSV, toChildren(20), "limits: {max_requests: 25}")
	f := c.ends(id, "failed", "child feeds did not succeed", "all 25 requests")
	equal(t, "requests sent", source.requests.Load(), 25)
	equal(t, "requests charged", f.Requests, 25)

	c.retry(id, api.FeedRetry{MaxRequests: 40})
	equal(t, "children", *c.ends(id, "succeeded").Children, api.Children{Total: 20, Succeeded: 20})
	equal(t, "requests sent in all", source.requests.Load(), 40)
	equal(t, "records", strings.Count(c.sink.received(), "\n"), 40*perPage)
}

func TestOnlyMaxParallelChildrenStartAndCancelReachesThem(t *testing.T) {
	source := serveAPI(t, 1, stall(1, 1000))
	c := startCluster(t, 1)
	c.applyChild(source.source(), toSink)
	c.write("in.csv", csvOf(10))
	id := c.run(fromCSV, toChildren(2))
	receive(t, source.stalled)
	receive(t, source.stalled)
	must(c.service().Cancel(c.ctx(), id))
	equal(t, "cancelled children", len(c.list(Filter{Parent: id, State: "cancelled"})), 2)
	equal(t, "all children", len(c.list(Filter{Pipeline: "child"})), 2)
}

func TestCancelledChildFailsItsParentAndIsReplacedOnRetry(t *testing.T) {
	source := serveAPI(t, 1, stall(1, 1))
	c := startCluster(t, 1)
	c.applyChild(source.source(), toSink)
	c.write("in.csv", csvOf(2))
	id := c.run(fromCSV, toChildren(1))
	receive(t, source.stalled)
	must(c.service().Cancel(c.ctx(), c.list(Filter{Parent: id})[0].ID))
	c.ends(id, "failed", "1 of 2 child feeds", "was cancelled")
	c.retry(id, api.FeedRetry{})
	equal(t, "children", *c.ends(id, "succeeded").Children, api.Children{Total: 2, Succeeded: 2})
}

func TestFeedsThatStartThemselvesEnd(t *testing.T) {
	c := startCluster(t, 1)
	c.write("in.csv", csvOf(1))
	c.ends(c.run("params: {n: {default: 0}}", fromCSV, "targets: [{feed: {pipeline: p, params: {n: params.n + 1}}}]"), "succeeded")
	all := c.list(Filter{})
	equal(t, "feeds", len(all), maxDepth+1)
	equal(t, "refusal", c.violations(all[0].ID, 100)[0].Message, "feeds may start feeds 16 levels deep at most")
}

func TestChildrenMayNotReplaceEachOthersFile(t *testing.T) {
	c := startCluster(t, 1)
	c.write("in.csv", csvOf(2))
	c.apply(fromCSV, toChildren(1))
	for _, want := range []string{"has not been applied", "child:5:25: a child feed carries only a part"} {
		if _, err := c.service().Submit(c.ctx(), api.FeedRequest{Pipeline: "p"}, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q in it", err, want)
		}
		c.applyChild(fromCSV, toFile)
	}
	must(c.service().PutPipeline(c.ctx(), "", "", []byte("name: child\nparams: {id: {type: int}, group: {type: int}}\n"+fromCSV+
		"\ntargets: [{file: {path: '${params.group}.jsonl'}}]")))
	id := c.run(fromCSV, "targets: [{feed: {pipeline: child, params: {id: id, group: 5}}}]")
	equal(t, "counts", c.ends(id, "succeeded").Records, api.RecordCounts{Read: 2, Rejected: 1, Delivered: 1})
	equal(t, "refusal", strings.Contains(c.violations(id, 100)[0].Message, "would replace"), true)
}

func TestPartsAddUpInTheWholeFeed(t *testing.T) {
	const rows = 300_000
	c := startCluster(t, 3)
	c.write("in.csv", "id,pad\n"+numbered("%d,"+strings.Repeat("x", 20)+"\n", rows))
	c.apply("source: {file: {path: in.csv, min_age: 0s, split: 6}}", "schema: {id: int}", "incremental: {field: id}",
		"steps: [{validate: {name: odd_one, rule: id % 50000 != 0}}, {filter: id <= 1000 or id > 299000}, {select: [id]}]",
		"targets: [{file: {path: 'out/${feed.id}.jsonl'}}, {sink: {}}]")
	f := c.ends(c.submit(), "succeeded")
	equal(t, "counts", f.Records, api.RecordCounts{Read: rows, Filtered: rows - 2005, Rejected: 6, Delivered: 1999})
	equal(t, "watermark", c.watermark(), fmt.Sprint(rows))
	joined := c.read("out/" + f.ID + ".jsonl")
	equal(t, "joined in order", strings.HasPrefix(joined, linesOf(1000)+`{"id":299001}`) && strings.Count(joined, "\n") == 1999, true)
	equal(t, "sink", len(c.sink.received()), len(joined))
	for i, v := range c.violations(f.ID, 100) {
		equal(t, "violation", strings.Contains(string(v.Record), fmt.Sprintf(`"%d"`, 50000*(i+1))), true)
	}
	equal(t, "violations", len(c.violations(f.ID, 100)), 6)
	var nodes []string
	for _, part := range c.list(Filter{Parent: f.ID}) {
		nodes = append(nodes, part.Node)
		equal(t, "violations left in a part", len(c.violations(part.ID, 100)), 0)
	}
	slices.Sort(nodes)
	equal(t, "nodes", len(slices.Compact(nodes)), 3)
	f = c.ends(c.submit(), "succeeded")
	equal(t, "second run", f.Records, api.RecordCounts{Read: rows, Filtered: rows})
	equal(t, "its warnings", strings.Join(f.Warnings, "; "), "")
}

func TestFailedPartPublishesNothingUntilRetriedOrCancelled(t *testing.T) {
	c := startCluster(t, 1)
	c.write("in.csv", "id,pad\n"+numbered("%d,"+strings.Repeat("x", 20)+"\n", 100_000))
	c.apply("source: {file: {path: in.csv, min_age: 0s, split: 2}}", "schema: {id: int}",
		"steps: [{validate: {name: first, rule: id > 1}}]", toFile, "limits: {max_violations: 0}")
	id := c.submit()
	equal(t, "rejected so far", c.ends(id, "failed", "1 of 2 parts", "max_violations").Records.Rejected, 1)
	if _, err := c.service().Cancel(c.ctx(), c.list(Filter{Parent: id, State: "failed"})[0].ID); err == nil {
		t.Error("a part was cancelled on its own")
	}
	must(c.service().Cancel(c.ctx(), id))
	equal(t, "files after the cancel", c.files(), "in.csv")

	id = c.submit()
	c.ends(id, "failed")
	c.retry(id, api.FeedRetry{})
	equal(t, "counts", c.ends(id, "succeeded").Records, api.RecordCounts{Read: 100_000, Rejected: 1, Delivered: 99_999})
	equal(t, "files", c.files(), "in.csv out.jsonl")
}

func TestChildrenStopAtTheirParentsTimeoutAndResumeWithIt(t *testing.T) {
	var slow atomic.Bool
	slow.Store(true)
	source := serveAPI(t, 1, func(_ *pagedAPI, _ http.ResponseWriter, r *http.Request, _, _ int) bool {
		held := slow.Load()
		if held {
			<-r.Context().Done()
		}
		return held
	})
	c := startCluster(t, 1)
	c.applyChild(source.source(), toSink)
	c.write("in.csv", csvOf(2))
	id := c.run(fromCSV, toChildren(2), "limits: {timeout: 2s}")
	c.ends(id, "failed", "limits.timeout")
	for _, child := range c.list(Filter{Parent: id}) {
		c.ends(child.ID, "failed", "the timeout of its parent")
	}
	slow.Store(false)
	c.retry(id, api.FeedRetry{})
	equal(t, "children", *c.ends(id, "succeeded").Children, api.Children{Total: 2, Succeeded: 2})
	equal(t, "records", strings.Count(c.sink.received(), "\n"), 2*perPage)
}
