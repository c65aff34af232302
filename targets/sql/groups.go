package sql

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// A block with groups is this byte, which begins no plain one, the length of the records'
// block, that block, and one with a record for each group: its key, Rows and Whole.
const (
	groupsMark   = 1
	groupsHeader = 1 + 8
)

func (t *target) Keys() (group, row []string) {
	if t.merges() {
		row = t.Key
	}
	return t.ReplaceBy, row
}

func (t *target) AppendGroups(dst, encoded []byte, groups []pipeline.Group) []byte {
	var heads record.Block
	if len(encoded) == 0 {
		encoded = heads.Encode(nil)
	}
	names := make([]string, len(t.ReplaceBy)+2)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	schema := record.NewSchema(names...)
	for _, g := range groups {
		values := heads.Add(schema, int64(g.First))
		n := copy(values, g.Key)
		values[n], values[n+1] = record.Int(int64(g.Rows)), record.Bool(g.Whole)
	}
	dst = binary.BigEndian.AppendUint64(append(dst, groupsMark), uint64(len(encoded)))
	return heads.Encode(append(dst, encoded...))
}

// decodeGroups returns a stored block's groups, and its records' block.
func decodeGroups(data []byte) (groups []pipeline.Group, records []byte, err error) {
	if len(data) < groupsHeader || data[0] != groupsMark {
		return nil, data, nil
	}
	size, rest := binary.BigEndian.Uint64(data[1:]), data[groupsHeader:]
	var heads record.Block
	if size > uint64(len(rest)) || heads.Decode(rest[size:]) != nil {
		return nil, nil, record.ErrDamaged
	}
	for _, r := range heads.Records {
		n := len(r.Values) - 2
		groups = append(groups, pipeline.Group{Key: r.Values[:n], First: int(r.Row), Rows: int(r.Values[n].Int()), Whole: r.Values[n+1].Bool()})
	}
	return groups, rest[:size], nil
}

// emptied lists the groups for which a record had no rows. The parts of a split feed share it.
func (d *destination) emptied() sqldb.Name { return d.beside(d.stage().Table + "_emptied") }

// regrouper acts on a batch's groups, before its rows are loaded.
type regrouper struct {
	// Both have the columns of replace_by only.
	stage, emptied *loader
}

// newRegrouper returns nil if there is nothing to do, as in a replay or while there is no table.
func (d *destination) newRegrouper(ctx context.Context, b *batch) (*regrouper, error) {
	if len(d.ReplaceBy) == 0 || !slices.ContainsFunc(b.blocks, func(b block) bool { return len(b.groups) > 0 }) {
		return nil, nil
	}
	table, err := d.db.Describe(ctx, d.name)
	if table == nil || slices.ContainsFunc(d.ReplaceBy, func(field string) bool { return sqldb.Find(table.Columns, field) == nil }) {
		return nil, err
	}
	keys := d.keysOf(b)
	stage, err := d.ensureStage(ctx, keys, table)
	if err != nil {
		return nil, err
	}
	r := &regrouper{stage: d.keyLoader(stage)}
	emptied, err := d.ensureTable(ctx, d.emptied(), func() (string, error) {
		if d.state.Grouped {
			return "", d.stageLost()
		}
		d.indexStage(ctx, r.stage.columns)
		return "CREATE TABLE " + d.db.Table(d.emptied()) + tableOptions(d.db.Dialect) +
			" AS SELECT " + d.db.List(r.stage.columns) + " FROM " + d.db.Table(stage.Name) + " LIMIT 0", nil
	})
	if err != nil {
		return nil, err
	}
	if emptied, err = d.fit(ctx, emptied, keys, stage); err != nil {
		return nil, err
	}
	r.emptied = d.keyLoader(emptied)
	return r, nil
}

// keysOf returns the keys of a batch's groups as a batch, for fitting columns to.
func (d *destination) keysOf(b *batch) *batch {
	keys, schema := &memory{}, record.NewSchema(d.ReplaceBy...)
	for _, block := range b.blocks {
		for _, g := range block.groups {
			keys.Records = append(keys.Records, record.Record{Schema: schema, Values: g.Key})
		}
	}
	return &batch{decoded: []*memory{keys}, fields: d.ReplaceBy}
}

func (d *destination) keyLoader(table *sqldb.Table) *loader {
	plain := *d
	plain.target = &target{}
	l := &loader{destination: &plain, table: table, stamp: -1}
	for i, field := range d.ReplaceBy {
		l.columns, l.key = append(l.columns, sqldb.Find(table.Columns, field)), append(l.key, i)
	}
	return l
}

// indexStage only saves time, and another part or an earlier try may have done it.
func (d *destination) indexStage(ctx context.Context, columns []*sqldb.Column) {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = d.db.Quote(c.Name)
		if d.db.Dialect == sqldb.MySQL && (strings.HasSuffix(c.Type, "text") || strings.HasSuffix(c.Type, "blob")) {
			parts[i] += "(60)"
		}
	}
	err := d.define(ctx, "CREATE INDEX "+d.stage().Table+"_groups ON "+d.db.Table(d.stage())+" ("+strings.Join(parts, ", ")+")")
	if err != nil && d.env.Logger != nil {
		d.env.Logger.Debug("no index was added to the staging table", "error", d.db.Explain(err))
	}
}

// regroup takes back the rows of records that have come again, in the staging table and in blocks,
// and notes the groups without rows. A key that does not fit its columns has no rows to lose.
func (r *regrouper) regroup(ctx context.Context, tx *transaction, blocks []block) error {
	var again, empty []row
	later := map[string]bool{}
	for _, b := range slices.Backward(blocks) {
		for _, g := range slices.Backward(b.groups) {
			key, text := r.convert(g.Key)
			switch {
			case key == nil:
				continue
			case g.Whole && later[text]:
				for i := range g.Rows {
					b.superseded[g.First+i] = true
				}
				continue
			case g.Whole:
				later[text], again = true, append(again, row{values: key, remove: true})
			}
			if g.Rows == 0 {
				empty = append(empty, row{values: key})
			}
		}
	}
	if len(again) > 0 {
		if r.stage.db.Dialect == sqldb.Postgres {
			// A new table has no statistics, without which each statement would scan it.
			if err := tx.exec(ctx, "SET LOCAL enable_seqscan = off; SET LOCAL jit = off"); err != nil {
				return err
			}
		}
		if err := r.stage.isolate(ctx, tx, again); err != nil {
			return err
		}
	}
	return r.emptied.isolate(ctx, tx, empty)
}

// convert returns a key as its columns hold it, and as text. It is nil if it does not fit.
func (r *regrouper) convert(key []record.Value) ([]record.Value, string) {
	converted := make([]record.Value, len(key))
	var text []byte
	for i, c := range r.stage.columns {
		v, err := convert(r.stage.db.Dialect, c, key[i])
		if err != nil || v.IsNull() {
			return nil, ""
		}
		from := len(text)
		text = v.AppendText(text)
		converted[i], text = v, binary.AppendUvarint(text, uint64(len(text)-from))
	}
	return converted, string(text)
}
