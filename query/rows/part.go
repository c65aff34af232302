package rows

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/record"
)

// The keys of a table in a partition:
//
//	part/ID                          the Head
//	rows/ID/BOUND VERSION SIZE       a pack; BOUND is the highest key that its leaf may hold
//
// No row's key is the beginning of another's, so packs sort by leaf and then by age.
const packSuffix = 8 + 4

func headKey(table string) string    { return "part/" + table }
func packPrefix(table string) string { return "rows/" + table + "/" }

// Head is what a partition knows of a table. Every write checks and changes it.
type Head struct {
	// Version counts the writes.
	Version uint64 `json:"version,omitzero"`
	// Schema is the newest version of the table's definition that has written here.
	Schema int `json:"schema,omitzero"`
	// Bytes is the size of the packs.
	Bytes int64 `json:"bytes,omitzero"`
	// Tail is the bound of the last leaf, or above it.
	Tail    []byte `json:"tail,omitzero"`
	Dropped bool   `json:"dropped,omitzero"`
}

// Drop is the change that deletes a table's rows, and lets nobody add any.
func Drop(table string) grid.Change {
	tombstone, _ := json.Marshal(Head{Dropped: true}) // It always marshals.
	return grid.Change{Ops: []grid.KeyOp{grid.Put(headKey(table), tombstone), grid.Purge(packPrefix(table))}}
}

// Store is the keys of a partition, as a grid.Snapshot has them.
type Store interface {
	Get(key string) ([]byte, error)
	Scan(prefix, from string, withValues bool, visit func(key string, value []byte) bool) error
	Lend(room []byte)
}

// Part is one table's rows in a store.
type Part struct {
	Head
	store  Store
	prefix string
	// same holds while nobody has written.
	same grid.Check
}

// Open reads the head of a table, which is zero before the first write.
func Open(store Store, table string) (*Part, error) {
	p := &Part{store: store, prefix: packPrefix(table), same: grid.Check{Key: headKey(table)}}
	var err error
	if p.same.Value, err = store.Get(p.same.Key); err == nil && p.same.Value != nil {
		err = json.Unmarshal(p.same.Value, &p.Head)
	}
	if err != nil {
		return nil, fmt.Errorf("read the head of a table: %w", err)
	}
	return p, nil
}

// leaf is a range of keys, with the keys of its packs from the oldest on.
type leaf struct {
	bound string
	packs []string
}

func sizeOf(pack string) int { return int(binary.BigEndian.Uint32([]byte(pack[len(pack)-4:]))) }

// leafOf returns the first leaf whose bound is not below key. It has no packs if there is none.
func (p *Part) leafOf(key string) (l leaf, err error) {
	err = p.store.Scan(p.prefix, p.prefix+key, false, func(pack string, _ []byte) bool {
		bound := pack[len(p.prefix) : len(pack)-packSuffix]
		if l.packs != nil && bound != l.bound {
			return false
		}
		l.bound, l.packs = bound, append(l.packs, pack)
		return true
	})
	return l, err
}

// load reads the top of a leaf's stack, into room unless that is nil.
func (p *Part) load(keys []string, room *[]byte) (packs [][]byte, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	if room != nil {
		size := 0
		for _, key := range keys {
			size += sizeOf(key)
		}
		*room = slices.Grow((*room)[:0], size)[:size]
		p.store.Lend(*room)
		defer p.store.Lend(nil)
	}
	err = p.store.Scan(keys[0][:len(keys[0])-packSuffix], keys[0], true, func(_ string, pack []byte) bool {
		packs = append(packs, pack)
		return true
	})
	return packs, err
}

// Range is the keys from From up to, but not including, To.
type Range struct{ From, To string }

// pastKeys is above every key, and past every pack of a leaf when put after its bound.
const pastKeys = "\xff"

// Everything is the range of all keys.
var Everything = []Range{{"", pastKeys}}

// Only is the range of one key, or of the keys that begin with it.
func Only(key string) Range { return Range{key, key + pastKeys} }

var errPastRanges = errors.New("no further key is wanted")

// Scan visits the rows in ranges, in order, with the given columns in row. The
// ranges and the columns are in ascending order. Values stay valid for good.
func (p *Part) Scan(ranges []Range, columns []int, row []record.Value, visit func(key string) error) error {
	return p.scan(ranges, columns, row, nil, visit)
}

var rooms = sync.Pool{New: func() any { return new([]byte) }}

// Skim is Scan for a reader that keeps no key or value past its visit. All leaves pass through one buffer.
func (p *Part) Skim(ranges []Range, columns []int, row []record.Value, visit func(key string) error) error {
	room := rooms.Get().(*[]byte)
	defer rooms.Put(room)
	return p.scan(ranges, columns, row, room, visit)
}

func (p *Part) scan(ranges []Range, columns []int, row []record.Value, room *[]byte, visit func(key string) error) error {
	for from := ""; len(ranges) > 0 && p.Bytes > 0; {
		l, err := p.leafOf(max(from, ranges[0].From))
		if err != nil || l.packs == nil {
			return err
		}
		packs, err := p.load(l.packs, room)
		if err != nil {
			return err
		}
		// Most leaves of a long range are wholly inside it.
		inside := from >= ranges[0].From && l.bound < ranges[0].To
		err = merge(packs, columns, row, func(key string, deleted bool) error {
			for !inside && key >= ranges[0].To {
				if ranges = ranges[1:]; len(ranges) == 0 {
					return errPastRanges
				}
			}
			if deleted || !inside && key < ranges[0].From {
				return nil
			}
			return visit(key)
		})
		if err != nil && !errors.Is(err, errPastRanges) {
			return err
		}
		for from = l.bound + pastKeys; len(ranges) > 0 && ranges[0].To <= from; {
			ranges = ranges[1:]
		}
	}
	return nil
}
