package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// relation is the rows that one feed reads.
type relation struct {
	db   *sqldb.DB
	what string // for errors

	table sqldb.Name
	query *sqldb.Query // nil for a table
	args  []any

	columns []*sqldb.Column // nil for a query without a key, which runs as it is written
	key     []*sqldb.Column
	// unique says that no two rows share a key, and nullable that a key may hold a null.
	unique, nullable bool

	stamp       *sqldb.Column // set if the watermark applies to a table
	from, until any           // nil where there is no bound
}

func (s *source) relate(ctx context.Context, env pipeline.Env) (*relation, error) {
	db, err := s.pool.Open(env, s.URL, sqldb.Read)
	if err != nil {
		return nil, err
	}
	r := &relation{db: db, what: "the query", nullable: true}
	if s.Query != "" {
		err = r.ofQuery(ctx, env, &s.config)
	} else {
		err = r.ofTable(ctx, env, &s.config)
	}
	if err != nil {
		db.Release()
		return nil, r.explain(err)
	}
	return r, nil
}

func (r *relation) explain(err error) error {
	if err == nil {
		return nil
	}
	return r.db.Explain(fmt.Errorf("read %s: %w", r.what, err))
}

func (r *relation) ofTable(ctx context.Context, env pipeline.Env, c *config) error {
	r.what = "the table"
	name, err := sqldb.ResolveName(env, c.Table)
	if err != nil {
		return err
	}
	r.what += " " + name.String()
	table, err := r.db.Describe(ctx, name)
	if err != nil {
		return err
	}
	if table == nil {
		return pipeline.Permanentf("it does not exist, or this user may not see it")
	}
	r.table = table.Name
	key := c.Key
	if len(key) == 0 {
		key = sqldb.Names(table.Primary)
	}
	if need := c.needsKey(); need != "" && len(key) == 0 {
		return pipeline.Permanentf("it has no primary key, so %s needs a key: name the columns to page by", need)
	}
	if err := r.findKey(ctx, key); err != nil {
		return err
	}
	declared := make([]*sqldb.Column, len(r.key))
	for i, column := range r.key {
		if declared[i] = sqldb.Find(table.Columns, column.Name); declared[i] != nil {
			column.Collation = declared[i].Collation
		}
	}
	r.unique = table.IsUnique(declared)
	r.nullable = slices.ContainsFunc(declared, func(c *sqldb.Column) bool { return c == nil || !c.NotNull })
	if env.Increment.Field == "" {
		return nil
	}
	if r.stamp, err = r.column(env.Increment.Field, "the incremental field"); err != nil {
		return err
	}
	if sortable(env.Watermark) && sortable(env.Until) {
		r.from, r.until = r.bound(env, env.Watermark), r.bound(env, env.Until)
	}
	return nil
}

// sortable is false for text other than an ISO time. Only the feed knows how that
// sorts, so all rows are read and it filters them.
func sortable(v record.Value) bool {
	_, err := time.Parse(time.DateOnly, v.Str()[:min(len(v.Str()), len(time.DateOnly))])
	return !v.IsString() || err == nil
}

func (r *relation) ofQuery(ctx context.Context, env pipeline.Env, c *config) (err error) {
	if r.query, err = r.db.Scan(c.Query); err != nil {
		return pipeline.Permanent(err)
	}
	var bare, guarded bool
	for _, p := range r.query.Params {
		t, _, err := reference(p)
		if err != nil {
			return pipeline.Permanent(err)
		}
		v, err := t.Value(env)
		if err != nil {
			return err
		}
		if t.Uses("watermark") || t.Uses("until") {
			r.args = append(r.args, r.bound(env, v))
		} else {
			r.args = append(r.args, r.db.Arg(v))
		}
		if t.Uses("watermark") && v.IsNull() {
			bare, guarded = true, guarded || p.Tested || p.Defaulted
		}
	}
	if bare && !guarded {
		return pipeline.Permanentf("there is no watermark yet, and no row compares with null: " +
			"set incremental.initial, or write (:watermark IS NULL OR ...)")
	}
	if len(c.Key) == 0 {
		return nil
	}
	return r.findKey(ctx, c.Key)
}

// reference returns what a parameter stands for, and the name of the param if that is one.
func reference(p sqldb.Param) (t pipeline.Template, param string, err error) {
	name := p.Name
	if !p.Braced && name != "watermark" && name != "until" {
		name = "params." + name
	}
	if rest, ok := strings.CutPrefix(name, "params."); ok {
		param = rest
	}
	t, err = pipeline.ParseTemplate("${" + name + "}")
	return t, param, err
}

// findKey learns the columns from a result without rows.
func (r *relation) findKey(ctx context.Context, names []string) error {
	s := r.db.SQL("SELECT * FROM ")
	r.addFrom(s).Add(" WHERE 1 = 0")
	err := r.db.Read(ctx, s, sqldb.Receiver{Columns: func(columns []*sqldb.Column) error {
		r.columns = columns
		return nil
	}})
	if err != nil {
		return err
	}
	for _, name := range names {
		column, err := r.column(name, "the key")
		if err != nil {
			return err
		}
		r.key = append(r.key, column)
	}
	return nil
}

func (r *relation) column(name, role string) (*sqldb.Column, error) {
	if c := sqldb.Find(r.columns, name); c != nil {
		return c, nil
	}
	return nil, pipeline.Permanentf("%s %q is not one of its columns%s", role, name, pipeline.Suggest(name, sqldb.Names(r.columns)))
}

func (r *relation) addFrom(s *sqldb.Statement) *sqldb.Statement {
	if r.query == nil {
		return s.Add(r.db.Table(r.table))
	}
	return s.Add("(").AddQuery(r.query, r.args).Add(") AS source")
}

// bound spells a watermark as the incremental field's column does. Where the
// schema gives that field a timezone, the column holds that zone's clock time.
func (r *relation) bound(env pipeline.Env, v record.Value) any {
	if v.Kind() != record.KindTimestamp {
		return r.db.Arg(v)
	}
	when := v.Time()
	for _, f := range env.Fields {
		if f.From != env.Increment.Field || f.Timezone == "" || r.stamp != nil && r.stamp.Class == sqldb.Instant {
			continue
		}
		if zone, err := record.Zone(f.Timezone); err == nil {
			when = when.In(zone)
		}
	}
	if r.db.Dialect == sqldb.Postgres || r.db.Dialect == sqldb.SQLServer && r.stamp != nil && r.stamp.Class == sqldb.Instant {
		return when.Format(r.db.Layout() + "-07:00") // a column without a zone ignores the offset
	}
	if r.db.Dialect == sqldb.MySQL {
		when = when.Truncate(time.Microsecond)
	}
	return when.Format(r.db.Layout())
}

// addWindow leaves out the rows of a table that the watermark has passed. A row
// without a stamp may be new at any time, so only a backfill leaves it out.
func (r *relation) addWindow(s *sqldb.Statement) {
	if r.stamp == nil {
		return
	}
	name := r.db.Quote(r.stamp.Name)
	older := func(bound any) {
		if r.db.Dialect == sqldb.SQLite && r.stamp.Class != sqldb.Int {
			s.Add(sqldb.SQLiteOlder, "(", name, ", ").Bind(bound).Add(")")
		} else {
			s.Add(name, " < ").Operand(r.stamp, bound)
		}
	}
	// Text does not sort as the times or numbers that it spells; the feed filters such rows itself.
	if r.stamp.Class == sqldb.Text && r.db.Dialect != sqldb.SQLite {
		return
	}
	if r.from != nil {
		s.Add(" AND (", name, " IS NULL OR NOT (")
		older(r.from)
		s.Add("))")
	}
	if r.until != nil {
		s.Add(" AND ")
		older(r.until)
	}
}
