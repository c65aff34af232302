package query

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/engine"
	"github.com/gridnode/gridnode/query/rows"
)

const (
	maxColumns     = 2000
	maxColumnBytes = 256
)

var tableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,62}$`)

func checkName(name string) error {
	if !tableName.MatchString(name) {
		return engine.Invalid("%.100q cannot name a table: use up to 63 letters, digits and _, and no digit first", name)
	}
	if hasName(builtIn, name) {
		return engine.Invalid("the table %s is built in, and read-only", name)
	}
	return nil
}

// layout is how a table's rows are told apart and placed.
type layout struct {
	key, partitionBy []string
	global           bool
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// check returns the setting that is at fault.
func (l layout) check() (setting string, err error) {
	for setting, names := range map[string][]string{"key": l.key, "partition_by": l.partitionBy} {
		for i, name := range names {
			if hasName(names[:i], name) {
				return setting, engine.Invalid("%s names %q twice", setting, name)
			}
		}
	}
	if l.global && len(l.partitionBy) > 0 {
		return "partition_by", engine.Invalid("a global table is whole on every node, so it takes no partition_by")
	}
	for _, name := range l.partitionBy {
		if len(l.key) > 0 && !hasName(l.key, name) {
			return "partition_by", engine.Invalid("partition_by names %q, so the key must too: otherwise one key could be in two partitions", name)
		}
	}
	return "", nil
}

// apply gives a new table the layout.
func (l layout) apply(t *engine.Table) error {
	if t.Global = l.global; !l.global && len(l.partitionBy) == 0 {
		l.partitionBy = l.key
	}
	var err error
	find := func(names []string) (columns []int) {
		for _, name := range names {
			i := t.Index(name)
			if columns = append(columns, i); i < 0 {
				err = engine.Invalid("there is no column %q for key or partition_by%s", name, pipeline.Suggest(name, t.Names(rows.All(len(t.Columns)))))
			}
		}
		return columns
	}
	t.Key, t.PartitionBy = find(l.key), find(l.partitionBy)
	return err
}

// matches refuses a layout that differs from that of a table which exists.
func (l layout) matches(t *engine.Table) error {
	other := &engine.Table{Columns: t.Columns}
	if l.apply(other) == nil && other.Global == t.Global && slices.Equal(other.Key, t.Key) && slices.Equal(other.PartitionBy, t.PartitionBy) {
		return nil
	}
	return engine.Refuse(grid.ErrState, "the table %s exists with key: %v, partition_by: %v and global: %v, which cannot change; delete it first",
		t.Name, t.Names(t.Key), t.Names(t.PartitionBy), t.Global)
}

func addColumn(t *engine.Table, c engine.Column) error {
	switch {
	case c.Name == "" || len(c.Name) > maxColumnBytes:
		return engine.Invalid("the name of a column must have 1 to %d bytes, and %.50q has %d", maxColumnBytes, c.Name, len(c.Name))
	case len(t.Columns) == maxColumns:
		return engine.Invalid("a table may have %d columns at most, and %q would be one more", maxColumns, c.Name)
	}
	t.Columns = append(t.Columns, c)
	return nil
}

func clone(t *engine.Table) *engine.Table {
	if t == nil {
		return nil
	}
	copied := *t
	copied.Columns = slices.Clone(t.Columns)
	return &copied
}

func sameColumns(a, b *engine.Table) bool { return slices.Equal(a.Columns, b.Columns) }

func columnsOf(schema api.Columns) (columns []engine.Column, err error) {
	if len(schema) == 0 || len(schema) > maxColumns {
		return nil, engine.Invalid(`schema: a table needs 1 to %d columns, such as {"id": "int"}`, maxColumns)
	}
	var names []string
	for _, c := range schema {
		i := slices.Index(record.TypeNames(), c.Type)
		switch {
		case i < 0:
			return nil, engine.Invalid("schema: the type of %.100q is %.50q, which is none of %s", c.Name, c.Type, strings.Join(record.TypeNames(), ", "))
		case hasName(names, c.Name):
			return nil, engine.Invalid("schema: there are two columns named %.100q; SQL does not tell upper from lower case", c.Name)
		}
		names, columns = append(names, c.Name), append(columns, engine.Column{Name: c.Name, Kind: record.KindString + record.Kind(i)})
	}
	return columns, nil
}

// PutTable creates a table, or adds columns to one that is otherwise the same.
func (s *Service) PutTable(ctx context.Context, name string, r api.TableRequest) (api.Table, error) {
	l := layout{r.Key, r.PartitionBy, r.Global}
	columns, err := columnsOf(r.Schema)
	if err == nil {
		_, err = l.check()
	}
	if err != nil {
		return api.Table{}, err
	}
	t, err := s.define(ctx, name, func(t *engine.Table) (*engine.Table, error) {
		if t != nil {
			return t, errors.Join(l.matches(t), declare(t, columns))
		}
		t = &engine.Table{}
		return t, errors.Join(declare(t, columns), l.apply(t))
	})
	if err != nil {
		return api.Table{}, err
	}
	return describe(t), nil
}

func declare(t *engine.Table, columns []engine.Column) error {
	for _, c := range columns {
		i := t.Index(c.Name)
		if i < 0 {
			if err := addColumn(t, c); err != nil {
				return err
			}
			continue
		}
		old := &t.Columns[i]
		if old.Kind != c.Kind && old.Kind != record.KindAbsent && (old.Kind != record.KindInt || c.Kind != record.KindDecimal) {
			return engine.Refuse(grid.ErrState, "the column %s of %s is of type %s, which cannot become %s", old.Name, t.Name, old.Kind, c.Kind)
		}
		old.Kind, old.Inferred = c.Kind, false
	}
	return nil
}

func describe(t *engine.Table) api.Table {
	out := api.Table{Name: t.Name, ReadOnly: t.Placement != ""}
	out.Key, out.PartitionBy, out.Global = t.Names(t.Key), t.Names(t.PartitionBy), t.Global
	for _, c := range t.Columns {
		column := api.Column{Name: c.Name}
		if c.Kind != record.KindAbsent {
			column.Type = c.Kind.String()
		}
		out.Schema = append(out.Schema, column)
	}
	return out
}

// Table describes a table.
func (s *Service) Table(ctx context.Context, name string) (api.Table, error) {
	if v := s.views[strings.ToLower(name)]; v != nil {
		return describe(v.table), nil
	}
	e, err := s.fetch(ctx, name, false)
	switch {
	case err != nil:
		return api.Table{}, err
	case e.table() == nil:
		return api.Table{}, s.noTable(ctx, grid.ErrNotFound, name)
	}
	return describe(e.table()), nil
}

// Tables lists the tables by name, the built-in ones too. next is empty at the end.
func (s *Service) Tables(ctx context.Context, after string, limit int) (items []api.Table, next string, err error) {
	after = strings.ToLower(after)
	found, err := s.grid.Scan(ctx, grid.Range{Prefix: definitionPrefix, After: definitionPrefix + after, Limit: limit})
	if err != nil {
		return nil, "", fmt.Errorf("list tables: %w", err)
	}
	items = []api.Table{}
	for _, row := range found.Rows {
		var d definition
		if err := json.Unmarshal(row.Value, &d); err != nil {
			return nil, "", fmt.Errorf("decode %s: %w", row.Key, err)
		}
		if !d.Dropping {
			items = append(items, describe(&d.Table))
		}
		if found.More {
			next = strings.ToLower(d.Name)
		}
	}
	for name, v := range s.views {
		if name > after && (next == "" || name < next) {
			items = append(items, describe(v.table))
		}
	}
	slices.SortFunc(items, func(a, b api.Table) int { return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	if len(items) > limit {
		items, next = items[:limit], strings.ToLower(items[limit-1].Name)
	}
	return items, next, nil
}

// DeleteTable deletes a table with its rows.
func (s *Service) DeleteTable(ctx context.Context, name string) error {
	if s.views[strings.ToLower(name)] != nil {
		return checkName(name)
	}
	for first := true; ; first = false {
		e, err := s.fetch(ctx, name, false)
		switch {
		case err != nil:
			return err
		case e.definition == nil && first:
			return s.noTable(ctx, grid.ErrNotFound, name)
		case e.definition == nil:
			return nil
		}
		if err := s.drop(ctx, e); !errors.Is(err, grid.ErrConflict) {
			return err
		}
	}
}
