package ha

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"
)

// ledger is one partition of the test machine: the names of its commands, in order.
type ledger struct {
	At       Position
	Commands []string
}

// ledgerDisk is what a test machine keeps between runs.
type ledgerDisk struct {
	mu      sync.Mutex
	ledgers map[int]ledger
}

// testMachine forgets at a restart what it had not synced, and syncs only when
// told to. It checks the order that Machine promises.
type testMachine struct {
	disk *ledgerDisk
	// staging, if set, is called in the middle of each incoming snapshot.
	staging func()
	// syncTime is how long Install and Drop wait for the disk.
	syncTime time.Duration

	mu       sync.Mutex
	ledgers  map[int]ledger
	owned    map[int]uint64
	waiters  map[string]waiter
	installs int
	leads    int
	faults   []string
}

type waiter struct {
	partition int
	applied   chan bool
}

func newTestMachine(d *ledgerDisk) *testMachine {
	m := &testMachine{disk: d, ledgers: map[int]ledger{}, owned: map[int]uint64{}, waiters: map[string]waiter{}}
	for p, l := range d.ledgers {
		m.ledgers[p] = ledger{l.At, slices.Clone(l.Commands)}
	}
	return m
}

func (m *testMachine) Stored() map[int]Position {
	stored := map[int]Position{}
	for p, l := range m.ledgers {
		stored[p] = l.At
	}
	return stored
}

func (m *testMachine) Apply(entries []Entry) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range entries {
		l := m.ledgers[e.Partition]
		if e.Index != l.At.Index+1 {
			return fmt.Errorf("partition %d got entry %d after %d", e.Partition, e.Index, l.At.Index)
		}
		if term, owned := m.owned[e.Partition]; owned && e.Term != term {
			return fmt.Errorf("partition %d got an entry of term %d while owned in term %d", e.Partition, e.Term, term)
		}
		l.At.Index, l.At.Term = e.Index, e.Term
		if e.Group != nil {
			l.At.Group = e.Group
		}
		if len(e.Data) > 0 {
			name, _, _ := bytes.Cut(e.Data, []byte{0})
			l.Commands = append(l.Commands, string(name))
			m.answer(string(name), true)
		}
		m.ledgers[e.Partition] = l
	}
	return nil
}

func (m *testMachine) answer(name string, applied bool) {
	if w, ok := m.waiters[name]; ok {
		w.applied <- applied
		delete(m.waiters, name)
	}
}

func (m *testMachine) Lead(p int, term uint64, owner bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, owned := m.owned[p]; owned == owner || owner && m.ledgers[p].At.Term != term {
		m.faults = append(m.faults, fmt.Sprintf("Lead(%d, %d, %t) out of order", p, term, owner))
	}
	if owner {
		m.owned[p] = term
		m.leads++
		return
	}
	delete(m.owned, p)
	for name, w := range m.waiters {
		if w.partition == p {
			m.answer(name, false)
		}
	}
}

// propose reports whether the command was seen to be applied. Its name ends at the first zero byte.
func (m *testMachine) propose(n *Node, p int, command []byte) bool {
	name, _, _ := bytes.Cut(command, []byte{0})
	applied := make(chan bool, 1)
	m.mu.Lock()
	term, owned := m.owned[p]
	if owned {
		m.waiters[string(name)] = waiter{p, applied}
	}
	m.mu.Unlock()
	if !owned {
		return false
	}
	n.Propose(p, term, command, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.answer(string(name), false)
	})
	return <-applied
}

func (m *testMachine) Durable(p int) uint64 {
	m.disk.mu.Lock()
	defer m.disk.mu.Unlock()
	return m.disk.ledgers[p].At.Index
}

func (m *testMachine) Sync() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.disk.mu.Lock()
	defer m.disk.mu.Unlock()
	m.disk.ledgers = maps.Clone(m.ledgers)
	return nil
}

func (m *testMachine) Snapshot(p int) (Position, io.ReadCloser, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var stream bytes.Buffer
	err := gob.NewEncoder(&stream).Encode(m.ledgers[p].Commands)
	return m.ledgers[p].At, io.NopCloser(&stream), err
}

type stagedLedger struct {
	m         *testMachine
	partition int
	commands  []string
}

func (m *testMachine) Stage(p int, stream io.Reader) (Staged, error) {
	s := stagedLedger{m: m, partition: p}
	err := gob.NewDecoder(stream).Decode(&s.commands)
	if m.staging != nil {
		m.staging()
	}
	return s, err
}

func (s stagedLedger) Install(at Position) error {
	time.Sleep(s.m.syncTime)
	s.m.mu.Lock()
	s.m.ledgers[s.partition] = ledger{at, s.commands}
	s.m.installs++
	s.m.mu.Unlock()
	return s.m.Sync()
}

func (stagedLedger) Discard() {}

func (m *testMachine) Drop(p int) error {
	time.Sleep(m.syncTime)
	m.mu.Lock()
	delete(m.ledgers, p)
	m.mu.Unlock()
	return m.Sync()
}

// look runs f while the machine holds still.
func look[T any](m *testMachine, f func() T) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return f()
}
