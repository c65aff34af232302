package engine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/rows"
)

// maxTransactionBytes leaves room in a change for the packs that a write merges.
const maxTransactionBytes = 24 << 20

// Draft is a table's rows in one partition, under the changes of a transaction.
type Draft struct {
	Table *Table
	Part  *rows.Part
	// changed holds nil for a deleted row.
	changed map[string][]record.Value
}

// Rows returns the changes, in order.
func (d *Draft) Rows() (changes []rows.Row) {
	for _, key := range slices.Sorted(maps.Keys(d.changed)) {
		changes = append(changes, rows.Row{Key: key, Values: d.changed[key]})
	}
	return changes
}

// Stores reports whether the draft does more than delete.
func (d *Draft) Stores() bool {
	for _, values := range d.changed {
		if values != nil {
			return true
		}
	}
	return false
}

// scan visits the rows that may be in the ranges, each in row.
func (d *Draft) scan(ranges []rows.Range, row []record.Value, visit func(key string) error) error {
	for key, values := range d.changed {
		if copy(row, values); values != nil {
			if err := visit(key); err != nil {
				return err
			}
		}
	}
	return d.Part.Scan(ranges, rows.All(len(row)), row, func(key string) error {
		if _, hidden := d.changed[key]; hidden {
			return nil
		}
		return visit(key)
	})
}

// get reads a row into row, if there is one.
func (d *Draft) get(key string, row []record.Value) (found bool, err error) {
	if values, changed := d.changed[key]; changed {
		copy(row, values)
		return values != nil, nil
	}
	// A scan passes its neighbours through the row too.
	scanned := make([]record.Value, len(row))
	err = d.Part.Scan([]rows.Range{rows.Only(key)}, rows.All(len(row)), scanned, func(string) error {
		found = copy(row, scanned) > 0
		return nil
	})
	return found, err
}

// Site is the partition that a transaction runs in.
type Site struct {
	Partition, Partitions int
	Open                  func(*Table) (*rows.Part, error)
	// NewKey returns the key of a new row of a table that has none.
	NewKey func() string
}

type editor struct {
	*worker
	*Modification
	Site
	draft *Draft
	// size is that of the transaction so far.
	size *int
}

// Run runs the statements, and returns what is to be stored and how many rows they changed.
func (tx *Transaction) Run(ctx context.Context, rt *Runtime, site Site) (drafts []*Draft, changed int64, err error) {
	r := &run{Runtime: rt, ctx: ctx}
	defer r.close()
	size := 0
	for _, m := range tx.Statements {
		t := m.source.Table
		i := slices.IndexFunc(drafts, func(d *Draft) bool { return d.Table.ID == t.ID })
		if i < 0 {
			part, err := site.Open(t)
			if err != nil {
				return nil, 0, err
			}
			i, drafts = len(drafts), append(drafts, &Draft{t, part, map[string][]record.Value{}})
		}
		e := &editor{r.worker(m.width), m, site, drafts[i], &size}
		apply := e.change
		if m.verb == "insert" {
			apply = e.insert
		}
		n, err := apply()
		err = e.outcome(err)
		if e.close(); err != nil {
			return nil, 0, err
		}
		changed += n
	}
	return drafts, changed, nil
}

func (e *editor) insert() (changed int64, err error) {
	t, old := e.draft.Table, e.slots(e.source)
	for _, row := range e.rows {
		var key string
		var exists bool
		if len(t.Key) == 0 {
			key = e.NewKey()
		} else if key, err = keyOf(t, row); err == nil {
			exists, err = e.draft.get(key, old)
		}
		switch copy(e.row[len(old):], row); {
		case err != nil:
		case !exists || e.conflict == ast.ConflictReplace:
			err, changed = e.put(key, row), changed+1
		case e.conflict != ast.ConflictIgnore:
			err = taken(t, row)
		case e.assignments != nil && e.passes(e.where):
			if row, err = e.updated(); err == nil {
				err, changed = e.replace([]rows.Row{{Key: key, Values: row}}), changed+1
			}
		}
		if err != nil {
			return 0, err
		}
	}
	return changed, nil
}

func keyOf(t *Table, row []record.Value) (string, error) {
	key, err := t.AppendKey(nil, row)
	return string(key), err
}

func taken(t *Table, row []record.Value) error {
	var key []string
	for _, i := range t.Key {
		key = append(key, t.Columns[i].Name+" = "+row[i].Excerpt())
	}
	return Refuse(grid.ErrState, "the table %s has a row with %s already", t.Name, strings.Join(key, " and "))
}

// change runs an UPDATE or DELETE.
func (e *editor) change() (int64, error) {
	var matches []rows.Row
	err := e.draft.scan(e.source.Ranges, e.slots(e.source), func(key string) (err error) {
		if err := e.count(); err != nil || !e.passes(e.where) {
			return err
		}
		match := rows.Row{Key: key}
		if e.verb == "update" {
			match.Values, err = e.updated()
		}
		if matches = append(matches, match); err != nil {
			return err
		}
		return e.run.reserve(mapEntryBytes+len(key), 0)
	})
	if err == nil {
		err = e.replace(matches)
	}
	return int64(len(matches)), err
}

// updated returns the row in the frame, after the assignments.
func (e *editor) updated() (row []record.Value, err error) {
	t := e.draft.Table
	row = slices.Clone(e.slots(e.source))
	e.weight = 0
	for _, a := range e.assignments {
		if row[a.column], err = assign(&t.Columns[a.column], e.weigh(a.value.eval(&e.frame))); err != nil {
			return nil, err
		}
	}
	if p := t.PartitionOf(row, e.Partitions); p >= 0 && p != e.Partition {
		return nil, Invalid("a transaction must stay within one partition, and the new %s would move a row to another", strings.Join(t.Names(t.PartitionBy), ", "))
	}
	return row, e.run.reserve(valueBytes*len(row)+e.weight, 0)
}

// replace deletes the keys, and then stores those of the rows that have values, under their new keys.
func (e *editor) replace(changes []rows.Row) (err error) {
	t := e.draft.Table
	moved := changes[:0]
	for _, c := range changes {
		key := c.Key
		if c.Values != nil && len(t.Key) > 0 {
			if key, err = keyOf(t, c.Values); err != nil {
				return err
			}
		}
		if key != c.Key {
			moved, c.Values = append(moved, rows.Row{Key: key, Values: c.Values}), nil
		}
		if err := e.put(c.Key, c.Values); err != nil {
			return err
		}
	}
	for _, c := range moved {
		exists, err := e.draft.get(c.Key, e.slots(e.source))
		if exists {
			return taken(t, c.Values)
		}
		if err == nil {
			err = e.put(c.Key, c.Values)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) put(key string, row []record.Value) error {
	e.draft.changed[key] = row
	e.scratch = AppendValues(e.scratch[:0], row)
	if *e.size += len(key) + 2 + len(e.scratch); *e.size > maxTransactionBytes {
		return Invalid("a transaction may change %d MiB of rows at most", maxTransactionBytes>>20)
	}
	if len(e.scratch) > MaxValueBytes {
		return Invalid("a row may have %d MiB at most", MaxValueBytes>>20)
	}
	return e.count()
}
