package ha

import (
	"cmp"
	"context"
	"slices"

	"github.com/gridnode/gridnode/ha/membership"
	"github.com/gridnode/gridnode/partition"
)

// ClusterView is the cluster as its nodes report it.
type ClusterView struct {
	ID string
	// Settled is true when the nodes agree on the plan, and every partition's
	// owner and voting replicas are the planned ones.
	Settled    bool
	Nodes      []NodeView // by name
	Partitions []PartitionView
}

// NodeView is one node.
type NodeView struct {
	ID                       NodeID
	Name, HTTP, Gossip, Zone string
	Weight                   float64
	// State is alive, leaving, left or failed.
	State string
	// Owned and Replicas count the partitions that it owns and that it votes in.
	Owned, Replicas int
	// DiskLow means that its partitions take no new work.
	DiskLow bool
}

// PartitionView is one partition. Nodes are given by name.
type PartitionView struct {
	ID int
	// Owner is empty if there is none.
	Owner string
	// Replicas are the voters, sorted.
	Replicas []string
	// Move describes the step under way, if any.
	Move string
	// WaitsFor lists the nodes that a stalled partition needs.
	WaitsFor []string
}

func (s seen) label() string {
	switch {
	case s.live && s.Phase == membership.Serving:
		return "alive"
	case s.Phase == membership.Left || !s.live && s.Phase == membership.Stopped:
		return "left"
	case s.live:
		return "leaving"
	}
	return "failed"
}

// Cluster asks every node that runs what it holds.
func (n *Node) Cluster(ctx context.Context) (ClusterView, error) {
	v := n.view.Load()
	if len(v.plan) == 0 && n.Partitions() == 0 {
		return ClusterView{}, n.unjoined()
	}
	s := n.surveyOwners(ctx, v)
	if err := ctx.Err(); err != nil {
		return ClusterView{}, err
	}

	cluster := ClusterView{ID: n.roster.introduce().Cluster, Settled: s.err == nil && s.agreed && len(v.plan) > 0}
	owned, held := map[NodeID]int{}, map[NodeID]int{}
	for id, reports := range s.reports {
		best := freshestLineup(reports)
		p := PartitionView{ID: id, Replicas: []string{}}
		var voters []string
		for _, seat := range best.Lineup.Seats {
			if seat.Voter {
				voters = append(voters, string(seat.Node))
				p.Replicas = append(p.Replicas, v.nameOf(seat.Node, seat.Name))
				held[seat.Node]++
			}
		}
		slices.Sort(p.Replicas)
		if best.Owner {
			p.Owner, p.Move = v.nameOf(best.node, ""), v.describe(best.Step, best.Lineup)
			owned[best.node]++
		} else {
			p.WaitsFor = v.awaited(best.Lineup)
		}
		cluster.Settled = cluster.Settled && best.Owner && p.Move == "" && v.planned(id, best.node, voters)
		cluster.Partitions = append(cluster.Partitions, p)
	}
	for _, m := range v.members {
		id := NodeID(m.ID)
		cluster.Nodes = append(cluster.Nodes, NodeView{id, m.Name, m.HTTP, m.Gossip, m.Zone, m.Weight, m.label(), owned[id], held[id], m.live && m.DiskLow})
	}
	slices.SortStableFunc(cluster.Nodes, func(a, b NodeView) int { return cmp.Compare(a.Name, b.Name) })
	return cluster, nil
}

// planned reports whether a group is as the plan has it. A node that has left gives up its votes meanwhile.
func (v *view) planned(id int, owner NodeID, voters []string) bool {
	want := slices.DeleteFunc(slices.Clone(v.plan[id].Replicas), func(node string) bool {
		member, _ := v.find(NodeID(node))
		return member.state() == partition.Leaving || member.state() == partition.Left
	})
	slices.Sort(want)
	slices.Sort(voters)
	return v.plan[id].Owner == string(owner) && slices.Equal(want, voters)
}

func (v *view) nameOf(node NodeID, otherwise string) string {
	member, _ := v.find(node)
	return cmp.Or(member.Name, otherwise, string(node))
}

func (v *view) describe(step partition.Step, line lineup) string {
	name := v.nameOf(NodeID(step.Node), line.byNode(NodeID(step.Node)).Name)
	switch step.Action {
	case partition.Add, partition.Wait, partition.Promote:
		return "copying to " + name
	case partition.HandOver:
		return "handing over to " + name
	case partition.Demote, partition.Release, partition.Remove:
		return "retiring the replica on " + name
	}
	return ""
}
