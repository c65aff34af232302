package sorted

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// filePage is what each run on disk takes in memory while the runs are merged.
	filePage = 16 << 10
	// slotBytes is the size of a slot.
	slotBytes = 24
	// trimSlack is how many entries past twice the limit may gather before a trim.
	trimSlack = 256
)

// Sorter sorts entries, through a temporary file if there are many. It must be closed.
type Sorter struct {
	// Dir is the folder of the file, and Memory the bytes held before it is used.
	Dir    string
	Memory int
	// Reserve is asked before more bytes of memory or of disk are used.
	Reserve func(memory, disk int) error
	// Limit, if positive, says that only so many of the first entries will be read.
	Limit int64
	// Unique keeps one entry of each key.
	Unique bool

	arena []byte
	slots []slot
	// cutoff is a key that Limit entries are known to be at or before.
	cutoff   []byte
	reserved int

	file *os.File
	size int64
	runs []Stream
}

// slot is an entry in the arena. Most comparisons need only its first bytes.
type slot struct {
	prefix                  uint64
	offset, keyLen, dataLen uint32
}

func (s *Sorter) entry(at slot) Entry {
	rest := s.arena[at.offset:]
	return Entry{rest[:at.keyLen], rest[at.keyLen : at.keyLen+at.dataLen]}
}

// Wants reports whether an entry with this key could be among the first Limit.
func (s *Sorter) Wants(key []byte) bool { return s.cutoff == nil || bytes.Compare(key, s.cutoff) < 0 }

// Add copies an entry.
func (s *Sorter) Add(e Entry) error {
	s.hold(e)
	used := len(s.arena) + slotBytes*len(s.slots)
	if more := used - s.reserved; more > 0 {
		more = max(more, min(used, s.Memory/8))
		if err := s.Reserve(more, 0); err != nil {
			return err
		}
		s.reserved += more
	}
	switch {
	case used >= s.Memory:
		return s.spill()
	case s.Limit > 0 && int64(len(s.slots)-trimSlack)/2 > s.Limit:
		s.sort()
		old := Sorter{arena: s.arena, slots: s.slots}
		s.arena, s.slots = make([]byte, 0, len(old.arena)), s.slots[:0]
		for _, at := range old.slots {
			s.hold(old.entry(at))
		}
	}
	return nil
}

func (s *Sorter) hold(e Entry) {
	var prefix [8]byte
	copy(prefix[:], e.Key)
	s.slots = append(s.slots, slot{binary.BigEndian.Uint64(prefix[:]), uint32(len(s.arena)), uint32(len(e.Key)), uint32(len(e.Data))})
	s.arena = append(append(s.arena, e.Key...), e.Data...)
}

// sort orders the slots, and drops those that will not be read.
func (s *Sorter) sort() {
	compare := func(a, b slot) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return bytes.Compare(s.entry(a).Key, s.entry(b).Key)
	}
	slices.SortFunc(s.slots, compare)
	if s.Unique {
		s.slots = slices.CompactFunc(s.slots, func(a, b slot) bool { return compare(a, b) == 0 })
	}
	if s.Limit > 0 && int64(len(s.slots)) >= s.Limit {
		s.slots = s.slots[:s.Limit]
		if last := s.entry(s.slots[s.Limit-1]).Key; s.Wants(last) {
			s.cutoff = bytes.Clone(last)
		}
	}
}

func (s *Sorter) held() Stream {
	s.sort()
	rest := s.slots
	return func() (e Entry, _ error) {
		if len(rest) == 0 {
			return e, io.EOF
		}
		e, rest = s.entry(rest[0]), rest[1:]
		return e, nil
	}
}

// spill writes what is held as a run, and empties the arena.
func (s *Sorter) spill() (err error) {
	if err := s.Reserve(filePage, len(s.arena)); err != nil {
		return err
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.Dir, "sort-"); err != nil {
			return fmt.Errorf("sort on disk: %w", err)
		}
		// Where an open file can lose its name, not even a crash leaves it behind.
		_ = os.Remove(s.file.Name())
	}
	offset := s.size
	var sizes []int32
	pager := Pager{Size: filePage}
	pager.Emit = func(page []byte) error {
		_, err := s.file.Write(page)
		s.size, sizes = s.size+int64(len(page)), append(sizes, int32(len(page)))
		return err
	}
	if err := s.held().Each(pager.Add); err != nil {
		return fmt.Errorf("sort on disk: %w", err)
	}
	if err := pager.Emit(pager.Page); err != nil {
		return fmt.Errorf("sort on disk: %w", err)
	}
	var page []byte
	s.runs = append(s.runs, Pages(func() ([]byte, error) {
		if len(sizes) == 0 {
			return nil, io.EOF
		}
		page = slices.Grow(page[:0], int(sizes[0]))[:sizes[0]]
		if _, err := s.file.ReadAt(page, offset); err != nil {
			return nil, fmt.Errorf("read a sorted run back: %s", err.Error()) // An io.EOF here is no end.
		}
		offset, sizes = offset+int64(len(page)), sizes[1:]
		return page, nil
	}))
	s.arena, s.slots = s.arena[:0], s.slots[:0]
	return nil
}

// Sorted returns the entries in order. Nothing may be added afterwards.
func (s *Sorter) Sorted() Stream {
	all := Merge(append(s.runs, s.held()))
	if s.Unique && s.file != nil {
		return Unique(all)
	}
	return all
}

// Close deletes the file, if there is one.
func (s *Sorter) Close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if removal := os.Remove(s.file.Name()); !errors.Is(removal, os.ErrNotExist) {
		err = errors.Join(err, removal)
	}
	return err
}
