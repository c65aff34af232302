package ha

import "slices"

// Holder is a live node, with the partitions that gossip says it has a replica of.
type Holder struct {
	ID   NodeID
	Name string
	Has  func(partition int) bool
}

// Holders lists the live nodes by id. It asks nobody.
func (n *Node) Holders() (holders []Holder) {
	for _, m := range n.view.Load().filter(isLive) {
		holders = append(holders, Holder{NodeID(m.ID), m.Name, m.Serves.Has})
	}
	return holders
}

// Votes reports whether this node is a voter in a Position's Group. A replica at
// such a position has caught up at least once, which a learner may not have.
func (n *Node) Votes(group []byte) bool {
	l, err := decodeLineup(group)
	return err == nil && slices.ContainsFunc(l.Seats, func(s seat) bool { return s.Voter && s.Node == n.self.ID })
}
