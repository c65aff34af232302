package ha

import (
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gridnode/gridnode/ha/membership"
	"github.com/gridnode/gridnode/ha/raftlog"
)

// loop steps every group of the node. It never waits for the disk, the network
// or the machine: each round takes what has arrived, steps only the groups
// concerned, and passes on one frame per peer, one batch for the log and one
// for the machine.
type loop struct {
	node   *Node
	log    *raftlog.Log
	inbox  inbox
	outbox outbox

	slots   []slot // by partition
	touched []*group
	view    *view
	down    map[NodeID]bool
	epochs  []uint32
	leaving bool
	serves  membership.Bitmap
	ticks   int

	// One batch is written at a time. What arrives meanwhile waits in `next`.
	batches       chan *raftlog.Batch
	written       chan struct{}
	writing       bool
	current, next followUp
	idleTicks     int

	campaigns  *time.Timer
	campaignAt time.Time
	syncing    bool // the machine is being synced so that the log can be cut
	rerouted   bool

	elections uint64
	syncs     syncTimes
}

// slot is a partition's place on this node.
type slot struct {
	group *group
	// busy is set while a replica is being installed or deleted.
	busy      bool
	receiving bool
}

// followUp is what must wait until a batch is on disk.
type followUp struct {
	batch     *raftlog.Batch
	responses []responses
	tasks     []func()
}

type responses struct {
	group    *group
	messages []*pb.Message
}

func newLoop(n *Node) *loop {
	l := &loop{
		node: n, log: n.log, view: n.view.Load(), down: map[NodeID]bool{},
		inbox: inbox{wake: newSignal()}, outbox: outbox{transport: n.transport, overdue: time.NewTimer(time.Hour)},
		batches: make(chan *raftlog.Batch, 1), written: make(chan struct{}, 1),
		campaigns: time.NewTimer(time.Hour),
	}
	l.inbox.wake.send()
	return l
}

func (l *loop) run() {
	defer func() {
		// Raft turns a failed read of the log into a panic.
		if fault := recover(); fault != nil {
			err, ok := fault.(error)
			if !ok || !errors.Is(err, raftlog.ErrDamaged) {
				panic(fault)
			}
			l.node.fail(err)
		}
	}()
	defer l.campaigns.Stop()
	defer l.outbox.overdue.Stop()
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	var m mail
	for l.node.ctx.Err() == nil {
		var event func()
		select {
		case <-l.inbox.wake:
		case <-l.written:
			l.wrote()
		case <-ticker.C:
			event = l.tick
		case <-l.campaigns.C:
			event = l.campaign
		case <-l.outbox.overdue.C:
			event = l.checkHeld
		case <-l.node.ctx.Done():
			return
		}
		l.inbox.swap(&m)
		l.runOnce(&m, event)
	}
}

// runOnce takes the mail before a timer's event, so a late round holds no needless election.
func (l *loop) runOnce(m *mail, event func()) {
	for _, a := range m.applied {
		l.applied(a)
	}
	for _, task := range m.tasks {
		task()
	}
	// A node that can store nothing acts as one that is cut off, so that the others go on without it.
	if !l.node.disk.Exhausted() {
		for i := range m.envelopes {
			l.receive(&m.envelopes[i])
		}
	}
	for _, p := range m.proposals {
		l.propose(p)
	}
	if event != nil {
		event()
	}
	for again := true; again; again = l.write() {
		for i := 0; i < len(l.touched); i++ {
			l.advance(l.touched[i])
		}
		l.touched = emptied(l.touched)
	}
	l.node.applier.flush()
	l.outbox.flush()
	if l.rerouted {
		l.rerouted = false
		l.publishServes()
		l.node.routes.announce()
	}
}

func (l *loop) group(partition int) *group {
	if partition < 0 || partition >= len(l.slots) {
		return nil
	}
	return l.slots[partition].group
}

func (l *loop) groups(yield func(*group) bool) {
	for i := range l.slots {
		if g := l.slots[i].group; g != nil && !yield(g) {
			return
		}
	}
}

func (l *loop) touch(g *group) {
	if !g.touched {
		g.touched = true
		l.touched = append(l.touched, g)
	}
}

func (l *loop) propose(p proposal) {
	g := l.group(p.partition)
	// Raft may have moved on within this round, but then it is not a leader again yet.
	if g == nil || !g.leads() || g.term != p.term || g.raft.Propose(p.data) != nil {
		p.dropped()
		return
	}
	if g.commit == g.log.Last() {
		g.awaitedSince = time.Now()
	}
	l.touch(g)
}

// afterWrite runs a task once everything logged so far is on disk.
func (l *loop) afterWrite(task func()) { l.next.tasks = append(l.next.tasks, task) }

// write starts the next batch if it can. It reports whether groups have work again.
func (l *loop) write() bool {
	if l.writing {
		return false
	}
	l.current, l.next = l.next, l.current
	if l.current.batch = l.log.Take(); l.current.batch != nil {
		l.writing, l.idleTicks = true, 0
		l.batches <- l.current.batch
		return false
	}
	waited := len(l.current.responses)+len(l.current.tasks) > 0
	l.followUp()
	return waited
}

func (l *loop) writeLog() {
	for {
		select {
		case batch := <-l.batches:
			began := time.Now()
			if err := l.node.disk.Write(batch.Size(), batch.Write); err != nil {
				l.node.fail(err)
				return
			}
			l.syncs.observe(time.Since(began))
			l.written <- struct{}{}
		case <-l.node.ctx.Done():
			return
		}
	}
}

func (l *loop) wrote() {
	l.writing = false
	l.log.Done(l.current.batch)
	l.followUp()
}

func (l *loop) followUp() {
	for _, r := range l.current.responses {
		if r.group.closed {
			continue
		}
		for _, m := range r.messages {
			if m.GetTo() == r.group.id {
				r.group.step(m)
				l.touch(r.group)
			} else {
				l.send(r.group, m)
			}
		}
	}
	for _, task := range l.current.tasks {
		task()
	}
	l.current = followUp{responses: emptied(l.current.responses), tasks: emptied(l.current.tasks)}
}

func (l *loop) tick() {
	l.ticks++
	for g := range l.groups {
		g.raft.Tick()
		l.watchLeader(g)
		l.tickSteering(g)
		l.touch(g)
	}
	l.publishServes()
	l.node.routes.guessMissing()
	if err := l.compact(); err != nil {
		l.node.fail(fmt.Errorf("shrink the log: %w", err))
	}
}

// abandon answers the proposals that the loop never saw. It has ended by now.
func (l *loop) abandon() {
	for _, p := range l.inbox.close().proposals {
		p.dropped()
	}
}
