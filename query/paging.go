package query

import (
	"errors"
	"math"
	"slices"

	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/engine"
	"github.com/gridnode/gridnode/query/rows"
	"github.com/gridnode/gridnode/query/sorted"
	"github.com/gridnode/gridnode/query/value"
)

// defaultSourcePage is about how much of a result a feed commits at a time.
const defaultSourcePage = 4 << 20

// position is the cursor of a table source.
type position struct {
	// Table is the id of the query's first table.
	Table string `json:"table,omitzero"`
	// A scan goes on at the row with Key in Partition, and a sorted result after the sort key Key.
	Partition int    `json:"partition,omitzero"`
	Key       []byte `json:"key,omitzero"`
	Rows      int64  `json:"rows"`
}

// stretch asks a partition for about Bytes of a scan, from a key on. If rows are
// left, the answer ends with an entry that has the next one's key, and no values.
type stretch struct {
	From  []byte `json:"from,omitzero"`
	Bytes int    `json:"bytes"`
}

// execute runs the source's query from its position on, and ends a page wherever it could resume.
func (r *result) execute(l *leader, q *engine.Select, t *task, yield engine.Yield) error {
	if l.isLocal(q) {
		return l.execute(q, t, yield)
	}
	first := q.Sources[0].Table
	if r.at.Rows > 0 && r.at.Table != first.ID {
		return engine.Invalid("the table %s was deleted and made again while the feed read it", first.Name)
	}
	r.at.Table = first.ID
	switch {
	case slices.ContainsFunc(l.tables, r.isWritten):
		// Only one look at the table is sure not to meet the feed's own rows.
	case q.Scans():
		return r.scan(l, q, t, yield)
	case q.OrderForGood():
		return l.execute(q, t, r.inOrder(yield))
	}
	return l.execute(q, t, yield)
}

// scan reads one partition after another, in the order of their keys.
func (r *result) scan(l *leader, q *engine.Select, t *task, yield engine.Yield) error {
	for _, p := range q.Partitions {
		for r.at.Partition <= p {
			if err := r.endFullPage(); err != nil {
				return err
			}
			var next []byte
			q.Partitions, t.Stretch = []int{p}, &stretch{r.at.Key, l.cfg.SourcePage - r.pageBytes}
			if err := l.execute(q, t, func(key []byte, row []record.Value) error {
				if len(row) > 0 {
					return yield(nil, row)
				}
				next = slices.Clone(key)
				return nil
			}); err != nil {
				return err
			}
			if r.at.Partition, r.at.Key = p, next; next == nil {
				r.at.Partition++
			}
		}
	}
	return nil
}

// inOrder passes over the rows of earlier pages, and keeps rows that tie in one page.
func (r *result) inOrder(yield engine.Yield) engine.Yield {
	var done string
	if r.at.Key != nil {
		done = string(r.at.Key) + value.Beyond
	}
	return func(key []byte, row []record.Value) error {
		if string(key) < done {
			return nil
		}
		if string(key) != string(r.at.Key) {
			if err := r.endFullPage(); err != nil {
				return err
			}
			r.at.Key = append(r.at.Key[:0], key...)
		}
		return yield(key, row)
	}
}

var errStretchRead = errors.New("the stretch has been read")

// stretcher keeps the scan of one partition to a stretch.
type stretcher struct {
	stretch
	next []byte
}

func (s *stretcher) counting(emit func([]byte) error) func([]byte) error {
	return func(page []byte) error {
		s.Bytes -= len(page)
		return emit(page)
	}
}

func (s *stretcher) scan(part *rows.Part, source *engine.Source, row []record.Value, visit func() error) error {
	var ranges []rows.Range
	for _, r := range source.Ranges {
		if r.From = max(r.From, string(s.From)); r.From < r.To {
			ranges = append(ranges, r)
		}
	}
	err := part.Skim(ranges, source.Columns, row, func(key string) error {
		if s.Bytes > 0 {
			return visit()
		}
		s.next = []byte(key)
		return errStretchRead
	})
	if errors.Is(err, errStretchRead) {
		return nil
	}
	return err
}

// end adds to the last page of the answer where the scan is to go on.
func (s *stretcher) end(last []byte) ([]byte, error) {
	if s.next == nil {
		return last, nil
	}
	pager := sorted.Pager{Size: math.MaxInt, Page: last}
	err := pager.Add(sorted.Entry{Key: s.next})
	return pager.Page, err
}
