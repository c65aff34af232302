package ha

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/ha/membership"
	"github.com/gridnode/gridnode/ha/transport"
)

// peerRecord is what is remembered of another node, and told to others.
type peerRecord struct {
	membership.Member
	// Out means that the node has been away too long to stay in the plan.
	Out bool `json:"out,omitempty"`
	// Live and Away say how the teller sees the node; they are not saved.
	Live bool          `json:"live,omitempty"`
	Away time.Duration `json:"away,omitempty"`
}

type acquaintance struct {
	membership.Member
	live, out bool
	awaySince time.Time
}

// roster is every node that this one knows in its cluster, from gossip,
// handshakes, the rosters of peers and the manifest. Serf alone would not do:
// it forgets absent nodes, which must stay in the plan for a while.
type roster struct {
	wake     signal
	gossiped atomic.Bool // gossip has news
	fail     func(error)

	mu   sync.Mutex
	self membership.Member
	// cluster is the node's own, or the first that it saw while it had none.
	cluster  string
	others   map[NodeID]*acquaintance
	changed  bool
	compared bool   // with a peer's roster, since the start
	refused  string // the last foreign cluster, or node of another version, that was logged
}

func newRoster(self membership.Member, saved saved, fail func(error)) *roster {
	r := &roster{wake: newSignal(), fail: fail, self: self, cluster: self.Cluster, others: map[NodeID]*acquaintance{}, changed: true}
	for _, peer := range saved.Peers {
		r.others[NodeID(peer.ID)] = &acquaintance{Member: peer.Member, out: peer.Out, awaySince: time.Now()}
	}
	return r
}

func (r *roster) introduce() membership.Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.self
}

// update changes what the node says of itself.
func (r *roster) update(change func(self *membership.Member)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.self)
	r.self.Revision++
	r.touch()
}

func (r *roster) touch() {
	r.changed = true
	r.wake.send()
}

func (r *roster) gossipChanged() {
	r.gossiped.Store(true)
	r.wake.send()
}

func (r *roster) find(node NodeID) (membership.Member, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if other := r.others[node]; other != nil {
		return other.Member, true
	}
	return membership.Member{}, false
}

// claim binds the roster to a cluster, unless it is bound to another.
func (r *roster) claim(cluster string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cluster = cmp.Or(r.cluster, cluster)
	return r.cluster == cluster
}

// learn takes a node's own word, or refuses a node of another cluster.
func (r *roster) learn(m membership.Member) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := r.merge(m)
	return err
}

// merge returns the record if m is about its current boot.
func (r *roster) merge(m membership.Member) (*acquaintance, error) {
	if m.Cluster == "" {
		return nil, nil
	}
	if r.cluster = cmp.Or(r.cluster, m.Cluster); r.cluster != m.Cluster {
		return nil, fmt.Errorf("node %s at %s is in cluster %s and node %s in cluster %s, and clusters never merge: to move a node, empty its data folder",
			m.Name, m.Gossip, m.Cluster, r.self.Name, r.cluster)
	}
	if m.ID == r.self.ID {
		if m.Boot > r.self.Boot {
			r.fail(errors.New("node " + m.Name + " at " + m.Gossip + " was started from a copy of this data folder: give each node an empty folder of its own"))
		}
		return nil, nil
	}
	other := r.others[NodeID(m.ID)]
	switch {
	case other == nil || m.Boot > other.Boot:
		other = &acquaintance{Member: m, awaySince: time.Now()}
		r.others[NodeID(m.ID)] = other
		r.touch()
	case m.Boot < other.Boot:
		return nil, nil
	case m.Supersedes(other.Member):
		other.Member = m
		r.touch()
	}
	return other, nil
}

// adopt merges a peer's roster. Nodes that agree on how long another has been
// away take it out of the plan together.
func (r *roster) adopt(records []peerRecord) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range records {
		if r.others[NodeID(record.ID)] == nil && record.Away > forgetAfter/2 {
			continue // or two nodes would keep reminding each other
		}
		other, err := r.merge(record.Member)
		if err != nil {
			return err
		}
		switch since := time.Now().Add(-record.Away); {
		case other == nil || other.live:
		case record.Live:
			other.out, other.awaySince = false, time.Now()
		case since.Before(other.awaySince):
			other.out, other.awaySince = other.out || record.Out, since
		default:
			other.out = other.out || record.Out
		}
	}
	r.compared = true
	r.touch()
	return nil
}

// records lists the nodes by id, this one included.
func (r *roster) records() []peerRecord {
	r.mu.Lock()
	defer r.mu.Unlock()
	records := []peerRecord{{Member: r.self, Live: true}}
	for _, other := range r.others {
		record := peerRecord{Member: other.Member, Out: other.out, Live: other.live}
		if !other.live {
			record.Away = time.Since(other.awaySince)
		}
		records = append(records, record)
	}
	slices.SortFunc(records, func(a, b peerRecord) int { return cmp.Compare(a.ID, b.ID) })
	return records
}

// admitGossip keeps two clusters apart. Gossip asks on every message, so only
// the first refusal of each cluster is logged.
func (n *Node) admitGossip(m membership.Member) error {
	r := n.roster
	if err := transport.CheckProtocol(n.self.Name, m.Name, m.Protocol); err != nil {
		r.mu.Lock()
		first := r.refused != m.ID
		r.refused = m.ID
		r.mu.Unlock()
		if first {
			n.logger.Warn("refused a node of another version", "error", err)
		}
		return err
	}
	if m.Cluster == "" || r.claim(m.Cluster) {
		return nil
	}
	r.mu.Lock()
	_, err := r.merge(m)
	first := r.refused != m.Cluster
	r.refused = m.Cluster
	r.mu.Unlock()
	if first {
		n.logger.Warn("refused a node of another cluster", "error", err)
	}
	return err
}
