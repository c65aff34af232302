package engine

import (
	"bytes"

	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/sorted"
	"github.com/gridnode/gridnode/query/value"
)

// A node answers an aggregating query with entries of two kinds, so that the
// leader holds one group at a time however many there are, and no set of values:
//
//	key: the group, null              data: null, the group's values, its tallies
//	key: the group, N, a value        data: N, and the value if it is summed
//
// The second is a value of the Nth aggregate, which is DISTINCT. Either may come more than once.

// Rough sizes in memory.
const (
	mapEntryBytes = 64
	valueBytes    = 32
	tallyBytes    = 64
)

type group struct {
	// data is how its entry begins.
	data    []byte
	tallies []tally
}

// grouper aggregates rows in memory, and passes its groups to a sorter whenever they are many.
type grouper struct {
	*worker
	q      *Select
	out    *sorted.Sorter
	groups map[string]*group
	seen   map[string]struct{}
	// numbers holds the key of each aggregate's number.
	numbers         [][]byte
	bytes, reserved int
	values          []record.Value
	key, data       []byte
}

func (w *worker) grouper(q *Select) *grouper {
	g := &grouper{worker: w, q: q, out: w.sorter(0, false), groups: map[string]*group{}, seen: map[string]struct{}{}}
	for i := range q.aggregates {
		g.numbers = append(g.numbers, value.AppendKey(nil, record.Int(int64(i))))
	}
	return g
}

func (g *grouper) add() error {
	f := &g.frame
	g.key, g.values, g.weight = g.key[:0], g.values[:0], 0
	for _, term := range g.q.groups {
		v := f.weigh(term.eval(f))
		g.key, g.values = value.AppendKey(g.key, v), append(g.values, v)
	}
	in := g.groups[string(g.key)]
	if in == nil {
		in = &group{AppendValues(record.Null().AppendStored(nil), g.values), make([]tally, len(g.q.aggregates))}
		g.groups[string(g.key)] = in
		g.bytes += 2*mapEntryBytes + len(g.key) + len(in.data) + tallyBytes*len(in.tallies)
	}
	for i, a := range g.q.aggregates {
		if !f.passes(a.filter) {
			continue
		}
		switch v, t := f.weigh(a.argument.eval(f)), &in.tallies[i]; {
		case v.IsNull():
		case !a.distinct:
			g.bytes -= len(t.exact.Str())
			a.add(f, t, v)
			g.bytes += len(t.exact.Str())
		default:
			if err := g.addDistinct(i, v); err != nil {
				return err
			}
		}
	}
	if g.bytes <= g.reserved {
		return nil
	}
	return g.grow()
}

func (g *grouper) addDistinct(i int, v record.Value) error {
	key := value.AppendKey(append(g.key, g.numbers[i]...), v)
	g.key = key[:len(g.key)]
	if _, seen := g.seen[string(key)]; seen {
		return nil
	}
	g.seen[string(key)] = struct{}{}
	g.bytes += mapEntryBytes/2 + len(key)
	if g.data = record.Int(int64(i)).AppendStored(g.data[:0]); g.q.aggregates[i].sums {
		g.data = v.AppendStored(g.data)
	}
	return g.out.Add(sorted.Entry{Key: key, Data: g.data})
}

func (g *grouper) grow() error {
	if g.bytes >= g.run.limits.SortMemory {
		return g.flush()
	}
	more := min(2*g.bytes, g.run.limits.SortMemory) - g.reserved
	g.reserved += more
	return g.run.reserve(more, 0)
}

func (g *grouper) flush() error {
	for key, in := range g.groups {
		g.key, g.data = value.AppendKey(append(g.key[:0], key...), record.Null()), append(g.data[:0], in.data...)
		for i := range in.tallies {
			g.data = in.tallies[i].appendTo(g.data)
		}
		if err := g.out.Add(sorted.Entry{Key: g.key, Data: g.data}); err != nil {
			return err
		}
	}
	clear(g.groups)
	clear(g.seen)
	g.bytes = 0
	return nil
}

// combine merges the entries of all nodes, and visits each group with its values in the frame.
func (w *worker) combine(q *Select, entries sorted.Stream, visit func() error) error {
	f := &w.frame
	tallies, groups := make([]tally, len(q.aggregates)), f.row[q.width:][:len(q.groups)]
	finish := func() error {
		for i, a := range q.aggregates {
			f.row[q.width+len(groups)+i] = a.result(f, &tallies[i])
		}
		clear(tallies)
		return visit()
	}
	var last []byte
	var values []record.Value
	err := entries.Each(func(e sorted.Entry) (err error) {
		first, repeated := last == nil, bytes.Equal(e.Key, last)
		last = append(last[:0], e.Key...)
		if values, err = DecodeValues(values[:0], e.Data); err != nil {
			return err
		}
		if !values[0].IsNull() {
			if i := values[0].Int(); !repeated {
				q.aggregates[i].add(f, &tallies[i], values[len(values)-1])
			}
			return nil
		}
		if !repeated {
			if !first {
				err = finish()
			}
			for i := range groups {
				groups[i] = values[1+i].Clone()
			}
		}
		for i, a := range q.aggregates {
			a.merge(f, &tallies[i], values[1+len(groups)+i*tallyValues:])
		}
		return err
	})
	if err != nil || last == nil && len(groups) > 0 {
		return err
	}
	return finish()
}
