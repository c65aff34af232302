package store

import (
	"cmp"
	"encoding/binary"
	"strings"

	"github.com/google/btree"
)

// generation is the key prefix of one copy of a partition. A snapshot is written
// under a new one, so that switching to it takes a single key.
type generation string

const generationSize = 8

// pendingOverhead is roughly what a pending write takes beside its bytes.
const pendingOverhead = 64

// Space is the keys of one partition: pending writes over what is on disk. It
// is not safe for concurrent use. Values are shared, so nobody may change them.
type Space struct {
	db         *DB
	partition  int
	generation generation
	pending    *btree.BTreeG[pendingWrite]
	bytes      int
	// seals counts the calls of Seal.
	seals uint64
	// frozen is the disk as a space made by Freeze sees it.
	frozen *iterator
}

// pendingWrite with no value is a deletion.
type pendingWrite struct {
	key   string
	value []byte
	seal  uint64
}

func (w pendingWrite) size() int { return len(w.key) + len(w.value) + pendingOverhead }

// Create returns an empty space, which replaces the partition on disk once a
// batch of it is written.
func (db *DB) Create(partition int) *Space {
	// Taking a version makes the generation unique across restarts too.
	db.writing.Lock()
	name := binary.BigEndian.AppendUint64(nil, db.version.Add(1))
	db.writing.Unlock()
	name[0] = tagData
	return db.space(partition, generation(name))
}

func (db *DB) space(partition int, g generation) *Space {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.live[g] = true
	byKey := func(a, b pendingWrite) bool { return a.key < b.key }
	return &Space{db: db, partition: partition, generation: g, pending: btree.NewG(16, byKey)}
}

// Abandon leaves the space's keys to Tidy. No head on disk may point to it.
func (s *Space) Abandon() {
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	delete(s.db.live, s.generation)
	s.db.hasGarbage = true
}

// Drop durably removes a partition's head. Its space is then to be abandoned.
func (db *DB) Drop(partition int) error { return db.commit([]write{{key: headKey(partition)}}) }

// PendingBytes is the memory that unwritten changes take.
func (s *Space) PendingBytes() int { return s.bytes }

func (s *Space) diskKey(key string) []byte {
	return append(append(make([]byte, 0, generationSize+len(key)), s.generation...), key...)
}

// Get returns nil for an absent key.
func (s *Space) Get(key string) ([]byte, error) {
	if w, ok := s.pending.Get(pendingWrite{key: key}); ok {
		return w.value, nil
	}
	if s.frozen != nil {
		return s.getFrozen(s.diskKey(key))
	}
	return s.db.get(s.diskKey(key))
}

// Put keeps value. An empty one deletes the key.
func (s *Space) Put(key string, value []byte) {
	if len(value) == 0 {
		value = nil
	}
	w := pendingWrite{key, value, s.seals}
	s.bytes += w.size()
	if old, ok := s.pending.ReplaceOrInsert(w); ok {
		s.bytes -= old.size()
	}
}

// Scan visits, in order, the keys that have the prefix and are not below from,
// until visit returns false. Visit must not write to the space, nor read a frozen one.
func (s *Space) Scan(prefix, from string, withValues bool, visit func(key string, value []byte) bool) error {
	from = max(from, prefix)
	disk, diskPrefix := s.frozen, s.diskKey(prefix)
	if disk == nil {
		disk = new(s.db.iterate(diskPrefix))
		defer disk.close()
	}
	disk.Seek(s.diskKey(from))

	var err error
	more := true
	// visitDisk visits the stored keys below limit, and passes over limit itself.
	visitDisk := func(limit *string) {
		for ; more && disk.Valid() && disk.ValidForPrefix(diskPrefix); disk.Next() {
			key := string(disk.Item().Key()[generationSize:])
			if limit != nil && key >= *limit {
				if key == *limit {
					disk.Next()
				}
				return
			}
			var value []byte
			if withValues {
				value, err = disk.value()
			}
			more = err == nil && visit(key, value)
		}
	}
	s.pending.AscendGreaterOrEqual(pendingWrite{key: from}, func(w pendingWrite) bool {
		if !strings.HasPrefix(w.key, prefix) {
			return false
		}
		visitDisk(&w.key)
		if more && w.value != nil {
			if !withValues {
				w.value = nil
			}
			more = visit(w.key, w.value)
		}
		return more
	})
	visitDisk(nil)
	return cmp.Or(err, s.db.Err())
}

// Batch is what a space had pending when it was sealed.
type Batch struct{ writes []write }

// Seal returns the pending writes, to be stored with head. They stay pending
// until Settle, which must come before the next Seal.
func (s *Space) Seal(head []byte) Batch {
	writes := make([]write, 0, s.pending.Len()+1)
	s.pending.Ascend(func(w pendingWrite) bool {
		writes = append(writes, write{s.diskKey(w.key), w.value})
		return true
	})
	s.seals++
	return Batch{append(writes, write{headKey(s.partition), append([]byte(s.generation), head...)})}
}

// Settle forgets the writes of the last Seal, which are on disk now.
func (s *Space) Settle() {
	var newer []pendingWrite
	s.pending.Ascend(func(w pendingWrite) bool {
		if w.seal == s.seals {
			newer = append(newer, w)
		}
		return true
	})
	s.pending.Clear(false)
	s.bytes = 0
	for _, w := range newer {
		s.Put(w.key, w.value)
	}
}
