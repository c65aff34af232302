package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/golang-sql/civil"
	mssql "github.com/microsoft/go-mssqldb"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// WallLayout is how every dialect reads and writes a time without a zone.
const WallLayout = "2006-01-02 15:04:05.999999999"

// Layout spells a time without a zone that is bound. But for the T, SQL Server
// reads a datetime as year, day and month in most languages other than US English.
func (d *Dialect) Layout() string {
	if d == SQLServer {
		return strings.Replace(WallLayout, " ", "T", 1)
	}
	return WallLayout
}

// Cell is a value as a database gave it. Numbers are digits.
type Cell struct {
	// Form is Text, Int, Float or Bytes, or Other for null. It may differ from the column's class.
	Form Class  `json:"form"`
	Data []byte `json:"data"`
}

// IsNull reports whether the cell is NULL.
func (c Cell) IsNull() bool { return c.Form == Other }

// Arg is the value to bind that equals the cell.
func (c Cell) Arg() any {
	switch c.Form {
	case Int:
		n, _ := strconv.ParseInt(string(c.Data), 10, 64) // written by Scan
		return n
	case Float:
		f, _ := strconv.ParseFloat(string(c.Data), 64)
		return f
	case Bytes:
		return append([]byte{}, c.Data...)
	}
	return string(c.Data)
}

// Arg is the value to bind for v. Whatever has no exact Go type goes as text.
func (d *Dialect) Arg(v record.Value) any {
	switch kind := v.Kind(); {
	case v.IsNull() && d == SQLServer: // nil is an nvarchar(1), to which ISNULL cuts its other argument
		return sql.NullString{}
	case v.IsNull():
		return nil
	case kind == record.KindBytes:
		return append([]byte{}, v.Str()...)
	case d == Postgres: // the server reads the text as the type that the statement calls for
	case kind == record.KindInt:
		return v.Int()
	case kind == record.KindFloat:
		return v.Float()
	case kind == record.KindBool:
		return v.Bool()
	case kind == record.KindTimestamp:
		return v.Time().Format(d.Layout())
	case kind == record.KindDate && d == SQLServer: // as text, it would be read by the login's language
		return civil.DateOf(v.Time())
	case v.IsNumber():
		if n, err := strconv.ParseInt(v.String(), 10, 64); err == nil {
			return n
		}
	}
	return v.String()
}

// Receiver takes a result: its columns once, and then each row. Cells are valid during the call.
type Receiver struct {
	Columns func([]*Column) error
	Row     func([]Cell) error
}

// Read runs a query that may not write, and streams its result.
func (db *DB) Read(ctx context.Context, s *Statement, to Receiver) error {
	if to.Columns == nil {
		to.Columns = func([]*Column) error { return nil }
	}
	err := db.read(ctx, db, s, to)
	if err != nil && ctx.Err() != nil {
		return ctx.Err() // each driver has its own words for it
	}
	if err != nil && db.classify(err) == readOnly {
		return pipeline.Permanent(err)
	}
	return err
}

func readRows(ctx context.Context, db *DB, s *Statement, to Receiver) error {
	tx, err := db.Conns.BeginTxx(ctx, &sql.TxOptions{ReadOnly: db.Dialect != SQLServer})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it wrote nothing
	// MySQL gives every digit of a FLOAT only to a prepared statement.
	prepared, err := tx.PreparexContext(ctx, s.String())
	if err != nil {
		return err
	}
	defer prepared.Close()
	rows, err := prepared.QueryxContext(ctx, s.Args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := resultColumns(db.Dialect, rows.Rows)
	if err == nil {
		err = to.Columns(columns)
	}
	cells, scanners := make([]Cell, len(columns)), make([]any, len(columns))
	for i, c := range columns {
		scanners[i] = &cellScanner{db.Dialect, c, &cells[i]}
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(scanners...); err == nil {
			err = to.Row(cells)
		}
	}
	if err != nil {
		return err
	}
	return rows.Err()
}

func resultColumns(d *Dialect, rows *sql.Rows) ([]*Column, error) {
	types, err := rows.ColumnTypes()
	columns := make([]*Column, len(types))
	for i, t := range types {
		c := &Column{Name: t.Name(), Type: strings.ToLower(t.DatabaseTypeName()), Scale: -1}
		switch d {
		case MySQL:
			c.Class = mysqlClass(c.Type)
		case SQLite:
			c.Class = sqliteClass(c.Type)
		default:
			c.Class = sqlServerClasses[c.Type]
		}
		if _, scale, ok := t.DecimalSize(); ok && c.Class == Decimal {
			c.Scale = int(scale)
		} else if c.Type == "unsigned bigint" {
			c.Scale = 0
		}
		columns[i] = c
	}
	return columns, err
}

type cellScanner struct {
	dialect *Dialect
	column  *Column
	cell    *Cell
}

func (s *cellScanner) Scan(value any) error {
	form, data := Text, s.cell.Data[:0]
	switch v := value.(type) {
	case nil:
		form = Other
	case int64:
		form, data = Int, strconv.AppendInt(data, v, 10)
	case uint64:
		data = strconv.AppendUint(data, v, 10)
	case float64:
		bits := 64
		if s.dialect == SQLServer && s.column.Type == "real" { // the driver widens it, which adds digits
			bits = 32
		}
		form, data = Float, strconv.AppendFloat(data, v, 'g', -1, bits)
	case float32:
		form, data = Float, strconv.AppendFloat(data, float64(v), 'g', -1, 32)
	case bool:
		if form, data = Int, append(data, '0'); v {
			data[0] = '1'
		}
	case string:
		data = append(data, v...)
	case time.Time:
		data = v.AppendFormat(data, sqlServerLayout(s.column))
	case []byte:
		if s.column.Type == "uniqueidentifier" && s.dialect == SQLServer {
			var id mssql.UniqueIdentifier
			if err := id.Scan(v); err != nil {
				return err
			}
			v = []byte(id.String())
		} else if s.dialect == SQLite || s.column.Class == Bytes || s.column.Class == Bits {
			form = Bytes
		}
		data = append(data, v...)
	default:
		return fmt.Errorf("the driver gave a %T", value)
	}
	*s.cell = Cell{form, data}
	return nil
}
