package grid

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/gridnode/gridnode/grid/store"
	"github.com/gridnode/gridnode/ha"
)

// machine is the ha.Machine of a grid: it applies commands to the replicas, and
// tells the scheduler what they mean for this node.
type machine struct {
	grid     *Grid
	db       *store.DB
	replicas [maxPartitions]replica
	stored   map[int]ha.Position

	// flushing is held while heads are written, so that they reach the disk in order.
	flushing sync.Mutex
	// memory is the sum of the ledgers'.
	memory    atomic.Int64
	flushSoon chan struct{}
	// broken is the first fault. After one, nothing more is written.
	broken atomic.Pointer[error]
}

func newMachine(g *Grid, db *store.DB) (*machine, error) {
	m := &machine{grid: g, db: db, stored: map[int]ha.Position{}, flushSoon: make(chan struct{}, 1)}
	for p := range m.replicas {
		m.replicas[p].partition, m.replicas[p].self = p, g.self
	}
	stored, err := db.Load()
	if err != nil {
		return nil, err
	}
	return m, guard(func() {
		for p, s := range stored {
			h := decodeHead(s.Head)
			m.replace(p, newLedger(s.Space, h, &m.replicas[p]))
			m.stored[p] = h.position
		}
	})
}

// replace switches a replica to a ledger that is all on disk, or to none.
func (m *machine) replace(partition int, l *ledger) {
	r := &m.replicas[partition]
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ledger != nil {
		r.ledger.space.Abandon()
	}
	r.ledger = l
	r.setOwner(false)
	m.recount(r)
	if l == nil {
		r.durable.Store(0)
	} else {
		r.durable.Store(l.position.Index)
	}
}

// fail records a fault, if err is one, and returns the first.
func (m *machine) fail(err error) error {
	if err != nil {
		m.broken.CompareAndSwap(nil, &err)
	}
	if first := m.broken.Load(); first != nil {
		return *first
	}
	return nil
}

func (m *machine) Stored() map[int]ha.Position { return m.stored }

func (m *machine) Durable(partition int) uint64 { return m.replicas[partition].durable.Load() }

func (m *machine) Apply(entries []ha.Entry) error {
	defer signal(m.grid.scheduler.wake)
	for i := range entries {
		e := &entries[i]
		c, effects, err := m.applyEntry(e)
		if err != nil {
			return err
		}
		if effects != nil {
			m.grid.post(effects.ended)
			m.grid.scheduler.applied(e.Partition, &c, effects)
		}
		if err := m.keepMemoryBounded(); err != nil {
			return err
		}
	}
	return nil
}

// applyEntry returns no effects if the entry does not concern the scheduler.
func (m *machine) applyEntry(e *ha.Entry) (c command, _ *effects, _ error) {
	r := &m.replicas[e.Partition]
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ledger == nil {
		r.ledger = newLedger(m.db.Create(e.Partition), head{}, r)
	}
	l := r.ledger
	if e.Term >= l.position.Term+ha.RecoveryLeap {
		l.renumber(e.Term)
	}
	l.position.Index, l.position.Term = e.Index, e.Term
	if e.Group != nil {
		l.position.Group = e.Group
	}
	if len(e.Data) == 0 {
		return c, nil, nil
	}
	l.lastCommand = e.Index
	r.effects = effects{started: r.effects.started[:0]}
	err := guard(func() {
		operations := reader(e.Data)
		c = operations.command()
		r.wrote = c.by == r.self
		r.effects.replies = l.apply(&c, operations)
		if r.owner {
			r.effects.outlook = l.outlook()
		}
	})
	if err != nil {
		// This comes before the lock is released, so that half a command is never sealed.
		return c, nil, m.fail(fmt.Errorf("apply entry %d of partition %d: %w", e.Index, e.Partition, err))
	}
	m.recount(r)
	if !r.owner && c.by != r.self && len(r.effects.interrupted) == 0 {
		return c, nil, nil
	}
	return c, &r.effects, nil
}

func (m *machine) Lead(partition int, term uint64, owner bool) {
	r := &m.replicas[partition]
	var o outlook
	r.mu.Lock()
	r.setOwner(owner)
	if owner {
		_ = m.fail(guard(func() { o = r.ledger.outlook() })) // The next Apply returns it.
	}
	r.mu.Unlock()
	m.grid.scheduler.lead(partition, term, owner, o)
}

func (m *machine) Snapshot(partition int) (at ha.Position, _ io.ReadCloser, _ error) {
	m.flushing.Lock()
	defer m.flushing.Unlock()
	if err := m.flush(m.replicas[partition : partition+1]); err != nil {
		return at, nil, err
	}
	r := &m.replicas[partition]
	r.mu.Lock()
	l := r.ledger
	r.mu.Unlock()
	if l == nil {
		return at, nil, fmt.Errorf("this node holds no copy of partition %d", partition)
	}
	stored, stream, err := l.space.Snapshot()
	if err != nil {
		return at, nil, err
	}
	if err := guard(func() { at = decodeHead(stored).position }); err != nil {
		_ = stream.Close()
		return at, nil, err
	}
	return at, stream, nil
}

func (m *machine) Stage(partition int, snapshot io.Reader) (ha.Staged, error) {
	received, err := m.db.Receive(partition, snapshot)
	if err != nil {
		return nil, err
	}
	s := &staged{machine: m, partition: partition, space: received.Space}
	if err := guard(func() { s.head = decodeHead(received.Head) }); err != nil {
		s.Discard()
		return nil, err
	}
	return s, nil
}

type staged struct {
	machine   *machine
	partition int
	space     *store.Space
	head      head
}

func (s *staged) Install(at ha.Position) error {
	m := s.machine
	m.flushing.Lock()
	defer m.flushing.Unlock()
	s.head.position = at
	if err := m.db.Write([]store.Batch{s.space.Seal(s.head.encode())}); err != nil {
		return m.fail(err)
	}
	m.replace(s.partition, newLedger(s.space, s.head, &m.replicas[s.partition]))
	return nil
}

func (s *staged) Discard() { s.space.Abandon() }

func (m *machine) Drop(partition int) error {
	m.flushing.Lock()
	defer m.flushing.Unlock()
	if err := m.db.Drop(partition); err != nil {
		return m.fail(err)
	}
	m.replace(partition, nil)
	return nil
}
