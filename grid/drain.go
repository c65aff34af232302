package grid

import (
	"context"
	"slices"
	"time"
)

// partingTime is how long a stopping node waits for interrupted handlers to return,
// and for results to be committed once its grace is over or no node stays.
const partingTime = 3 * time.Second

// A lingering node asks this often, and takes so long a silence to mean that the others have stopped.
const lingerPause, lingerPatience = 20 * time.Millisecond, time.Second

// Drain starts no more jobs, and lets the running ones finish. When ctx ends it
// interrupts them. It returns once their results are committed or cannot be.
func (g *Grid) Drain(ctx context.Context) {
	s := g.scheduler
	s.mu.Lock()
	s.leave()
	s.mu.Unlock()
	s.await(ctx, func() bool { return s.pool.running == 0 && (s.drained() || !g.node.OthersStay()) })
	s.mu.Lock()
	s.interruptAll()
	s.mu.Unlock()
	parting, cancel := context.WithTimeout(g.life, partingTime)
	defer cancel()
	s.await(parting, s.drained)
}

// drained reports whether every attempt's end is committed, and no other can begin.
func (s *scheduler) drained() bool {
	return s.claiming == 0 && !slices.ContainsFunc(s.desks, func(d *desk) bool { return len(d.tasks) > 0 })
}

// Linger follows Drain when no node stays. It returns once no job runs anywhere,
// since the other nodes need this one's copies to commit their last results.
func (g *Grid) Linger(ctx context.Context) {
	for began := g.clock(); ctx.Err() == nil; time.Sleep(lingerPause) {
		asking, cancel := context.WithTimeout(ctx, lingerPatience)
		errands, err := g.sendToAll(asking, callLinger, nil)
		cancel()
		if err != nil || !slices.ContainsFunc(errands, func(e *errand) bool {
			// An owner that has not begun to leave is about to, unless it has been started again.
			return slices.Equal(e.reply, []byte{ownerBusy}) || slices.Equal(e.reply, []byte{ownerServing}) && g.clock()-began < lingerPatience
		}) {
			return
		}
	}
}

// What an owner answers a lingering node.
const (
	ownerDone byte = iota
	ownerBusy
	ownerServing
)

// answerLinger is called on the confirmed owner, with the replica locked.
func (s *scheduler) answerLinger(partition int, l *ledger) writer {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch d := s.desk(partition); {
	case l.lanes[laneRunning].length > 0 || d.flight != nil && d.flight.claimed > 0:
		return writer{ownerBusy}
	case !s.leaving:
		return writer{ownerServing}
	}
	return writer{ownerDone}
}

func (s *scheduler) leave() {
	s.leaving = true
	s.releaseQueued(s.grid.clock())
	s.reviewUnleased(s.grid.clock())
}

func (s *scheduler) interruptAll() {
	for _, d := range s.desks {
		for _, t := range d.tasks {
			t.interrupt(errLeaving)
		}
	}
}

// await returns when done, which is called with the scheduler locked, holds.
func (s *scheduler) await(ctx context.Context, done func() bool) {
	// Without an owner to commit to, handlers end with no progress signalled.
	recheck := time.NewTicker(50 * time.Millisecond)
	defer recheck.Stop()
	for ctx.Err() == nil {
		s.mu.Lock()
		finished, progress := done(), make(chan struct{})
		s.progress = progress
		s.mu.Unlock()
		if finished {
			return
		}
		select {
		case <-progress:
		case <-recheck.C:
		case <-ctx.Done():
		}
	}
}

func (s *scheduler) close() {
	gone := make(chan struct{})
	s.mu.Lock()
	s.leave()
	s.interruptAll()
	for _, d := range s.desks {
		s.dismiss(d)
	}
	s.retireIdleWorkers(s.grid.clock())
	if s.pool.gone = gone; s.pool.workers == 0 {
		close(gone)
	}
	s.mu.Unlock()
	// Ending the grid's life fails the commits that handlers wait for.
	s.grid.stop()
	patience := time.NewTimer(partingTime)
	defer patience.Stop()
	select {
	case <-gone:
	case <-patience.C:
		s.grid.config.Logger.Warn("a job's handler has not returned although it was interrupted")
	}
}
