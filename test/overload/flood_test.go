package overload

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gridnode/gridnode/test/harness"
)

const (
	// mostNodeMemory is far below what the requests of a flood would take if all were let in.
	mostNodeMemory = 1536 << 20
	// Memory is level if it gains no more than a quarter and memorySlack, which the collector and a new memtable may add.
	memorySlack = 96 << 20
	// A flood must reach leastExcess times what the cluster completes. Its schedule aims higher, as a busy sender runs late.
	leastExcess, aimedExcess = 10, 15
	// mostSockets is above what a node lets in at once, and below the connections that it keeps.
	mostSockets = 8000
)

// load is one kind of request.
type load struct {
	name string
	call call
	// jobs is how many an accepted call adds, or 0 if it makes a feed or nothing.
	jobs int
	// cheap is set if a node takes the call so fast that this process may not reach leastExcess, or fill a room.
	cheap bool
	// buffered is set if the node has room on disk for the whole flood.
	buffered bool
	// slow, if any, is set while the server that the work goes to must be slow.
	slow *atomic.Bool
}

func batches() load {
	return load{name: "batches", call: batch(strings.Repeat(`{"kind":"noop"},`, 9999) + `{"kind":"noop"}`), jobs: 10_000}
}

// outcome counts the calls of a flood and their replies.
type outcome struct {
	sent, accepted, refused, wrong atomic.Int64
	firstWrong                     atomic.Value
}

func (o *outcome) send(c call, n *harness.Node) {
	switch r, err := c.sendAndCount(n, &o.sent); {
	case err == nil && r.status/100 == 2 && !strings.Contains(r.body, `"status":`):
		o.accepted.Add(1)
	case err == nil && r.status == http.StatusTooManyRequests && r.header.Get("Retry-After") != "":
		o.refused.Add(1)
	default:
		o.wrong.Add(1)
		o.firstWrong.CompareAndSwap(nil, fmt.Sprintf("%d %.200s %v", r.status, r.body, err))
	}
}

// capacity is how many calls a second the cluster takes and works off. It doubles
// their number until they last long enough to time, and returns the best rate.
func (l load) capacity(c *harness.Cluster) (rate float64) {
	const callers, longEnough = 64, 500 * time.Millisecond
	nodes := c.Nodes()
	for count := 4; ; count *= 2 {
		var o outcome
		var calls sync.WaitGroup
		began := time.Now()
		for first := range callers {
			calls.Go(func() {
				for i := first; i < count; i += callers {
					o.send(l.call, nodes[i%len(nodes)])
				}
			})
		}
		calls.Wait()
		c.WaitIdle()
		took := time.Since(began)
		if rate = max(rate, float64(o.accepted.Load())/took.Seconds()); took > longEnough {
			return rate
		}
	}
}

// flood sends rate calls a second until stop is closed, whatever the replies and however late they are.
func (l load) flood(nodes []*harness.Node, rate float64, o *outcome, stop <-chan struct{}) {
	var calls sync.WaitGroup
	defer calls.Wait()
	sockets := make(chan struct{}, mostSockets)
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	for began, due := time.Now(), 0; ; {
		select {
		case <-stop:
			return
		case <-tick.C:
		}
		for until := int(rate * time.Since(began).Seconds()); due < until; due++ {
			select {
			case sockets <- struct{}{}:
				n := nodes[due%len(nodes)]
				calls.Go(func() { o.send(l.call, n); <-sockets })
			default: // The call is left out, and so does not count as sent.
			}
		}
	}
}

// probe keeps checking that the nodes can be seen and steered, and returns the slowest answers.
func probe(t *testing.T, nodes []*harness.Node, spare harness.Job, stop <-chan struct{}) (health, cancel time.Duration) {
	for i := 0; ; i++ {
		select {
		case <-stop:
			return health, cancel
		case <-time.After(100 * time.Millisecond):
		}
		n, asked := nodes[i%len(nodes)], time.Now()
		err := n.Get("/readyz", nil)
		health, asked = max(health, time.Since(asked)), time.Now()
		if err := errors.Join(err, n.Post("/v1/jobs/"+spare.ID+"/cancel", nil, nil)); err != nil {
			t.Errorf("during the flood: %v", err)
		}
		cancel = max(cancel, time.Since(asked))
	}
}

// watch returns the most private memory that a node has in a stretch of a flood. On a busy
// machine the stretch goes on until the cluster has taken a quarter of what its capacity would.
func watch(t *testing.T, nodes []*harness.Node, o *outcome, capacity float64, length time.Duration) (most int64) {
	began, enough := time.Now(), o.accepted.Load()+int64(capacity*length.Seconds()/4)
	harness.Within(t, length+harness.Patience, "the cluster to go on taking work", func() error {
		for _, n := range nodes {
			most = max(most, usage(t, n).Private)
		}
		if accepted := o.accepted.Load(); time.Since(began) < length || accepted < enough {
			return fmt.Errorf("it has accepted %d calls, and not %d", accepted, enough)
		}
		return nil
	})
	return most
}

// survive floods a cluster with leastExcess times what it completes, and checks it during the flood and after.
func survive(t *testing.T, c *harness.Cluster, l load, length time.Duration) {
	// The sender falls short if other work takes the processors after the capacity was measured.
	for range 3 {
		if excess := surviveOnce(t, c, l, length); excess >= leastExcess || l.cheap || t.Failed() {
			return
		}
	}
	t.Errorf("no flood reached %d times the capacity", leastExcess)
}

func surviveOnce(t *testing.T, c *harness.Cluster, l load, length time.Duration) (excess float64) {
	defer web.CloseIdleConnections()
	slow := cmp.Or(l.slow, new(atomic.Bool))
	slow.Store(true)
	nodes, capacity := c.Nodes(), l.capacity(c)
	owners, before := fmt.Sprint(c.View().Partitions), c.WaitIdle()
	spare := c.Submit(harness.Submission{Kind: "noop", RunAt: "2999-01-01T00:00:00Z"})

	var o outcome
	var health, cancel time.Duration
	var running sync.WaitGroup
	stop, began := make(chan struct{}), time.Now()
	end := sync.OnceFunc(func() { close(stop); running.Wait() })
	defer end()
	running.Go(func() { l.flood(nodes, aimedExcess*capacity, &o, stop) })
	running.Go(func() { health, cancel = probe(t, nodes, spare, stop) })
	// Memory rightly grows until the rooms and queues are full.
	harness.Eventually(t, "a 429", func() error {
		if o.refused.Load() == 0 && !l.cheap && !l.buffered {
			return fmt.Errorf("all %d calls were accepted", o.accepted.Load())
		}
		return nil
	})
	watch(t, nodes, &o, capacity, length/5)
	early := watch(t, nodes, &o, capacity, length*2/5)
	late := watch(t, nodes, &o, capacity, length*2/5)
	lasted := time.Since(began)
	offered := float64(o.sent.Load()) / lasted.Seconds()
	end()
	slow.Store(false)
	if o.wrong.Load() > 0 {
		t.Errorf("%d replies were neither a success nor a 429, such as: %s", o.wrong.Load(), o.firstWrong.Load())
	}
	if late > early+early/4+memorySlack {
		t.Errorf("a node's memory grew from %d to %d MiB", early>>20, late>>20)
	}

	l.checkEnded(t, c, before, int(o.accepted.Load()))
	drained := time.Since(began) - lasted
	if now := fmt.Sprint(c.View().Partitions); now != owners {
		t.Errorf("partitions have changed hands: %s, and before %s", now, owners)
	}
	var peak int64
	for _, n := range nodes {
		if r, err := l.call.send(n); err != nil || r.status/100 != 2 {
			t.Errorf("afterwards %s answers %d %.200s %v", n.Name, r.status, r.body, err)
		}
		peak = max(peak, usage(t, n).PeakMemory)
	}
	if peak > mostNodeMemory {
		t.Errorf("a node took %d MiB", peak>>20)
	}
	t.Logf("completes %.0f/s, offered %.0f/s (%.1f times) for %.1fs: %d accepted, %d refused, ended %.1fs later; "+
		"%d MiB early, %d late, peak %d; slowest health check %.2fs, cancel %.2fs",
		capacity, offered, offered/capacity, lasted.Seconds(), o.accepted.Load(), o.refused.Load(), drained.Seconds(),
		early>>20, late>>20, peak>>20, health.Seconds(), cancel.Seconds())
	return offered / capacity
}

// checkEnded waits for all that was accepted, none of which may fail.
func (l load) checkEnded(t *testing.T, c *harness.Cluster, before harness.Counts, accepted int) {
	var after harness.Counts
	// A node accepts work several times as fast as it does it.
	harness.Within(t, 10*harness.Patience, "what was accepted to end", func() error {
		if after = c.Counts(); after.Queued+after.Running > 0 {
			return fmt.Errorf("the counts are %+v", after)
		}
		return nil
	})
	if ran := after.Succeeded - before.Succeeded; after.Failed > 0 || l.jobs > 0 && ran != accepted*l.jobs {
		t.Errorf("%d calls were accepted, and the jobs are %+v", accepted, after)
	}
	if failed := harness.ListAll[harness.Feed](c, "/v1/feeds?state=failed"); len(failed) > 0 {
		t.Errorf("%d feeds failed, such as %+v", len(failed), failed[0])
	}
}

func TestAFloodOfBatchesIsRefused(t *testing.T) {
	survive(t, start(t, 1), batches(), time.Second)
}
