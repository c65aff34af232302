package grid

import (
	"context"
	"time"
)

// A running job is leased to its runner. The runner renews the lease with the
// owner, itself included, and gives up on the job before the owner gives up on it.
const (
	ownerLease  = 6 * time.Second
	runnerLease = 5 * time.Second
	renewAfter  = time.Second
	leaseTick   = 100 * time.Millisecond
	// aheadPatience is how long a job that was claimed ahead waits for a worker
	// before it is given back.
	aheadPatience = time.Second
	// revoked stands in replica.heard once the owner has given up on an attempt.
	revoked time.Duration = -1
)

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
			g.scheduler.tendTasks()
		case <-g.scheduler.sweepSoon:
		}
		for _, partition := range g.scheduler.owned() {
			g.sweep(partition)
		}
	}
}

func (s *scheduler) owned() (partitions []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.desks {
		if d.term != 0 && d.outlook.running > 0 {
			partitions = append(partitions, d.partition)
		}
	}
	return partitions
}

// tendTasks is the runner's side: it renews leases, and interrupts the handlers
// whose lease has run out.
func (s *scheduler) tendTasks() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.grid.clock()
	s.releaseQueued(now - aheadPatience)
	s.retireIdleWorkers(now - workerRest)
	for _, d := range s.desks {
		var due []*task
		for _, t := range d.tasks {
			if now-t.renewed > runnerLease {
				t.interrupt(errLeaseLost)
			}
			// An interrupted task is renewed too, so that its successor waits for its handler.
			if now-t.renewed > renewAfter {
				due = append(due, t)
			}
		}
		if len(due) > 0 && !d.renewing {
			d.renewing = true
			s.grid.background.Go(func() { s.renew(d, due, now) })
		}
	}
}

func (s *scheduler) renew(d *desk, tasks []*task, sentAt time.Duration) {
	var w writer
	for _, t := range tasks {
		w.uint(t.id.Seq)
		w.uint(t.fence)
	}
	ctx, cancel := context.WithTimeout(s.grid.life, 2*renewAfter)
	defer cancel()
	answers, err := s.grid.sendOne(ctx, callRenew, d.partition, w)
	s.mu.Lock()
	defer s.mu.Unlock()
	d.renewing = false
	if err != nil || len(answers) != len(tasks) {
		return
	}
	for i, t := range tasks {
		if answers[i] == leaseLost {
			t.interrupt(errLeaseLost)
			continue
		}
		t.renewed = sentAt
		if answers[i] == leaseCancelled {
			t.interrupt(errCancelled)
		}
	}
}

// answerRenewal is called on the confirmed owner, with the replica locked.
func (g *Grid) answerRenewal(r *replica, request reader) (answers writer) {
	for now := g.clock(); len(request) > 0; {
		seq, fence := request.uint(), request.uint()
		if !r.ledger.holds(seq, fence) || r.heard[fence] == revoked {
			answers.byte(leaseLost)
			continue
		}
		if r.heard == nil {
			r.heard = map[uint64]time.Duration{}
		}
		r.heard[fence] = now
		if r.ledger.view(seq).flags.has(flagCancelling) {
			answers.byte(leaseCancelled)
		} else {
			answers.byte(leaseRenewed)
		}
	}
	return answers
}

// sweep is the owner's side: it ends the attempts whose runner has provably
// stopped or has let the lease run out. A lease begins when the owner first sees it.
func (g *Grid) sweep(partition int) {
	r, s := &g.machine.replicas[partition], g.scheduler
	var crashes writer
	var count int
	err := r.asOwner(func(l *ledger) {
		now, heard := g.clock(), map[uint64]time.Duration{}
		s.mu.Lock()
		defer s.mu.Unlock()
		held := s.desk(partition).tasks
		for seq := l.lanes[laneRunning].first; seq != 0; seq = l.view(seq).inLane.next {
			job := l.view(seq)
			if held[job.fence] != nil {
				continue
			}
			last, known := r.heard[job.fence]
			if !known {
				last = now
			}
			if last != revoked && (now-last > ownerLease || g.hasEnded(job.runner)) {
				last = revoked
				crashes.end(seq, job.fence, Next{step: stepCrash}, nil)
				count++
			}
			heard[job.fence] = last
		}
		r.heard = heard
	})
	if err == nil && count > 0 {
		// If this fails the node is no longer the owner, and the next one sweeps.
		s.propose(partition, &request{operations: crashes, starts: count, done: func([]byte, error) {}})
		signal(s.wake)
	}
}

func (g *Grid) hasEnded(r runner) bool {
	who := r.Value()
	if who.ID == g.self.Value().ID {
		return r != g.self
	}
	return g.node.Ended(who.ID, who.Boot)
}
