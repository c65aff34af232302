package overload

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gridnode/gridnode/test/harness"
)

// mostNodeMemory is far below what the requests of a flood would take if all were let in.
const mostNodeMemory = 1536 << 20

// load is one kind of request, of which so many callers are more than a node has room for.
type load struct {
	name    string
	call    call
	callers int
	// jobs is how many an accepted call adds, or 0 if it makes a feed or nothing.
	jobs int
}

func batches() load {
	return load{"batches", batch(strings.Repeat(`{"kind":"noop"},`, 9999) + `{"kind":"noop"}`), 300, 10_000}
}

// outcome counts the replies to a flood.
type outcome struct {
	mu                sync.Mutex
	accepted, refused int
	slowest           time.Duration
	wrong             []string
}

func (o *outcome) note(r reply, err error, took time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch o.slowest = max(o.slowest, took); {
	case err == nil && r.status/100 == 2 && !strings.Contains(r.body, `"status":`):
		o.accepted++
	case err == nil && r.status == http.StatusTooManyRequests && r.header.Get("Retry-After") != "":
		o.refused++
	default:
		o.wrong = append(o.wrong, fmt.Sprintf("%d %.200s %v", r.status, r.body, err))
	}
}

// flood has each caller that has its reply send again, ten times a second, whatever Retry-After says.
func (l load) flood(nodes []*harness.Node, length time.Duration, o *outcome) {
	var calls sync.WaitGroup
	defer calls.Wait()
	// This bounds the test's own sockets, at more than any node lets in.
	sockets := make(chan struct{}, l.callers)
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for began := time.Now(); time.Since(began) < length; <-tick.C {
		for i := range cap(sockets) - len(sockets) {
			sockets <- struct{}{}
			calls.Go(func() {
				sent := time.Now()
				r, err := l.call.send(nodes[i%len(nodes)])
				o.note(r, err, time.Since(sent))
				<-sockets
			})
		}
	}
}

// survive floods a cluster, and checks it during the flood and after.
func survive(t *testing.T, nodes int, l load, length time.Duration) (refused int) {
	c := start(t, nodes)
	defer web.CloseIdleConnections()
	owners, before := fmt.Sprint(c.View().Partitions), c.WaitIdle()
	spare := c.Submit(harness.Submission{Kind: "noop", RunAt: "2999-01-01T00:00:00Z"})
	var o outcome
	done := make(chan struct{})
	go func() {
		defer close(done)
		l.flood(c.Nodes(), length, &o)
	}()
	var slowestProbe time.Duration
	for flooding := true; flooding; {
		select {
		case <-done:
			flooding = false
		case <-time.After(250 * time.Millisecond):
		}
		for _, n := range c.Nodes() {
			asked := time.Now()
			harness.Must(t, n.Get("/readyz", nil))
			slowestProbe = max(slowestProbe, time.Since(asked))
			harness.Must(t, n.Post("/v1/jobs/"+spare.ID+"/cancel", nil, nil))
		}
	}
	if len(o.wrong) > 0 {
		t.Errorf("%d replies were neither a success nor a 429, such as: %s", len(o.wrong), o.wrong[0])
	}
	if o.accepted == 0 {
		t.Errorf("all %d calls were refused", o.refused)
	}

	var after harness.Counts
	// Pushes run one at a time, as they share a code, and are accepted far faster than that.
	harness.Within(t, 10*harness.Patience, "what was accepted to end", func() error {
		if after = c.Counts(); after.Queued+after.Running > 0 {
			return fmt.Errorf("the counts are %+v", after)
		}
		return nil
	})
	if ran := after.Succeeded - before.Succeeded; after.Failed > 0 || l.jobs > 0 && ran != o.accepted*l.jobs {
		t.Errorf("%d calls were accepted, and the jobs are %+v", o.accepted, after)
	}
	if failed := harness.ListAll[harness.Feed](c, "/v1/feeds?state=failed"); len(failed) > 0 {
		t.Errorf("%d feeds failed, such as %+v", len(failed), failed[0])
	}
	if now := fmt.Sprint(c.View().Partitions); now != owners {
		t.Errorf("partitions have changed hands: %s, and before %s", now, owners)
	}
	var peak int64
	for _, n := range c.Nodes() {
		if r, err := l.call.send(n); err != nil || r.status/100 != 2 {
			t.Errorf("afterwards %s answers %d %.200s %v", n.Name, r.status, r.body, err)
		}
		peak = max(peak, usage(t, n).PeakMemory)
	}
	if peak > mostNodeMemory {
		t.Errorf("a node took %d MiB", peak>>20)
	}
	t.Logf("%d accepted, %d refused, slowest reply %.1fs, slowest health check %.2fs, peak %d MiB",
		o.accepted, o.refused, o.slowest.Seconds(), slowestProbe.Seconds(), peak>>20)
	return o.refused
}

func TestAFloodOfBatchesIsRefused(t *testing.T) {
	if survive(t, 1, batches(), time.Second) == 0 {
		t.Error("none was refused")
	}
}
