package faults

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/test/harness"
)

// One in gentleShare parts of a run, the first, has only gentle faults.
const gentleShare = 10

// Plan says how hard a run is.
type Plan struct {
	// Seed picks the faults. The timing of the work is not repeatable.
	Seed     uint64
	Duration time.Duration
	// LongestFault bounds how long one fault is held.
	LongestFault time.Duration
	// A run that has not had this many faults and acknowledged jobs by its
	// Duration goes on, and fails if Overtime does not make up for it.
	Faults, Jobs int
	Overtime     time.Duration
}

// run is what the nemesis and the loads share.
type run struct {
	t        *testing.T
	folder   string
	longest  time.Duration
	cluster  *cluster
	schedule schedule
	clients  []*client.Client

	// ctx ends when the test does, or at the first failure. loading ends before it, when no new work is to begin.
	ctx, loading context.Context
	abort        context.CancelFunc
	callers      sync.WaitGroup
	failures     atomic.Int64
}

// Run plays the plan, and fails the test if a promise was broken.
func Run(t *testing.T, plan Plan) {
	sandboxed(t, func(program, folder string) {
		r := &run{t: t, folder: folder, longest: plan.LongestFault}
		r.ctx, r.abort = context.WithCancel(t.Context())
		r.cluster = &cluster{run: r, program: program, hosts: wire(t, maxNodes)}
		t.Logf("seed %d", plan.Seed)
		defer func() {
			r.abort()
			r.callers.Wait()
			if t.Failed() || *keepFolder {
				t.Logf("repeat these faults with -seed %d:\n%s", plan.Seed, &r.schedule)
			}
		}()
		r.found()
		r.play(plan)
	})
}

func (r *run) filesRoot() string { return filepath.Join(r.folder, "files") }

func (r *run) found() {
	harness.Must(r.t, os.Mkdir(r.filesRoot(), 0o755))
	for range 3 {
		n := r.cluster.add()
		r.cluster.awaitListening(n)
		c := client.New(n.url(), client.Token(token))
		r.t.Cleanup(c.Close)
		r.clients = append(r.clients, c)
	}
	r.cluster.settle()
}

func (r *run) play(plan Plan) {
	var stopLoading context.CancelFunc
	r.loading, stopLoading = context.WithCancel(r.ctx)
	defer stopLoading()
	feeds, accounts, keys, jobs, gauge := r.startFeeds(), r.startAccounts(), r.startKeys(), r.startJobs(), r.startGauge()
	r.watchForStalls()

	m := &nemesis{cluster: r.cluster, dropSessions: feeds.dropSessions, random: rand.New(rand.NewPCG(plan.Seed, 0)), longest: plan.LongestFault}
	// Only once retention has set in is there a level to keep.
	long := plan.Duration >= 3*retention
	began := now()
	m.scaleGently(began + plan.Duration/gentleShare)
	r.t.Logf("only gentle faults for %v, with %d source requests", (now() - began).Round(time.Second/10), feeds.requests())
	for now()-began < plan.Duration || r.schedule.planned() < plan.Faults || jobs.acknowledged.Load() < int64(plan.Jobs) {
		if now()-began > plan.Duration+plan.Overtime {
			r.t.Errorf("the run reached %d of %d faults and %d of %d jobs", r.schedule.planned(), plan.Faults, jobs.acknowledged.Load(), plan.Jobs)
			break
		}
		if long && m.elder == nil && now()-began > plan.Duration/2 {
			m.elder = m.nodes()[0]
		}
		m.strike()
	}
	r.t.Logf("%d faults in %v, on %d nodes in all; the machine was starved for %v",
		r.schedule.planned(), (now() - began).Round(time.Second), r.cluster.named, r.schedule.starvation().Round(time.Second))
	r.cluster.settle()
	stopLoading()
	r.callers.Wait()
	r.sleep(0)

	jobs.check()
	keys.check()
	accounts.check()
	feeds.check()
	if long {
		gauge.check()
	}
	r.cluster.repair()
	for _, c := range r.clients {
		r.await("each client to have kept up with the cluster", func(ctx context.Context) error {
			_, err := c.Stats(ctx)
			return err
		})
	}
}
