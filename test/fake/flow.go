package fake

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/test/harness"
)

const (
	flowCodes = 32
	// flowPace leaves a small machine's cores to the nodes.
	flowPace = 50 * time.Millisecond
	// flowTimeout makes the client try another node when its own is paused.
	flowTimeout = 10 * time.Second
)

var flows atomic.Int64

// Flow is a careful client: it keeps submitting a step of many codes to any
// node that is up, and repeats a failed batch elsewhere under the same keys.
type Flow struct {
	*Recorder
	// MaxRepeats is how many reruns each code may see: none, unless nodes crash.
	MaxRepeats int

	t       harness.T
	cluster *harness.Cluster
	codes   []string
	stop    atomic.Bool
	stopped chan struct{}

	mu        sync.Mutex
	steps     [][]string // the ids of each acknowledged step
	lastError error
}

// StartFlow returns once the first jobs have run.
func StartFlow(t harness.T, cluster *harness.Cluster) *Flow {
	t.Helper()
	f := &Flow{Recorder: NewRecorder(t), t: t, cluster: cluster, stopped: make(chan struct{})}
	number := flows.Add(1)
	for code := range flowCodes {
		f.codes = append(f.codes, fmt.Sprintf("flow-%d-%d", number, code))
	}
	go f.run(t.Context())
	t.Cleanup(func() { <-f.stopped })
	f.Advance()
	return f
}

func (f *Flow) run(ctx context.Context) {
	defer close(f.stopped)
	pace := time.NewTicker(flowPace)
	defer pace.Stop()
	for step := 0; ctx.Err() == nil; <-pace.C {
		ids, err := f.submit(ctx, step)
		f.mu.Lock()
		if f.lastError = err; err == nil {
			f.steps = append(f.steps, ids)
			step++
		}
		f.mu.Unlock()
		// A step that failed may have been partly accepted, so it is never the last.
		if err == nil && f.stop.Load() {
			return
		}
	}
}

func (f *Flow) submit(ctx context.Context, step int) ([]string, error) {
	up := f.cluster.Up()
	if len(up) == 0 {
		return nil, errors.New("no node is up")
	}
	jobs := make([]harness.Submission, len(f.codes))
	for i, code := range f.codes {
		jobs[i] = f.Job(code, step)
		jobs[i].Key = fmt.Sprint(code, "-", step)
	}
	ctx, cancel := context.WithTimeout(ctx, flowTimeout)
	defer cancel()
	return up[rand.IntN(len(up))].SubmitBatch(ctx, jobs)
}

func (f *Flow) acknowledged() ([][]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.steps), f.lastError
}

// Advance waits until every code has run a job that was submitted after the call.
func (f *Flow) Advance() {
	f.t.Helper()
	steps, _ := f.acknowledged()
	goal := len(steps) + 1
	harness.Eventually(f.t, "jobs to flow", func() error {
		series := f.Series()
		for _, code := range f.codes {
			if calls := series[code]; len(calls) == 0 || calls[len(calls)-1].Number < goal {
				steps, err := f.acknowledged()
				return fmt.Errorf("step %d of %s has not run; %d steps are acknowledged, and the last error was %v", goal, code, len(steps), fmt.Sprint(err))
			}
		}
		return nil
	})
}

// Finish stops submitting, and then checks.
func (f *Flow) Finish() {
	f.t.Helper()
	f.Advance()
	f.stop.Store(true)
	harness.Receive(f.t, "the last submission", f.stopped)
	f.Check()
}

// Check fails unless each acknowledged job ran in its order, and the cluster shows it as succeeded.
func (f *Flow) Check() {
	f.t.Helper()
	steps, _ := f.acknowledged()
	for i, code := range f.codes {
		f.cluster.WaitJob(steps[len(steps)-1][i])
		if err := CheckOrder(f.Series()[code], len(steps), f.MaxRepeats); err != nil {
			f.t.Fatalf("code %s: %v", code, err)
		}
		stored := map[string]string{}
		for _, job := range harness.ListAll[harness.Job](f.cluster, "/v1/jobs?partition_code="+code+"&limit=1000") {
			stored[job.ID] = job.State
		}
		for step, ids := range steps {
			if state := stored[ids[i]]; state != "succeeded" || len(stored) != len(steps) {
				f.t.Fatalf("step %d of %s is %q among %d jobs, want it succeeded among %d", step, code, state, len(stored), len(steps))
			}
		}
	}
}
