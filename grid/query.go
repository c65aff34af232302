package grid

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// Defaults of a Range.
const (
	defaultRangeKeys  = 1000
	defaultRangeBytes = 8 << 20
)

// Query is what to read from one partition, all at one point in its log.
type Query struct {
	Keys   []string
	Jobs   []Ref
	Ranges []Range
}

// Range is the keys with a prefix that come after After, in ascending order. It
// stops at Limit keys or once MaxBytes are reached, and holds a key if there is any.
type Range struct {
	Prefix, After   string
	Limit, MaxBytes int
	KeysOnly        bool
}

// View answers a Query, element for element. An absent key or job is nil.
type View struct {
	Values [][]byte
	Jobs   []*Status
	Ranges []Rows
}

// Rows answers a Range.
type Rows struct {
	Rows []Row
	// More is set if the range has further keys.
	More bool
}

// Row is a key and its value.
type Row struct {
	Partition int
	Key       string
	Value     []byte
}

// Read sees every change that was acknowledged before the call.
func (g *Grid) Read(ctx context.Context, partition int, q Query) (view View, err error) {
	if err := g.checkPartition(ctx, partition); err != nil {
		return view, err
	}
	reply, err := g.sendOne(ctx, callRead, partition, q.encode())
	if err != nil {
		return view, err
	}
	err = guard(func() { view = decodeView(partition, reply) })
	return view, err
}

// Scan reads a range in every partition, and merges the rows by key.
func (g *Grid) Scan(ctx context.Context, r Range) (merged Rows, err error) {
	errands, err := g.sendToAll(ctx, callRead, (&Query{Ranges: []Range{r}}).encode())
	if err != nil {
		return merged, err
	}
	// Past the last row of a partition that has more, rows could be missing.
	var horizon string
	err = guard(func() {
		for _, e := range errands {
			part := decodeView(e.partition, e.reply).Ranges[0]
			merged.Rows = append(merged.Rows, part.Rows...)
			if last := len(part.Rows) - 1; part.More && (!merged.More || part.Rows[last].Key < horizon) {
				merged.More, horizon = true, part.Rows[last].Key
			}
		}
	})
	slices.SortStableFunc(merged.Rows, func(a, b Row) int { return strings.Compare(a.Key, b.Key) })
	keep := len(merged.Rows)
	for merged.More && merged.Rows[keep-1].Key > horizon {
		keep--
	}
	keep = min(keep, cmp.Or(r.Limit, defaultRangeKeys))
	return Rows{merged.Rows[:keep], merged.More || keep < len(merged.Rows)}, err
}

func (q *Query) encode() []byte {
	var w writer
	w.count(len(q.Keys))
	for _, key := range q.Keys {
		w.string(key)
	}
	w.refs(q.Jobs)
	w.count(len(q.Ranges))
	for _, r := range q.Ranges {
		w.string(r.Prefix)
		w.string(r.After)
		w.count(cmp.Or(r.Limit, defaultRangeKeys))
		w.count(cmp.Or(r.MaxBytes, defaultRangeBytes))
		w.bool(r.KeysOnly)
	}
	return w
}

func (l *ledger) answerQuery(r reader) writer {
	keys, refs := readList(&r, r.string), r.refs()
	ranges := readList(&r, func() Range { return Range{r.string(), r.string(), int(r.uint()), int(r.uint()), r.bool()} })

	// The parts are gathered first, so that the reply is allocated once.
	values, size := make([][]byte, len(keys)), 256
	for i, key := range keys {
		values[i] = l.get(prefixUser + key)
		size += len(values[i]) + 8
	}
	found := make([]Rows, len(ranges))
	for i, span := range ranges {
		var bytes int
		found[i], bytes = l.readRange(span)
		size += bytes + 16*len(found[i].Rows)
	}

	w := make(writer, 0, size)
	w.count(len(values))
	for _, value := range values {
		w.bytes(value)
	}
	w.count(len(refs))
	for _, ref := range refs {
		seq := l.resolve(ref)
		if w.bool(seq != 0); seq != 0 {
			l.writeStatus(&w, seq, l.view(seq), true)
		}
	}
	w.count(len(found))
	for _, rows := range found {
		w.count(len(rows.Rows))
		for _, row := range rows.Rows {
			w.string(row.Key)
			w.bytes(row.Value)
		}
		w.bool(rows.More)
	}
	return w
}

func (l *ledger) readRange(r Range) (rows Rows, bytes int) {
	from := prefixUser
	if r.After != "" {
		from += r.After + "\x00"
	}
	must(l.space.Scan(prefixUser+r.Prefix, from, !r.KeysOnly, func(key string, value []byte) bool {
		if rows.More = len(rows.Rows) >= r.Limit || bytes >= r.MaxBytes; !rows.More {
			rows.Rows = append(rows.Rows, Row{Key: key[len(prefixUser):], Value: value})
			bytes += len(key) + len(value)
		}
		return !rows.More
	}))
	return rows, bytes
}

func decodeView(partition int, r reader) View {
	return View{
		Values: readList(&r, r.bytes),
		Jobs: readList(&r, func() *Status {
			if !r.bool() {
				return nil
			}
			return new(r.status(partition))
		}),
		Ranges: readList(&r, func() Rows {
			return Rows{readList(&r, func() Row { return Row{partition, r.string(), r.bytes()} }), r.bool()}
		}),
	}
}
