package ha

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gridnode/gridnode/partition"
)

const (
	// surveyTimeout keeps a stuck node from holding up the view. Each node that is
	// asked adds surveyPerNode, since most must be dialled first.
	surveyTimeout, surveyPerNode = 2 * time.Second, 50 * time.Millisecond
	// A partition between two owners is looked at again, this often and this much later.
	resurveys, resurveyPause = 2, 100 * time.Millisecond
)

// report is what a node says of one of its replicas.
type report struct {
	node      NodeID
	Partition int            `json:"p"`
	Replica   uint64         `json:"id"`
	Owner     bool           `json:"owner,omitzero"`
	Term      uint64         `json:"term"`
	LastTerm  uint64         `json:"last_term"`
	LastIndex uint64         `json:"last"`
	Lineup    lineup         `json:"lineup"`
	Step      partition.Step `json:"step,omitzero"`
}

type surveyReply struct {
	Digest  uint64   `json:"digest"`
	Reports []report `json:"reports"`
}

type survey struct {
	reports [][]report // by partition
	agreed  bool       // on the plan
	err     error      // of a node that did not answer
}

// survey gathers reports. Unless all are wanted, a follower leaves it to its owner.
func (n *Node) survey(ctx context.Context, v *view, all bool) survey {
	members := v.filter(isLive)
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout+time.Duration(len(members))*surveyPerNode)
	defer cancel()
	replies, errs := callEach[surveyReply](ctx, n, members, methodSurvey, all)
	s := survey{reports: make([][]report, n.Partitions()), agreed: true, err: cmp.Or(errs...)}
	for i, reply := range replies {
		s.agreed = s.agreed && reply.Digest == v.digest
		for _, r := range reply.Reports {
			r.node = NodeID(members[i].ID)
			s.reports[r.Partition] = append(s.reports[r.Partition], r)
		}
	}
	return s
}

// surveyOwners keeps a hand-over, in which neither node claims the partition, from showing as a stall.
func (n *Node) surveyOwners(ctx context.Context, v *view) survey {
	between := func(reports []report) bool {
		best := freshestLineup(reports)
		return !best.Owner && (len(reports) == 0 || len(v.awaited(best.Lineup)) == 0)
	}
	s := n.survey(ctx, v, false)
	for try := 0; try < resurveys && s.err == nil && slices.ContainsFunc(s.reports, between) && pause(ctx, resurveyPause); try++ {
		// The new owner may be a node that has only just joined.
		again := n.survey(ctx, n.view.Load(), false)
		s.agreed, s.err = false, again.err
		for id, reports := range s.reports {
			if between(reports) {
				s.reports[id] = again.reports[id]
			}
		}
	}
	return s
}

func (n *Node) serveSurvey(ctx context.Context, all bool) (surveyReply, error) {
	l := n.loop
	return ask(ctx, l, func() surveyReply {
		reply := surveyReply{Digest: l.view.digest}
		for g := range l.groups {
			served := l.served(g)
			if all || g.leads() || !served {
				lastTerm, _ := g.log.Term(g.log.Last()) // the last entry is always there
				reply.Reports = append(reply.Reports, report{
					Partition: g.partition, Replica: g.id, Owner: g.owner && served, Term: g.term,
					LastTerm: lastTerm, LastIndex: g.log.Last(), Lineup: g.lineup, Step: g.steering.step,
				})
			}
		}
		return reply
	})
}

// freshestLineup prefers, among reports of the latest lineup, that of the latest owner.
func freshestLineup(reports []report) report {
	var best report
	ownerTerm := func(r report) uint64 {
		if r.Owner {
			return r.Term
		}
		return 0
	}
	for _, r := range reports {
		if cmp.Or(cmp.Compare(r.Lineup.Version, best.Lineup.Version), cmp.Compare(ownerTerm(r), ownerTerm(best))) > 0 {
			best = r
		}
	}
	return best
}
