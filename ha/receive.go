package ha

import (
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// receive sorts out whom an envelope is for. A replica that has lost its seat
// may never have been told, so both ends are checked against the lineup.
func (l *loop) receive(e *envelope) {
	if e.partition >= len(l.slots) {
		return
	}
	g, from, to := l.slots[e.partition].group, e.message.GetFrom(), e.message.GetTo()
	switch {
	case g == nil:
		kind := e.message.GetType()
		if s := l.slots[e.partition]; !s.busy && !s.receiving && (kind == pb.MsgApp || kind == pb.MsgHeartbeat) {
			l.note(e.peer, e.partition, aboutMissing, to, from)
		}
	case e.subject == aboutRemoved && to == g.id, to > g.id:
		l.retire(g, epochOf(from) > epochOf(g.id))
	case e.subject != aboutRemoved && g.lineup.removed(from):
		l.note(e.peer, e.partition, aboutRemoved, g.id, from)
	case to != g.id:
	case e.subject == aboutRaft:
		l.step(g, e)
	case e.subject == aboutLineup:
		l.catchUpLineup(g, e)
	case e.subject == aboutMissing && g.owner:
		// A note that was overtaken by the snapshot must not cause another.
		g.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
			if id == from && progress.IsLearner && progress.Match == 0 {
				l.ship(g, id)
			}
		})
	}
}

func (l *loop) note(peer NodeID, partition int, about subject, from, to uint64) {
	l.outbox.add(envelope{peer: peer, partition: partition, subject: about, message: &pb.Message{From: &from, To: &to}}, false)
}

func (l *loop) step(g *group, e *envelope) {
	m := e.message
	if from := m.GetFrom(); from >= g.lineup.NextID {
		if g.strangers == nil {
			g.strangers = map[uint64]NodeID{}
		}
		g.strangers[from] = e.peer
	}
	switch m.GetType() {
	case pb.MsgApp:
		if l.overfull(g) {
			return
		}
		l.heardLeader(g, m)
	case pb.MsgHeartbeat:
		if m.GetTerm() >= g.term && m.GetCommit() > g.log.Last() {
			l.node.fail(fmt.Errorf("partition %d has lost entries that it had acknowledged, so the data folder %s is an old copy or its disk drops writes: empty it and join again",
				g.partition, l.node.cfg.Dir))
			return
		}
		g.floor = e.extra
		l.heardLeader(g, m)
	case pb.MsgAppResp:
		g.verbose = g.verbose || m.GetReject()
	case pb.MsgHeartbeatResp:
		g.verbose = true
	case pb.MsgPreVote:
		// Raft would ignore the request for as long as it trusts the leader.
		if m.GetFrom() == g.lead || l.down[g.nodeOf(g.lead)] {
			_ = g.raft.ForgetLeader() // fails only with leases, which are off
		}
	case pb.MsgTimeoutNow:
		g.election.summons, g.election.summoned = m, time.Now()
		if e.extra != l.view.digest {
			l.hold(g)
		}
		l.inbox.wake.send() // for confirmations that came without a wake-up
	}
	g.step(m)
	l.touch(g)
}
