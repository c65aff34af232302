package sql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gridnode/gridnode/connect/sqldb"
)

const (
	// statementBytes keeps a statement well within the smallest packet that MySQL servers allow, 4 MiB.
	statementBytes = 1 << 20
	// deleteRows keeps a condition within SQLite's bound on the depth of expressions, 1,000.
	deleteRows = 200
	// copyRows is where COPY begins to pay for its round trips and its temporary table.
	copyRows = 500
)

func (l *loader) writeRun(ctx context.Context, tx *transaction, run []row) error {
	places := run[0].places()
	copyable := l.db.Dialect == sqldb.Postgres && (l.merges() || !l.table.Ruled)
	if copyable && len(run) >= copyRows && len(places) > 0 && !run[0].remove {
		return l.copyRun(ctx, tx, run, places)
	}
	statement, most := l.insertion, l.db.MaxParams/max(len(places), 1)
	if run[0].remove {
		statement, most = l.deletion, deleteRows
	} else if len(places) == 0 {
		most = 1
	}
	for len(run) > 0 {
		n := 0
		for size := 0; n < min(most, len(run)) && size < statementBytes; n++ {
			for _, v := range run[n].values {
				size += len(v.Str())
			}
		}
		s := statement(run[:n], places)
		if err := tx.exec(ctx, s.String(), s.Args...); err != nil {
			return err
		}
		run = run[n:]
	}
	return nil
}

// overriding lets a record's own value into an identity column, as COPY does.
func overriding(d *sqldb.Dialect) string {
	if d == sqldb.Postgres {
		return " OVERRIDING SYSTEM VALUE"
	}
	return ""
}

func (l *loader) insertInto(places []int) *sqldb.Statement {
	s := l.db.SQL("INSERT INTO ", l.db.Table(l.table.Name))
	if l.db.Dialect != sqldb.MySQL {
		s.Add(" AS kept")
	}
	return s.Add(" (", l.db.List(l.columnsAt(places)), ")", overriding(l.db.Dialect))
}

func (l *loader) insertion(rows []row, places []int) *sqldb.Statement {
	if len(places) == 0 && l.db.Dialect != sqldb.MySQL {
		return l.db.SQL("INSERT INTO ", l.db.Table(l.table.Name), " DEFAULT VALUES")
	}
	s := l.insertInto(places).Add(" VALUES (")
	for i, r := range rows {
		if i > 0 {
			s.Add("), (")
		}
		for j, place := range places {
			if j > 0 {
				s.Add(", ")
			}
			s.Bind(l.db.Arg(r.values[place]))
		}
	}
	return s.Add(")", l.onConflict(places))
}

// older is a condition on two stamps, in the three pieces that go around them. It is false if either is null.
func (l *loader) older() (before, between, after string) {
	if l.db.Dialect == sqldb.SQLite {
		return sqldb.SQLiteOlder + "(", ", ", ")"
	}
	return "((", " < ", ") IS TRUE)"
}

func (l *loader) onConflict(places []int) string {
	if !l.merges() {
		return ""
	}
	incoming := func(name string) string { return "excluded." + name }
	kept := "kept."
	if l.db.Dialect == sqldb.MySQL {
		incoming, kept = func(name string) string { return "VALUES(" + name + ")" }, ""
	}
	updated := slices.DeleteFunc(slices.Clone(places), func(place int) bool { return slices.Contains(l.key, place) })
	stale := ""
	if i := slices.Index(updated, l.stamp); i >= 0 {
		// MySQL assigns from left to right, so the stamp must change last.
		updated = append(slices.Delete(updated, i, i+1), l.stamp)
		name := l.db.Quote(l.columns[l.stamp].Name)
		before, between, after := l.older()
		stale = before + incoming(name) + between + kept + name + after
	}
	var assignments []string
	for _, c := range l.columnsAt(updated) {
		name := l.db.Quote(c.Name)
		value := incoming(name)
		if stale != "" && l.db.Dialect == sqldb.MySQL {
			value = fmt.Sprintf("IF(%s, %s, %s)", stale, name, value)
		}
		assignments = append(assignments, name+" = "+value)
	}
	clause := " ON CONFLICT (" + l.db.List(l.keyColumns()) + ") DO "
	switch {
	case l.db.Dialect == sqldb.MySQL:
		return " ON DUPLICATE KEY UPDATE " + strings.Join(append([]string{l.mysqlKeyCheck()}, assignments...), ", ")
	case assignments == nil:
		return clause + "NOTHING"
	case stale == "":
		return clause + "UPDATE SET " + strings.Join(assignments, ", ")
	}
	return clause + "UPDATE SET " + strings.Join(assignments, ", ") + " WHERE NOT " + stale
}

// mysqlKeyCheck is an assignment that changes nothing. MySQL updates a row that shares any
// unique value with the new one; if that is not the key, this fails the statement instead.
func (l *loader) mysqlKeyCheck() string {
	first := l.db.Quote(l.columns[l.key[0]].Name)
	if len(l.table.Unique) == 1 {
		return first + " = " + first
	}
	var same []string
	for _, c := range l.keyColumns() {
		same = append(same, fmt.Sprintf("%s <=> VALUES(%[1]s)", l.db.Quote(c.Name)))
	}
	return fmt.Sprintf("%s = IF(IF(%s, 1, (SELECT 1 UNION ALL SELECT 1)), %[1]s, %[1]s)", first, strings.Join(same, " AND "))
}

func (l *loader) deletion(rows []row, places []int) *sqldb.Statement {
	s := l.db.SQL("DELETE FROM ", l.db.Table(l.table.Name), " WHERE (")
	for i, r := range rows {
		if i > 0 {
			s.Add(") OR (")
		}
		for j, place := range l.key {
			if j > 0 {
				s.Add(" AND ")
			}
			s.Add(l.db.Quote(l.columns[place].Name), " = ").Operand(l.columns[place], l.db.Arg(r.values[place]))
		}
		if slices.Contains(places, l.stamp) {
			c := l.columns[l.stamp]
			before, between, after := l.older()
			s.Add(" AND NOT ", before).Operand(c, l.db.Arg(r.values[l.stamp])).Add(between, l.db.Quote(c.Name), after)
		}
	}
	return s.Add(")")
}

var (
	stageName   = regexp.MustCompile(`gridnode_stage_[0-9a-f]+`)
	mysqlColumn = regexp.MustCompile(`(?i)(?:column|field) '([^']+)'`)
)

// reason gives the database's words for a refusal, and the field if they name one.
func (l *loader) reason(cause error) (field, message string) {
	column, message := "", cause.Error()
	if failure, ok := errors.AsType[*pgconn.PgError](cause); ok {
		column, message = failure.ColumnName, strings.TrimSuffix(failure.Message+": "+failure.Detail, ": ")
	} else if failure, ok := errors.AsType[*mysql.MySQLError](cause); ok {
		if message = failure.Message; failure.Number == sqldb.MySQLSubqueryError {
			message = "Duplicate entry: a row with another key has the same value in a unique index"
		}
		if match := mysqlColumn.FindStringSubmatch(message); match != nil {
			column = match[1]
		}
	}
	for name, place := range l.places {
		if l.columns[place].Name == column {
			field = name
		}
	}
	return field, l.db.Redact(stageName.ReplaceAllLiteralString(message, l.name.Table))
}
