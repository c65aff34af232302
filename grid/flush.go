package grid

import (
	"time"

	"github.com/gridnode/gridnode/grid/store"
)

const (
	// flushEvery is how far the store may lag behind the log. A job that comes
	// and goes within it is written once, and a block or a code's queue not at all.
	flushEvery = time.Second
	// From flushBytes of ledger memory a flush begins early, and from stallBytes
	// applying waits for it.
	flushBytes = 24 << 20
	stallBytes = 3 * flushBytes

	tidyEvery = 2 * time.Second
	// A thorough tidying may rewrite much of the store, so the next one waits
	// thoroughRest times as long as it took, and thoroughEvery at least. On a busy machine
	// it takes seconds however small the store is, and dead values pile up during the rest.
	thoroughEvery = time.Minute
	thoroughRest  = 15
)

// recount brings the machine's memory up to date with a locked replica.
func (m *machine) recount(r *replica) {
	memory := 0
	if r.ledger != nil {
		memory = r.ledger.memory()
	}
	m.memory.Add(int64(memory - r.memory))
	r.memory = memory
}

func (m *machine) keepMemoryBounded() error {
	switch memory := m.memory.Load(); {
	case memory >= stallBytes:
		return m.Sync()
	case memory >= flushBytes:
		signal(m.flushSoon)
	}
	return m.fail(nil)
}

func (m *machine) runFlushes() {
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	for {
		select {
		case <-m.grid.life.Done():
			return
		case <-m.db.Damaged():
		case <-ticker.C:
		case <-m.flushSoon:
			if m.memory.Load() < flushBytes {
				continue
			}
		}
		if err := m.Sync(); err != nil {
			m.grid.node.Fail(err)
			return
		}
	}
}

func (m *machine) Sync() error {
	m.flushing.Lock()
	defer m.flushing.Unlock()
	return m.flush(m.replicas[:])
}

// flush writes what the replicas have applied, while they go on applying. The
// caller holds m.flushing.
func (m *machine) flush(replicas []replica) error {
	type sealed struct {
		replica *replica
		index   uint64
	}
	var batches []store.Batch
	var written []sealed
	var cached int
	for i := range replicas {
		r := &replicas[i]
		r.mu.Lock()
		if l := r.ledger; l != nil {
			// Caches get half the room, so that they alone never call for a flush.
			l.spill(cached+l.cacheMemory() > flushBytes/2)
			cached += l.cacheMemory()
			if l.position.Index != r.durable.Load() {
				batches = append(batches, l.space.Seal(l.encode()))
				written = append(written, sealed{r, l.position.Index})
			}
			m.recount(r)
		}
		r.mu.Unlock()
	}
	if err := m.fail(m.db.Err()); err != nil {
		return err
	}
	if err := m.db.Write(batches); err != nil {
		return m.fail(err)
	}
	for _, s := range written {
		r := s.replica
		r.mu.Lock()
		r.ledger.space.Settle()
		m.recount(r)
		r.mu.Unlock()
		r.durable.Store(s.index)
	}
	return nil
}

func (m *machine) runTidying() {
	ticker := time.NewTicker(tidyEvery)
	defer ticker.Stop()
	for thoroughAt := thoroughEvery; ; {
		select {
		case <-m.grid.life.Done():
			return
		case <-ticker.C:
		}
		began := m.grid.clock()
		if err := m.db.Tidy(m.grid.life, began >= thoroughAt || m.grid.node.Disk().Low()); err != nil {
			m.grid.config.Logger.Error("tidy the store", "error", err)
		}
		if began >= thoroughAt {
			thoroughAt = began + max(thoroughEvery, thoroughRest*(m.grid.clock()-began))
		}
	}
}
