package ha

import (
	"context"
	"sync"
	"time"

	"github.com/gridnode/gridnode/partition"
	"github.com/gridnode/gridnode/telemetry"
)

// Vitals is how the node and its cluster stand, as far as the node knows without asking another.
type Vitals struct {
	// Owned lists the partitions that this node owns and can serve. Moving and
	// UnderReplicated count among those, so that their sums hold for the cluster.
	Owned                   []int
	Moving, UnderReplicated int
	// Stalled counts the partitions of the whole cluster that no node can serve.
	Partitions, Stalled int
	// Nodes counts the members by NodeView.State.
	Nodes map[string]int
	// Elections counts the times that this node became an owner, by hand-over too.
	Elections uint64
	LogBytes  int64
	LogSyncs  telemetry.Histogram
}

// syncTimes is how long the log's batches took to reach the disk.
type syncTimes struct {
	mu    sync.Mutex
	times telemetry.Histogram
}

func (s *syncTimes) observe(took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.times.Observe(took)
}

func (s *syncTimes) read() telemetry.Histogram {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.times
}

// Vitals waits for neither the network nor the disk.
func (n *Node) Vitals(ctx context.Context) (Vitals, error) { return ask(ctx, n.loop, n.loop.vitals) }

func (l *loop) vitals() Vitals {
	v := Vitals{
		Partitions: l.node.Partitions(), Nodes: map[string]int{"alive": 0, "leaving": 0, "left": 0, "failed": 0},
		Elections: l.elections, LogBytes: l.log.Size(), LogSyncs: l.syncs.read(),
	}
	v.Stalled = len(l.view.unserved(v.Partitions))
	for _, m := range l.view.members {
		v.Nodes[m.label()]++
	}
	for g := range l.groups {
		if !g.owner || !l.served(g) {
			continue
		}
		v.Owned = append(v.Owned, g.partition)
		if g.steering.step.Action != partition.Rest {
			v.Moving++
		}
		if g.partition < len(l.view.plan) && l.liveVoters(g) < len(l.view.plan[g.partition].Replicas) {
			v.UnderReplicated++
		}
	}
	return v
}

func (l *loop) liveVoters(g *group) (n int) {
	for _, s := range g.lineup.Seats {
		if s.Voter && !l.down[s.Node] && l.view.isLive(s.Node) {
			n++
		}
	}
	return n
}
