package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"strings"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"

	"github.com/gridnode/gridnode/pipeline/record"
)

// SQLiteOlder names a function of two values that is true if the first comes before the second.
// SQLite keeps times and exact numbers as text, in spellings that do not sort by themselves.
const SQLiteOlder = "gridnode_older"

func openSQLite(a *address, _ dialFunc) (*sql.DB, error) {
	name := strings.TrimPrefix(a.text[len("sqlite:"):], "//")
	if name == "" || name == ":memory:" || strings.Contains(name, "?") {
		return nil, errors.New("a SQLite URL is sqlite: and the path of a file, with no parameters")
	}
	path, err := a.localPath(name, a.access == Write)
	if err != nil {
		return nil, err
	}
	// A time layout that matches nothing keeps the driver from respelling text.
	query := url.Values{"mode": {"ro"}, "_timefmt": {"\x01"}}
	if a.access == Write {
		query.Set("mode", "rwc")
	}
	return driver.Open(withQuery(url.URL{Scheme: "file", Path: path}, query), func(c *sqlite3.Conn) error {
		c.Limit(sqlite3.LIMIT_ATTACHED, 0) // a query must not reach other files
		return c.CreateFunction(SQLiteOlder, 2, sqlite3.DETERMINISTIC, func(ctx sqlite3.Context, args ...sqlite3.Value) {
			known := args[0].Type() != sqlite3.NULL && args[1].Type() != sqlite3.NULL
			ctx.ResultBool(known && Older(record.String(args[0].Text()), record.String(args[1].Text())))
		})
	})
}

// Older compares two values as numbers if both are, else as times if both are, else as text. A null is never older or newer.
func Older(a, b record.Value) bool {
	if a.IsNull() || b.IsNull() {
		return false
	}
	if !a.IsTime() {
		if x, err := record.ParseDecimal(a.String()); err == nil {
			if y, err := record.ParseDecimal(b.String()); err == nil {
				return x.Big().Cmp(y.Big()) < 0
			}
		}
	}
	timestamp := record.TypeOf(record.KindTimestamp)
	if x, err := timestamp.Convert(a); err == nil {
		if y, err := timestamp.Convert(b); err == nil {
			return x.Time().Before(y.Time())
		}
	}
	return a.String() < b.String()
}

// sqliteClass follows the names that people declare, and then SQLite's rules of affinity.
func sqliteClass(declared string) Class {
	has := func(part string) bool { return strings.Contains(declared, part) }
	switch {
	case has("bool"):
		return Bool
	case has("timestamptz"):
		return Instant
	case has("timestamp") || has("datetime"):
		return Wall
	case declared == "date":
		return Date
	case has("json"):
		return JSON
	case has("decimal") || has("numeric"):
		return Decimal
	case has("int"):
		return Int
	case has("char") || has("clob") || has("text"):
		return Text
	case has("blob"):
		return Bytes
	case has("real") || has("float") || has("double"):
		return Float
	}
	return Any
}

func describeSQLite(ctx context.Context, db *DB, name Name) (*Table, error) {
	// A lone INTEGER key is the row's number, and is never null.
	rows, err := db.Conns.QueryContext(ctx, `SELECT name, lower(type), "notnull" OR numbered, dflt_value IS NOT NULL OR numbered, hidden > 0
		FROM (SELECT *, pk = 1 AND lower(type) = 'integer' AND max(pk) OVER () = 1 AS numbered FROM pragma_table_xinfo(?)) ORDER BY cid`, name.Table)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	t := &Table{Name: name}
	for rows.Next() {
		c := &Column{Scale: -1}
		if err := rows.Scan(&c.Name, &c.Type, &c.NotNull, &c.Default, &c.Generated); err != nil {
			return nil, err
		}
		c.Class = sqliteClass(c.Type)
		t.Columns = append(t.Columns, c)
	}
	if err := rows.Err(); err != nil || t.Columns == nil {
		return t, err
	}
	return t, t.readKeys(ctx, db, `SELECT key_name, is_primary, name FROM (
			SELECT '' AS key_name, 1 AS is_primary, name, pk AS place FROM pragma_table_xinfo(?) WHERE pk > 0
			UNION ALL
			SELECT i.name, 0, coalesce(c.name, ''), c.seqno FROM pragma_index_list(?) i, pragma_index_info(i.name) c
			WHERE i."unique" AND NOT i.partial AND i.origin <> 'pk'
		) ORDER BY key_name, place`, name.Table, name.Table)
}

func classifySQLite(err error) class {
	code, _ := errors.AsType[sqlite3.ErrorCode](err)
	switch code {
	case sqlite3.CONSTRAINT, sqlite3.MISMATCH, sqlite3.TOOBIG:
		return refusal
	case sqlite3.ERROR, sqlite3.NOTADB, sqlite3.CORRUPT, sqlite3.CANTOPEN, sqlite3.READONLY, sqlite3.PERM:
		return permanent
	}
	return passing
}
