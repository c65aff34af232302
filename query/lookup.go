package query

import (
	"bytes"
	"context"
	"fmt"
	"maps"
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

// keysPerQuery bounds the keys of one query of a lookup.
const keysPerQuery = 4096

// finder looks rows up by the table's key, so each key finds one row at most, in one partition.
type finder struct {
	*Service
	table string
	// key holds the columns in the step's order. sql selects them, and then the wanted ones.
	key    []string
	sql    string
	schema *record.Schema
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
	if err := checkKey(t, columns[:len(from.Key)]); err != nil {
		return nil, classify(err)
	}
	return &finder{s, t.Name, from.Key, "SELECT " + strings.Join(quoted, ", ") + " FROM " + quote(t.Name), record.NewSchema(fields...)}, nil
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (f *finder) Find(ctx context.Context, keys [][]record.Value) ([]record.Record, error) {
	found := make([]record.Record, len(keys))
	for start := 0; start < len(keys); start += keysPerQuery {
		end := min(start+keysPerQuery, len(keys))
		if _, err := f.Query(ctx, Request{SQL: f.sql}, &matches{finder: f, keys: keys[start:end], found: found[start:end]}); err != nil {
			return nil, classify(fmt.Errorf("look up in the table %s: %w", f.table, err))
		}
	}
	return found, nil
}

// execute narrows the query to the keys, each in its own partition. SQL could
// ask only for every combination of their parts, in all of those partitions.
func (m *matches) execute(l *leader, q *engine.Select, t *task, yield engine.Yield) error {
	table := q.Sources[0].Table
	columns := make([]int, len(m.key))
	for i, name := range m.key {
		columns[i] = table.Index(name)
	}
	if err := checkKey(table, columns); err != nil {
		return err
	}
	m.wanted, t.Keys = map[string][]int{}, map[int][][]byte{}
	row, fitted := make([]record.Value, len(table.Columns)), make([]record.Value, len(columns))
	for i, key := range m.keys {
		for j, column := range columns {
			var err error
			if fitted[j], err = table.Columns[column].Fit(key[j]); err != nil {
				fitted[j] = record.Null()
			}
			row[column] = fitted[j]
		}
		stored, err := table.AppendKey(nil, row)
		if err != nil {
			continue // No row can have it.
		}
		name := keyOf(fitted)
		if m.wanted[name] = append(m.wanted[name], i); len(m.wanted[name]) == 1 {
			p := table.PartitionOf(row, l.partitions)
			t.Keys[p] = append(t.Keys[p], stored)
		}
	}
	q.Partitions = slices.Sorted(maps.Keys(t.Keys))
	return l.execute(q, t, yield)
}

func checkKey(t *engine.Table, columns []int) error {
	if !slices.Equal(slices.Sorted(slices.Values(columns)), slices.Sorted(slices.Values(t.Key))) {
		return engine.Invalid("a lookup goes by the key of the table %s, which is %v, and not by %v", t.Name, t.Names(t.Key), t.Names(columns))
	}
	return nil
}

func rangesOf(keys [][]byte) (ranges []rows.Range) {
	slices.SortFunc(keys, bytes.Compare)
	for _, key := range keys {
		ranges = append(ranges, rows.Only(string(key)))
	}
	return ranges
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
	keys [][]record.Value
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
