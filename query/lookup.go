package query

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/engine"
	"github.com/gridnode/gridnode/query/rows"
	"github.com/gridnode/gridnode/query/value"
)

// keysPerQuery bounds the parameters of one query of a lookup.
const keysPerQuery = 4096

// finder looks rows up by the table's key, so each key finds one row at most, in one partition.
type finder struct {
	*Service
	table *engine.Table
	// key holds the columns in the step's order. selected is they, and then the wanted ones.
	key      []int
	selected string
	schema   *record.Schema
}

// OpenLookup is the pipeline.OpenLookup of tables.
func (s *Service) OpenLookup(ctx context.Context, _ pipeline.Env, from pipeline.LookupSource) (pipeline.Finder, error) {
	e, err := s.fetch(ctx, from.Table, false)
	if err != nil {
		return nil, err
	}
	t := e.table()
	if t == nil {
		if err := checkName(from.Table); err != nil {
			return nil, classify(err)
		}
		return nil, classify(s.noTable(ctx, grid.ErrInvalid, from.Table))
	}
	all, fields := t.Names(rows.All(len(t.Columns))), from.Fields
	if fields == nil {
		fields = all
	}
	var columns []int
	var quoted []string
	for _, name := range slices.Concat(from.Key, fields) {
		if t.Index(name) < 0 {
			return nil, pipeline.Permanentf("the table %s has no column %q%s", t.Name, name, pipeline.Suggest(name, all))
		}
		columns, quoted = append(columns, t.Index(name)), append(quoted, quote(name))
	}
	f := &finder{s, t, columns[:len(from.Key)], strings.Join(quoted, ", "), record.NewSchema(fields...)}
	if !slices.Equal(slices.Sorted(slices.Values(f.key)), slices.Sorted(slices.Values(t.Key))) {
		return nil, pipeline.Permanentf("a lookup goes by the key of the table %s, which is %v, and not by %v", t.Name, t.Names(t.Key), from.Key)
	}
	return f, nil
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (f *finder) Find(ctx context.Context, keys [][]record.Value) ([]record.Record, error) {
	found := make([]record.Record, len(keys))
	for start, size := 0, max(keysPerQuery/len(f.key), 1); start < len(keys); start += size {
		end := min(start+size, len(keys))
		if err := f.findSome(ctx, keys[start:end], found[start:end]); err != nil {
			return nil, classify(fmt.Errorf("look up in the table %s: %w", f.table.Name, err))
		}
	}
	return found, nil
}

// findSome asks with an IN for each column, and keeps the rows that match a whole key.
func (f *finder) findSome(ctx context.Context, keys [][]record.Value, found []record.Record) error {
	out := &matches{finder: f, wanted: map[string][]int{}, found: found}
	lists := make([][]record.Value, len(f.key))
	fitted := make([]record.Value, len(f.key))
keys:
	for i, key := range keys {
		for j, column := range f.key {
			var err error
			if fitted[j], err = f.table.Columns[column].Fit(key[j]); err != nil || fitted[j].IsNull() {
				continue keys
			}
		}
		for j, v := range fitted {
			lists[j] = append(lists[j], v)
		}
		out.wanted[keyOf(fitted)] = append(out.wanted[keyOf(fitted)], i)
	}
	if len(out.wanted) == 0 {
		return nil
	}
	var conditions []string
	for j, column := range f.key {
		conditions = append(conditions, quote(f.table.Columns[column].Name)+" IN (?"+strings.Repeat(",?", len(lists[j])-1)+")")
	}
	sql := "SELECT " + f.selected + " FROM " + quote(f.table.Name) + " WHERE " + strings.Join(conditions, " AND ")
	_, err := f.Query(ctx, Request{SQL: sql, Args: slices.Concat(lists...)}, out)
	return err
}

func keyOf(values []record.Value) string {
	var key []byte
	for _, v := range values {
		key = value.AppendKey(key, v)
	}
	return string(key)
}

// matches is the Output of a lookup's query.
type matches struct {
	*finder
	// wanted holds the places in found of each key.
	wanted map[string][]int
	found  []record.Record
}

func (*matches) Head(api.QueryHead, api.QueryRoute) error { return nil }

func (m *matches) Row(values []record.Value) error {
	for _, i := range m.wanted[keyOf(values[:len(m.key)])] {
		m.found[i] = record.Record{Schema: m.schema, Values: make([]record.Value, m.schema.Len())}
		for j, v := range values[len(m.key):] {
			if m.found[i].Values[j] = v.Clone(); v.IsNull() {
				m.found[i].Values[j] = record.Null()
			}
		}
	}
	return nil
}
