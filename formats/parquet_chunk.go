package formats

import (
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/gridnode/gridnode/pipeline/record"
)

var errColumnsDisagree = errors.New("its columns disagree on the values of a row")

var spareCells = sync.Pool{New: func() any { return new(cells) }}

// parquetChunk is some rows, as the pages of each column.
type parquetChunk struct {
	root   *parquetNode
	before int64 // rows in the file
	rows   int
	leaves [][]pagePart
}

// load puts the values of the columns one after another. Their texts point into the pages.
func (c *cells) load(leaves [][]pagePart) error {
	c.values, c.leaves, c.fault = c.values[:0], c.leaves[:0], nil
	for _, parts := range leaves {
		start := len(c.values)
		for _, part := range parts {
			c.values = slices.Grow(c.values, part.count)
			for in, end := part.page.Values(), len(c.values)+part.count; len(c.values) < end; {
				n, err := in.ReadValues(c.values[len(c.values):end])
				if n == 0 || err != nil && !errors.Is(err, io.EOF) {
					return firstOf(err, io.ErrUnexpectedEOF)
				}
				c.values = c.values[:len(c.values)+n]
			}
		}
		c.leaves = append(c.leaves, span{start, len(c.values)})
	}
	return nil
}

func (c *parquetChunk) parse(b *record.Block) (err error) {
	defer new(watched).explainParquet(&err)
	cells := spareCells.Get().(*cells)
	defer spareCells.Put(cells)
	if err := cells.load(c.leaves); err != nil {
		return err
	}
	b.Header = true
	for row := c.before + 1; row <= c.before+int64(c.rows); row++ {
		values, length := b.Add(c.root.schema, row), 0
		for i, field := range c.root.children {
			v := cells.value(field)
			values[i], length = v, length+len(v.Str())
		}
		if length > MaxRecordBytes {
			return errorf(0, "record %d: %w", row, errRecordSize)
		}
		if last := len(b.Records) - 1; cells.fault != nil {
			b.Reject(row, cells.fault.Error(), b.Records[last].AppendJSON(nil))
			b.Records, cells.fault = b.Records[:last], nil
		}
	}
	if slices.ContainsFunc(cells.leaves, func(left span) bool { return left.start != left.end }) {
		return errColumnsDisagree
	}
	return nil
}
