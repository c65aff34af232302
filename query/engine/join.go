package engine

import (
	"fmt"
	"slices"
	"sync"

	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/value"
)

// Input visits the rows that a table has in one partition, with the values of the
// source's Columns in row. It may pass over those outside its Ranges. The values are valid during the visit.
type Input func(s *Source, row []record.Value, visit func() error) error

// keptIndexes bounds the indexes that a Held keeps for later queries.
const keptIndexes = 4

// Held is rows in memory, to be joined to. Queries may share it once Rows is complete.
type Held struct {
	Rows [][]record.Value

	mu      sync.Mutex
	indexes map[string]index
}

// index holds the rows by the key of some of their columns.
type index map[string][][]record.Value

func (h *Held) index(columns []int) index {
	h.mu.Lock()
	defer h.mu.Unlock()
	name := fmt.Sprint(columns)
	if h.indexes[name] != nil {
		return h.indexes[name]
	}
	built := index{}
	var key []byte
	for _, row := range h.Rows {
		key = key[:0]
		for _, column := range columns {
			key = value.AppendKey(key, row[column])
		}
		built[string(key)] = append(built[string(key)], row)
	}
	if len(h.indexes) == 0 || len(h.indexes) >= keptIndexes {
		h.indexes = map[string]index{}
	}
	h.indexes[name] = built
	return built
}

// joiner makes the joined rows of a query, a partition at a time.
type joiner struct {
	*worker
	q *Select
	// indexes has one for each level but the first.
	indexes []index
	sink    func() error
}

func (j *joiner) read(in Input) error {
	if len(j.q.Sources) == 0 {
		if j.passes(j.q.filter) {
			return j.sink()
		}
		return nil
	}
	reserved := 0
	defer func() { _ = j.run.reserve(-reserved, 0) }() // Giving back cannot fail.
	for _, s := range j.q.Sources[1:] {
		if s.Table.Global {
			continue
		}
		var held Held
		row := j.slots(s)
		if err := in(s, row, func() error {
			size := 2*mapEntryBytes + valueBytes*len(row)
			kept := slices.Clone(row)
			for _, column := range s.Columns {
				// The values are valid only now.
				kept[column], size = row[column].Clone(), size+len(row[column].Str())
			}
			held.Rows, reserved = append(held.Rows, kept), reserved+size
			if err := j.run.reserve(size, 0); err != nil {
				return err
			}
			return j.count()
		}); err != nil {
			return err
		}
		j.indexes[s.level] = held.index(s.index)
	}
	driver := j.q.Sources[0]
	return in(driver, j.slots(driver), func() error {
		if err := j.count(); err != nil {
			return err
		}
		return j.onward(driver)
	})
}

func (w *worker) slots(s *Source) []record.Value { return w.row[s.offset:][:len(s.Table.Columns)] }

// onward goes on from a table whose row is in the frame.
func (j *joiner) onward(from *Source) error {
	if !j.passes(from.where) {
		return nil
	}
	if from.level == len(j.q.Sources)-1 {
		return j.sink()
	}
	s := j.q.Sources[from.level+1]
	var room [64]byte
	key, unmatchable := room[:0], false
	for _, probe := range s.probes {
		v := probe.eval(&j.frame)
		key, unmatchable = value.AppendKey(key, v), unmatchable || v.IsNull()
	}
	candidates, slots, matched := j.indexes[s.level][string(key)], j.slots(s), false
	for i := 0; i < len(candidates) && !unmatchable; i++ {
		copy(slots, candidates[i])
		if err := j.count(); err != nil {
			return err
		}
		if j.passes(s.on) {
			if err := j.onward(s); err != nil {
				return err
			}
			matched = true
		}
	}
	if matched || !s.left {
		return nil
	}
	for i := range slots {
		slots[i] = record.Null()
	}
	return j.onward(s)
}
