package sql

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

type source struct {
	config
	pool        *sqldb.Pool
	local       bool
	watermarked bool // the query binds the watermark
}

func (s *source) ReadAhead() bool      { return true }
func (s *source) Splits() bool         { return s.config.Split != 0 }
func (s *source) UsesLocalFiles() bool { return s.local }
func (s *source) UsesWatermark() bool  { return s.Query == "" || s.watermarked }

// Fingerprint is empty: paging by key goes on through a table that changes.
func (s *source) Fingerprint(context.Context, pipeline.Env) (string, error) { return "", nil }

func (s *source) pageSize() int { return cmp.Or(s.PageSize, defaultPageSize) }

func (s *source) Open(ctx context.Context, env pipeline.Env, cursor pipeline.Cursor) (pipeline.Reader, error) {
	r := &reader{pageSize: s.pageSize()}
	if cursor != nil {
		if err := json.Unmarshal(cursor, &r.at); err != nil {
			return nil, pipeline.Permanentf("read the cursor: %w", err)
		}
	}
	var err error
	if r.relation, err = s.relate(ctx, env); err != nil {
		return nil, err
	}
	if key := fmt.Sprintf("%q", sqldb.Names(r.key)); r.at.Key == "" {
		r.at.Key = key
	} else if r.at.Key != key {
		r.db.Release()
		return nil, pipeline.Permanentf("the key was %s when the feed began, and is %s now; start a new feed", r.at.Key, key)
	}
	return r, nil
}

// Split walks the key once, so that parts are of equal size however its values are spread.
func (s *source) Split(ctx context.Context, env pipeline.Env, nodes int) ([]pipeline.Cursor, error) {
	rel, err := s.relate(ctx, env)
	if err != nil {
		return nil, err
	}
	defer rel.db.Release()
	rows, err := rel.count(ctx)
	if err != nil {
		return nil, rel.explain(err)
	}
	parts := int(s.config.Split)
	if s.config.Split == auto {
		parts = max(min(nodes*autoParts, maxParts, (rows+s.pageSize()-1)/s.pageSize()), 1)
	}
	var cursors []pipeline.Cursor
	var after []sqldb.Cell
	for left := min(parts, rows); left > 1; left-- {
		size := rows / left
		end, err := rel.boundary(ctx, span{After: after}, size)
		if err != nil {
			return nil, rel.explain(err)
		}
		if end == nil {
			break
		}
		cursors = append(cursors, position{span: span{After: after, UpTo: end}}.cursor())
		after, rows = end, rows-size
	}
	return append(cursors, position{span: span{After: after}}.cursor()), nil
}

// Horizon is the highest value that the incremental field has now. Rows that
// change while the pages are read get higher ones, which must not move the watermark.
func (s *source) Horizon(ctx context.Context, env pipeline.Env) (record.Value, error) {
	rel, err := s.relate(ctx, env)
	if err != nil {
		return record.Value{}, err
	}
	defer rel.db.Release()
	stamp := sqldb.Find(rel.columns, env.Increment.Field)
	if stamp == nil || stamp.Class == sqldb.Text && rel.db.Dialect != sqldb.SQLite {
		return record.Null(), nil
	}
	name, statement := rel.db.Quote(stamp.Name), rel.db.SQL()
	rel.selectRows(statement, name, 1, func() { statement.Add(" AND ", name, " IS NOT NULL ORDER BY ", name, " DESC") })
	cells, err := rel.lastRow(ctx, statement)
	if err != nil || cells == nil {
		return record.Null(), rel.explain(err)
	}
	if v, err := decoderOf(rel.db.Dialect, stamp)(cells[0]); err == nil {
		return v, nil
	}
	return record.Null(), nil // its row is a violation
}
