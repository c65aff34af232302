package sql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
)

// sqliteCreation matches a stored CREATE TABLE up to the end of the table's name.
var sqliteCreation = regexp.MustCompile("(?i)^CREATE TABLE\\s+(?:(?:\"[^\"]*\")+|(?:`[^`]*`)+|(?:'[^']*')+|\\[[^\\]]*\\]|[^\\s(]+)")

// stage is shared by the parts of a split feed.
func (d *destination) stage() sqldb.Name { return d.beside("gridnode_stage_" + d.wholeID()) }

func (d *destination) dropStage(ctx context.Context) error {
	if len(d.ReplaceBy) > 0 {
		if err := d.define(ctx, "DROP TABLE IF EXISTS "+d.db.Table(d.emptied())); err != nil {
			return err
		}
	}
	return d.define(ctx, "DROP TABLE IF EXISTS "+d.db.Table(d.stage()))
}

// ensureStage gives the staging table the table's constraints, so that it refuses the same rows.
func (d *destination) ensureStage(ctx context.Context, b *batch, table *sqldb.Table) (*sqldb.Table, error) {
	name := d.db.Table(d.stage())
	stage, err := d.ensureTable(ctx, d.stage(), func() (string, error) {
		switch {
		case d.state.Rows > 0:
			return "", d.stageLost()
		case d.db.Dialect == sqldb.Postgres:
			return "CREATE TABLE " + name + " (LIKE " + d.db.Table(table.Name) + " INCLUDING ALL)", nil
		case d.db.Dialect == sqldb.MySQL:
			return "CREATE TABLE " + name + " LIKE " + d.db.Table(table.Name), nil
		}
		return d.sqliteLike(ctx, table)
	})
	if err != nil {
		return nil, err
	}
	return d.fit(ctx, stage, b, table)
}

func (d *destination) stageLost() error {
	return pipeline.Permanentf("%s, which held the feed's rows, was dropped; start a new feed", d.stage())
}

func (d *destination) sqliteLike(ctx context.Context, table *sqldb.Table) (string, error) {
	var creation string
	if err := d.db.Conns.GetContext(ctx, &creation, "SELECT sql FROM sqlite_schema WHERE name = ? COLLATE NOCASE AND type IN ('table', 'view')", table.Name.Table); err != nil {
		return "", err
	}
	head, name := sqliteCreation.FindString(creation), d.db.Quote(d.stage().Table)
	if head == "" {
		return "", pipeline.Permanentf("only an ordinary table can be replaced")
	}
	statements := []string{"BEGIN IMMEDIATE", "CREATE TABLE " + name + creation[len(head):]}
	for i, key := range table.Unique {
		if !slices.Contains(key, nil) && !slices.Equal(key, table.Primary) {
			statements = append(statements, fmt.Sprintf("CREATE UNIQUE INDEX %s_%d ON %s (%s)", d.stage().Table, i, name, d.db.List(key)))
		}
	}
	return strings.Join(statements, ";\n") + ";\nCOMMIT", nil
}

// publication returns the statements that move the staged rows. The table itself
// stays, and with it its views, grants, indexes and triggers.
func (d *destination) publication(ctx context.Context) ([]string, error) {
	table, err := d.db.Describe(ctx, d.name)
	if err != nil || table == nil && d.state.Rows == 0 {
		return nil, err
	}
	if table == nil {
		return nil, pipeline.Permanentf("it was dropped while the feed ran")
	}
	if err := d.checkCascades(ctx, table); err != nil {
		return nil, err
	}
	name, stage := d.db.Table(table.Name), d.db.Table(d.stage())
	list := func(fields []string) string {
		columns := make([]*sqldb.Column, len(fields))
		for i, field := range fields {
			if columns[i] = sqldb.Find(table.Columns, field); columns[i] == nil {
				columns[i] = &sqldb.Column{Name: field} // the database will say that it is gone
			}
		}
		return d.db.List(columns)
	}
	var statements []string
	if d.db.Dialect == sqldb.Postgres {
		// Two feeds that replaced the same rows at once would both keep theirs. Readers do not wait.
		statements = append(statements, "LOCK TABLE "+name+" IN SHARE ROW EXCLUSIVE MODE")
	}
	if d.Mode == modeReplace {
		statements = append(statements, "DELETE FROM "+name)
	} else {
		// MySQL plans a join only for the form that names the table twice.
		remove := "DELETE FROM " + name
		if d.db.Dialect == sqldb.MySQL {
			remove = "DELETE " + name + " FROM " + name
		}
		removeBy := func(fields []string, from string) {
			statements = append(statements, fmt.Sprintf("%s WHERE (%s) IN (SELECT %[2]s FROM %s)", remove, list(fields), from))
		}
		if d.state.Grouped {
			removeBy(d.ReplaceBy, d.db.Table(d.emptied()))
		}
		for _, fields := range [][]string{d.ReplaceBy, d.Key} {
			if len(fields) > 0 && d.state.Rows > 0 {
				removeBy(fields, stage)
			}
		}
	}
	if d.state.Rows > 0 {
		columns := list(d.state.Columns)
		statements = append(statements, fmt.Sprintf("INSERT INTO %s (%s)%s SELECT %[2]s FROM %[4]s", name, columns, overriding(d.db.Dialect), stage))
	}
	return statements, nil
}

// checkTable refuses an existing table in which the target's promises cannot be kept.
func (d *destination) checkTable(ctx context.Context) error {
	table, err := d.db.Describe(ctx, d.name)
	if table == nil {
		return err
	}
	if d.db.Dialect == sqldb.MySQL {
		var engines []string
		err := d.db.Conns.SelectContext(ctx, &engines, `SELECT t.engine FROM information_schema.tables t JOIN information_schema.engines e ON e.engine = t.engine
			WHERE t.table_schema = coalesce(nullif(?, ''), database()) AND t.table_name = ? AND e.transactions <> 'YES'`, d.name.Schema, d.name.Table)
		if err != nil {
			return err
		}
		if len(engines) > 0 {
			return pipeline.Permanentf("its engine, %s, has no transactions, so a crash could write rows twice; convert it to InnoDB", engines[0])
		}
	}
	if !d.staged() {
		return nil
	}
	return d.checkCascades(ctx, table)
}

// checkCascades refuses to replace rows whose deletion would change another table.
func (d *destination) checkCascades(ctx context.Context, table *sqldb.Table) error {
	s := d.db.SQL()
	switch d.db.Dialect {
	case sqldb.Postgres:
		s.Add(`SELECT conrelid::regclass::text FROM pg_constraint
			WHERE confdeltype IN ('c', 'n', 'd') AND conrelid <> confrelid AND confrelid = to_regclass(`).Bind(d.db.Table(table.Name)).Add(")")
	case sqldb.MySQL:
		s.Add(`SELECT table_name FROM information_schema.referential_constraints
			WHERE delete_rule IN ('CASCADE', 'SET NULL') AND table_name <> referenced_table_name AND referenced_table_name = `).Bind(table.Name.Table)
		s.Add(" AND unique_constraint_schema = coalesce(nullif(").Bind(table.Name.Schema).Add(", ''), database())")
	default:
		s.Add(`SELECT t.name FROM sqlite_schema t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table' AND t.name NOT GLOB 'gridnode_stage_*'
			AND k.on_delete IN ('CASCADE', 'SET NULL', 'SET DEFAULT') AND t.name <> k."table" COLLATE NOCASE AND k."table" COLLATE NOCASE = `).Bind(table.Name.Table)
	}
	var dependents []string
	if err := d.db.Conns.SelectContext(ctx, &dependents, s.String(), s.Args...); err != nil || len(dependents) == 0 {
		return err
	}
	return pipeline.Permanentf("replacing its rows would delete or change those of %s, whose foreign key follows deletions; use upsert", dependents[0])
}
