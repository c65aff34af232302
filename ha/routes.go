package ha

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/partition"
)

const (
	// Hints can lead in a circle, so every few misses the next holder is tried instead.
	missesPerTurn = 4
	// missPause keeps callers from racing round the holders of a partition that has no owner.
	missPause = 10 * time.Millisecond
	// hintLife is how long a hint outweighs the view, which lags while many nodes join.
	hintLife = 5 * time.Second
)

// routes holds the best guess at each partition's owner. A local replica that
// hears from its leader pins the answer; the rest come from gossip and hints.
type routes struct {
	node   *Node
	owners [partition.Max]atomic.Pointer[NodeID]

	mu      sync.Mutex
	details [partition.Max]route
	changed chan struct{} // nil while nobody waits
}

type route struct {
	pinned   bool
	misses   int
	missedAt time.Time
	// hintedAt is when the guess was taken from a hint, if it was.
	hintedAt time.Time
}

// Route returns the best guess at a partition's owner, or "" if there is none. It takes no lock.
func (n *Node) Route(partition int) NodeID {
	if partition < 0 || partition >= len(n.routes.owners) {
		return ""
	}
	if owner := n.routes.owners[partition].Load(); owner != nil {
		return *owner
	}
	return ""
}

// Rerouted returns a channel that is closed when any route next changes, or an
// owner becomes ready. Take it before asking Route.
func (n *Node) Rerouted() <-chan struct{} {
	r := n.routes
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.changed
}

// Misrouted reports that a node was not the owner, or did not answer. hint is
// that node's own Route, or "".
func (n *Node) Misrouted(partition int, tried, hint NodeID) {
	if n.Route(partition) != tried || hint == tried || partition < 0 || partition >= n.Partitions() {
		return
	}
	r, v, hintMayAnswer := n.routes, n.view.Load(), n.mayAnswer(hint)
	r.mu.Lock()
	defer r.mu.Unlock()
	d := &r.details[partition]
	since := time.Since(d.missedAt)
	if since > time.Second {
		d.misses = 0
	}
	if d.pinned || n.Route(partition) != tried || d.misses >= missesPerTurn && since < missPause {
		return
	}
	d.misses, d.missedAt, d.hintedAt = d.misses+1, time.Now(), time.Now()
	if hint == n.self.ID || !v.isLive(hint) && !hintMayAnswer || d.misses%missesPerTurn == 0 {
		d.hintedAt = time.Time{}
		candidates := slices.DeleteFunc(r.candidates(v, partition), func(id NodeID) bool { return id == tried })
		if len(candidates) == 0 {
			return
		}
		hint = candidates[(d.misses-1)%len(candidates)]
	}
	r.set(partition, hint)
	r.wakeWaiters()
}

// candidates lists the other nodes that could know the owner, the likeliest first.
func (r *routes) candidates(v *view, partition int) []NodeID {
	if partition >= len(v.plan) {
		return nil
	}
	planned := v.plan[partition]
	var serving, coming []NodeID
	for _, m := range v.members {
		switch id := NodeID(m.ID); {
		case !m.live || id == r.node.self.ID:
		case m.Serves.Has(partition) && m.ID == planned.Owner:
			serving = slices.Insert(serving, 0, id)
		case m.Serves.Has(partition):
			serving = append(serving, id)
		case slices.Contains(planned.Replicas, m.ID):
			coming = append(coming, id)
		}
	}
	return append(serving, coming...)
}

func (r *routes) set(partition int, owner NodeID) bool {
	if r.node.Route(partition) == owner {
		return false
	}
	r.owners[partition].Store(&owner)
	return true
}

// pin sets what the local replica knows, and reports whether the route changed.
func (r *routes) pin(partition int, owner NodeID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	wasPinned := r.details[partition].pinned
	r.details[partition].pinned = owner != ""
	return (owner != "" || wasPinned) && r.set(partition, owner)
}

// unpin keeps the last answer of a replica that is going, as a guess.
func (r *routes) unpin(partition int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.details[partition].pinned = false
}

// guessMissing replaces the guesses that are empty or name a node that is gone.
func (r *routes) guessMissing() {
	v := r.node.view.Load()
	r.mu.Lock()
	defer r.mu.Unlock()
	for partition := range v.plan {
		owner, d := r.node.Route(partition), &r.details[partition]
		if d.pinned || owner != r.node.self.ID && (v.isLive(owner) || time.Since(d.hintedAt) < hintLife && r.node.mayAnswer(owner)) {
			continue
		}
		var guess NodeID
		if candidates := r.candidates(v, partition); len(candidates) > 0 {
			guess = candidates[0]
		}
		if r.set(partition, guess) {
			r.wakeWaiters()
		}
	}
}

func (r *routes) announce() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wakeWaiters()
}

func (r *routes) wakeWaiters() {
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}
