package sql

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

type target struct {
	config
	pool  *sqldb.Pool
	local bool
	place string // in the definition; it tells two targets with one table apart
}

// state is what the feed commits. The ledger may be ahead of it by one delivery.
type state struct {
	Seq   uint64 `json:"seq,omitempty"`
	Tally int64  `json:"tally,omitempty"`
	// Rows and Columns say what the staging table was given.
	Rows    int      `json:"rows,omitempty"`
	Columns []string `json:"columns,omitempty"`
	// Grouped says that there is a table of emptied groups.
	Grouped bool `json:"grouped,omitempty"`
}

func decodeState(data pipeline.State) (s state, err error) {
	if len(data) > 0 {
		err = json.Unmarshal(data, &s)
	}
	return s, pipeline.Permanent(err)
}

func (s *state) add(rows int, columns []string) {
	s.Rows += rows
	for _, name := range columns {
		if !slices.Contains(s.Columns, name) {
			s.Columns = append(s.Columns, name)
		}
	}
}

func (t *target) UsesLocalFiles() bool { return t.local }

// Rewinds holds where a record that comes again takes the place of its first copy.
func (t *target) Rewinds() bool { return t.merges() || t.staged() }

// WritesInBulk is true: each delivery costs a transaction, and the database idles between two.
func (t *target) WritesInBulk() bool { return true }

// Supplements is true: a replay adds its rows to the table, and replaces none.
func (t *target) Supplements() bool { return true }

// under returns the target as it acts in a feed.
func (t *target) under(env pipeline.Env) *target {
	if !env.Replay || !t.staged() {
		return t
	}
	adding := *t
	if adding.ReplaceBy = nil; t.Mode == modeReplace {
		adding.Mode = ""
	}
	return &adding
}

func (t *target) Replaces(varies func(reference string) bool) string {
	if t.Mode != modeReplace || slices.ContainsFunc(slices.Concat(t.URL.References(), t.Table.References()), varies) {
		return ""
	}
	return "mode"
}

// Encode leaves out records whose key is null: no later record could find their rows again.
func (t *target) Encode(dst []byte, b *record.Block) ([]byte, []pipeline.Refusal) {
	needed := slices.Concat(t.Key, t.ReplaceBy)
	var refused []pipeline.Refusal
	kept := record.Block{File: b.File, Page: b.Page, Records: b.Records}
	for i, r := range b.Records {
		null := slices.IndexFunc(needed, func(name string) bool { return r.Get(name).IsNull() })
		switch {
		case null >= 0:
			if refused == nil {
				kept.Records = slices.Clone(b.Records[:i])
			}
			refused = append(refused, pipeline.Refusal{Index: i, Field: needed[null], Message: nullKey(needed[null])})
		case refused != nil:
			kept.Records = append(kept.Records, r)
		}
	}
	return kept.Encode(dst), refused
}

func nullKey(field string) string {
	return fmt.Sprintf("%s is null or missing, but the table's rows are identified by it", field)
}

// visit runs one call's work at the destination.
func (t *target) visit(env pipeline.Env, data pipeline.State, work func(*destination) error) error {
	s, err := decodeState(data)
	if err != nil {
		return err
	}
	name, err := sqldb.ResolveName(env, t.Table)
	if err != nil {
		return err
	}
	db, err := t.pool.Open(env, t.URL, sqldb.Write)
	if err != nil {
		return err
	}
	defer db.Release()
	if db.Dialect == sqldb.SQLServer {
		return pipeline.Permanent(errSQLServer)
	}
	if err := work(&destination{target: t.under(env), db: db, env: env, name: name, state: s}); err != nil {
		return db.Explain(fmt.Errorf("write to the table %s: %w", name, err))
	}
	return nil
}

func (t *target) Write(ctx context.Context, env pipeline.Env, delivery pipeline.Delivery, s pipeline.State) (next pipeline.State, refused []pipeline.Violation, err error) {
	err = t.visit(env, s, func(d *destination) (err error) {
		if refused, err = d.write(ctx, delivery); err == nil {
			next, err = json.Marshal(d.state)
		}
		return err
	})
	return next, refused, err
}

func (t *target) Seal(ctx context.Context, env pipeline.Env, data pipeline.State) (pipeline.State, error) {
	s, err := decodeState(data)
	if err == nil && t.under(env).Mode == modeReplace && s.Rows == 0 && !t.AllowEmpty && env.Whole == "" {
		err = pipeline.Permanentf("the feed has no rows for the table %s, which is left as it was; set allow_empty to empty it", t.Table)
	}
	if err == nil && env.Whole != "" && s.Seq > 0 {
		// The whole finishes for its parts, and does not read their entries.
		err = t.visit(env, data, func(d *destination) error {
			e, err := d.readOpenEntry(ctx, d.db.Conns)
			if errors.Is(err, errClosed) {
				return nil
			}
			return cmp.Or(err, d.checkEnd(e))
		})
	}
	return data, err
}

func (t *target) Join(ctx context.Context, env pipeline.Env, parts []pipeline.State) (pipeline.State, error) {
	var whole state
	for _, data := range parts {
		part, err := decodeState(data)
		if err != nil {
			return nil, err
		}
		whole.add(part.Rows, part.Columns)
		whole.Seq, whole.Grouped = max(whole.Seq, part.Seq), whole.Grouped || part.Grouped
	}
	data, err := json.Marshal(whole)
	if err != nil {
		return nil, err
	}
	return t.Seal(ctx, env, data)
}

func (t *target) Finish(ctx context.Context, env pipeline.Env, s pipeline.State) error {
	return t.visit(env, s, func(d *destination) error {
		if d.state.Seq == 0 && d.Mode != modeReplace {
			return nil
		}
		return d.close(ctx, true)
	})
}

func (t *target) Abort(ctx context.Context, env pipeline.Env, s pipeline.State) error {
	if len(s) == 0 && !t.staged() {
		return nil
	}
	err := t.visit(env, s, func(d *destination) error { return d.close(ctx, false) })
	if len(s) == 0 && pipeline.IsPermanent(err) {
		return nil // what stops this stopped every write too
	}
	return err
}
