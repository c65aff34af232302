package ha

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gridnode/gridnode/ha/membership"
	"github.com/gridnode/gridnode/ha/transport"
	"github.com/gridnode/gridnode/partition"
)

const (
	viewInterval = 250 * time.Millisecond
	// Views are spaced out in a large cluster, where they cost more and change
	// more often, and on a machine so busy that planning takes long.
	pausePerMember, pausePerEffort, maxViewPause = time.Millisecond, 20, 2 * time.Second
	// compareWithin is how long a restarted node holds still for want of a peer's roster.
	compareWithin = time.Second
	// forgetAfter is how long an absent node is still listed.
	forgetAfter = 24 * time.Hour
)

// view is the cluster as this node saw it at one moment. It is never changed.
type view struct {
	members []seen // by id, this node included
	inputs  []partition.Member
	// shortOfDisk are the live members whose disk is nearly full.
	shortOfDisk []seen
	copies      int // the setting that counts
	plan        []partition.Placement
	// digest is equal on nodes that have the same plan.
	digest uint64
	// informed is set once the node has had its chance to learn who runs.
	informed bool
	// steer is false while groups must stay as they are.
	steer bool
}

type seen struct {
	membership.Member
	live, out bool
}

func (s seen) state() partition.State {
	departs := s.Phase == membership.Leaving || s.Phase == membership.Left
	switch {
	case s.live && departs:
		return partition.Leaving
	case s.live:
		return partition.Up
	case departs:
		return partition.Left
	}
	return partition.Failed
}

func (v *view) find(node NodeID) (seen, bool) {
	i, ok := slices.BinarySearchFunc(v.members, node, func(s seen, node NodeID) int { return cmp.Compare(s.ID, string(node)) })
	if !ok {
		return seen{}, false
	}
	return v.members[i], true
}

func (v *view) isLive(node NodeID) bool {
	member, _ := v.find(node)
	return member.live
}

func (v *view) filter(keep func(seen) bool) []seen {
	return slices.DeleteFunc(slices.Clone(v.members), func(s seen) bool { return !keep(s) })
}

// unserved lists the partitions that no live node says can take commands.
func (v *view) unserved(partitions int) (stalled []int) {
	for p := range partitions {
		if !slices.ContainsFunc(v.members, func(s seen) bool { return s.live && s.Serves.Has(p) }) {
			stalled = append(stalled, p)
		}
	}
	return stalled
}

func isLive(s seen) bool { return s.live }

// viewer turns the roster into views.
type viewer struct {
	*Node
	since     time.Time
	alive     map[NodeID]uint64 // the boots that gossip holds to be alive
	effort    time.Duration     // of the last view
	published uint64            // revision
	peers     []peerRecord      // as last saved
}

func (n *Node) keepView() {
	v := viewer{Node: n, since: time.Now(), peers: n.manifest.read().Peers}
	n.roster.gossipChanged()
	ticker := time.NewTicker(viewInterval)
	defer ticker.Stop()
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-n.roster.wake:
		case <-ticker.C:
		}
		if v.runOnce() && len(n.view.Load().members) > fanOut {
			crowd := time.Duration(len(n.view.Load().inputs)) * pausePerMember
			pause(n.ctx, min(max(crowd, pausePerEffort*v.effort), maxViewPause))
		}
	}
}

// runOnce reports whether there is a new view.
func (v *viewer) runOnce() bool {
	if v.roster.gossiped.Swap(false) {
		v.alive = map[NodeID]uint64{}
		for _, s := range v.gossip.Members() {
			if v.roster.learn(s.Member) == nil && s.Alive {
				v.alive[NodeID(s.ID)] = max(s.Boot, v.alive[NodeID(s.ID)])
			}
		}
	}
	changed, compared := v.judge()
	if !changed {
		return false
	}

	records := v.roster.records()
	old, self := v.view.Load(), v.roster.introduce()
	began := time.Now()
	next := newView(records, v.Partitions(), old)
	v.effort = time.Since(began)
	next.informed, next.steer = compared, next.steer && compared
	v.view.Store(next)
	v.loop.inbox.post(v.loop.viewChanged)
	v.logChanges(old, next)

	if self.Revision != v.published {
		v.published = self.Revision
		v.gossip.Publish(self)
	}
	for _, m := range next.members {
		before, _ := old.find(NodeID(m.ID))
		if m.live && m.ID != self.ID && (self.Cluster == "" || !compared || m.Epoch > self.Epoch || before.out) {
			v.compare.send()
		}
	}
	if self.Cluster != "" {
		v.savePeers(records)
	}
	return true
}

// judge decides who is live and who has been away too long. A connection is
// quicker and surer than gossip, so it has the last word where there is one.
func (v *viewer) judge() (changed, compared bool) {
	r := v.roster
	r.mu.Lock()
	boots := make(map[NodeID]uint64, len(r.others))
	for id, other := range r.others {
		boots[id] = other.Boot
	}
	r.mu.Unlock()
	healths := make(map[NodeID]transport.Health, len(boots))
	for id, boot := range boots {
		v.transport.Restarted(string(id), boot)
		healths[id], _ = v.transport.Health(string(id))
	}

	var doubted, forgotten []NodeID
	r.mu.Lock()
	for id, health := range healths {
		other := r.others[id]
		gossiped := v.alive[id] == other.Boot
		live := health == transport.Up || health == transport.Unknown && gossiped
		if live || other.live {
			other.awaySince = time.Now()
		}
		away := time.Since(other.awaySince)
		out := !live && (other.out || away >= v.cfg.RepairAfter)
		r.changed = r.changed || live != other.live || out != other.out
		other.live, other.out = live, out
		// A stalled side of a split keeps its addresses, since the other side drops its own.
		if out && away > forgetAfter && len(v.view.Load().unserved(v.Partitions())) == 0 {
			forgotten = append(forgotten, id)
		} else if health != transport.Ended && (!gossiped && !out || gossiped && !live) {
			doubted = append(doubted, id)
		}
	}
	maps.DeleteFunc(r.others, func(id NodeID, _ *acquaintance) bool { return slices.Contains(forgotten, id) })
	if !r.compared && r.self.Cluster != "" && (len(r.others) == 0 || time.Since(v.since) > compareWithin) {
		r.compared, r.changed = true, true
	}
	changed, compared = r.changed || len(forgotten) > 0, r.compared
	r.changed = false
	r.mu.Unlock()

	for _, id := range doubted {
		v.transport.Watch(string(id))
	}
	for _, id := range forgotten {
		v.transport.Forget(string(id))
	}
	return changed, compared
}

func newView(records []peerRecord, partitions int, old *view) *view {
	v := &view{steer: true}
	for _, record := range records {
		m := seen{record.Member, record.Live, record.Out}
		v.members = append(v.members, m)
		if m.live && m.DiskLow {
			v.shortOfDisk = append(v.shortOfDisk, m)
		}
		if m.live && m.Phase == membership.Stopped {
			v.steer = false
		}
		if !m.out && !m.Drained && m.Weight > 0 {
			v.inputs = append(v.inputs, partition.Member{ID: m.ID, Zone: m.Zone, Weight: m.Weight, State: m.state()})
			v.copies = max(v.copies, m.Replicas)
		}
	}
	if len(old.plan) == partitions && old.copies == v.copies && slices.Equal(old.inputs, v.inputs) {
		v.plan, v.digest = old.plan, old.digest
	} else {
		v.plan = partition.Plan(v.inputs, partitions, v.copies)
		v.digest = xxhash.Sum64(fmt.Append(nil, v.plan))
	}
	return v
}

func (v *viewer) logChanges(old, next *view) {
	for _, m := range next.members {
		before, known := old.find(NodeID(m.ID))
		switch {
		case m.ID == string(v.self.ID) || !known && !m.live:
		case m.out && !before.out:
			v.logger.Info("a node is out of the plan; its replicas are rebuilt elsewhere", "peer", m.Name, "id", m.ID)
		case !known || m.label() != before.label():
			v.logger.Info("a node changed state", "peer", m.Name, "id", m.ID, "state", m.label())
		}
	}
}

// savePeers keeps what a restart needs: who is in the plan, and where to find them.
func (v *viewer) savePeers(records []peerRecord) {
	var peers []peerRecord
	for _, record := range records {
		if record.ID != string(v.self.ID) {
			record.Serves, record.Revision, record.DiskLow = nil, 0, false
			peers = append(peers, peerRecord{Member: record.Member, Out: record.Out})
		}
	}
	if reflect.DeepEqual(peers, v.peers) {
		return
	}
	v.peers = peers
	if err := v.manifest.update(func(s *saved) { s.Peers = peers }); err != nil {
		v.fail(fmt.Errorf("save the list of peers: %w", err))
	}
}
