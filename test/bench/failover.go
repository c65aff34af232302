package main

import (
	"context"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/test/harness"
)

const (
	submitInterval = 2 * time.Millisecond
	maxUnanswered  = 64
	// calmAnswers is how many acknowledgements come before the signal, and after its effect.
	calmAnswers = 250
	// jetTimeout ends a request that JetStream dropped before it can use up maxUnanswered.
	jetTimeout = 100 * time.Millisecond
	// backlogRest tells the memory that a backlog takes from the memory that loading it took.
	backlogRest = 25 * time.Second
	atRest      = "MiB at rest"
	loading     = "peak MiB while loading"
)

var signals = []struct {
	name   string
	signal syscall.Signal
}{{"SIGTERM", syscall.SIGTERM}, {"SIGKILL", syscall.SIGKILL}, {"SIGSTOP", syscall.SIGSTOP}}

// trial is the owner of some jobs, and a client that submits them through another node.
type trial struct {
	owner  *harness.Process
	signal func(syscall.Signal)
	submit func(context.Context) error
	// restart brings the owner back once it is dead.
	restart func()
}

func failoverEmpty(s *scope, results *table) {
	all := inTurn(s, *runs,
		contender{name: "gridnode", measure: func(s *scope) figures {
			q := startGrid(s)
			return strikeEachWay(s, q, q.trial)
		}},
		contender{name: "JetStream, synced", isPeer: true, measure: func(s *scope) figures {
			q := startJetStream(s, true)
			return strikeEachWay(s, q, q.trial)
		}},
	)
	reportPauses(results, "failover", all)
}

// failoverBacklog runs once: loading takes a minute, and there is no peer to compare with.
func failoverBacklog(s *scope, results *table) {
	all := inTurn(s, 1, contender{name: "gridnode", measure: func(s *scope) figures {
		q := startGrid(s)
		q.prepareBatches(time.Now().Add(24 * time.Hour))
		queued := produceBatches(s, q, *backlog)
		loaded := peakMiB(s, q.processes())
		time.Sleep(backlogRest)
		for _, p := range q.processes() {
			harness.Must(s, p.ResetPeakMemory())
		}
		measured := strikeEachWay(s, q, q.trial)
		measured[loading] = loaded
		q.cluster.WaitSettled()
		if counts := q.cluster.Counts(); int64(counts.Queued) < queued {
			s.Fatalf("the counts are %+v, want %d queued", counts, queued)
		}
		return measured
	}})
	workload := "failover, " + number(float64(*backlog)) + " queued, one run"
	reportPauses(results, workload, all)
	results.compare(workload+", memory while loading", measure{loading, "MiB", true}, all[0])
}

func reportPauses(results *table, workload string, all []series) {
	for _, way := range signals {
		results.compare(workload+", "+way.name, measure{way.name + " ms", "ms of pause", true}, all[0], all[1:]...).
			aim(map[string]float64{"SIGTERM": 1, "SIGKILL": 40}[way.name])
	}
	results.compare(workload+", memory at rest", measure{atRest, "MiB", true}, all[0], all[1:]...)
}

func strikeEachWay(s *scope, q queue, prepare func() trial) figures {
	measured := figures{}
	for i, way := range signals {
		t := prepare()
		measured[memory] = max(measured[memory], peakMiB(s, q.processes()))
		if i == 0 {
			measured[atRest] = residentMiB(s, q.processes())
		}
		pause, failures := longestPause(s, t, way.signal)
		if _, ours := q.(*gridQueue); ours && len(failures) > 0 {
			s.Fatalf("%d requests failed on %s, the first with: %v", len(failures), way.name, failures[0])
		}
		measured[way.name+" ms"] = milliseconds(pause)
		measured["failed requests"] += float64(len(failures))
		t.owner.Kill()
		t.restart()
	}
	return measured
}

// longestPause submits at a steady pace, signals the owner, and returns the
// longest time without an acknowledgement from then until all is calm again.
func longestPause(s *scope, t trial, signal syscall.Signal) (pause time.Duration, failures []error) {
	var mu sync.Mutex
	var answered []time.Time
	answers := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(answered)
	}
	var requests sync.WaitGroup
	unanswered := make(chan struct{}, maxUnanswered)
	pace := time.NewTicker(submitInterval)
	defer pace.Stop()
	submitUntil := func(done func() bool) {
		for deadline := time.Now().Add(harness.Patience); !done(); <-pace.C {
			if time.Now().After(deadline) || s.ctx.Err() != nil {
				s.Fatalf("gave up after %d acknowledgements", answers())
			}
			unanswered <- struct{}{}
			requests.Go(func() {
				err := t.submit(s.Context())
				<-unanswered
				mu.Lock()
				defer mu.Unlock()
				if err != nil {
					failures = append(failures, err)
				} else {
					answered = append(answered, time.Now())
				}
			})
		}
	}

	submitUntil(func() bool { return answers() >= calmAnswers })
	before := answers()
	t.signal(signal)
	submitUntil(func() bool { return signal == syscall.SIGSTOP || !t.owner.Running() })
	goal := answers() + calmAnswers
	submitUntil(func() bool { return answers() >= goal })
	requests.Wait()

	for i := before; i < len(answered); i++ {
		pause = max(pause, answered[i].Sub(answered[i-1]))
	}
	return pause, failures
}

func (q *gridQueue) trial() trial {
	const code = "failover"
	q.cluster.WaitSettled()
	owner := q.cluster.Owner(q.cluster.Submit(harness.Submission{Kind: "noop", Code: code}).Partition)
	bystander := (slices.Index(q.nodes, owner) + 1) % queueNodes
	body := encode(q.s, api.JobRequest{Kind: "noop", Payload: payload, PartitionCode: code})
	return trial{
		owner: owner.Process(), signal: owner.Signal, restart: owner.Start,
		submit: func(ctx context.Context) error {
			// Plain HTTP, since the Go client's retries would hide a failed request.
			_, _, err := q.post(ctx, bystander, "/v1/jobs", body)
			return err
		},
	}
}

func (q *jetQueue) trial() trial {
	leader := q.streamLeader()
	q.control = q.servers[(slices.Index(q.servers, leader)+1)%queueNodes].connect(q.s)
	return trial{
		owner: leader.process, signal: leader.process.Signal, restart: func() { leader.start(q.s) },
		submit: func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, jetTimeout)
			defer cancel()
			_, err := q.control.Publish(ctx, subject, payload, jetstream.WithRetryAttempts(0))
			return err
		},
	}
}
