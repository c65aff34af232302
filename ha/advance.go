package ha

import (
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// advance carries out whatever a group's Raft has to do.
func (l *loop) advance(g *group) {
	for !g.closed {
		if g.owner {
			g.startRead()
			l.steer(g)
		}
		if !g.raft.HasReady() {
			break
		}
		l.ready(g, g.raft.Ready())
	}
	if g.lagging && !g.closed {
		l.shipToLaggards(g)
	}
	g.touched, g.verbose = false, false
}

func (l *loop) ready(g *group, rd raft.Ready) {
	term := g.term
	if rd.HardState != nil {
		g.term, g.commit = rd.GetTerm(), rd.GetCommit()
		g.log.SetHardState(g.term, rd.GetVote(), g.commit)
	}
	if rd.SoftState != nil {
		g.role, g.lead = rd.RaftState, rd.Lead
	}
	if rd.SoftState != nil || g.term != term {
		l.leaderChanged(g, term)
	}
	g.log.Append(rd.Entries)

	for _, m := range rd.Messages {
		switch m.GetTo() {
		case raft.LocalAppendThread:
			if len(m.Responses) > 0 {
				l.next.responses = append(l.next.responses, responses{g, m.Responses})
			}
		case raft.LocalApplyThread:
			l.hand(g, m)
		default:
			l.send(g, m)
		}
	}
	if !g.closed {
		l.finishRead(g, rd.ReadStates)
	}
}

// leaderChanged follows any change of role, leader or term.
func (l *loop) leaderChanged(g *group, oldTerm uint64) {
	if !g.leads() || g.term != oldTerm {
		l.resign(g, oldTerm)
	}
	l.route(g)
	switch {
	case g.lead != raft.None:
		g.election.settle()
	case g.term != oldTerm:
		l.seekLeader(g, max(votePause, g.election.backoff))
	case g.election.at.IsZero():
		l.seekLeader(g, turn)
	}
}

// resign ends whatever this node did as the leader.
func (l *loop) resign(g *group, term uint64) {
	if g.owner {
		g.owner = false
		l.node.applier.lead(g.partition, term, false)
	}
	g.steering = steering{heldUntil: g.steering.heldUntil, heldDigest: g.steering.heldDigest}
	g.reads.refuse()
	for _, cancel := range g.shipments {
		cancel()
	}
	g.shipments = nil
}

func (l *loop) send(g *group, m *pb.Message) {
	e := envelope{partition: g.partition, message: m}
	switch m.GetType() {
	case pb.MsgApp:
		// Raft follows each commit with an empty append, which doubles the
		// traffic. The next entry or heartbeat tells the followers soon enough.
		if len(m.Entries) == 0 && g.steering.steady && !g.verbose {
			return
		}
	case pb.MsgHeartbeat:
		e.extra = g.floor
	case pb.MsgTimeoutNow:
		e.extra = l.view.digest
	}
	switch e.peer = g.nodeOf(m.GetTo()); {
	case e.peer == "":
	case l.down[e.peer]:
		l.node.transport.Watch(string(e.peer))
	default:
		l.outbox.add(e, m.GetType() == pb.MsgApp && g.steering.steady && !g.verbose && l.spare(g, e.peer))
	}
}

// spare reports whether the leader has a majority without a follower. It counts
// on the voters with the lowest ids, so that all groups hurry the same few peers.
func (l *loop) spare(g *group, peer NodeID) bool {
	voters, ahead := 0, 0
	for _, s := range g.lineup.Seats {
		if !s.Voter {
			continue
		}
		if voters++; s.ID == g.id || s.Node < peer && !l.down[s.Node] {
			ahead++
		}
	}
	return ahead > voters/2
}

// hand passes committed entries to the machine. Changes of the lineup take effect here.
func (l *loop) hand(g *group, m *pb.Message) {
	applier, size, term := l.node.applier, 0, g.handedTerm
	var arrived []seat
	changed := false
	for _, e := range m.Entries {
		entry := Entry{Partition: g.partition, Index: e.GetIndex(), Term: e.GetTerm()}
		if e.GetType() == pb.EntryNormal {
			entry.Data = e.Data
		} else {
			before := g.lineup
			if err := g.changeLineup(e); err != nil {
				l.node.fail(fmt.Errorf("entry %d of partition %d: %w", e.GetIndex(), g.partition, err))
				return
			}
			if g.lineup.removed(g.id) {
				l.retire(g, false)
				return
			}
			arrived, changed = append(arrived, l.lineupChanged(g, before)...), true
		}
		if g.unsaved {
			entry.Group, g.unsaved = g.lineup.encode(), false
		}
		applier.add(entry)
		size += len(e.Data) + 64
		g.handed, g.handedTerm = entry.Index, entry.Term
	}
	g.log.Release(g.handed)
	g.applying += size
	// Raft holds back further entries while too many are unconfirmed, and an election or a change while any is.
	urgent := changed || g.applying > maxApplyingBytes/2 || g.handed < g.commit ||
		g.leads() && !g.steering.steady || g.election.summons != nil
	applier.confirm(applied{g, m.Responses[0], g.handed, size, urgent})

	if g.handedTerm == g.term && term != g.term {
		l.rerouted = true // the owner is about to take commands
		if g.leads() {
			g.owner, g.steering.settleAt, g.steering.ownerSince = true, g.handed, time.Now()
			applier.lead(g.partition, g.term, true)
			l.elections++
		}
	}
	for _, s := range arrived {
		l.ship(g, s.ID)
	}
}

func (g *group) changeLineup(e *pb.Entry) error {
	var change pb.ConfChangeV2
	if err := proto.Unmarshal(e.Data, &change); err != nil {
		return err
	}
	next, err := decodeLineup(change.Context)
	// A change from before a recovery is about seats that no longer exist.
	if err == nil && next.Version == g.lineup.Version+1 {
		g.raft.ApplyConfChange(&change)
		g.lineup, g.unsaved, g.strangers = next, true, g.leaderAsStranger(next)
	}
	g.steering.proposed, g.steering.steady = false, false
	g.steering.settleAt = max(g.steering.settleAt, e.GetIndex())
	g.reads.restart()
	return err
}

// leaderAsStranger is all that must be kept of the strangers under a new lineup.
func (g *group) leaderAsStranger(next lineup) map[uint64]NodeID {
	if g.lead == raft.None || next.byID(g.lead).ID != 0 {
		return nil
	}
	return map[uint64]NodeID{g.lead: g.nodeOf(g.lead)}
}

// lineupChanged has the owner tell the replicas that are gone, and returns those that are new.
func (l *loop) lineupChanged(g *group, before lineup) (arrived []seat) {
	if !g.owner {
		return nil
	}
	for _, s := range before.Seats {
		if g.lineup.removed(s.ID) {
			if cancel := g.shipments[s.ID]; cancel != nil {
				cancel()
			}
			l.note(s.Node, g.partition, aboutRemoved, g.id, s.ID)
		}
	}
	for _, s := range g.lineup.Seats {
		if s.ID >= before.NextID {
			arrived = append(arrived, s)
		}
	}
	return arrived
}

func (l *loop) applied(a applied) {
	g := a.group
	if g.closed {
		return
	}
	g.applied, g.applying = a.index, g.applying-a.size
	g.step(a.response)
	g.answerSummons()
	l.touch(g)
}
