// Package rows keeps the rows that one table has in one partition, in the order
// of their keys. Rows are packed by column, since the store costs by the key and
// a query reads few columns.
//
// The keys are cut into leaves. A leaf is a stack of packs, in which a newer one
// hides the rows of older ones; a write adds a pack, and merges the top of the
// stack once it outweighs what is below. So a write costs little more than its
// own size, whatever the size of the table, and a lookup reads one leaf.
package rows

import (
	"encoding/binary"
	"errors"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Row is a key and its values. Without values, it deletes the key.
type Row struct {
	Key    string
	Values []record.Value
}

// Builder makes a pack: the lengths of its sections, a section of keys, and one
// for each column. Rows must be added in order.
type Builder struct {
	keys    []byte
	columns [][]byte
	live    int
	size    int
}

// Add copies a row. One that is shorter than others has nulls for the rest.
func (b *Builder) Add(r Row) {
	mark, before := uint64(len(r.Key))<<1, len(b.keys)
	if r.Values == nil {
		mark |= 1
	}
	b.keys = append(binary.AppendUvarint(b.keys, mark), r.Key...)
	if b.size += len(b.keys) - before; r.Values == nil {
		return
	}
	for len(b.columns) < len(r.Values) {
		var nulls []byte
		for range b.live {
			nulls = record.Null().AppendStored(nulls)
		}
		b.columns = append(b.columns, nulls)
	}
	for i, column := range b.columns {
		v := record.Null()
		if i < len(r.Values) {
			v = r.Values[i]
		}
		b.columns[i] = v.AppendStored(column)
		b.size += len(b.columns[i]) - len(column)
	}
	b.live++
}

// Pack appends the pack to dst, and empties the builder.
func (b *Builder) Pack(dst []byte) []byte {
	dst = append(make([]byte, 0, len(dst)+b.size+4*len(b.columns)+8), dst...)
	dst = binary.AppendUvarint(dst, uint64(len(b.columns)))
	dst = binary.AppendUvarint(dst, uint64(len(b.keys)))
	for _, column := range b.columns {
		dst = binary.AppendUvarint(dst, uint64(len(column)))
	}
	dst = append(dst, b.keys...)
	for i, column := range b.columns {
		dst, b.columns[i] = append(dst, column...), column[:0]
	}
	b.keys, b.live, b.size = b.keys[:0], 0, 0
	return dst
}

var errDamaged = errors.New("a pack of rows is damaged")

// cursor walks a pack. It stands on a row whose values have yet to be read.
type cursor struct {
	key     string
	deleted bool
	done    bool

	keys    []byte
	columns []column
	// missing are the wanted columns that are newer than the pack.
	missing []int
	broken  bool
}

type column struct {
	index int
	record.Decoder
}

// open reads the given columns, which are in ascending order.
func open(pack []byte, wanted []int) (*cursor, error) {
	count, n := binary.Uvarint(pack)
	if n <= 0 || count > uint64(len(pack)) {
		return nil, errDamaged
	}
	pack = pack[n:]
	sizes := make([]uint64, count+1)
	for i := range sizes {
		if sizes[i], n = binary.Uvarint(pack); n <= 0 {
			return nil, errDamaged
		}
		pack = pack[n:]
	}
	c := &cursor{columns: make([]column, 0, len(wanted))}
	for i, size := range sizes {
		switch {
		case size > uint64(len(pack)):
			return nil, errDamaged
		case i == 0:
			c.keys = pack[:size]
		case len(wanted) > 0 && wanted[0] == i-1:
			c.columns, wanted = append(c.columns, column{i - 1, record.NewDecoder(pack[:size])}), wanted[1:]
		}
		pack = pack[size:]
	}
	c.missing = wanted
	c.step()
	return c, nil
}

func (c *cursor) step() {
	mark, n := binary.Uvarint(c.keys)
	if n <= 0 || mark>>1 > uint64(len(c.keys)-n) {
		c.done, c.broken = true, len(c.keys) > 0
		return
	}
	end := n + int(mark>>1)
	c.key, c.deleted, c.keys = record.View(c.keys[n:end]), mark&1 != 0, c.keys[end:]
}

// take reads the row's wanted values into row, and moves on.
func (c *cursor) take(row []record.Value) {
	if !c.deleted {
		for i := range c.columns {
			column := &c.columns[i]
			row[column.index] = column.Next()
		}
		for _, index := range c.missing {
			row[index] = record.Null()
		}
	}
	c.step()
}

func (c *cursor) err() error {
	for i := range c.columns {
		c.broken = c.broken || c.columns[i].Err() != nil
	}
	if c.broken {
		return errDamaged
	}
	return nil
}

// merge visits each key of a stack of packs, oldest first, with its newest values in row.
func merge(packs [][]byte, wanted []int, row []record.Value, visit func(key string, deleted bool) error) error {
	var cursors []*cursor
	for _, pack := range packs {
		c, err := open(pack, wanted)
		if err != nil {
			return err
		}
		cursors = append(cursors, c)
	}
	for {
		var least, second *cursor
		for _, c := range cursors {
			switch {
			case c.done:
			case least == nil || c.key <= least.key:
				least, second = c, least
			case second == nil || c.key < second.key:
				second = c
			}
		}
		if least == nil {
			break
		}
		if second != nil && second.key == least.key {
			second.take(row) // it is older
			continue
		}
		// Packs often hold long runs of keys, for which one comparison a row is enough.
		for !least.done && (second == nil || least.key < second.key) {
			key, deleted := least.key, least.deleted
			least.take(row)
			if err := visit(key, deleted); err != nil {
				return err
			}
		}
	}
	for _, c := range cursors {
		if err := c.err(); err != nil {
			return err
		}
	}
	return nil
}

// All lists the columns of a row of that width.
func All(width int) []int {
	columns := make([]int, width)
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// Unpack returns the rows of a pack, which point into it.
func Unpack(pack []byte, width int) (rows []Row, err error) {
	row := make([]record.Value, width)
	var values []record.Value
	err = merge([][]byte{pack}, All(width), row, func(key string, deleted bool) error {
		if rows = append(rows, Row{Key: key}); !deleted {
			if cap(values)-len(values) < width {
				values = make([]record.Value, 0, min(len(rows), 64)*width)
			}
			values = append(values, row...)
			rows[len(rows)-1].Values = values[len(values)-width : len(values) : len(values)]
		}
		return nil
	})
	return rows, err
}
