package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// pieces is into how many a refused run of rows is cut to find those at fault. Halving
// would take twice as many statements where all are.
const pieces = 8

// A step is the bytes of blocks that are converted and written together. The first is soon
// ready, and each is four times the last up to the largest, so that there are few statements.
const (
	firstStep   = 128 << 10
	largestStep = 2 << 20
)

// loader writes one batch to a table that has a column for each of its fields.
type loader struct {
	*destination
	table *sqldb.Table
	// columns are those that the batch fills, and places gives each field's place among them.
	columns []*sqldb.Column
	places  map[string]int
	key     []int
	stamp   int // the place of newest_by, or -1

	refused []refusal
}

// row is a record's values, converted, by the loader's columns. One that it lacks is absent.
type row struct {
	values []record.Value
	remove bool
	seq    uint64
	index  int
}

// stampField is the field that says which of two records is newer, if any does.
func (d *destination) stampField() string {
	if !d.merges() {
		return ""
	}
	for _, f := range d.env.Fields {
		if d.NewestBy == "" && f.From == d.env.Increment.Field {
			return f.Name
		}
	}
	return cmp.Or(d.NewestBy, d.env.Increment.Field)
}

func newLoader(d *destination, table *sqldb.Table, b *batch) (*loader, error) {
	l := &loader{destination: d, table: table, places: map[string]int{}, stamp: -1}
	for _, field := range b.fields {
		if c := columnFor(table, b, field); !c.Generated {
			l.places[field], l.columns = len(l.columns), append(l.columns, c)
		}
	}
	for _, field := range d.Key {
		place, ok := l.places[field]
		if !ok {
			return nil, pipeline.Permanentf("the key %q is a generated column, which cannot be written", field)
		}
		l.key = append(l.key, place)
	}
	if d.merges() && !table.IsUnique(l.keyColumns()) {
		return nil, pipeline.Permanentf("rows are found by the key (%s), but no primary key or unique index is made of just those columns; create one",
			strings.Join(d.Key, ", "))
	}
	place, carried := l.places[d.stampField()]
	switch {
	case d.stampField() == "":
	case !carried && d.NewestBy != "" && sqldb.Find(table.Columns, d.NewestBy) == nil:
		return nil, pipeline.Permanentf("newest_by %q is not a field of the records%s", d.NewestBy, pipeline.Suggest(d.NewestBy, b.fields))
	case !carried:
	case l.columns[place].Class != sqldb.Text || d.db.Dialect == sqldb.SQLite:
		l.stamp = place
	case d.NewestBy != "":
		return nil, pipeline.Permanentf("newest_by %q is a text column, in which 10 comes before 9; make it a time or a number", d.NewestBy)
	}
	return l, nil
}

func (l *loader) columnNames() []string { return sqldb.Names(l.columns) }

func (l *loader) keyColumns() []*sqldb.Column { return l.columnsAt(l.key) }

func (l *loader) columnsAt(places []int) []*sqldb.Column {
	columns := make([]*sqldb.Column, len(places))
	for i, place := range places {
		columns[i] = l.columns[place]
	}
	return columns
}

// step is some blocks, ready to be written.
type step struct {
	rows  []row
	runs  [][]row
	unfit []refusal
	used  []*memory
}

// load writes blocks, and returns the records that it could not, in order. It
// converts the next of them while the database takes those before.
func (l *loader) load(ctx context.Context, tx *transaction, blocks []block) ([]refusal, error) {
	steps := make(chan step)
	go func() {
		defer close(steps)
		for most := firstStep; len(blocks) > 0; most = min(4*most, largestStep) {
			n := 0
			for size := 0; n < len(blocks) && size < most; n++ {
				size += len(blocks[n].data)
			}
			steps <- l.stepOf(blocks[:n])
			blocks = blocks[n:]
		}
	}()
	defer func() {
		for range steps { // a panic must not strand the producer
		}
	}()
	var err error
	for s := range steps {
		if l.refused = append(l.refused, s.unfit...); err == nil {
			err = l.isolateRuns(ctx, tx, s.rows, s.runs)
		}
		release(s.used...)
	}
	slices.SortFunc(l.refused, func(a, b refusal) int { return cmp.Or(cmp.Compare(a.Seq, b.Seq), a.Index-b.Index) })
	return l.refused, err
}

func (l *loader) stepOf(blocks []block) step {
	total := 0
	for _, b := range blocks {
		total += b.records
	}
	s := step{rows: make([]row, 0, total)}
	deletes := func(record.Record) (bool, error) { return false, nil }
	if l.DeleteWhen != nil {
		deletes = l.DeleteWhen.Tester(l.env)
	}
	var schema *record.Schema
	var places []int
	for _, b := range blocks {
		m := b.decode()
		s.used = append(s.used, m)
		values := m.spare(b.records * len(l.columns))
		for i, rec := range m.Records {
			if b.superseded[i] {
				continue
			}
			if rec.Schema != schema {
				schema, places = rec.Schema, l.placesOf(rec.Schema)
			}
			r := row{values: values[i*len(l.columns):][:len(l.columns)], seq: b.seq, index: i}
			var field string
			var err error
			if r.remove, err = deletes(rec); err == nil {
				field, err = l.fill(r, rec, places)
			}
			if err != nil {
				s.unfit = append(s.unfit, refusal{b.seq, i, field, err.Error()})
			} else {
				s.rows = append(s.rows, r)
			}
		}
	}
	s.runs = l.runsOf(s.rows)
	return s
}

func (l *loader) placesOf(schema *record.Schema) []int {
	places := make([]int, schema.Len())
	for i, name := range schema.Names() {
		if place, ok := l.places[name]; ok {
			places[i] = place
		} else {
			places[i] = -1
		}
	}
	return places
}

// fill converts a record's values, or names the field that does not fit.
func (l *loader) fill(r row, rec record.Record, places []int) (field string, err error) {
	for i, place := range places {
		if place < 0 || r.remove && place != l.stamp && !slices.Contains(l.key, place) {
			continue
		}
		if r.values[place], err = convert(l.db.Dialect, l.columns[place], rec.Values[i]); err != nil {
			return rec.Schema.Names()[i], err
		}
	}
	for i, place := range l.key {
		if r.values[place].IsNull() { // an empty cell
			return l.Key[i], errors.New(nullKey(l.Key[i]))
		}
	}
	if !l.merges() {
		// Where absent and null end up the same, rows of different shapes can share a statement.
		for place := range r.values {
			if r.values[place].Kind() == record.KindAbsent && !l.columns[place].Default {
				r.values[place] = record.Null()
			}
		}
	}
	return "", nil
}

// isolate writes rows, and narrows a refusal down to those that cause it.
func (l *loader) isolate(ctx context.Context, tx *transaction, rows []row) error {
	return l.isolateRuns(ctx, tx, rows, l.runsOf(rows))
}

func (l *loader) isolateRuns(ctx context.Context, tx *transaction, rows []row, runs [][]row) error {
	if len(rows) == 0 {
		return nil
	}
	// Its name is new, so that if it was never set, no earlier one is rolled back to.
	tx.savepoints++
	savepoint := fmt.Sprint("SAVEPOINT gridnode_rows_", tx.savepoints)
	if err := l.mark(ctx, tx, savepoint); err != nil {
		return err
	}
	cause := l.apply(ctx, tx, runs)
	if cause != nil {
		if !l.db.Refuses(cause) {
			return cause
		}
		if err := tx.exec(ctx, "ROLLBACK TO "+savepoint); err != nil {
			return fmt.Errorf("undo a write that was refused (%s): %w", cause.Error(), err)
		}
	}
	if err := l.mark(ctx, tx, "RELEASE "+savepoint); err != nil || cause == nil {
		return err
	}
	if len(rows) == 1 {
		field, message := l.reason(cause)
		l.refused = append(l.refused, refusal{rows[0].seq, rows[0].index, field, message})
		return nil
	}
	for piece := range slices.Chunk(rows, (len(rows)+pieces-1)/pieces) {
		if err := l.isolate(ctx, tx, piece); err != nil {
			return err
		}
	}
	return nil
}

// mark sets or releases a savepoint. PostgreSQL gets that with the next COPY, and so does not idle for it.
func (l *loader) mark(ctx context.Context, tx *transaction, statement string) error {
	if l.db.Dialect != sqldb.Postgres {
		return tx.exec(ctx, statement)
	}
	tx.pending += statement + "; "
	return nil
}

func (l *loader) apply(ctx context.Context, tx *transaction, runs [][]row) error {
	for _, run := range runs {
		if err := l.writeRun(ctx, tx, run); err != nil {
			return err
		}
	}
	return nil
}
