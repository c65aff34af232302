package store

// Freeze returns the space as it is now, for reading by one goroutine while the
// original goes on changing. It copies nothing, and must be released.
func (s *Space) Freeze() *Space {
	// Only an open iterator keeps Badger from discarding the versions that it sees.
	disk := s.db.iterate([]byte(s.generation))
	return &Space{db: s.db, partition: s.partition, generation: s.generation, pending: s.pending.Clone(), frozen: &disk}
}

// Release ends the use of a frozen space.
func (s *Space) Release() { s.frozen.close() }

// Lend has a frozen space read its next values into room, as far as they fit. Nil ends that.
func (s *Space) Lend(room []byte) { s.frozen.room = room }

func (s *Space) getFrozen(key []byte) ([]byte, error) {
	if s.frozen.Seek(key); !s.frozen.Valid() || string(s.frozen.Item().Key()) != string(key) {
		return nil, s.db.Err()
	}
	return s.frozen.value()
}
