package rows

import (
	"encoding/binary"
	"encoding/json"
	"sort"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// A leaf that has been merged whole is cut into leaves of leafBytes.
	leafBytes = 96 << 10
	// The last leaf takes keys past its bound until it has tailBytes.
	tailBytes = 8 << 10
	// A pack below smallPack is always merged with the one that comes on top of it.
	smallPack = 2 << 10
	// mergeBytes bounds the stored bytes that one write rewrites, so that it fits a change.
	mergeBytes = 16 << 20
)

// writing is one write to a part.
type writing struct {
	*Part
	next    Head
	width   int
	ops     []grid.KeyOp
	merged  int
	builder Builder
}

// Write adds to a change what it takes to store rows, which are in ascending
// order of their distinct keys, and returns the head as it will be. width is
// that of the table in that version of its schema, which must not be older than the head's.
func (p *Part) Write(change *grid.Change, rows []Row, schema, width int) (Head, error) {
	w := &writing{Part: p, next: p.Head, width: width}
	w.next.Version, w.next.Schema = p.Version+1, schema
	for len(rows) > 0 {
		l, err := p.leafOf(min(rows[0].Key, string(p.Tail)))
		if err != nil {
			return Head{}, err
		}
		n := sort.Search(len(rows), func(i int) bool { return rows[i].Key > l.bound })
		total := 0
		for _, pack := range l.packs {
			total += sizeOf(pack)
		}
		switch {
		case l.bound == string(p.Tail) && total < tailBytes:
			n, err = len(rows), w.rewrite(l, rows)
		case n == 0:
			n, err = len(rows), w.rewrite(leaf{}, rows)
		default:
			err = w.stack(l, rows[:n])
		}
		if err != nil {
			return Head{}, err
		}
		rows = rows[n:]
	}
	head, err := json.Marshal(w.next)
	change.If = append(change.If, p.same)
	change.Ops = append(append(change.Ops, w.ops...), grid.Put(p.same.Key, head))
	return w.next, err
}

func (w *writing) packOf(rows []Row) []byte {
	for _, r := range rows {
		w.builder.Add(r)
	}
	return w.builder.Pack(nil)
}

// stack puts rows on top of a leaf.
func (w *writing) stack(l leaf, rows []Row) error {
	top := w.packOf(rows)
	weight := len(top)
	for _, r := range rows {
		if r.Values == nil {
			weight += 64 * w.width // The row that it hides is what a merge would free.
		}
	}
	from := len(l.packs)
	for i := from - 1; i >= 0 && w.merged < mergeBytes; i-- {
		size := sizeOf(l.packs[i])
		if 2*size <= weight || size < smallPack && from == i+1 {
			from = i
		}
		weight += size
	}
	if from == 0 {
		return w.rewrite(l, rows)
	}
	if from < len(l.packs) {
		if err := w.combine(l.packs[from:], top, func(r Row) { w.builder.Add(r) }); err != nil {
			return err
		}
		top = w.builder.Pack(nil)
	}
	w.put(l.bound, top)
	return nil
}

// rewrite replaces a leaf, which may have no packs, by leaves of one pack each.
func (w *writing) rewrite(l leaf, rows []Row) error {
	var last string
	finish := func() {
		if w.put(last, w.builder.Pack(nil)); l.packs == nil || l.bound == string(w.Tail) {
			w.next.Tail = []byte(last)
		}
	}
	add := func(r Row) {
		if r.Values == nil {
			return
		}
		w.builder.Add(r)
		if last = r.Key; w.builder.size >= leafBytes {
			finish()
		}
	}
	if l.packs == nil {
		for _, r := range rows {
			add(r)
		}
	} else if err := w.combine(l.packs, w.packOf(rows), add); err != nil {
		return err
	}
	if w.builder.size > 0 {
		finish()
	}
	return nil
}

// combine deletes stored packs, and visits their rows merged with those of top.
func (w *writing) combine(keys []string, top []byte, visit func(Row)) error {
	packs, err := w.load(keys, nil)
	if err != nil {
		return err
	}
	for _, key := range keys {
		w.ops = append(w.ops, grid.Delete(key))
		w.merged, w.next.Bytes = w.merged+sizeOf(key), w.next.Bytes-int64(sizeOf(key))
	}
	row := make([]record.Value, w.width)
	return merge(append(packs, top), All(w.width), row, func(key string, deleted bool) error {
		if deleted {
			visit(Row{Key: key})
		} else {
			visit(Row{key, row})
		}
		return nil
	})
}

func (w *writing) put(bound string, pack []byte) {
	key := binary.BigEndian.AppendUint64([]byte(w.prefix+bound), w.next.Version)
	w.ops = append(w.ops, grid.Put(string(binary.BigEndian.AppendUint32(key, uint32(len(pack)))), pack))
	w.next.Bytes += int64(len(pack))
}
