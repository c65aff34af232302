package ha

import (
	"fmt"

	"github.com/gridnode/gridnode/ha/disk"
	"github.com/gridnode/gridnode/ha/raftlog"
)

func (l *loop) resize(partitions int) {
	if len(l.slots) == 0 {
		l.slots = make([]slot, partitions)
	}
}

// prepare logs an empty replica of each partition, which found then starts.
func (l *loop) prepare(partitions int) {
	for id := range partitions {
		l.log.Partition(id).Reset(raftlog.State{Replica: firstID(0)})
	}
}

func (l *loop) found() {
	for id := range l.slots {
		l.openSole(id, Position{})
	}
}

// load starts the replicas on disk. The log and the machine are written
// separately, so it also finishes whatever a crash cut short between the two.
func (l *loop) load(partitions int, epochs []uint32) error {
	l.resize(partitions)
	stored := l.node.machine.Stored()
	if partitions == 0 {
		return l.checkUnused(stored)
	}
	for id := range partitions {
		if err := l.loadPartition(id, stored[id]); err != nil {
			return fmt.Errorf("partition %d: %w", id, err)
		}
	}
	l.raiseEpochs(epochs)
	return nil
}

// checkUnused makes sure that a node in no cluster has nothing but an unfinished founding.
func (l *loop) checkUnused(stored map[int]Position) error {
	if len(stored) > 0 {
		return fmt.Errorf("it holds %d partitions, but its manifest.db names no cluster: put that file back, or empty the folder", len(stored))
	}
	for id := 0; l.log.Partition(id).State().Replica != 0; id++ {
		l.log.Partition(id).Reset(raftlog.State{})
	}
	return nil
}

func (l *loop) loadPartition(id int, at Position) error {
	log := l.log.Partition(id)
	state := log.State()
	if !state.Dropped && at.Index < state.BaseIndex {
		return fmt.Errorf("its stored state ends at entry %d, but its log begins after entry %d: the newest of the store's files (*.mem, *.sst or MANIFEST) is lost, damaged or older than the log; %s", at.Index, state.BaseIndex, disk.Cure)
	}
	if at.Index == 0 {
		if state.Replica != 0 && !state.Dropped {
			l.openSole(id, at)
		}
		return nil
	}

	line, err := decodeLineup(at.Group)
	if err != nil {
		return fmt.Errorf("read its stored configuration: %w", err)
	}
	own := line.byNode(l.node.self.ID).ID
	switch {
	case !state.Dropped && epochOf(state.Replica) > epochOf(line.Version):
		l.openSole(id, at)
	case own == 0 || state.Dropped && state.Replica >= own:
		l.drop(id, state.Replica)
	default:
		l.open(id, line, at)
	}
	return nil
}

// open starts the replica that a lineup gives this node.
func (l *loop) open(id int, line lineup, at Position) *group {
	log := l.log.Partition(id)
	if own := line.byNode(l.node.self.ID).ID; log.State().Replica != own {
		log.Reset(raftlog.State{Replica: own})
	}
	g, err := newGroup(id, log, line, at)
	if err != nil {
		panic(err) // only a bad constant makes Raft refuse
	}
	l.slots[id].group, l.slots[id].busy = g, false
	l.touch(g)
	l.seekLeader(g, 0)
	return g
}

// openSole starts a replica that is its group's only one, under the id that its log has.
func (l *loop) openSole(id int, at Position) {
	l.open(id, soleLineup(l.log.Partition(id).State().Replica, l.node.self), at).unsaved = true
}

// close stops a replica and leaves its slot busy.
func (l *loop) close(g *group) {
	l.resign(g, g.term)
	g.closed = true
	l.slots[g.partition].group, l.slots[g.partition].busy = nil, true
	l.node.routes.unpin(g.partition)
}

// retire deletes a replica that has lost its seat. One that a recovery has
// replaced may hold writes that exist nowhere else, and is saved first.
func (l *loop) retire(g *group, replaced bool) {
	l.close(g)
	if !replaced {
		l.drop(g.partition, g.id)
		return
	}
	n := l.node
	n.applier.beside(func() error {
		if err := n.setAside(g.partition); err != nil {
			return fmt.Errorf("set partition %d aside: %w", g.partition, err)
		}
		l.inbox.post(func() { l.drop(g.partition, g.id) })
		return nil
	})
}

// drop writes the tombstone first: a replica that came back without its votes could vote twice.
func (l *loop) drop(id int, replica uint64) {
	l.slots[id].busy = true
	l.log.Partition(id).Reset(raftlog.State{Replica: replica, Dropped: true})
	l.afterWrite(func() {
		l.node.applier.beside(func() error {
			if err := l.node.machine.Drop(id); err != nil {
				return fmt.Errorf("delete partition %d: %w", id, err)
			}
			l.inbox.post(func() { l.slots[id].busy = false })
			return nil
		})
	})
}
