package formats

import (
	"slices"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"

	"github.com/gridnode/gridnode/pipeline/record"
)

var parquetNulls [256]parquet.Value

// parquetBatch is staged records, turned into columns. A field that a record lacks takes no memory.
type parquetBatch struct {
	frames  []byte // which texts point into
	filling errgroup.Group

	rows    int
	columns []batchColumn
	block   record.Block
}

type batchColumn struct {
	values []parquet.Value
	spans  []span // the rows that have them
}

func (b *parquetBatch) fill(header *columnSet, setters []setter) error {
	if b.rows = 0; b.columns == nil {
		b.columns = make([]batchColumn, len(setters))
	}
	for i, c := range b.columns {
		// A column that has gone quiet lets go of its memory.
		if b.columns[i] = (batchColumn{}); len(c.values) >= cap(c.values)/4 {
			b.columns[i] = batchColumn{c.values[:0], c.spans[:0]}
		}
	}
	return header.eachRun(b.frames, &b.block, func(run []record.Record, places []int) error {
		for field, place := range places {
			b.columns[place].add(run, field, setters[place], b.rows)
		}
		b.rows += len(run)
		return nil
	})
}

func (c *batchColumn) add(run []record.Record, field int, set setter, row int) {
	if last := len(c.spans) - 1; last >= 0 && c.spans[last].end == row {
		c.spans[last].end += len(run)
	} else {
		c.spans = append(c.spans, span{row, row + len(run)})
	}
	start := len(c.values)
	c.values = slices.Grow(c.values, len(run))[:start+len(run)]
	values := c.values[start:]
	for i := range run {
		if v := run[i].Values[field]; v.IsNull() {
			values[i] = parquet.Value{}
		} else {
			set(&values[i], v)
			values[i].SetDefinitionLevel(1)
		}
	}
}

// repeats reports whether the column's texts come often enough for a dictionary to pay.
func (c *batchColumn) repeats() bool {
	const often = 8
	seen, count := map[string]bool{}, 0
	for _, v := range c.values {
		if !v.IsNull() {
			seen[record.View(v.ByteArray())] = true
			count++
		}
	}
	return count > often*len(seen)
}

// writeColumn writes a column's rows from one number up to another.
func (b *parquetBatch) writeColumn(w *parquet.ColumnWriter, column, from, to int) error {
	values, spans := b.columns[column].values, b.columns[column].spans
	for from < to {
		for len(spans) > 0 && spans[0].end <= from {
			values, spans = values[spans[0].end-spans[0].start:], spans[1:]
		}
		var next []parquet.Value
		switch {
		case len(spans) == 0:
			next = parquetNulls[:]
		case from < spans[0].start:
			next = parquetNulls[:min(len(parquetNulls), spans[0].start-from)]
		default:
			next = values[from-spans[0].start : spans[0].end-spans[0].start]
		}
		next = next[:min(len(next), to-from)]
		if _, err := w.WriteRowValues(next); err != nil {
			return err
		}
		from += len(next)
	}
	return nil
}
