package main

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gridnode/gridnode/test/harness"
)

const (
	queueNodes      = 3
	batchSize       = 1000
	codeCount       = 10_000
	batchProducers  = 6
	singleProducers = 64
	// drainLimit bounds the wait for accepted jobs to be done.
	drainLimit = 15 * time.Minute
)

// payload is a JSON string of 100 bytes.
var payload = []byte(`"` + strings.Repeat("0123456789", 10)[:98] + `"`)

// queue is three processes that keep and run jobs.
type queue interface {
	// submitBatch submits a producer's nth batch, and returns how many jobs were accepted.
	submitBatch(ctx context.Context, producer, n int) (int64, error)
	// submitOne returns once one job is acknowledged.
	submitOne(ctx context.Context, producer int) error
	// waitDone returns once exactly that many jobs are recorded as done.
	waitDone(jobs int64)
	// probe submits one job, waits for it, and returns when its handler started.
	probe(n int) time.Time
	processes() []*harness.Process
}

// onJetStream makes contenders of the peer with and without syncing.
func onJetStream(use consumption, work func(*scope, queue) figures) []contender {
	return []contender{
		{"JetStream, synced", true, func(s *scope) figures { return work(s, startJetStream(s, true).consume(use)) }},
		{"JetStream, unsynced", true, func(s *scope) figures { return work(s, startJetStream(s, false).consume(use)) }},
	}
}

func onGrid(name string, start func(*scope) *gridQueue, work func(*scope, queue) figures) []contender {
	return []contender{{name: name, measure: func(s *scope) figures { return work(s, start(s)) }}}
}

var jobsPerSecond = measure{figure: rate, unit: "jobs/s"}

func jobBatches(s *scope, results *table) {
	work := func(s *scope, q queue) figures {
		return throughput(s, q, func() int64 { return produceBatches(s, q, *batchJobs) })
	}
	all := inTurn(s, *runs, append(onGrid("gridnode", startGrid, work), onJetStream(countJobs, work)...)...)
	results.compare("jobs, batches", jobsPerSecond, all[0], all[1:]...).aim(3, 2)
}

// jobsLong runs once: it is there to pay for compaction, and averages over its own length.
func jobsLong(s *scope, results *table) {
	work := func(s *scope, q queue) figures {
		return throughput(s, q, func() int64 {
			end := time.Now().Add(*long)
			return produce(s, batchProducers, func() bool { return time.Now().Before(end) }, q.submitBatch)
		})
	}
	all := inTurn(s, 1, append(onGrid("gridnode", startGrid, work), onJetStream(countJobs, work)...)...)
	results.compare("jobs, batches for "+long.String()+", one run", jobsPerSecond, all[0], all[1:]...)
}

func jobSingles(s *scope, results *table) {
	work := func(s *scope, q queue) figures {
		return throughput(s, q, func() int64 {
			return produce(s, singleProducers, countdown(*singles), func(ctx context.Context, producer, _ int) (int64, error) {
				return 1, q.submitOne(ctx, producer)
			})
		})
	}
	ours := append(onGrid("gridnode, Go client", startGrid, work), onGrid("gridnode, plain HTTP", startPlainGrid, work)...)
	all := inTurn(s, *runs, append(ours, onJetStream(countJobs, work)...)...)
	results.compare("jobs, singles, Go client", jobsPerSecond, all[0], all[2:]...).aim(2)
	results.compare("jobs, singles, plain HTTP", jobsPerSecond, all[1], all[2:]...)
}

func jobLatency(s *scope, results *table) {
	work := func(s *scope, q queue) figures {
		warmUp := *probes / 10
		var waits []float64
		for n := range warmUp + *probes {
			submitted := time.Now()
			waits = append(waits, milliseconds(q.probe(n).Sub(submitted)))
		}
		q.waitDone(int64(len(waits)))
		waits = waits[warmUp:]
		return figures{"p50": quantile(waits, 0.5), "p99": quantile(waits, 0.99), memory: peakMiB(s, q.processes())}
	}
	all := inTurn(s, *runs, append(onGrid("gridnode", startEmbeddedGrid, work), onJetStream(timeJobs, work)...)...)
	for _, figure := range []string{"p50", "p99"} {
		results.compare("jobs, latency "+figure, measure{figure, "ms", true}, all[0], all[1:]...).aim(2)
	}
}

// throughput times from the first submission until the last job is done.
func throughput(s *scope, q queue, submitAll func() int64) figures {
	start := time.Now()
	jobs := submitAll()
	q.waitDone(jobs)
	return figures{rate: float64(jobs) / time.Since(start).Seconds(), memory: peakMiB(s, q.processes())}
}

// produceBatches submits batches until at least that many jobs are accepted.
func produceBatches(s *scope, q queue, jobs int64) (accepted int64) {
	for accepted < jobs {
		batches := (jobs - accepted + batchSize - 1) / batchSize
		accepted += produce(s, batchProducers, countdown(batches), q.submitBatch)
	}
	return accepted
}

// produce has each producer submit, and wait for the answer, for as long as
// there is more to do. It returns how many jobs were accepted.
func produce(s *scope, producers int, more func() bool, submit func(ctx context.Context, producer, n int) (int64, error)) int64 {
	var total atomic.Int64
	group, ctx := errgroup.WithContext(s.Context())
	for producer := range producers {
		group.Go(func() error {
			for n := producer; more(); n++ {
				accepted, err := submit(ctx, producer, n)
				if err != nil {
					return err
				}
				total.Add(accepted)
			}
			return nil
		})
	}
	harness.Must(s, group.Wait())
	return total.Load()
}

// countdown returns a function that is true that many times.
func countdown(times int64) func() bool {
	var calls atomic.Int64
	return func() bool { return calls.Add(1) <= times }
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
