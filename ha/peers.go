package ha

import "github.com/gridnode/gridnode/ha/transport"

// Hears reports whether a peer answers this node. It never blocks, and has the
// peer checked in the background.
func (n *Node) Hears(node NodeID) bool {
	if _, known := n.roster.find(node); !known || node == n.self.ID {
		return false
	}
	n.transport.Watch(string(node))
	health, _ := n.transport.Health(string(node))
	return health == transport.Up
}

// OthersStay reports whether another node that can hold partitions has neither
// said that it goes nor provably ended.
func (n *Node) OthersStay() bool { return len(n.stayers(n.view.Load())) > 0 }

// mayAnswer reports whether a peer's address is known, and it was not found to be down.
func (n *Node) mayAnswer(node NodeID) bool {
	_, known := n.roster.find(node)
	health, _ := n.transport.Health(string(node))
	return known && !health.Down()
}
