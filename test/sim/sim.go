// Package sim runs whole clusters in one process, on a fake clock, and checks the
// promises under faults that are drawn from a seed. The code of ha, grid and feeds
// is the real one; the network, the gossip, the log's disk, the sources and the
// targets are simulated.
//
// A seed fixes the settings, the work and the dice of each fault. It does not fix
// the order in which goroutines run, so two runs of a seed are alike but not equal.
package sim

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

// promise is what a failed check shows to be broken.
type promise string

const (
	durable   promise = "promise 1"
	finishes  promise = "promise 2"
	ordered   promise = "promise 3"
	frugal    promise = "promise 4"
	accounted promise = "promise 5"
	bounded   promise = "promise 6"
	settles   promise = "settling"
)

// settlePatience is how long the cluster has to come to rest once the faults stop.
const settlePatience = 5 * time.Minute

// world is one run. Its lock guards all that the simulation keeps, and is never held while waiting.
type world struct {
	seed  uint64
	dir   string
	logs  io.Writer // of the nodes, or nil
	began time.Time
	settings

	// ctx ends the users' calls, and work ends what they start.
	ctx, work     context.Context
	end, stopWork context.CancelFunc
	users, tasks  sync.WaitGroup

	mu sync.Mutex
	// noise decides what is too fine to repeat, such as the fate of one message.
	noise *rand.Rand
	// changed is closed, and replaced, when a fault begins or ends.
	changed chan struct{}
	hosts   []*host
	network
	trap  *trap
	harms []*harm
	// orderly is set while a cluster at rest is stopped and started, with no other fault.
	orderly bool
	healed  bool
	journal []string
	broken  []string

	jobs    *jobs
	outside *outside
}

// settings is what a seed draws for the whole run.
type settings struct {
	climate                    climate
	nodes, partitions, workers int
	repairAfter                time.Duration
	latency, syncTime          time.Duration
	undelivered                int64
	skewed                     bool
}

// run plays one seed inside a synctest bubble, and returns what it left behind.
func run(seed uint64, dir string, logs io.Writer) *world {
	w := &world{seed: seed, dir: dir, logs: logs, began: time.Now(), changed: make(chan struct{})}
	w.cuts, w.noise = map[[2]*host]int{}, w.dice("noise", 0)
	r := w.dice("settings", 0)
	w.settings = settings{
		climate: climates[seed%uint64(len(climates))], nodes: pick(r, 1, 2, 3, 3, 3, 3, 4, 5), partitions: pick(r, 2, 3, 4),
		workers: pick(r, 8, 64), repairAfter: pick(r, 2*time.Second, 6*time.Second, 30*time.Second),
		latency: pick(r, time.Millisecond/2, 5*time.Millisecond), syncTime: pick(r, time.Millisecond, 20*time.Millisecond), skewed: r.IntN(2) == 0,
		undelivered: pick[int64](r, 100, 1<<30),
	}
	w.ctx, w.end = context.WithCancel(context.Background())
	w.work, w.stopWork = context.WithCancel(w.ctx)
	w.jobs, w.outside = newJobs(w), newOutside(w)
	w.note("%+v", w.settings)
	defer w.shutDown()

	w.tasks.Go(w.spreadGossip)
	for range w.nodes {
		w.addHost(r)
	}
	w.insist(func(p *process) error { return p.node.Ready() })
	w.jobs.start()
	feeds := startFeeds(w)
	w.inflictFaults()
	w.heal()

	watchdog := time.AfterFunc(settlePatience, w.end)
	defer watchdog.Stop()
	w.users.Wait()
	w.awaitRest()
	if watchdog.Stop() {
		watchdog.Reset(settlePatience)
		w.jobs.audit()
		feeds.audit()
	}
	if w.ctx.Err() != nil {
		w.explainUnrest()
	}
	return w
}

func (w *world) shutDown() {
	w.end()
	w.with(func() {
		for _, h := range w.hosts {
			if h.process != nil {
				w.kill(h.process)
			}
		}
	})
	w.users.Wait()
	w.tasks.Wait()
}

// dice returns a generator that depends only on the seed and on what it is for.
func (w *world) dice(purpose string, n int) *rand.Rand {
	var key [32]byte
	copy(key[:], fmt.Sprint(w.seed, " ", n, " ", purpose))
	return rand.New(rand.NewChaCha8(key))
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func between(r *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(r.Int64N(int64(high-low)+1))
}

func (w *world) with(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// announce wakes all that waits for a fault to end. The caller holds the lock.
func (w *world) announce() {
	close(w.changed)
	w.changed = make(chan struct{})
}

// await reports whether met, which is called with the lock, held before ctx ended.
func (w *world) await(ctx context.Context, met func() bool) bool {
	for {
		w.mu.Lock()
		ok, changed := met(), w.changed
		w.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func (w *world) stamp(format string, args ...any) string {
	return fmt.Sprintf("%8.3fs  ", time.Since(w.began).Seconds()) + fmt.Sprintf(format, args...)
}

// note adds to the schedule that a failure prints. The caller holds the lock.
func (w *world) note(format string, args ...any) {
	w.journal = append(w.journal, w.stamp(format, args...))
	if w.logs != nil {
		fmt.Fprintln(w.logs, w.stamp(format, args...))
	}
}

// breaks records the first few failed checks of each promise. The caller holds the lock.
func (w *world) breaks(p promise, format string, args ...any) {
	const each = 3
	label := "BROKEN " + string(p) + ": "
	if len(slices.DeleteFunc(slices.Clone(w.broken), func(line string) bool { return !strings.Contains(line, label) })) < each {
		w.broken = append(w.broken, w.stamp(label+format, args...))
		w.note(label+format, args...)
	}
}

// ask makes a user's call on any running node. An answer from a node that has crashed meanwhile never arrives.
func (w *world) ask(call func(*process) error) error {
	var p *process
	w.with(func() {
		if up := w.running(); len(up) > 0 {
			p = pick(w.noise, up...)
		}
	})
	if p == nil || !p.proceeds() {
		return errDown
	}
	err := call(p)
	if !p.proceeds() {
		return errDown
	}
	return err
}

// insist repeats a call until it succeeds, or reports that the run ended first.
func (w *world) insist(call func(*process) error) bool {
	for w.ask(call) != nil {
		if !sleep(w.ctx, 250*time.Millisecond) {
			return false
		}
	}
	return true
}
