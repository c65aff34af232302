package grid

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// A running job is leased to its runner. The runner renews the lease with the
// owner, itself included, and gives up on the job before the owner gives up on it.
const (
	ownerLease  = 6 * time.Second
	runnerLease = 5 * time.Second
	// answeringLease replaces ownerLease while the runner answers pings. It may have
	// finished the job, and still be looking for the owner.
	answeringLease = 20 * time.Second
	renewAfter     = time.Second
	leaseTick      = 100 * time.Millisecond
	// aheadPatience is how long a job that was claimed ahead waits for a worker
	// before it is given back, and renewalPatience how long one waits for a lease to start on.
	aheadPatience   = time.Second
	renewalPatience = 2 * runnerLease
	// revoked stands in replica.heard once the owner has given up on an attempt.
	revoked time.Duration = -1
	// leaseWarnings is how many may be logged at once. One more is allowed each second.
	leaseWarnings = 20
)

// leases is what a node keeps for all the leases that it holds or grants.
type leases struct {
	// ticks is the owner's clock. It stands still while the process is paused or
	// starved, so that the owner does not blame runners for its own stalls.
	ticks atomic.Int64
	// warned counts the recent warnings.
	warned atomic.Int64
}

func (l *leases) awake() time.Duration { return time.Duration(l.ticks.Load()) * leaseTick }

func (l *leases) tick() {
	if l.ticks.Add(1)%int64(time.Second/leaseTick) == 0 && l.warned.Load() > 0 {
		l.warned.Add(-1)
	}
}

// lapse is an attempt that lost its lease, kept for the log until no lock is held.
type lapse struct {
	id             ID
	fence          uint64
	runner, reason string
}

func (g *Grid) warnOf(message string, lapses []lapse) {
	for _, l := range lapses {
		if g.leases.warned.Load() >= leaseWarnings {
			return
		}
		g.leases.warned.Add(1)
		g.config.Logger.Warn(message, "job", l.id.String(), "partition", l.id.Partition, "fence", l.fence, "runner", l.runner, "reason", l.reason)
	}
}

const lostMessage, revokedMessage = "a job lost its lease", "revoked a job's lease"

// What an owner answers for each attempt in a renewal.
const (
	leaseRenewed byte = iota
	leaseCancelled
	leaseLost
)

func (g *Grid) runLeases() {
	ticker := time.NewTicker(leaseTick)
	defer ticker.Stop()
	for {
		select {
		case <-g.life.Done():
			return
		case <-ticker.C:
			g.leases.tick()
			g.warnOf(lostMessage, g.scheduler.tendTasks())
		case <-g.scheduler.sweepSoon:
		}
		for _, partition := range g.scheduler.owned() {
			g.sweep(partition)
		}
	}
}

// mayStart reports whether the lease is likely to last until its next renewal. The
// first may take as long as the claim did. Later ones are already on their way.
func (t *task) mayStart(now time.Duration) bool {
	if t.confirmed {
		return now-t.renewed <= runnerLease-renewAfter-2*leaseTick
	}
	return now-t.renewed <= 2*renewAfter
}

// reviewUnleased queues the tasks that may start by now, and gives back those that never will.
func (s *scheduler) reviewUnleased(now time.Duration) {
	s.pool.unleased = slices.DeleteFunc(s.pool.unleased, func(t *task) bool {
		switch {
		case s.leaving || t.cause != nil || now-t.claimed > renewalPatience:
			s.release(t)
		case t.mayStart(now):
			s.accept(t)
		default:
			return false
		}
		return true
	})
}

// lose interrupts a task, and adds it to lost unless it was interrupted or had ended before.
func (s *scheduler) lose(lost []lapse, t *task, reason string) []lapse {
	if t.cause == nil && t.endBytes == 0 {
		lost = append(lost, lapse{t.id, t.fence, s.grid.self.Value().Name, reason})
	}
	t.interrupt(errLeaseLost)
	return lost
}

// tendTasks is the runner's side: it renews leases, and interrupts the handlers
// whose lease has run out.
func (s *scheduler) tendTasks() (lost []lapse) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.grid.clock()
	s.releaseQueued(now - aheadPatience)
	s.reviewUnleased(now)
	s.retireIdleWorkers(now - workerRest)
	for _, d := range s.desks {
		var aged []*task
		due := false
		for _, t := range d.tasks {
			if now-t.renewed > runnerLease && t.cancel != nil {
				lost = s.lose(lost, t, "no renewal was answered in time")
			}
			// An interrupted task is renewed too, so that its successor waits for its handler.
			if now-t.renewed > renewAfter {
				aged, due = append(aged, t), due || now-t.asked >= renewAfter
			}
		}
		if !due {
			continue
		}
		// Renewals overlap, so that slow ones still keep a lease.
		for _, t := range aged {
			t.asked = now
		}
		s.grid.background.Go(func() { s.grid.warnOf(lostMessage, s.renew(d.partition, aged, now)) })
	}
	return lost
}

func (s *scheduler) renew(partition int, tasks []*task, sentAt time.Duration) (lost []lapse) {
	var w writer
	for _, t := range tasks {
		w.uint(t.id.Seq)
		w.uint(t.fence)
	}
	ctx, cancel := context.WithTimeout(s.grid.life, runnerLease)
	defer cancel()
	answers, err := s.grid.sendOne(ctx, callRenew, partition, w)
	if err != nil || len(answers) != len(tasks) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, t := range tasks {
		if answers[i] == leaseLost {
			lost = s.lose(lost, t, "the owner has revoked it")
			continue
		}
		t.renewed, t.confirmed = max(t.renewed, sentAt), true
		if answers[i] == leaseCancelled {
			t.interrupt(errCancelled)
		}
	}
	s.reviewUnleased(s.grid.clock())
	return lost
}
