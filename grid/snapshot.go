package grid

import "fmt"

// Snapshot is one partition at one point in its log. Reading it holds no lock,
// and neither later changes nor a move of the partition affect it. It is for one
// goroutine at a time, and the values that it returns must not be changed.
type Snapshot struct {
	replica *replica
	ledger  *ledger
}

// snapshot freezes the replica, if it is fit to be read.
func (r *replica) snapshot(withJobs bool, fit func(*replica) bool) *Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.ledger
	if l == nil || !fit(r) {
		return nil
	}
	if withJobs {
		l.spill(false)
	}
	return &Snapshot{r, newLedger(l.space.Freeze(), l.head, nil)}
}

func (s *Snapshot) release() { s.ledger.space.Release() }

func isOwner(r *replica) bool { return r.owner }

// Partition is the partition's number.
func (s *Snapshot) Partition() int { return s.replica.partition }

// Renew moves the snapshot on to the present, for a reader that is about to
// commit. It fails with ErrConflict if the node is no longer the owner.
func (s *Snapshot) Renew() error {
	renewed := s.replica.snapshot(false, isOwner)
	if renewed == nil {
		return fmt.Errorf("%w: partition %d has changed owner", ErrConflict, s.Partition())
	}
	s.release()
	*s = *renewed
	return nil
}

// Get returns nil for an absent key.
func (s *Snapshot) Get(key string) ([]byte, error) { return s.ledger.space.Get(prefixUser + key) }

// Scan visits, in order, the keys that have the prefix and are not below from,
// until visit returns false. Visit must not use the snapshot.
func (s *Snapshot) Scan(prefix, from string, withValues bool, visit func(key string, value []byte) bool) error {
	return s.ledger.space.Scan(prefixUser+prefix, prefixUser+from, withValues, func(key string, value []byte) bool {
		return visit(key[len(prefixUser):], value)
	})
}

// Lend has the next values read into room, as far as they fit, to spare allocations. Nil ends that.
func (s *Snapshot) Lend(room []byte) { s.ledger.space.Lend(room) }

// Read is Grid.Read on the snapshot. Jobs need Gathering.Jobs.
func (s *Snapshot) Read(q Query) (view View, err error) {
	err = guard(func() { view = decodeView(s.Partition(), reader(s.ledger.answerQuery(q.encode()))) })
	clear(s.ledger.pages)
	clear(s.ledger.lately[:])
	return view, err
}

// Jobs visits every job, without its payload. It needs Gathering.Jobs.
func (s *Snapshot) Jobs(visit func(*Status) error) error {
	l := s.ledger
	return guard(func() {
		for from := prefixPage; ; {
			var pages []uint64
			must(l.space.Scan(prefixPage, from, false, func(key string, _ []byte) bool {
				pages, from = append(pages, ^numberAt(key, len(prefixPage))), key+"\x00"
				return len(pages) < listPages
			}))
			if len(pages) == 0 {
				return
			}
			for _, number := range pages {
				p := l.peekPage(number)
				for i := range p.slots {
					if slot := &p.slots[i]; slot.state != 0 {
						var w writer
						l.writeStatus(&w, number*pageSize+uint64(i), slot, false)
						r := reader(w)
						must(visit(new(r.status(s.Partition()))))
					}
				}
			}
		}
	})
}
