package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/sorted"
)

// PageBytes is the size of the pages in which nodes answer.
const PageBytes = 128 << 10

// Partial runs the part of a query that belongs where the rows are, over some
// partitions. It answers in pages of sorted entries, the last of which it returns.
// copies gives all rows of a global table.
func (q *Select) Partial(
	ctx context.Context, rt *Runtime, inputs []Input, copies func(*Table) (*Held, error), emit func([]byte) error,
) (last []byte, err error) {
	indexes := make([]index, len(q.Sources))
	for _, s := range q.Sources {
		if s.level > 0 && s.Table.Global {
			held, err := copies(s.Table)
			if err != nil {
				return nil, err
			}
			indexes[s.level] = held.index(s.index)
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	r := &run{Runtime: rt, ctx: groupCtx}
	defer r.close()
	p := &partial{q: q, inputs: inputs, pager: sorted.Pager{Size: PageBytes, Emit: emit}}
	streams := make([]sorted.Stream, min(len(inputs), cap(rt.turns), maxWorkers))
	for i := range streams {
		w := r.worker(q.width)
		defer w.close()
		group.Go(func() (err error) {
			defer w.rest()
			streams[i], err = p.work(&joiner{worker: w, q: q, indexes: append([]index(nil), indexes...)})
			return w.outcome(err)
		})
	}
	if err := group.Wait(); err != nil || !q.aggregated && !q.sorts() {
		return p.pager.Page, err
	}
	err = sorted.Merge(streams).Each(p.pager.Add)
	return p.pager.Page, err
}

// partial is what the workers of one Partial share.
type partial struct {
	q           *Select
	inputs      []Input
	taken, sent atomic.Int64

	mu    sync.Mutex
	pager sorted.Pager
}

// work reads partitions until none is left. It returns no stream if the rows have gone out unsorted.
func (p *partial) work(j *joiner) (sorted.Stream, error) {
	readAll := func(sink func() error) error {
		j.sink = sink
		for i := p.taken.Add(1); i <= int64(len(p.inputs)); i = p.taken.Add(1) {
			if err := j.read(p.inputs[i-1]); err != nil {
				return err
			}
		}
		return nil
	}
	if p.q.aggregated {
		g := j.grouper(p.q)
		if err := readAll(g.add); err != nil {
			return nil, err
		}
		err := g.flush()
		return g.out.Sorted(), err
	}
	own := sorted.Pager{Size: PageBytes, Emit: func(page []byte) error {
		j.rest()
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.pager.Emit(page)
	}}
	defer func() {
		j.rest()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.pager.Page = append(p.pager.Page, own.Page...)
	}()
	s := j.shaper(p.q, func(e sorted.Entry) error {
		err := own.Add(e)
		if err == nil && p.q.limit >= 0 && p.sent.Add(1) >= p.q.wanted() {
			return errEnough
		}
		return err
	})
	if err := readAll(s.add); err != nil || s.sorter == nil {
		return nil, err
	}
	return s.sorter.Sorted(), nil
}

// Yield takes a row of a result, with the key by which it is sorted. Both are valid until it returns.
type Yield func(key []byte, row []record.Value) error

// Final makes the result of the answers of all partitions, as they come.
func (q *Select) Final(ctx context.Context, rt *Runtime, answers []sorted.Stream, yield Yield) error {
	if q.limit == 0 {
		return nil
	}
	r := &run{Runtime: rt, ctx: ctx}
	defer r.close()
	w := r.worker(q.width + len(q.groups) + len(q.aggregates))
	defer w.close()

	var row []record.Value
	var count int64
	deliver := func(e sorted.Entry) (err error) {
		if count++; count <= q.offset {
			return nil
		}
		if row, err = DecodeValues(row[:0], e.Data); err != nil {
			return err
		}
		if err = yield(e.Key, row); err == nil && count == q.wanted() {
			return errEnough
		}
		return err
	}
	entries := sorted.Merge(answers)
	if !q.aggregated {
		if q.distinct {
			entries = sorted.Unique(entries)
		}
		return w.outcome(entries.Each(deliver))
	}
	s := w.shaper(q, deliver)
	err := w.combine(q, entries, func() error {
		if w.passes(q.having) {
			return s.add()
		}
		return w.Err()
	})
	if err == nil && s.sorter != nil {
		err = s.sorter.Sorted().Each(deliver)
	}
	return w.outcome(err)
}
