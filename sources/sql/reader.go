package sql

import (
	"context"
	"fmt"
	"slices"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
)

// reader holds a connection only while it reads a page.
type reader struct {
	*relation
	pageSize int
	at       position
}

func (r *reader) Close() error {
	r.db.Release()
	return nil
}

func (r *reader) Page(ctx context.Context, emit func(pipeline.Chunk) error) (pipeline.Page, error) {
	more, err := r.readPage(ctx, emit)
	if err != nil {
		return pipeline.Page{}, r.explain(err)
	}
	return pipeline.Page{Next: r.at.cursor(), More: more, Done: r.at.Done}, nil
}

func (r *reader) readPage(ctx context.Context, emit func(pipeline.Chunk) error) (more bool, err error) {
	if r.at.Nulls || len(r.key) == 0 {
		_, err := r.stream(ctx, r.selectUnordered(), 0, emit)
		return false, err
	}
	end, err := r.readKeyed(ctx, emit)
	switch {
	case err != nil:
		return false, err
	case end != nil:
		r.at.After = end
		return true, nil
	}
	r.at.Nulls = r.nullable && r.at.UpTo == nil
	return r.at.Nulls, nil
}

// readKeyed returns the key that the page ended at, or nil if it reached the end of the span.
func (r *reader) readKeyed(ctx context.Context, emit func(pipeline.Chunk) error) ([]sqldb.Cell, error) {
	if _, plain := r.terms(); plain && r.unique {
		return r.stream(ctx, r.selectSpan(r.db.SQL(), "*", r.at.span, r.pageSize), r.pageSize, emit)
	}
	// A page must not end among equal keys, so its last key is chosen first and all rows up to it are read.
	page := r.at.span
	end, err := r.boundary(ctx, page, r.pageSize)
	if err != nil {
		return nil, err
	}
	if end != nil {
		page.UpTo = end
	}
	_, err = r.stream(ctx, r.selectSpan(r.db.SQL(), "*", page, 0), 0, emit)
	return end, err
}

// stream emits a result, and returns the key of its nth row if it has one.
func (r *reader) stream(ctx context.Context, s *sqldb.Statement, n int, emit func(pipeline.Chunk) error) (key []sqldb.Cell, err error) {
	var shape *shape
	var pending *chunk
	var rows int64
	flush := func() error {
		full := pending
		if pending = nil; full == nil {
			return nil
		}
		return emit(full.asChunk())
	}
	err = r.db.Read(ctx, s, sqldb.Receiver{
		Columns: func(columns []*sqldb.Column) (err error) {
			for _, c := range r.key {
				if !slices.Contains(sqldb.Names(columns), c.Name) {
					return fmt.Errorf("the key %q is no longer one of its columns", c.Name)
				}
			}
			shape, err = newShape(r.db.Dialect, columns)
			return err
		},
		Row: func(cells []sqldb.Cell) error {
			if rows++; pending == nil {
				pending = newChunk(shape, rows)
			}
			if pending.add(cells); rows == int64(n) {
				for _, c := range r.key {
					key = append(key, cells[slices.Index(shape.schema.Names(), c.Name)])
				}
				key = cloneCells(key)
			}
			if pending.full() {
				return flush()
			}
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	r.at.Done += rows
	return key, flush()
}
