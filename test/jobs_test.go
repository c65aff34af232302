package test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

func TestCodesStayInOrderThroughAKill(t *testing.T) {
	const codes, steps = 30, 100
	c := harness.Start(t, 3)
	recorder := fake.NewRecorder(t)
	calls := 0
	midway := recorder.HoldFirst(func(fake.Call) bool { calls++; return calls == codes*steps/2 })
	var jobs []harness.Submission
	for step := range steps {
		for code := range codes {
			jobs = append(jobs, recorder.Job(fmt.Sprint("code-", code), step))
		}
	}
	c.SubmitBatch(jobs)

	harness.Kill(c.Node(harness.Receive(t, "half of the jobs", midway.Arrived).Node))

	if counts := c.WaitIdle(); counts != (harness.Counts{Succeeded: len(jobs)}) {
		t.Errorf("the counts are %+v, want %d succeeded", counts, len(jobs))
	}
	series := recorder.Series()
	for code := range codes {
		if err := fake.CheckOrder(series[fmt.Sprint("code-", code)], steps, 1); err != nil {
			t.Errorf("code-%d: %v", code, err)
		}
	}
}

func TestAcknowledgedJobsSurviveAKillOfAllNodes(t *testing.T) {
	const producers, enough = 12, 1500
	c := harness.Start(t, 3)
	recorder := fake.NewRecorder(t)
	// No job can finish before the kill, so each has to run after it.
	unanswered := recorder.HoldAll()

	var acknowledged sync.Map
	var running sync.WaitGroup
	progress := make(chan struct{}, enough)
	for p := range producers {
		node := c.Nodes()[p%3]
		running.Go(func() {
			for step := 0; ; step++ {
				job := recorder.Job(fmt.Sprint("producer-", p), step)
				if p%2 == 0 {
					job.Code = ""
				}
				var accepted harness.Job
				if node.Post("/v1/jobs", job, &accepted) != nil {
					return
				}
				acknowledged.Store(accepted.ID, fake.Step{Series: fmt.Sprint("producer-", p), Number: step})
				select {
				case progress <- struct{}{}:
				default:
				}
			}
		})
	}
	for range enough {
		harness.Receive(t, "an acknowledgement", progress)
	}
	harness.Kill(c.Nodes()...)
	running.Wait()
	unanswered.Release()
	before := recorder.Count()

	start(c.Nodes()...)
	c.WaitSettled()
	c.WaitIdle()

	ran := map[string]fake.Step{}
	for _, call := range recorder.Requests()[before:] {
		ran[call.JobID] = call.Step
	}
	for id, step := range acknowledged.Range {
		if job := c.Job(id.(string)); job.State != "succeeded" || ran[job.ID] != step {
			t.Fatalf("%+v was acknowledged, is now %+v, and ran after the restart as %+v", step, job, ran[job.ID])
		}
	}
}

func TestSimultaneousRepeatsMakeOneJob(t *testing.T) {
	const rounds, repeats = 20, 10
	c := harness.Start(t, 3)
	recorder := fake.NewRecorder(t)

	for round := range rounds {
		job := recorder.Job(fmt.Sprint("round-", round), 0)
		if round%2 == 0 {
			job.Code = ""
		}
		request := harness.Request{
			Method: http.MethodPost, Path: "/v1/jobs", Body: job,
			Header: map[string]string{"Idempotency-Key": fmt.Sprint("key-", round)},
		}
		var answers [repeats]harness.Job
		var senders errgroup.Group
		together := make(chan struct{})
		for i := range answers {
			senders.Go(func() error {
				<-together
				return c.Nodes()[i%3].Do(t.Context(), request, &answers[i])
			})
		}
		close(together)
		harness.Must(t, senders.Wait())
		for _, answer := range answers {
			if answer.ID == "" || answer.ID != answers[0].ID {
				t.Fatalf("one key gave the jobs %q and %q", answers[0].ID, answer.ID)
			}
		}
	}

	if counts := c.WaitIdle(); counts != (harness.Counts{Succeeded: rounds}) || recorder.Count() != rounds {
		t.Errorf("the counts are %+v after %d calls, want %d jobs that ran once", counts, recorder.Count(), rounds)
	}
}
