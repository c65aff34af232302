package web_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/grid"
)

func TestIdempotencyKeyMakesOneJob(t *testing.T) {
	n := start(t)
	first := decode[api.Job](t, n.send("POST /v1/jobs", `{"kind":"noop"}`, "Idempotency-Key", "k"), http.StatusAccepted)
	_, err := n.Client().WaitJob(t.Context(), first.ID)
	must(t, err)
	again := decode[api.Job](t, n.send("POST /v1/jobs", `{"kind":"noop","idempotency_key":"k"}`), http.StatusAccepted)
	if again.ID != first.ID || again.State != api.Succeeded {
		t.Fatalf("the repeat gave %+v, after %+v", again, first)
	}
	decode[api.Problem](t, n.send("POST /v1/jobs", `{"kind":"noop","idempotency_key":"a"}`, "Idempotency-Key", "b"), http.StatusUnprocessableEntity)

	jobs := []api.JobRequest{{Kind: "noop"}, {Kind: "noop", PartitionCode: "c"}, {Kind: "noop", PartitionCode: "c"}, {Kind: "noop", IdempotencyKey: "k"}}
	receipts, err := n.Client().SubmitJobs(t.Context(), jobs, "k")
	must(t, err)
	repeated, err := n.Client().SubmitJobs(t.Context(), jobs, "k")
	must(t, err)
	if !slices.Equal(receipts, repeated) || receipts[3].ID != first.ID || n.jobCount() != 4 {
		t.Fatalf("%d jobs after %v and %v", n.jobCount(), receipts, repeated)
	}
}

func TestABatchKeyCoversEveryJobOnce(t *testing.T) {
	n := start(t)
	jobs := make([]api.JobRequest, 300)
	for i := range jobs {
		jobs[i] = api.JobRequest{Kind: "noop"}
		if i%3 > 0 {
			jobs[i].PartitionCode = fmt.Sprint("code", i%20)
		}
		if i%7 == 0 {
			jobs[i].IdempotencyKey = fmt.Sprint(i)
		}
	}
	first, err := n.Client().SubmitJobs(t.Context(), jobs, "k")
	must(t, err)
	again, err := n.Client().SubmitJobs(t.Context(), jobs, "k")
	must(t, err)
	last := map[string]uint64{}
	for i, job := range jobs {
		stored, err := n.Client().Job(t.Context(), first[i].ID, 0)
		must(t, err)
		id, _ := grid.ParseID(stored.ID)
		if again[i] != (api.Receipt{ID: stored.ID, Repeat: job.IdempotencyKey != ""}) || string(stored.PartitionCode) != job.PartitionCode ||
			job.PartitionCode != "" && id.Seq <= last[job.PartitionCode] {
			t.Fatalf("job %d is %+v, and its repeat %+v", i, stored, again[i])
		}
		last[job.PartitionCode] = id.Seq
	}
	if got := n.jobCount(); got != len(jobs) {
		t.Fatalf("%d jobs, want %d", got, len(jobs))
	}

	const call, job = "POST /v1/jobs/batch?partition=5", `{"kind":"noop"}`
	placed := decode[api.BatchReply](t, n.send(call, `{"jobs":[`+job+`]}`, "Idempotency-Key", "p"), http.StatusAccepted).Items
	longer := decode[api.BatchReply](t, n.send(call, `{"jobs":[`+job+`,`+job+`]}`, "Idempotency-Key", "p"), http.StatusAccepted).Items
	if !strings.HasPrefix(placed[0].ID, "j5-") || !strings.Contains(longer[1].Error, "different batch") {
		t.Fatalf("got %+v, then %+v", placed, longer)
	}
}

func TestBatchTakesAllOrNoneOfEachCode(t *testing.T) {
	n := start(t)
	receipts, err := n.Client().SubmitJobs(t.Context(), []api.JobRequest{
		{Kind: "noop", PartitionCode: "a"},
		{Kind: "noop", PartitionCode: "b"},
		{Kind: "nope", PartitionCode: "a"},
		{Kind: "feed"},
		{Kind: "noop"},
		{Kind: "noop", PartitionCode: "c"},
		{Kind: "noop", PartitionCode: "c", MaxAttempts: -1},
	}, "")
	must(t, err)
	for i, want := range []string{"jobs[2] has the same partition code", "", "jobs[2].kind", "jobs[3].kind", "", "code", "max_attempts"} {
		got := receipts[i]
		if accepted := want == ""; (got.ID != "") != accepted || !strings.Contains(got.Error, want) || !accepted && got.Status != http.StatusUnprocessableEntity {
			t.Errorf("job %d got %+v, want the error %q", i, got, want)
		}
	}
	if got := n.jobCount(); got != 2 {
		t.Fatalf("%d jobs, want 2", got)
	}
}

func TestListingPagesThroughEveryJobOnce(t *testing.T) {
	n := start(t)
	receipts, err := n.Client().SubmitJobs(t.Context(), slices.Repeat([]api.JobRequest{{Kind: "noop"}}, 25), "spread")
	must(t, err)
	unseen := map[string]bool{}
	for _, receipt := range receipts {
		unseen[receipt.ID] = true
	}
	for filter := (client.JobFilter{Page: client.Page{Limit: 10}}); ; {
		page, err := n.Client().Jobs(t.Context(), filter)
		must(t, err)
		for _, job := range page.Items {
			if !unseen[job.ID] {
				t.Fatalf("%s came twice", job.ID)
			}
			delete(unseen, job.ID)
		}
		if filter.After = page.Next; page.Next == "" {
			break
		}
	}
	if len(unseen) > 0 {
		t.Fatalf("never listed: %v", unseen)
	}
}

// BenchmarkBatch sends batches of 1,000 jobs of 100 bytes to one node.
func BenchmarkBatch(b *testing.B) {
	c := client.New(start(b).url)
	jobs := make([]api.JobRequest, 1000)
	for i := range jobs {
		jobs[i] = api.JobRequest{Kind: "noop", Payload: fmt.Appendf(nil, `{"n":%4d,"pad":"%081d"}`, i, 0)}
	}
	for b.Loop() {
		_, err := c.SubmitJobs(b.Context(), jobs, "")
		must(b, err)
	}
	b.ReportMetric(float64(b.N*len(jobs))/b.Elapsed().Seconds(), "jobs/s")
}

// BenchmarkSingles submits one job at a time from each of 32 producers a core.
func BenchmarkSingles(b *testing.B) {
	c := client.New(start(b).url)
	job := api.JobRequest{Kind: "noop", Payload: fmt.Appendf(nil, `{"pad":"%090d"}`, 0)}
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := c.SubmitJob(b.Context(), job); err != nil {
				b.Error(err)
			}
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
}
