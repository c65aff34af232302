package ha

import (
	"fmt"
	"sync"

	pb "go.etcd.io/raft/v3/raftpb"
)

// applied tells Raft that the machine has taken a group's entries.
type applied struct {
	group    *group
	response *pb.Message
	index    uint64
	size     int
	urgent   bool
}

// agenda is work for the machine: entries, with actions at points among them.
type agenda struct {
	entries []Entry
	actions []action
	done    []applied
}

type action struct {
	after int // this many entries
	run   func() error
}

func (a *agenda) clear() {
	*a = agenda{emptied(a.entries), emptied(a.actions), emptied(a.done)}
}

// applier calls the machine from one goroutine, in the order that the loop asked for.
type applier struct {
	node  *Node
	wake  signal
	round agenda         // the loop's
	owned map[int]uint64 // terms, as the machine was told

	mu     sync.Mutex
	queued agenda
}

func newApplier(n *Node) *applier {
	return &applier{node: n, wake: newSignal(), owned: map[int]uint64{}}
}

func (a *applier) add(e Entry) { a.round.entries = append(a.round.entries, e) }

func (a *applier) confirm(done applied) { a.round.done = append(a.round.done, done) }

// then runs an action once the entries added so far are applied. An error is fatal.
func (a *applier) then(run func() error) {
	a.round.actions = append(a.round.actions, action{len(a.round.entries), run})
}

// beside is then for an action that waits for the disk, and that concerns a partition
// with no further entries. The other partitions go on meanwhile: a rebalance brings
// a hundred such actions at once, which in a row would outlast the jobs' leases.
func (a *applier) beside(run func() error) {
	a.then(func() error {
		a.node.tasks.Go(func() {
			if err := run(); err != nil {
				a.node.fail(err)
			}
		})
		return nil
	})
}

func (a *applier) lead(partition int, term uint64, owner bool) {
	a.then(func() error {
		if delete(a.owned, partition); owner {
			a.owned[partition] = term
		}
		a.node.machine.Lead(partition, term, owner)
		a.node.routes.announce()
		return nil
	})
}

// flush ends the loop's round.
func (a *applier) flush() {
	if len(a.round.entries)+len(a.round.actions) == 0 {
		return
	}
	a.mu.Lock()
	for _, act := range a.round.actions {
		a.queued.actions = append(a.queued.actions, action{len(a.queued.entries) + act.after, act.run})
	}
	a.queued.entries = append(a.queued.entries, a.round.entries...)
	a.queued.done = append(a.queued.done, a.round.done...)
	a.mu.Unlock()
	a.round.clear()
	a.wake.send()
}

func (a *applier) run() {
	var work agenda
	for {
		select {
		case <-a.wake:
		case <-a.node.ctx.Done():
			return
		}
		a.mu.Lock()
		work, a.queued = a.queued, work
		a.mu.Unlock()
		if err := a.runOnce(&work); err != nil {
			a.node.fail(err)
			return
		}
		a.node.loop.inbox.confirm(work.done)
		work.clear()
	}
}

func (a *applier) runOnce(work *agenda) error {
	from := 0
	applyUpTo := func(to int) error {
		if entries := work.entries[from:to]; len(entries) > 0 {
			if err := a.node.machine.Apply(entries); err != nil {
				return fmt.Errorf("apply committed entries: %w", err)
			}
		}
		from = to
		return a.node.ctx.Err()
	}
	for _, act := range work.actions {
		if err := applyUpTo(act.after); err != nil {
			return err
		}
		if err := act.run(); err != nil {
			return err
		}
	}
	return applyUpTo(len(work.entries))
}

// resign tells the machine that it owns nothing, once run has ended.
func (a *applier) resign() {
	for partition, term := range a.owned {
		a.node.machine.Lead(partition, term, false)
	}
}
