package ha

import (
	"fmt"
	"math"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

const (
	compactTicks = 2
	// keepFor is how far back in the shared log entries are kept for a replica
	// that lacks them. Beyond it, the replica gets a snapshot.
	keepFor = 256 << 20
	// keepWhileShipping is longer, or a busy partition's snapshot would be outdated on arrival.
	keepWhileShipping = 4 * keepFor
	// maxLog is where a follower whose machine lags takes no more entries.
	maxLog = 2 * keepWhileShipping
	// trimTicks of quiet show that the spare segments are not needed.
	trimTicks = 50
)

// compact cuts each log up to what the machine has on disk and every replica has.
func (l *loop) compact() error {
	if l.idleTicks++; (l.idleTicks == trimTicks || l.node.disk.Low()) && !l.writing {
		if err := l.log.Trim(); err != nil {
			return err
		}
	}
	if l.ticks%compactTicks != 0 {
		return nil
	}
	waitsForMachine := false
	for g := range l.groups {
		if g.leads() {
			g.floor = math.MaxUint64
			g.raft.WithProgress(func(_ uint64, _ raft.ProgressType, progress tracker.Progress) {
				g.floor = min(g.floor, progress.Match)
			})
		}
		if g.applied == g.log.State().BaseIndex {
			continue
		}
		keep := l.node.keepFor
		if len(g.shipments) > 0 {
			keep *= keepWhileShipping / keepFor
		}
		overdue, durable := g.log.Before(keep), l.node.machine.Durable(g.partition)
		g.log.Cut(min(durable, g.applied, max(g.floor, overdue)))
		waitsForMachine = waitsForMachine || durable < min(overdue, g.applied)
	}
	if waitsForMachine && !l.syncing {
		l.syncing = true
		l.node.tasks.Go(func() {
			if err := l.node.machine.Sync(); err != nil {
				l.node.fail(fmt.Errorf("sync the stored state: %w", err))
			}
			l.inbox.post(func() { l.syncing = false })
		})
	}
	return nil
}

// overfull holds a follower's log to a bound while its machine is behind. The leader sends again.
func (l *loop) overfull(g *group) bool {
	return g.handed < g.commit && l.log.Size() > maxLog
}
