package grid

import (
	"time"
)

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

// hearRenewals extends leases as their renewals arrive, since the owner may be slow to be confirmed.
func (g *Grid) hearRenewals(errands []*errand) {
	for _, e := range errands {
		r := &g.machine.replicas[e.partition]
		_ = r.asOwner(func(*ledger) { g.answerRenewal(r, e.message) }) // The answer meets the same error.
	}
}

// answerRenewal is called with the replica locked. Only a confirmed owner may send the answers.
func (g *Grid) answerRenewal(r *replica, request reader) (answers writer) {
	for now := g.leases.awake(); len(request) > 0; {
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
	var lapses []lapse
	err := r.asOwner(func(l *ledger) {
		now, heard := g.leases.awake(), map[uint64]time.Duration{}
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
			if last != revoked {
				if reason := g.whyRevoke(job.runner, now-last); reason != "" {
					last = revoked
					crashes.end(seq, job.fence, Next{step: stepCrash}, nil)
					lapses = append(lapses, lapse{ID{partition, seq}, job.fence, job.runner.Value().Name, reason})
				}
			}
			heard[job.fence] = last
		}
		r.heard = heard
	})
	if err == nil && len(lapses) > 0 {
		// If this fails the node is no longer the owner, and the next one sweeps.
		s.propose(partition, &request{operations: crashes, starts: len(lapses), done: func([]byte, error) {}})
		signal(s.wake)
		g.warnOf(revokedMessage, lapses)
	}
}

// whyRevoke returns "" if a lease that was last renewed so long ago still holds.
func (g *Grid) whyRevoke(r runner, age time.Duration) string {
	switch {
	case g.hasEnded(r):
		return "the runner's process has ended"
	case age <= ownerLease:
		return ""
	case !g.node.Hears(r.Value().ID):
		return "the runner is silent"
	case age > answeringLease:
		return "the runner answers, but does not renew the lease"
	}
	return ""
}

func (g *Grid) hasEnded(r runner) bool {
	who := r.Value()
	if who.ID == g.self.Value().ID {
		return r != g.self
	}
	return g.node.Ended(who.ID, who.Boot)
}
