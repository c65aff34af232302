package ha

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// Only a leader tells which entries are committed, and a lineup counts once it
// is applied. If the leader goes just then, replicas that disagree on who votes
// can block each other for good: the one with the longest log takes itself for a
// non-voter and never campaigns, and the others need the vote that it denies them.
// So replicas without a leader tell each other how far they have come.

// tellLineup is called now and then while a replica hears from no leader.
func (l *loop) tellLineup(g *group) {
	term, _ := g.log.Term(g.handed) // the log is never cut past what was handed on
	for _, s := range g.lineup.Seats {
		if s.ID != g.id {
			m := &pb.Message{From: new(g.id), To: new(s.ID), Index: new(g.handed), LogTerm: new(term)}
			l.outbox.add(envelope{peer: s.Node, partition: g.partition, subject: aboutLineup, extra: g.lineup.Version, message: m}, false)
		}
	}
}

// catchUpLineup commits the entries that a peer with a later lineup has applied, if this log has them.
func (l *loop) catchUpLineup(g *group, e *envelope) {
	m, status := e.message, g.raft.BasicStatus()
	if e.extra <= g.lineup.Version || status.RaftState == raft.StateLeader || m.GetIndex() <= status.GetCommit() {
		return
	}
	if l.advance(g); g.closed || !g.log.Has(m.GetIndex(), m.GetLogTerm()) {
		return
	}
	// Raft takes a commit index only from a leader, so the peer passes for one, and is then forgotten.
	g.step(&pb.Message{Type: pb.MsgHeartbeat.Enum(), From: m.From, To: m.To, Term: new(status.GetTerm()), Commit: m.Index})
	_ = g.raft.ForgetLeader() // fails only with leases, which are off
	l.touch(g)
}
