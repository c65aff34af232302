package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline/record"
)

// MySQL's bounds: the digits and places of a decimal, and the characters of an index.
const (
	mysqlDigits   = 65
	mysqlScale    = 30
	mysqlKeyChars = 768
)

// typeNames are the types of created columns. In SQLite, a name with TEXT in it keeps every digit.
var typeNames = map[*sqldb.Dialect]map[sqldb.Class]string{
	sqldb.Postgres: {
		sqldb.Text: "text", sqldb.Int: "bigint", sqldb.Decimal: "numeric", sqldb.Any: "numeric", sqldb.Float: "double precision",
		sqldb.Bool: "boolean", sqldb.Date: "date", sqldb.Wall: "timestamp", sqldb.Instant: "timestamptz", sqldb.Bytes: "bytea", sqldb.JSON: "jsonb",
	},
	sqldb.MySQL: {
		sqldb.Text: "longtext", sqldb.Int: "bigint", sqldb.Float: "double",
		sqldb.Bool: "boolean", sqldb.Date: "date", sqldb.Wall: "datetime(6)", sqldb.Instant: "datetime(6)", sqldb.Bytes: "longblob", sqldb.JSON: "json",
	},
	sqldb.SQLite: {
		sqldb.Text: "TEXT", sqldb.Int: "INTEGER", sqldb.Decimal: "DECIMAL_TEXT", sqldb.Any: "", sqldb.Float: "REAL",
		sqldb.Bool: "BOOLEAN", sqldb.Date: "DATE", sqldb.Wall: "DATETIME", sqldb.Instant: "TIMESTAMPTZ", sqldb.Bytes: "BLOB", sqldb.JSON: "JSON_TEXT",
	},
}

// kindClasses gives JSON numbers the class Any: a whole one may be followed by a fraction.
var kindClasses = map[record.Kind]sqldb.Class{
	record.KindText: sqldb.Text, record.KindString: sqldb.Text, record.KindNumber: sqldb.Any, record.KindInt: sqldb.Int,
	record.KindDecimal: sqldb.Decimal, record.KindFloat: sqldb.Float, record.KindBool: sqldb.Bool, record.KindDate: sqldb.Date,
	record.KindTimestamp: sqldb.Instant, record.KindBytes: sqldb.Bytes, record.KindJSON: sqldb.JSON,
}

// widenings list classes so that each holds the values of those before it.
var widenings = [][]sqldb.Class{{sqldb.Int, sqldb.Float, sqldb.Any, sqldb.Decimal}, {sqldb.Date, sqldb.Wall, sqldb.Instant}}

func tableOptions(d *sqldb.Dialect) string {
	if d == sqldb.MySQL {
		return " ENGINE = InnoDB DEFAULT CHARACTER SET = utf8mb4"
	}
	return ""
}

// wider returns a class that holds the values of both. Other stands for none yet.
func wider(a, b sqldb.Class) sqldb.Class {
	switch {
	case a == b || b == sqldb.Other:
		return a
	case a == sqldb.Other:
		return b
	case a == sqldb.JSON || b == sqldb.JSON:
		return sqldb.JSON
	}
	for _, order := range widenings {
		if i, j := slices.Index(order, a), slices.Index(order, b); i >= 0 && j >= 0 {
			return order[max(i, j)]
		}
	}
	return sqldb.Text
}

// classOf chooses the class of a new column from its values, or else from the schema.
func (d *destination) classOf(b *batch, field string) sqldb.Class {
	class, special := sqldb.Other, false
	for v := range b.values(field) {
		switch {
		case v.Zoneless():
			class = wider(class, sqldb.Wall)
		case class != sqldb.Text && d.db.Dialect == sqldb.Postgres && v.Kind() == record.KindString && sqldb.IsSpecial(v.Str()):
			special = true
		default:
			class = wider(class, kindClasses[v.Declared()])
		}
	}
	for _, f := range d.env.Fields {
		for kind, declared := range kindClasses {
			if class == sqldb.Other && f.Name == field && f.Type == kind.String() {
				class = declared
			}
		}
	}
	switch {
	case class == sqldb.Text && field == d.stampField() && d.db.Dialect != sqldb.SQLite:
		return orderedClass(b, field)
	case class == sqldb.Other && field == d.NewestBy:
		return sqldb.Instant
	case class == sqldb.Other, special && (class == sqldb.Int || class == sqldb.Bool || class == sqldb.Bytes):
		return sqldb.Text
	}
	return class
}

// orderedClass finds a class in which text that decides which row is newer sorts as it should.
func orderedClass(b *batch, field string) sqldb.Class {
	for _, kind := range []record.Kind{record.KindDecimal, record.KindTimestamp} {
		fits, convert := true, record.TypeOf(kind)
		for v := range b.values(field) {
			if _, err := convert.Convert(v); err != nil {
				fits = false
				break
			}
		}
		if fits {
			return kindClasses[kind]
		}
	}
	return sqldb.Text
}

// columnType chooses the type of a new column.
func (d *destination) columnType(ctx context.Context, b *batch, field string) (string, error) {
	class := d.classOf(b, field)
	if d.db.Dialect != sqldb.MySQL {
		return typeNames[d.db.Dialect][class], nil
	}
	if class == sqldb.Decimal || class == sqldb.Any {
		if whole, scale := digitsOf(b, field); scale <= mysqlScale && whole+scale <= mysqlDigits {
			return fmt.Sprintf("decimal(%d,%d)", mysqlDigits, scale), nil
		}
		class = sqldb.Text
	}
	identifying := slices.Concat(d.Key, d.ReplaceBy)
	if !slices.Contains(identifying, field) || class != sqldb.Text && class != sqldb.Bytes {
		return typeNames[sqldb.MySQL][class], nil
	}
	const roomForOthers = 8 // characters, of four bytes, for a column of any other type
	length := mysqlKeyChars/max(len(d.Key), len(d.ReplaceBy)) - roomForOthers
	if class == sqldb.Bytes {
		return fmt.Sprintf("varbinary(%d)", length), nil
	}
	// By default, keys that differ in case, accents or trailing spaces would be one row.
	var collation string
	err := d.db.Conns.GetContext(ctx, &collation, `SELECT coalesce(max(collation_name), 'utf8mb4_bin') FROM information_schema.collations
		WHERE collation_name IN ('utf8mb4_nopad_bin', 'utf8mb4_0900_bin')`)
	return fmt.Sprintf("varchar(%d) COLLATE %s", length, collation), err
}

// digitsOf returns the most digits that a field's numbers have before and after the point.
func digitsOf(b *batch, field string) (whole, scale int) {
	decimal := record.TypeOf(record.KindDecimal)
	for v := range b.values(field) {
		if v, err := decimal.Convert(v); err == nil && !v.IsNull() {
			before, after, _ := strings.Cut(strings.TrimPrefix(v.String(), "-"), ".")
			if len(after) > mysqlScale {
				after = strings.TrimRight(after, "0")
			}
			whole, scale = max(whole, len(before)), max(scale, len(after))
		}
	}
	return whole, scale
}
