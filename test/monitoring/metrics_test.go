package monitoring

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

const lastSuccess = "pipeline_last_success_timestamp_seconds pipeline="

// flakyService gives three records after a 429 and a 500, takes a delivery after a 500, and has nothing else.
func flakyService(t *testing.T) string {
	var reads, writes atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/records":
			switch reads.Add(1) {
			case 1:
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(http.StatusTooManyRequests)
			case 2:
				w.WriteHeader(http.StatusInternalServerError)
			default:
				w.Header().Set("Content-Type", "application/json")
				_, _ = io.WriteString(w, `[{"id":1},{"id":2},{"id":"three"}]`)
			}
		case "/inbox":
			if writes.Add(1) == 1 {
				w.WriteHeader(http.StatusInternalServerError)
			}
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestMetricsAndLogsFollowTheWork(t *testing.T) {
	c := harness.Start(t, 1, "--partitions", "8")
	url := flakyService(t)
	good := c.StartFeed("good", fmt.Sprintf(`name: good
source: {http: {url: %[1]s/records}}
schema: {id: int}
targets: [{http: {url: %[1]s/inbox}}]
`, url))
	bad := c.StartFeed("bad", fmt.Sprintf(`name: bad
schedule: {cron: "@every 24h"}
source: {http: {url: %s/none}}
targets: [{file: {path: bad.jsonl}}]
`, url))
	job := c.Submit(harness.Submission{Kind: "http", Payload: map[string]string{"url": url + "/none"}})
	c.WaitJob(c.Submit(harness.Submission{Kind: "noop"}).ID)
	if err := c.Any().Get("/a/path/of/my/own", nil); err == nil {
		t.Error("an unknown path was served")
	}
	awaitSums(t, c, sums{
		"feeds_ended_total pipeline=good state=succeeded": 1, "feeds_ended_total pipeline=bad state=failed": 1,
		"pages_total pipeline=good": 1, "source_requests_total pipeline=good": 3, "source_failures_total pipeline=good": 1,
		"records_total outcome=read": 3, "records_total outcome=rejected": 1, "records_total outcome=delivered": 2,
		"violations_total rule=type": 1, "target_failures_total pipeline=good target=http": 1,
		"jobs kind=noop state=succeeded": 1, "jobs kind=http state=failed": 1, "jobs kind=feed.success state=succeeded": 1,
		"job_attempts_total kind=http outcome=permanent_error": 1, "job_attempt_duration_seconds kind=noop": 1,
		"job_failures_total kind=http": 1, "http_requests_total method=POST route=/v1/jobs": 2,
		"http_requests_total route=other status=404": 1, lastSuccess + "bad": 0, "ready": 1,
	})
	exported := scrape(t, c.Any())
	succeeded, _ := exported.sum(lastSuccess + "good")
	if age := time.Since(time.Unix(int64(succeeded), 0)); age < 0 || age > time.Hour {
		t.Errorf("the last success is at %v", succeeded)
	}
	t.Run("the docs list what is exported", func(t *testing.T) { checkDocs(t, exported) })
	t.Run("the alerts and the dashboard use what is exported", func(t *testing.T) { checkQueries(t, exported) })
	t.Run("promtool approves of the names", func(t *testing.T) { checkExposition(t, exported) })

	// A restart applies the log again, which must not tell of the failures again.
	node := c.Any()
	harness.Eventually(t, "the failures to be logged", func() error {
		if lines := linesWith(c, "has failed"); len(lines) < 2 {
			return fmt.Errorf("the log has %q", lines)
		}
		return nil
	})
	harness.Kill(node)
	node.Start()
	node.WaitReady()
	awaitSums(t, c, sums{lastSuccess + "good": succeeded, lastSuccess + "bad": 0, "jobs kind=http state=failed": 1})
	for _, texts := range [][]string{
		{"a job has failed", "job=" + job.ID, "kind=http", "partition=", "403"},
		{"a feed has failed", "feed=" + bad.ID, "pipeline=bad", "partition=", "403"},
		{"a target is failing", "feed=" + good.ID, "pipeline=good", "job=", "500"},
	} {
		if lines := linesWith(c, texts...); len(lines) != 1 {
			t.Errorf("%d lines have %q, want 1", len(lines), texts)
		}
	}
	if lines := linesWith(c, "job="); len(lines) != 3 {
		t.Errorf("the log has more than the three faults:\n%s", strings.Join(lines, ""))
	}
}

func TestSumsHoldThroughAHandOverAndAScrapeAnswersInAStall(t *testing.T) {
	c := harness.Start(t, 3, "--partitions", "8", "--workers", "1", "--repair-after", "1h")
	feed := c.StartFeed("copy", fake.NewAPI(t, fake.Pages{Count: 1, Size: 1}).Pipeline("copy", "copy.jsonl"))
	c.WaitFeed(feed.ID)
	awaitSums(t, c, sums{"jobs kind=feed.success state=succeeded": 1})
	succeeded, _ := scrape(t, c.Up()...).sum(lastSuccess + "copy")

	// Five jobs are delayed, and five more are behind their codes.
	var jobs []harness.Submission
	for i := range 5 {
		code := fmt.Sprint("code", i)
		jobs = append(jobs, harness.Submission{Kind: "noop", Code: code, RunAt: "2999-01-01T00:00:00Z"}, harness.Submission{Kind: "noop", Code: code})
	}
	c.SubmitBatch(jobs)
	steady := sums{
		"jobs kind=noop state=queued": 10, "jobs_runnable": 0, lastSuccess + "copy": succeeded,
		"partitions_owned": 8, "partitions_stalled": 0, "partitions_moving": 0, "partitions_under_replicated": 0,
	}
	awaitSums(t, c, steady)

	// A node that has left keeps its place in the plan until --repair-after.
	harness.Terminate(c.Node("n1"))
	short := maps.Clone(steady)
	short["partitions_under_replicated"], short["nodes state=left"] = 8, 2
	delete(short, "partitions_moving")
	awaitSums(t, c, short)
	c.Node("n1").Start()
	c.WaitSettled()
	awaitSums(t, c, steady)

	harness.Kill(c.Node("n2"))
	short["nodes state=left"], short["nodes state=failed"] = 0, 2
	awaitSums(t, c, short)

	harness.Kill(c.Node("n3"))
	awaitSums(t, c, sums{"partitions_stalled": 8, "partitions_owned": 0, "ready": 0, "jobs kind=noop": 0})
}
