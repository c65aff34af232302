package ha

import (
	"fmt"
	"slices"

	"github.com/gridnode/gridnode/ha/disk"
	"github.com/gridnode/gridnode/ha/membership"
)

// Disk is the guard of the data folder's disk, for whoever else writes there.
func (n *Node) Disk() *disk.Guard { return n.disk }

func (n *Node) watchDisk() {
	n.disk.Run(func(low bool) {
		n.roster.update(func(self *membership.Member) { self.DiskLow = low })
	})
}

// ShortOfDisk names a node that would have to store what is added to a partition,
// and whose disk is nearly full. It asks nobody.
func (n *Node) ShortOfDisk(partition int) (name string, short bool) {
	v := n.view.Load()
	// A node that has just started knows of its own disk before it knows what it serves.
	if n.disk.Exhausted() || n.disk.Low() && (partition >= len(v.plan) || len(v.inputs) == 1 && n.cfg.Weight > 0) {
		return n.self.Name, true
	}
	for _, m := range v.shortOfDisk {
		if partition >= 0 && m.Serves.Has(partition) {
			return m.Name, true
		}
	}
	return "", false
}

// diskInTheWay names a disk that may be why partitions do not let this node go.
func (n *Node) diskInTheWay(v *view, held []holdup) error {
	if n.disk.Exhausted() {
		return fmt.Errorf("%w on this node", disk.ErrExhausted)
	}
	for _, m := range v.shortOfDisk {
		if m.ID != string(n.self.ID) && slices.ContainsFunc(held, func(h holdup) bool {
			return h.partition < len(v.plan) && slices.Contains(v.plan[h.partition].Replicas, m.ID)
		}) {
			return fmt.Errorf("node %s should take over, but its disk is nearly full: free some space there, or add a node", m.Name)
		}
	}
	return nil
}
