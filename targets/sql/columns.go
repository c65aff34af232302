package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// postgresNameBytes is where PostgreSQL would cut a name short.
const postgresNameBytes = 63

// prepare makes the table, and the staging table, ready for a batch.
func (d *destination) prepare(ctx context.Context, b *batch) (*loader, error) {
	table, err := d.ensureTable(ctx, d.name, func() (string, error) { return d.creation(ctx, b) })
	if err != nil {
		return nil, err
	}
	if table, err = d.fit(ctx, table, b, nil); err != nil {
		return nil, err
	}
	if d.staged() {
		stage, err := d.ensureStage(ctx, b, table)
		if err != nil {
			return nil, err
		}
		table = stage
	}
	return newLoader(d, table, b)
}

// define runs a statement that changes a table's definition.
func (d *destination) define(ctx context.Context, statement string) error {
	if d.db.Dialect == sqldb.Postgres {
		statement = postgresLockTimeout + statement
	}
	return d.onConnection(ctx, func(conn *sqlx.Conn) error {
		_, err := conn.ExecContext(ctx, statement)
		return err
	})
}

// ensureTable counts a failure to create a table as none if another feed has made it meanwhile.
func (d *destination) ensureTable(ctx context.Context, name sqldb.Name, creation func() (string, error)) (*sqldb.Table, error) {
	table, err := d.db.Describe(ctx, name)
	if table != nil || err != nil {
		return table, err
	}
	statement, err := creation()
	if err != nil {
		return nil, err
	}
	createErr := d.define(ctx, statement)
	if table, err = d.db.Describe(ctx, name); table != nil || err != nil {
		return table, err
	}
	if createErr == nil {
		return nil, fmt.Errorf("%s was dropped as soon as it was created", name)
	}
	return nil, fmt.Errorf("create %s: %w", name, createErr)
}

func (d *destination) creation(ctx context.Context, b *batch) (string, error) {
	if len(b.fields) == 0 {
		return "", pipeline.Permanentf("the records have no fields to make columns of")
	}
	var parts []string
	for _, field := range b.fields {
		definition, err := d.columnDefinition(ctx, b, field, nil)
		if err != nil {
			return "", err
		}
		if slices.Contains(d.Key, field) {
			definition += " NOT NULL"
		}
		parts = append(parts, definition)
	}
	if len(d.Key) > 0 {
		key := make([]string, len(d.Key))
		for i, field := range d.Key {
			key[i] = d.db.Quote(field)
		}
		parts = append(parts, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	return "CREATE TABLE " + d.db.Table(d.name) + " (" + strings.Join(parts, ", ") + ")" + tableOptions(d.db.Dialect), d.checkName(d.name.Table)
}

func (d *destination) checkName(name string) error {
	if strings.Contains(name, "\x00") || d.db.Dialect == sqldb.Postgres && len(name) > postgresNameBytes {
		return pipeline.Permanentf("%s cannot use the name %q, which is too long or holds a NUL; rename it", d.db.Name, name)
	}
	return nil
}

// columnDefinition takes the type from the column of the same name in like, if that is set.
func (d *destination) columnDefinition(ctx context.Context, b *batch, field string, like *sqldb.Table) (string, error) {
	if err := d.checkName(field); err != nil {
		return "", err
	}
	if like != nil {
		c := columnFor(like, b, field)
		return d.db.Quote(c.Name) + " " + c.Type, nil
	}
	name, err := d.columnType(ctx, b, field)
	return d.db.Quote(field) + " " + name, err
}

// columnFor finds a field's column. One that differs in case serves only if no other field could mean it.
func columnFor(table *sqldb.Table, b *batch, field string) *sqldb.Column {
	c := sqldb.Find(table.Columns, field)
	if c != nil && c.Name != field && slices.ContainsFunc(b.fields, func(other string) bool { return other != field && strings.EqualFold(other, field) }) {
		return nil
	}
	return c
}

// fit adds the columns that a table lacks, and widens those that it must.
func (d *destination) fit(ctx context.Context, table *sqldb.Table, b *batch, like *sqldb.Table) (*sqldb.Table, error) {
	for _, field := range b.fields {
		var change string
		if c := columnFor(table, b, field); c == nil {
			definition, err := d.columnDefinition(ctx, b, field, like)
			if err != nil {
				return nil, err
			}
			change = "ADD COLUMN " + definition
		} else if change = d.widening(b, field, c); change == "" {
			continue
		}
		alterErr := d.define(ctx, "ALTER TABLE "+d.db.Table(table.Name)+" "+change)
		altered, err := d.db.Describe(ctx, table.Name)
		switch {
		case err != nil:
			return nil, err
		case altered == nil:
			return nil, fmt.Errorf("%s was dropped while it was being altered", table.Name)
		}
		// Another feed may have made the same change meanwhile.
		if c := columnFor(altered, b, field); c == nil || d.widening(b, field, c) != "" {
			if alterErr == nil {
				alterErr = pipeline.Permanentf("the database gave it another name")
			}
			return nil, fmt.Errorf("make a column for the field %q: %w", field, alterErr)
		}
		table = altered
	}
	return table, nil
}

// widening gives more places to a MySQL decimal that was created for numbers with fewer. It goes
// straight to the most, so that two feeds which do it at once cannot undo each other.
func (d *destination) widening(b *batch, field string, c *sqldb.Column) string {
	if d.db.Dialect != sqldb.MySQL || c.Type != fmt.Sprintf("decimal(%d,%d)", mysqlDigits, c.Scale) || c.Scale >= mysqlScale || c.Default || c.Generated {
		return ""
	}
	decimal := record.TypeOf(record.KindDecimal)
	for v := range b.values(field) {
		if v, err := decimal.Convert(v); err == nil && !v.IsNull() && !fitsScale(v, c.Scale) && fitsScale(v, mysqlScale) {
			change := fmt.Sprintf("MODIFY COLUMN %s decimal(%d,%d)", d.db.Quote(c.Name), mysqlDigits, mysqlScale)
			if c.NotNull {
				change += " NOT NULL"
			}
			return change
		}
	}
	return ""
}
