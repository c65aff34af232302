package main

import (
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/test/harness"
)

// listingPage is how many items a listing gives by default.
const listingPage = 100

// read is a way to look at the retained jobs. It checks what it gets.
type read struct {
	name string
	call func()
}

// surveyListings compares the time of a call, so a ratio of 0.1 means that the call reads every job.
func surveyListings(s *scope, results *table) {
	c := harness.Start(s, 1)
	node := c.Any()
	q := &gridQueue{s: s, cluster: c}
	q.prepareBatches(time.Time{})
	// The oldest job is the last that a search from the newest would find.
	oldest := c.Submit(harness.Submission{Kind: "noop", Code: "rare"})

	fillAndRead := func(from, to int) (all []series) {
		var bodies [][]byte
		for n := from; n < to; n++ {
			bodies = append(bodies, q.batches[n%len(q.batches)])
		}
		jobs := 1 + to*batchSize
		filling := timed(func() {
			postBatches(s, c.Nodes(), bodies)
			q.waitDone(int64(jobs))
		})
		s.Logf("  %d jobs are retained, after %.0f s", jobs, filling.Seconds())
		for _, r := range readsOf(s, c, oldest.ID, jobs) {
			peak := peakSince(s, node)
			all = append(all, repeatCall(s, r.name, func() figures {
				return figures{took: milliseconds(timed(r.call)), memory: peak()}
			}))
		}
		return all
	}
	fewer, more := surveySizes(*retained / batchSize)
	smaller, larger := fillAndRead(0, fewer), fillAndRead(fewer, more)
	for i, calls := range larger {
		results.compare(fmt.Sprintf("survey, %s, %s retained", calls.name, number(float64(more*batchSize))),
			callTime, calls, series{"a tenth of the jobs", smaller[i].runs})
	}
}

func readsOf(s *scope, c *harness.Cluster, oldest string, jobs int) []read {
	node := c.Any()
	list := func(query string, want int) func() {
		return func() {
			var page harness.List[harness.Job]
			harness.Must(s, node.Get("/v1/jobs"+query, &page))
			wantCount(s, "jobs listed by "+query, len(page.Items), want)
		}
	}
	// A browser sends a page's requests together.
	get := func(paths ...string) func() {
		return func() {
			var requests errgroup.Group
			for _, path := range paths {
				requests.Go(func() error { return node.Get(path, nil) })
			}
			harness.Must(s, requests.Wait())
		}
	}
	return []read{
		{"list jobs", list("", listingPage)},
		{"list jobs by state", list("?state=succeeded", listingPage)},
		{"list jobs by a state that none has", list("?state=failed", 0)},
		{"list jobs by a kind that none has", list("?kind=http", 0)},
		{"list jobs by code", list("?partition_code=rare", 1)},
		{"one job by id", func() {
			if job := c.Job(oldest); job.Code != "rare" || job.State != "succeeded" {
				s.Fatalf("the oldest job is %+v", job)
			}
		}},
		{"job counts", func() { wantCount(s, "succeeded jobs", c.Counts().Succeeded, jobs) }},
		{"gridnode status", func() { harness.MustRun(s, "status", "--url", node.URL()) }},
		{"/metrics", get("/metrics")},
		{"SQL over jobs", func() {
			var result api.QueryResult
			harness.Must(s, node.Post("/v1/query", api.QueryRequest{SQL: "SELECT kind, count(*) FROM jobs GROUP BY 1"}, &result))
			if got, want := fmt.Sprint(cellsOf(result.Rows)), fmt.Sprintf("[noop %d]", jobs); got != want {
				s.Fatalf("the query gives %s, want %s", got, want)
			}
		}},
		{"console, overview", get("/v1/cluster", "/v1/stats", "/v1/pipelines?runs=1", "/v1/feeds?state=failed&limit=5", "/v1/jobs?state=failed&limit=100")},
		{"console, jobs", get("/v1/cluster", "/v1/stats", "/v1/jobs?limit=50")},
	}
}
