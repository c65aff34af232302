package client

import (
	"context"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/gridnode/gridnode/api"
)

const (
	// Bounds on a convoy. A larger job goes in one of its own.
	convoyJobs  = 1000
	convoyBytes = 1 << 20
	// headway is the longest that a convoy waits for the one before it, so that a
	// stalled partition or a long way does not hold up the others.
	headway = 10 * time.Millisecond
)

// lane gathers the jobs for one owner, or those that may go anywhere. A job that
// finds it free leaves at once; those that come meanwhile leave together next.
type lane struct {
	mu      sync.Mutex
	busy    bool
	waiting []*convoy
	// turn counts through the partitions, for the jobs that may go anywhere.
	turn int
}

// convoy is the jobs that share a request.
type convoy struct {
	to    route
	jobs  [][]byte
	bytes int
	// ctx ends when the last of the callers has given up.
	ctx     context.Context
	cancel  context.CancelFunc
	callers int
	gone    bool

	// aboard counts the callers that have not returned.
	aboard   sync.WaitGroup
	done     chan struct{}
	receipts []api.Receipt
	err      error
}

// ride sends one encoded job with whichever others go the same way.
func (c *Client) ride(ctx context.Context, to route, job []byte) (api.Receipt, error) {
	c.introduce(ctx)
	if err := ctx.Err(); err != nil {
		return api.Receipt{}, err
	}
	to.until, _ = ctx.Deadline()
	l := c.laneFor(to)
	v, seat, free := l.board(c.life, to, job)
	defer v.aboard.Done()
	if free {
		c.dispatch(l)
	}
	select {
	case <-v.done:
	case <-ctx.Done():
		l.leave(v, seat)
		return api.Receipt{}, ctx.Err()
	}
	if v.err != nil {
		return api.Receipt{}, v.err
	}
	return v.receipts[seat], problemOf(v.receipts[seat])
}

func (c *Client) laneFor(to route) *lane {
	var name string
	if to.code != "" {
		name = "unknown owner"
		if owner := c.current().owner(to); owner != nil {
			name = owner.id
		}
	}
	l, ok := c.lanes.Load(name)
	if !ok {
		l, _ = c.lanes.LoadOrStore(name, &lane{turn: int(rand.Int32N(1 << 20))})
	}
	return l.(*lane)
}

// board adds a job to the last convoy, and reports whether the caller is to dispatch it.
func (l *lane) board(life context.Context, to route, job []byte) (v *convoy, seat int, free bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := len(l.waiting); n > 0 {
		v = l.waiting[n-1]
	}
	if v == nil || v.callers == 0 || len(v.jobs) == convoyJobs || v.bytes+len(job) > convoyBytes {
		v = &convoy{to: to, done: make(chan struct{})}
		v.ctx, v.cancel = context.WithCancel(life)
		l.waiting = append(l.waiting, v)
	}
	v.jobs, v.bytes, v.callers = append(v.jobs, job), v.bytes+len(job), v.callers+1
	v.to.until = later(v.to.until, to.until)
	v.aboard.Add(1)
	free, l.busy = !l.busy, true
	return v, len(v.jobs) - 1, free
}

// leave withdraws a job, unless it has been sent.
func (l *lane) leave(v *convoy, seat int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !v.gone {
		v.jobs[seat] = nil
	}
	if v.callers--; v.callers == 0 {
		v.cancel()
	}
}

// next takes the first convoy, or frees the lane if there is none.
func (l *lane) next() (v *convoy, turn int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.busy = len(l.waiting) > 0; !l.busy {
		return nil, 0
	}
	v, l.waiting[0], l.waiting = l.waiting[0], nil, l.waiting[1:]
	v.gone = true
	l.turn++
	return v, l.turn
}

func (c *Client) dispatch(l *lane) {
	if c.spawn(func() { c.drive(l) }) {
		return
	}
	for v, _ := l.next(); v != nil; v, _ = l.next() {
		v.err = ErrClosed
		close(v.done)
	}
}

// drive sends a lane's convoys one after another, until none is left or one
// takes so long that another driver has taken over.
func (c *Client) drive(l *lane) {
	for v, turn := l.next(); v != nil; v, turn = l.next() {
		relief := time.AfterFunc(headway, func() { c.dispatch(l) })
		v.receipts, v.err = c.deliver(v, turn)
		relieved := !relief.Stop()
		close(v.done)
		v.cancel()
		if relieved {
			return
		}
		// Callers that were just answered and submit again then catch the next convoy.
		v.aboard.Wait()
		runtime.Gosched()
	}
}

// deliver returns a receipt for each seat.
func (c *Client) deliver(v *convoy, turn int) ([]api.Receipt, error) {
	body := append(make(encodedJSON, 0, v.bytes+len(v.jobs)+16), `{"jobs":[`...)
	var seats []int
	for seat, job := range v.jobs {
		if job != nil {
			body, seats = append(append(body, job...), ','), append(seats, seat)
		}
	}
	if len(seats) == 0 {
		return nil, context.Canceled
	}
	body = append(body[:len(body)-1], "]}"...)

	to, path := v.to, "/v1/jobs/batch"
	to.brief = true
	if p, ok := c.current().deal(turn); ok && to.code == "" {
		to.partition, path = &p, path+"?partition="+strconv.Itoa(p)
	}
	sent, err := c.sendBatch(v.ctx, to, request{http.MethodPost, path, body, keyOr("")}, len(seats))
	if err != nil {
		return nil, err
	}
	receipts := make([]api.Receipt, len(v.jobs))
	for i, seat := range seats {
		receipts[seat] = sent[i]
	}
	return receipts, nil
}
