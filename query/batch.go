package query

import (
	"context"
	"errors"
	"slices"

	"github.com/gridnode/gridnode/partition"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/engine"
	"github.com/gridnode/gridnode/query/rows"
)

// batch turns the records of one delivery into rows.
type batch struct {
	*Service
	env        pipeline.Env
	writer     string
	blocks     []block
	violations []pipeline.Violation
}

type block struct {
	record.Block
	seq uint64
}

// shape says which column each field of a schema fills. Blocks have schemas of
// their own, but mostly with the same names.
type shape struct {
	schema  *record.Schema
	columns []int
}

// of finds the columns of a record's fields, and has add make those that are missing.
func (s *shape) of(r *record.Record, t *engine.Table) ([]int, error) {
	if s.schema != r.Schema && (s.schema == nil || !slices.Equal(s.schema.Names(), r.Schema.Names())) {
		s.columns = s.columns[:0]
		for _, name := range r.Schema.Names() {
			i := t.Index(name)
			if i < 0 {
				if err := addColumn(t, engine.Column{Name: name, Inferred: true}); err != nil {
					return nil, err
				}
				i = len(t.Columns) - 1
			}
			s.columns = append(s.columns, i)
		}
	}
	s.schema = r.Schema
	return s.columns, nil
}

// widen gives a table a column for each field. A column takes the type of its first
// value, and one of ints becomes one of decimals when a value needs that.
func (b *batch) widen(t *engine.Table) error {
	var s shape
	for i := range b.blocks {
		for j := range b.blocks[i].Records {
			r := &b.blocks[i].Records[j]
			columns, err := s.of(r, t)
			if err != nil {
				return err
			}
			for k, column := range columns {
				c, v := &t.Columns[column], r.Values[k]
				if !c.Inferred || v.Kind() == c.Kind || v.IsNull() || c.Kind != record.KindAbsent && c.Kind != record.KindInt {
					continue
				}
				if v, err = engine.Plain(v); err == nil && c.Kind == record.KindAbsent {
					c.Kind = v.Kind()
				} else if v.Kind() == record.KindDecimal || v.Kind() == record.KindFloat {
					c.Kind = record.KindDecimal
				}
			}
		}
	}
	return nil
}

// store sends each partition its rows. The table must have been widened.
func (b *batch) store(ctx context.Context, t *engine.Table) error {
	partitions, err := b.grid.Partitions(ctx)
	if err != nil {
		return err
	}
	b.violations = nil
	placed, width, prefix := make([][]rows.Row, partitions), len(t.Columns), rowKeyPrefix(b.env.Started, b.writer)
	var s shape
	for i := range b.blocks {
		block := &b.blocks[i]
		values, keys := make([]record.Value, len(block.Records)*(width+1)), make([]byte, 0, 16*len(block.Records))
		// Rows that may go anywhere stay together.
		anywhere := (partition.Of(b.writer, partitions) + int(block.seq)) % partitions
		for j := range block.Records {
			r, row, start := &block.Records[j], values[j*(width+1):][:width+1], len(keys)
			columns, err := s.of(r, t)
			if err != nil {
				return err
			}
			if err = fill(row, r, columns, t); err == nil && len(t.Key) > 0 {
				keys, err = t.AppendKey(keys, row)
			} else if err == nil {
				keys = appendRowKey(append(keys, prefix...), block.seq, j)
			}
			if err != nil {
				b.reject(block, r, err)
				continue
			}
			p := t.PartitionOf(row, partitions)
			if row[width] = record.Int(int64(block.seq)); p < 0 {
				p = anywhere
			}
			placed[p] = append(placed[p], rows.Row{Key: record.View(keys[start:]), Values: row})
		}
	}
	return b.inEachPartition(ctx, t, func(ctx context.Context, p int) error {
		if len(placed[p]) == 0 {
			return nil
		}
		return b.load(ctx, t, p, b.writer, placed[p])
	})
}

func fill(row []record.Value, r *record.Record, columns []int, t *engine.Table) (err error) {
	if len(columns) == 0 {
		return errors.New("the record has no field")
	}
	size := 0
	for i, column := range columns {
		if row[column].Kind() != record.KindAbsent {
			return &engine.ColumnError{Column: t.Columns[column].Name, Err: errors.New("two fields have this name, and SQL does not tell upper from lower case")}
		}
		if row[column], err = t.Columns[column].Fit(r.Values[i]); err != nil {
			return err
		}
		size += len(row[column].Str())
	}
	if size > engine.MaxValueBytes {
		return engine.Invalid("a row may have %d MiB at most", engine.MaxValueBytes>>20)
	}
	return nil
}

func (b *batch) reject(in *block, r *record.Record, cause error) {
	v := pipeline.Violation{
		Rule: pipeline.RuleTarget, Message: cause.Error(), Record: r.AppendJSON(nil),
		Position: pipeline.Position{File: in.File, Page: in.Page, Row: r.Row},
	}
	if column, ok := errors.AsType[*engine.ColumnError](cause); ok {
		v.Field = column.Column
	}
	b.violations = append(b.violations, v)
}
