package engine

import (
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/sorted"
	"github.com/gridnode/gridnode/query/value"
)

// A DISTINCT remembers up to recentKeys keys of up to recentKeyBytes, which spares the sorter most repeats.
const (
	recentKeys     = 1 << 14
	recentKeyBytes = 128
)

// shaper makes a row of the result from the frame. Its key is that of the ORDER
// BY, followed under DISTINCT by all of its values.
type shaper struct {
	*worker
	q *Select
	// sorter is nil if rows go out as they come.
	sorter *sorted.Sorter
	out    func(sorted.Entry) error
	// early marks the columns that the key needs.
	early     []bool
	recent    map[string]struct{}
	values    []record.Value
	key, data []byte
	// bar is a value of the first term that was past the LIMIT, as all that sort after it then are.
	bar record.Value
}

func (q *Select) sorts() bool { return q.distinct || len(q.order) > 0 }

func (w *worker) shaper(q *Select, unsorted func(sorted.Entry) error) *shaper {
	s := &shaper{worker: w, q: q, out: unsorted, early: make([]bool, len(q.columns)), values: make([]record.Value, len(q.columns))}
	if q.sorts() {
		s.sorter = w.sorter(q.wanted(), q.distinct)
		s.out, s.recent = s.sorter.Add, map[string]struct{}{}
	}
	for i := range s.early {
		s.early[i] = q.distinct
	}
	for _, t := range q.order {
		if t.column >= 0 {
			s.early[t.column] = true
		}
	}
	return s
}

func (s *shaper) compute(early bool) {
	for i, c := range s.q.columns {
		if s.early[i] == early {
			s.values[i] = s.weigh(c.eval(&s.frame))
		}
	}
}

func (s *shaper) add() error {
	if s.weight = 0; s.sorter != nil && !s.makeKey() {
		return nil
	}
	s.compute(false)
	if err := s.Err(); err != nil {
		return err
	}
	s.data = AppendValues(s.data[:0], s.values)
	return s.out(sorted.Entry{Key: s.key, Data: s.data})
}

// barred spares most rows of a query with a LIMIT the making of their key.
func (s *shaper) barred(v record.Value, descending bool) bool {
	if s.bar.IsNull() || v.IsNull() {
		return false
	}
	order := value.Compare(v, s.bar)
	return order == 0 || order < 0 == descending
}

// makeKey reports whether the row may be part of the result.
func (s *shaper) makeKey() bool {
	s.compute(true)
	s.key = s.key[:0]
	for i, t := range s.q.order {
		var v record.Value
		if t.column >= 0 {
			v = s.values[t.column]
		} else {
			v = s.weigh(t.eval(&s.frame))
		}
		if i == 0 && s.barred(v, t.descending) {
			return false
		}
		if s.key = value.AppendSortKey(s.key, v, t.descending, t.nullsLast); !s.sorter.Wants(s.key) {
			if i == 0 && !v.IsNull() {
				s.bar = v.Clone()
			}
			return false
		}
	}
	if s.q.distinct {
		for _, v := range s.values {
			s.key = value.AppendKey(s.key, v)
		}
		if _, seen := s.recent[string(s.key)]; seen {
			return false
		}
		if len(s.recent) < recentKeys && len(s.key) <= recentKeyBytes {
			s.recent[string(s.key)] = struct{}{}
		}
	}
	return s.sorter.Wants(s.key)
}
