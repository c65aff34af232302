package ha

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/gridnode/gridnode/ha/membership"
)

// keptBoots is how many of its starts a data folder remembers.
const keptBoots = 100

// introduction is what a node says in a handshake.
type introduction struct {
	membership.Member
	// Boots lists the latest starts from the node's data folder, in order.
	Boots []uint64 `json:"boots,omitempty"`
	// Refused names, by boot, the nodes that this one has found to run from an old copy.
	Refused map[NodeID]uint64 `json:"refused,omitempty"`
}

// refusals is introduction.Refused. The map is replaced, never changed.
type refusals struct {
	mu    sync.Mutex
	boots map[NodeID]uint64
}

func (n *Node) introduce() introduction {
	n.refusals.mu.Lock()
	defer n.refusals.mu.Unlock()
	return introduction{n.roster.introduce(), n.manifest.read().Boots, n.refusals.boots}
}

// checkLineage refuses a peer whose folder knows nothing of a run that this node
// has worked with. That run may have voted and acknowledged what the folder lacks.
func (n *Node) checkLineage(peer introduction) error {
	const cure = "it lacks what the node acknowledged later, so start the newer folder, or empty this one and join again"
	if peer.Refused[n.self.ID] == n.self.Boot {
		err := fmt.Errorf("node %s has met a later run of this node, so the data folder %s is an old copy: %s", peer.Name, n.cfg.Dir, cure)
		n.fail(err)
		return err
	}
	id := NodeID(peer.ID)
	met := n.manifest.read().Met[id]
	if peer.Boot <= met {
		return nil
	}
	if len(peer.Boots) > 0 && met > peer.Boots[0] && !slices.Contains(peer.Boots, met) {
		n.refusals.mu.Lock()
		defer n.refusals.mu.Unlock()
		n.refusals.boots = with(n.refusals.boots, id, peer.Boot)
		return fmt.Errorf("node %s runs from an old copy of its data folder: %s", peer.Name, cure)
	}
	return n.manifest.update(func(s *saved) {
		s.Met = with(s.Met, id, max(s.Met[id], peer.Boot))
	})
}

func with(boots map[NodeID]uint64, id NodeID, boot uint64) map[NodeID]uint64 {
	next := map[NodeID]uint64{}
	maps.Copy(next, boots)
	next[id] = boot
	return next
}
