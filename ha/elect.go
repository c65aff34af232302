package ha

import (
	"bytes"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gridnode/gridnode/ha/membership"
)

const (
	// turn separates the campaigns of a group's voters, so that they do not split the vote.
	turn = 15 * time.Millisecond
	// votePause leaves an election that is under way alone.
	votePause  = 150 * time.Millisecond
	maxBackoff = time.Second

	// staleAfter is how many ticks without a word make a leader doubtful.
	staleAfter = 5
	// serveGrace keeps an ordinary change of owner from showing as an outage.
	serveGrace = time.Second
)

// election is a replica's search for a leader. Pre-votes make it harmless
// where the others still have one.
type election struct {
	at      time.Time // of the next campaign, or zero
	backoff time.Duration
	// summons is a hand-over that Raft may ignore until a change of the lineup has been applied.
	summons  *pb.Message
	summoned time.Time
}

func (e *election) settle() { e.at, e.backoff = time.Time{}, 0 }

func (g *group) answerSummons() {
	e := &g.election
	if e.summons != nil && (e.summons.GetTerm() != g.term || time.Since(e.summoned) > handOverTimeout) {
		e.summons = nil
	}
	if e.summons != nil {
		g.step(e.summons)
	}
}

func (l *loop) hasLeader(g *group) bool { return g.lead != raft.None && !l.down[g.nodeOf(g.lead)] }

// seekLeader schedules a campaign. The voters take turns, in an order that
// differs by partition so that the new owners are spread.
func (l *loop) seekLeader(g *group, after time.Duration) {
	voters := slices.DeleteFunc(slices.Clone(g.lineup.Seats), func(s seat) bool { return !s.Voter || l.down[s.Node] })
	rank := slices.IndexFunc(voters, func(s seat) bool { return s.ID == g.id })
	if rank < 0 {
		return
	}
	rank = (rank + g.partition) % len(voters)
	g.election.backoff = max(g.election.backoff, turn*time.Duration(len(voters)))
	l.scheduleCampaign(g, after+time.Duration(rank)*max(turn, after/4))
}

func (l *loop) scheduleCampaign(g *group, after time.Duration) {
	g.election.at = time.Now().Add(after)
	l.wakeForCampaign(g.election.at)
}

func (l *loop) wakeForCampaign(at time.Time) {
	if l.campaignAt.IsZero() || at.Before(l.campaignAt) {
		l.campaignAt = at
		l.campaigns.Reset(time.Until(at))
	}
}

func (l *loop) campaign() {
	l.campaignAt = time.Time{}
	// Groups due within a millisecond share this round, and so a sync.
	due := time.Now().Add(time.Millisecond)
	for g := range l.groups {
		if g.touched && !g.election.at.IsZero() {
			l.advance(g) // this round's mail may have brought a leader
		}
		switch e := &g.election; {
		case e.at.IsZero() || g.closed:
		case l.hasLeader(g):
			e.settle()
		case e.at.After(due):
			l.wakeForCampaign(e.at)
		default:
			_ = g.raft.Campaign() // no reply; a refusal shows as no leader
			l.touch(g)
			l.scheduleCampaign(g, e.backoff)
			e.backoff = min(e.backoff*3/2, maxBackoff)
		}
	}
}

// healthChanged starts elections the moment a leader's node is known to be down.
func (l *loop) healthChanged(node NodeID) {
	health, _ := l.node.transport.Health(string(node))
	if delete(l.down, node); health.Down() {
		l.down[node] = true
	}
	l.outbox.release()
	for g := range l.groups {
		s := g.lineup.byNode(node)
		if s.ID == 0 && g.nodeOf(g.lead) != node {
			continue
		}
		g.steering.steady = false
		l.touch(g)
		if g.leads() && health.Down() {
			g.raft.ReportUnreachable(s.ID)
		}
		if !l.hasLeader(g) {
			l.route(g)
			g.election.settle()
			// A millisecond lets the other voters notice too.
			l.seekLeader(g, time.Millisecond)
		}
	}
}

func (l *loop) heardLeader(g *group, m *pb.Message) {
	if m.GetTerm() < g.term {
		return
	}
	doubted := g.quiet >= staleAfter
	if g.quiet = 0; doubted {
		l.route(g)
	}
}

// watchLeader runs each tick. A replica that hears nothing asks around, in case it has been removed.
func (l *loop) watchLeader(g *group) {
	if g.leads() {
		g.quiet = 0
		return
	}
	if g.quiet++; g.quiet > 1 && g.lead != raft.None {
		l.node.transport.Watch(string(g.nodeOf(g.lead)))
	}
	if g.quiet%staleAfter != 0 {
		return
	}
	l.route(g)
	l.tellLineup(g)
	for _, m := range l.view.members {
		if m.live && NodeID(m.ID) != l.node.self.ID && m.Serves.Has(g.partition) {
			l.note(NodeID(m.ID), g.partition, aboutStray, g.id, 0)
		}
	}
}

// route publishes the owner, if the replica is sure of one.
func (l *loop) route(g *group) {
	var owner NodeID
	if l.hasLeader(g) && (g.leads() || g.quiet < staleAfter) {
		owner = g.nodeOf(g.lead)
	}
	if l.node.routes.pin(g.partition, owner) {
		l.rerouted = true
	}
}

// served reports whether the partition can take commands, as far as this replica can tell.
func (l *loop) served(g *group) bool {
	if g.leads() {
		return g.owner && (len(l.down) == 0 || g.lineup.absent(func(s seat) bool { return !l.down[s.Node] }) == nil)
	}
	return l.hasLeader(g) && g.quiet < staleAfter
}

func (l *loop) publishServes() {
	now, serves := time.Now(), membership.NewBitmap(len(l.slots))
	for g := range l.groups {
		if l.served(g) {
			g.servedAt = now
		}
		if now.Sub(g.servedAt) < serveGrace {
			serves.Add(g.partition)
		}
	}
	if !bytes.Equal(serves, l.serves) {
		l.serves = serves
		l.node.roster.update(func(self *membership.Member) { self.Serves = serves })
	}
}
