package grid

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// readings are the readers that run on this node, for its own and others' Gather.
type readings struct {
	readers map[string]Reader

	mu      sync.Mutex
	open    map[uint64]*reading
	closed  bool
	running sync.WaitGroup
}

type reading struct {
	ctx    context.Context
	cancel context.CancelFunc
	pages  chan readPage
	// idle cancels the reading unless its caller keeps it.
	idle *time.Timer
}

var errReadingEnded = errors.New("the reading has ended")

// RegisterReader adds a reader. It must be called before the node starts.
func (g *Grid) RegisterReader(name string, r Reader) {
	if g.readings.readers == nil {
		g.readings.readers = map[string]Reader{}
	}
	g.readings.readers[name] = r
}

// start runs f unless the grid is closing.
func (rs *readings) start(f func()) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if !rs.closed {
		rs.running.Go(f)
	}
	return !rs.closed
}

// awaitReadings keeps the store open until the last snapshot is released.
func (g *Grid) awaitReadings() {
	<-g.life.Done()
	g.readings.mu.Lock()
	g.readings.closed = true
	g.readings.mu.Unlock()
	g.readings.running.Wait()
}

func (rs *readings) set(id uint64, r *reading) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	switch {
	case r == nil:
		delete(rs.open, id)
	case rs.open == nil:
		rs.open = map[uint64]*reading{id: r}
	default:
		rs.open[id] = r
	}
}

func (g *Grid) answerGathering(ctx context.Context, body []byte) (reply []byte, err error) {
	var w writer
	err = guard(func() {
		r := reader(body)
		op := r.byte()
		if op == gatherOpen {
			must(g.openReading(ctx, r.bool(), r.gathering(), &w))
			return
		}
		id := r.uint()
		g.readings.mu.Lock()
		reading := g.readings.open[id]
		g.readings.mu.Unlock()
		switch {
		case reading == nil:
			must(errReadingEnded)
		case op == gatherNext:
			must(reading.next(ctx, &w))
		case op == gatherKeep:
			reading.idle.Reset(readingPatience)
		default:
			reading.cancel()
		}
	})
	return w, err
}

func (r *reading) next(ctx context.Context, w *writer) error {
	r.idle.Stop()
	select {
	case p := <-r.pages:
		if w.readPage(p); !p.last {
			r.idle.Reset(readingPatience)
		}
		return nil
	case <-ctx.Done():
		r.cancel()
	case <-r.ctx.Done():
	}
	return errReadingEnded
}

// openReading replies with the partitions that it refuses, each with a hint at
// its owner, and, unless that is all of them, the reading's id and first page.
func (g *Grid) openReading(ctx context.Context, relay bool, q Gathering, w *writer) error {
	id, r := rand.Uint64()|1, &reading{pages: make(chan readPage)}
	r.ctx, r.cancel = context.WithCancel(g.life)
	r.idle = time.AfterFunc(readingPatience, r.cancel)
	g.readings.set(id, r)
	refusals := make(chan []int, 1)
	run := func() {
		defer g.readings.set(id, nil)
		defer r.idle.Stop()
		defer r.cancel()
		var snapshots []*Snapshot
		var refused []int
		if !relay {
			snapshots, refused = g.freeze(ctx, q)
		}
		if refusals <- refused; len(refused) < len(q.Partitions) {
			last, err := g.runReader(r, q, snapshots)
			_ = r.send(readPage{last, true, err}) // Nobody is left to tell.
		}
	}
	if !g.readings.start(run) {
		r.idle.Stop()
		return errReadingEnded
	}
	refused := <-refusals
	w.count(len(refused))
	for _, p := range refused {
		w.count(p)
		w.string(string(g.node.Route(p)))
	}
	if len(refused) == len(q.Partitions) {
		w.uint(0)
		return nil
	}
	w.uint(id)
	return r.next(ctx, w)
}

func (r *reading) send(p readPage) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	select {
	case r.pages <- p:
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

func (g *Grid) freeze(ctx context.Context, q Gathering) (snapshots []*Snapshot, refused []int) {
	fit, unconfirmed := isOwner, make([]error, len(q.Partitions))
	if q.Stale {
		fit = func(r *replica) bool { return r.owner || g.node.Votes(r.ledger.position.Group) }
	} else {
		unconfirmed = g.node.Barrier(ctx, q.Partitions)
	}
	for i, p := range q.Partitions {
		var s *Snapshot
		if unconfirmed[i] == nil {
			s = g.machine.replicas[p].snapshot(q.Jobs, fit)
		}
		if s == nil {
			refused = append(refused, p)
		} else {
			snapshots = append(snapshots, s)
		}
	}
	return snapshots, refused
}

// runReader reads the snapshots and releases them, or relays if there are none.
func (g *Grid) runReader(r *reading, q Gathering, snapshots []*Snapshot) (last []byte, err error) {
	defer func() {
		for _, s := range snapshots {
			s.release()
		}
	}()
	for _, s := range snapshots {
		if s.ledger.restoration.stage == stageLoading {
			return nil, ErrRestoring
		}
	}
	emit := func(data []byte) error { return r.send(readPage{data: data}) }
	code, known := g.readings.readers[q.Reader]
	if !known {
		return nil, fmt.Errorf("node %s has no reader %q", g.self.Value().Name, q.Reader)
	}
	if len(snapshots) > 0 {
		return code.Read(r.ctx, q.Request, snapshots, emit)
	}
	q.relays++
	err = g.Gather(r.ctx, q, func(branches []*Branch) (err error) {
		last, err = code.Merge(r.ctx, q.Request, branches, emit)
		return err
	})
	return last, err
}
