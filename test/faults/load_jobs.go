package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
)

const (
	// jobsPerSecond makes a million in half an hour, with some to spare.
	jobsPerSecond = 620
	// codeLife is how long a code is in use, which keeps its history short.
	codeLife    = 20 * time.Second
	maxAttempts = 5
	// maxBacklog is how many acknowledged jobs may wait for their first call before the batches hold back.
	maxBacklog = 5000
)

// errand is the body of an http job, and tells the receiver how to answer.
type errand struct {
	Number, Failures int
	HoldMillis       int
}

// jobLoad submits http jobs, and is their receiver.
type jobLoad struct {
	*run
	url          string
	acknowledged atomic.Int64
	// reached counts the acknowledged jobs that have made a call.
	reached atomic.Int64

	mu          sync.Mutex
	jobs        []*job
	submissions []*submission
	// parked are jobs that are not due until long after the run.
	parked []string
}

func (r *run) startJobs() *jobLoad {
	l := &jobLoad{run: r}
	l.url = r.serve(l.receive)
	began := now()
	r.keep(6, 150*time.Millisecond, l.submitOne)
	r.keep(4, 200*time.Millisecond, func() {
		// After an outage the batches are larger, until they have caught up.
		acknowledged := l.acknowledged.Load()
		behind := int((now()-began).Seconds()*jobsPerSecond) - int(acknowledged)
		if behind <= 0 || acknowledged-l.reached.Load() > maxBacklog {
			return
		}
		if !l.submitBatch(min(1+behind/(5*jobsPerSecond), 4)) {
			wait(l.loading, callTimeout)
		}
	})
	r.keep(1, 500*time.Millisecond, l.park)
	return l
}

func (l *jobLoad) receive(w http.ResponseWriter, r *http.Request) {
	c := call{id: r.Header.Get("Gridnode-Job-Id"), node: r.Header.Get("Gridnode-Node"), arrived: now()}
	c.attempt, _ = strconv.Atoi(r.Header.Get("Gridnode-Attempt"))
	c.fence, _ = strconv.ParseUint(r.Header.Get("Gridnode-Fence"), 10, 64)
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // The sender died halfway.
	}
	var e errand
	if err := json.Unmarshal(body, &e); err != nil || c.attempt == 0 || c.fence == 0 {
		l.fail("a job called with %v and %q", r.Header, body)
		return
	}
	if e.HoldMillis > 0 {
		select {
		case <-time.After(time.Duration(e.HoldMillis) * time.Millisecond):
		case <-r.Context().Done():
		}
	}
	if c.answered, c.succeeded = now(), c.attempt > e.Failures; !c.succeeded {
		w.WriteHeader(http.StatusInternalServerError)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	j := l.jobs[e.Number]
	if j.calls = append(j.calls, c); len(j.calls) == 1 && j.id != "" {
		l.reached.Add(1)
	}
}

// compose makes a submission of that many jobs. A few are slow, delayed, fail at first or always fail.
func (l *jobLoad) compose(code string, count int) (*submission, []api.JobRequest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, requests := &submission{code: code}, make([]api.JobRequest, count)
	for i := range requests {
		e := errand{Number: len(l.jobs)}
		request := api.JobRequest{Kind: "http", PartitionCode: code, MaxAttempts: maxAttempts, Backoff: api.Duration(10 * time.Millisecond)}
		switch dice := rand.IntN(2000); {
		case dice == 0:
			e.Failures, request.MaxAttempts = maxAttempts, 1+rand.IntN(3)
		case dice < 3:
			e.HoldMillis = rand.IntN(int(l.longest.Milliseconds()) / 2)
		case dice < 20:
			e.Failures = 1 + rand.IntN(2)
		case dice < 100:
			e.HoldMillis = rand.IntN(100)
		case dice < 400 && code == "":
			request.RunAt = time.Now().Add(rand.N(l.longest))
		}
		request.Payload = encode(map[string]any{"url": l.url, "body": e})
		j := &job{number: e.Number, maxAttempts: request.MaxAttempts}
		requests[i], s.jobs, l.jobs = request, append(s.jobs, j), append(l.jobs, j)
	}
	l.submissions = append(l.submissions, s)
	return s, requests
}

// someCode returns one of that many codes. Singles use few, so that they race with each other and with batches.
func someCode(among int) string { return fmt.Sprint("c", int(now()/codeLife), "-", rand.IntN(among)) }

func (l *jobLoad) submitOne() {
	code := ""
	if rand.IntN(4) > 0 {
		code = someCode(3)
	}
	s, requests := l.compose(code, 1)
	var made api.Job
	s.sent = now()
	err := l.eitherWay(func(ctx context.Context, c *client.Client) (err error) {
		made, err = c.SubmitJob(ctx, requests[0])
		return err
	}, "POST", "/v1/jobs", requests[0], &made)
	s.answered = now()
	l.conclude(s, outcomeOf(err), []api.Receipt{{ID: made.ID}})
}

func (l *jobLoad) submitBatch(hundreds int) (wasAnswered bool) {
	var parts []*submission
	var batch api.Batch
	include := func(s *submission, requests []api.JobRequest) {
		parts, batch.Jobs = append(parts, s), append(batch.Jobs, requests...)
	}
	for range 12 * hundreds {
		include(l.compose(someCode(200), 1+rand.IntN(9)))
	}
	for range 40 * hundreds {
		include(l.compose("", 1))
	}
	var reply api.BatchReply
	sent := now()
	err := l.eitherWay(func(ctx context.Context, c *client.Client) (err error) {
		reply.Items, err = c.SubmitJobs(ctx, batch.Jobs, "")
		return err
	}, "POST", "/v1/jobs/batch", batch, &reply)
	answered := now()
	for _, s := range parts {
		s.sent, s.answered = sent, answered
		if err != nil {
			l.conclude(s, outcomeOf(err), nil)
			continue
		}
		receipts := reply.Items[:len(s.jobs)]
		reply.Items = reply.Items[len(s.jobs):]
		l.conclude(s, outcomeOf(l.vet(problemIn(receipts[0]))), receipts)
	}
	return err == nil
}

func problemIn(receipt api.Receipt) error {
	if receipt.ID != "" {
		return nil
	}
	return &api.Problem{Status: receipt.Status, Detail: receipt.Error}
}

func (l *jobLoad) conclude(s *submission, result outcome, receipts []api.Receipt) {
	if s.outcome = result; result != accepted {
		return
	}
	l.acknowledged.Add(int64(len(s.jobs)))
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, j := range s.jobs {
		if len(j.calls) > 0 {
			l.reached.Add(1)
		}
		if j.id = receipts[i].ID; j.id == "" {
			l.fail("only some jobs of code %q were accepted: %+v", s.code, receipts)
		}
	}
}

// park submits a job that has to outlast all later faults.
func (l *jobLoad) park() {
	request := api.JobRequest{Kind: "noop", RunAt: time.Now().Add(1000 * time.Hour), IdempotencyKey: fmt.Sprint("parked-", len(l.parked))}
	l.insist("parking a job", func(ctx context.Context, c *client.Client) error {
		made, err := c.SubmitJob(ctx, request)
		if err == nil {
			l.parked = append(l.parked, made.ID)
		}
		return err
	})
}

func (l *jobLoad) check() {
	l.await("all jobs but the parked ones to end", func(ctx context.Context) error {
		stats, err := l.clients[0].Stats(ctx)
		if err == nil && (stats.Jobs.Running > 0 || stats.Jobs.Queued != int64(len(l.parked))) {
			err = fmt.Errorf("%d are parked, and the counts are %+v", len(l.parked), stats.Jobs)
		}
		return err
	})
	queued := l.list(client.JobFilter{State: api.Queued})
	for _, id := range l.parked {
		if _, there := queued[id]; !there {
			l.fail("the parked job %s is lost", id)
		}
	}
	failed := l.list(client.JobFilter{State: api.Failed, Kind: "http"})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.report(checkJobs(l.submissions, failed)...)
	calls := 0
	for _, j := range l.jobs {
		calls += len(j.calls)
	}
	l.t.Logf("jobs: %d sent, %d acknowledged, %d calls, %d kept as failed, %d parked", len(l.jobs), l.acknowledged.Load(), calls, len(failed), len(l.parked))
}

func (l *jobLoad) list(filter client.JobFilter) map[string]api.Job {
	jobs := map[string]api.Job{}
	for more := true; more; more = filter.After != "" {
		l.await("a list of jobs", func(ctx context.Context) error {
			page, err := l.clients[0].Jobs(ctx, filter)
			if err != nil {
				return err
			}
			for _, j := range page.Items {
				jobs[j.ID] = j
			}
			filter.After = page.Next
			return nil
		})
	}
	return jobs
}
