package test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

func TestAPoisonJobSpendsOnlyItsOwnAttempts(t *testing.T) {
	c := harness.New(t)
	c.Program = harness.Embedder(t)
	nodes := c.Grow(3)
	c.WaitSettled()

	// Neighbours in the same partition are running whenever the poison strikes,
	// and have no more attempts than it has.
	const partition, attempts = 7, 3
	code := codeIn("poison", partition)
	var jobs []harness.Submission
	for i := range 10 {
		jobs = append(jobs, harness.Submission{Kind: "nap", Code: codeIn(fmt.Sprint("beside-", i), partition), MaxAttempts: attempts})
	}
	jobs = append(jobs, harness.Submission{Kind: "exit", Code: code, MaxAttempts: attempts}, harness.Submission{Kind: "noop", Code: code})
	// The delay lets the node that takes the jobs answer before it may die.
	due := time.Now().Add(2 * time.Second).Format(time.RFC3339Nano)
	for i := range jobs {
		jobs[i].RunAt = due
	}
	ids := c.SubmitBatch(jobs)
	poison := ids[len(ids)-2]

	crashes := 0
	harness.Eventually(t, "the jobs to end", func() error {
		for _, node := range nodes {
			if !node.Process().Running() {
				crashes++
				node.Start()
			}
		}
		if crashes < attempts {
			return fmt.Errorf("nodes have crashed %d times, want %d", crashes, attempts)
		}
		return allEnded(t, nodes[0], ids)
	})

	c.WaitSettled()
	for _, id := range ids {
		job := c.Job(id)
		if id != poison && job.State != "succeeded" {
			t.Errorf("an innocent job is %+v", job)
		}
		if id == poison && (job.State != "failed" || job.Attempts != attempts || !strings.Contains(job.Error, "crash")) {
			t.Errorf("the poison job is %+v, want it failed after %d attempts, naming the crash", job, attempts)
		}
	}
	starts := 0
	for _, node := range nodes {
		starts += strings.Count(node.Log(), "the exit handler ends this process")
	}
	if starts != attempts {
		t.Errorf("the poison job started %d times, want %d", starts, attempts)
	}
}

// allEnded gives up quickly, so that the caller gets to restart dead nodes.
func allEnded(t *testing.T, node *harness.Node, ids []string) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	for _, id := range ids {
		var job harness.Job
		if err := node.Do(ctx, harness.Request{Method: http.MethodGet, Path: "/v1/jobs/" + id}, &job); err != nil {
			return err
		}
		if job.State == "queued" || job.State == "running" {
			return fmt.Errorf("a job is %+v", job)
		}
	}
	return nil
}

func TestAMillionJobsOfOneCodeDoNotHoldUpAnother(t *testing.T) {
	const partition, queued = 7, 1_000_000
	c := harness.Start(t, 3)
	recorder := fake.NewRecorder(t)
	head := recorder.HoldFirst(func(fake.Call) bool { return true })
	crowded, other := codeIn("a", partition), codeIn("b", partition)
	first := recorder.Job(crowded, 0)
	first.Timeout = "1h"
	c.Submit(first)
	harness.Receive(t, "the head of the queue", head.Arrived)
	batch := slices.Repeat([]harness.Submission{{Kind: "noop", Code: crowded}}, 5000)
	oldest := c.SubmitBatch(batch)
	for range queued/len(batch) - 1 {
		c.SubmitBatch(batch)
	}

	overtake := func(queue string) {
		t.Helper()
		job := c.WaitJob(c.Submit(harness.Submission{Kind: "noop", Code: other}).ID)
		if counts := c.Counts(); job.State != "succeeded" || job.Partition != partition || counts.Queued < queued*9/10 {
			t.Fatalf("behind a %s queue the job is %+v, when the counts are %+v", queue, job, counts)
		}
	}
	overtake("blocked")
	head.Release()
	c.WaitJob(oldest[0])
	overtake("moving")
}
