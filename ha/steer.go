package ha

import (
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/gridnode/gridnode/partition"
)

const (
	// handOverTimeout bounds how long a failed hand-over keeps proposals out. Each
	// further try gets as much again, until Raft's own timeout ends it first.
	handOverTimeout = 300 * time.Millisecond
	// strictTicks is how long a step waits for a replica to come within a tick of
	// the owner. One with a slow disk or a long way never does under steady writes,
	// so after that it is enough to come within an election timeout.
	strictTicks = 5
	// holdFor is about how long two nodes can disagree on the plan.
	holdFor = time.Second
	// meetWithin is how long an owner waits to hear of a node that has a seat in its group.
	meetWithin = 5 * time.Second
)

func (l *loop) viewChanged() {
	old := l.view
	l.view = l.node.view.Load()
	if old == l.view {
		return
	}
	l.outbox.release()
	for g := range l.groups {
		if g.owner {
			g.steering.steady = false
			l.touch(g)
		}
	}
	l.node.routes.guessMissing()
}

func (l *loop) stateOf(node string) partition.State {
	member, _ := l.view.find(NodeID(node))
	member.live = member.live && !l.down[NodeID(node)]
	return member.state()
}

// steer takes the owner's next step toward the plan, if the last one is done.
func (l *loop) steer(g *group) {
	s := &g.steering
	if s.steady || s.proposed || g.applied < s.settleAt || !s.handingSince.IsZero() || !l.view.steer || len(l.view.plan) == 0 {
		return
	}
	if s.heldDigest == l.view.digest && time.Now().Before(s.heldUntil) {
		return
	}
	replicas, known := l.replicas(g)
	if !known && time.Since(s.ownerSince) < meetWithin {
		return
	}

	if step := partition.Next(l.view.plan[g.partition], string(l.node.self.ID), replicas, l.stateOf); step != s.step {
		s.step, s.rollCall = step, 0
	}
	if (s.step.Action == partition.Promote || s.step.Action == partition.Demote) && !l.votersAnswer(g) {
		return
	}
	s.rollCall = 0
	node := NodeID(s.step.Node)
	if s.step.Action != partition.Wait {
		s.waited = 0
	}
	if s.step.Action > partition.Wait {
		l.node.logger.Debug("moving a partition", "partition", g.partition, "step", l.view.describe(s.step, g.lineup))
	}
	switch s.step.Action {
	case partition.Rest:
		s.steady, s.handOverExtra = true, 0
	case partition.Wait:
	case partition.HandOver:
		s.handingSince = time.Now()
		g.raft.TransferLeader(g.lineup.byNode(node).ID)
	default:
		member, _ := l.view.find(node)
		s.proposed = g.raft.ProposeConfChange(g.lineup.change(s.step.Action, node, member)) == nil
	}
}

// votersAnswer reports whether a majority of those who will vote after the step
// has answered since it was chosen. A node that died a moment ago still counts as
// up, and a group whose majority came to need it could never be changed back.
func (l *loop) votersAnswer(g *group) bool {
	s := &g.steering
	if s.rollCall == 0 {
		if g.raft.Propose(nil) == nil {
			s.rollCall = g.log.Last() + 1
		}
		return false
	}
	voters, answered := 0, 0
	g.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		seat := g.lineup.byID(id)
		if changes := string(seat.Node) == s.step.Node; seat.Voter == changes {
			return
		}
		if voters++; progress.Match >= s.rollCall && !l.down[seat.Node] {
			answered++
		}
	})
	return answered > voters/2
}

// hold stops a group from being steered until the plan changes or some time has
// passed. A leaving node has little, but two must not toss a group back and forth.
func (l *loop) hold(g *group) {
	duration := holdFor
	if l.leaving {
		duration = leavePoll
	}
	g.steering.heldUntil, g.steering.heldDigest = time.Now().Add(duration), l.view.digest
}

// replicas describes the group, and reports whether all its nodes are in the view.
func (l *loop) replicas(g *group) (replicas []partition.Replica, known bool) {
	known = true
	g.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		s := g.lineup.byID(id)
		member, found := l.view.find(s.Node)
		known = known && found
		replicas = append(replicas, partition.Replica{
			Node:     string(s.Node),
			State:    l.stateOf(string(s.Node)),
			Voter:    s.Voter,
			CaughtUp: progress.State == tracker.StateReplicate && progress.Match >= max(g.steering.recent, g.steering.settleAt) && !l.down[s.Node],
			Released: s.Released != 0 && s.Released >= member.Boot,
		})
	})
	return replicas, known
}

func (l *loop) tickSteering(g *group) {
	s := &g.steering
	if s.step.Action == partition.Wait || s.waited > 0 {
		s.waited++
	}
	if s.waited <= strictTicks || s.waited%electionTicks == 0 {
		s.recent = g.commit
	}
	if !s.handingSince.IsZero() && time.Since(s.handingSince) > s.handOverExtra+handOverTimeout {
		// Naming oneself calls it off. The pause lets the dropped proposals through first.
		g.raft.TransferLeader(g.id)
		s.handingSince, s.handOverExtra = time.Time{}, min(s.handOverExtra+handOverTimeout, electionTicks*tickInterval)
		l.hold(g)
	}
}
