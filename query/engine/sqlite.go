package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/sqlc-dev/meyer/ast"

	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// MaxValueBytes bounds a value that a function builds, and a stored row.
	MaxValueBytes = 4 << 20
	// interpreterBytes is all the memory that one SQLite may take.
	interpreterBytes = 64 << 20
	// maxPatternBytes bounds a pattern of LIKE or GLOB, whose match cannot be interrupted.
	maxPatternBytes = 1 << 10
	keptStatements  = 64
	// An interpreter that is not used for interpreterIdle is closed, as is any past keptInterpreters.
	interpreterIdle  = 30 * time.Second
	keptInterpreters = 8
)

// call is an expression for SQLite, with a ? for each input. It is made of fixed
// text and the names of functions: SQLite never sees a user's statement, has no
// table, and opens no file.
type call struct {
	sql    string
	inputs []*node
}

// delegate makes the node of an expression that SQLite computes.
func (b *binder) delegate(at ast.Node, kind record.Kind, sql string, operands ...*node) *node {
	c := &call{sql, operands}
	if strings.HasPrefix(sql, "json") {
		c = jsonCall(sql, operands)
	}
	b.prepare(at, c.sql)
	n := &node{op: sql, kind: kind, operands: operands, call: c, volatile: strings.HasPrefix(sql, "random")}
	if n.volatile {
		n.op += strconv.Itoa(at.Pos())
	}
	n.eval = func(f *frame) record.Value {
		var room [4]record.Value
		values, before := room[:0], f.weight
		for _, input := range c.inputs {
			values = append(values, f.weigh(input.eval(f)))
		}
		f.weight = before
		return f.compute(c.sql, values...)
	}
	return b.finish(n)
}

// jsonCall nests the calls among its operands, since only within one statement
// does SQLite tell JSON from text. A decimal goes in as a number.
func jsonCall(sql string, operands []*node) *call {
	c, parts := &call{}, strings.Split(sql, "?")
	for i, o := range operands {
		switch c.sql += parts[i]; {
		case o.call != nil:
			c.sql, c.inputs = c.sql+"("+o.call.sql+")", append(c.inputs, o.call.inputs...)
		case o.kind == record.KindDecimal:
			c.sql, c.inputs = c.sql+"json(?)", append(c.inputs, o)
		default:
			c.sql, c.inputs = c.sql+"?", append(c.inputs, o)
		}
	}
	c.sql += parts[len(operands)]
	return c
}

// prepare refuses a call that SQLite does not have, or that is an aggregate.
func (b *binder) prepare(at ast.Node, sql string) {
	if at == nil {
		return
	}
	err := b.frame.withSQLite(func(in *interpreter) error {
		_, err := in.statement("SELECT 1 WHERE " + sql)
		return err
	})
	if err != nil {
		check(context.Cause(b.env.Context))
		name, _, _ := strings.Cut(sql, "(")
		if strings.Contains(err.Error(), "misuse of") {
			b.fail(at, "the aggregate %s is not supported: the aggregates are COUNT, SUM, TOTAL, AVG, MIN and MAX", name)
		}
		b.fail(at, "%v", err)
	}
}

// compute has SQLite evaluate an expression.
func (f *frame) compute(sql string, inputs ...record.Value) (v record.Value) {
	if f.Err() != nil {
		return record.Null()
	}
	if err := f.withSQLite(func(in *interpreter) (err error) {
		v, err = in.compute(sql, inputs)
		return err
	}); err != nil {
		return f.Fail(err)
	}
	return v
}

func (f *frame) withSQLite(use func(*interpreter) error) (err error) {
	defer func() {
		// The library panics when it runs out of memory, and is unusable afterwards.
		if cause := recover(); cause != nil {
			if f.sqlite != nil {
				f.sqlite.broken = true
			}
			err = fmt.Errorf("a function failed: %v", cause)
		}
	}()
	select {
	case f.runtime.calls <- struct{}{}:
	default:
		f.close() // An interpreter may hold megabytes, so a query that waits has none.
		f.runtime.calls <- struct{}{}
	}
	defer func() { <-f.runtime.calls }()
	if err := f.ctx.Err(); err != nil {
		return err
	}
	if f.sqlite == nil {
		if f.sqlite, err = f.runtime.interpreter(); err != nil {
			return err
		}
	}
	if err := use(f.sqlite); err != nil {
		return errors.New(strings.TrimPrefix(strings.TrimPrefix(err.Error(), "sqlite3: "), "SQL logic error: "))
	}
	return nil
}

func (f *frame) close() {
	if f.sqlite != nil {
		f.runtime.keep(f.sqlite)
		f.sqlite = nil
	}
}

// interpreter is an empty SQLite database in memory.
type interpreter struct {
	conn *sqlite3.Conn
	// statements holds them by their text, and computations by their expression.
	statements, computations map[string]*sqlite3.Stmt
	broken                   bool
	idle                     *time.Timer
}

func newInterpreter() (*interpreter, error) {
	conn, err := sqlite3.OpenContext(sqlite3.WithMaxMemory(context.Background(), interpreterBytes), ":memory:")
	if err != nil {
		return nil, fmt.Errorf("start SQLite: %w", err)
	}
	conn.Limit(sqlite3.LIMIT_LENGTH, MaxValueBytes)
	conn.Limit(sqlite3.LIMIT_LIKE_PATTERN_LENGTH, maxPatternBytes)
	return &interpreter{conn: conn, statements: map[string]*sqlite3.Stmt{}, computations: map[string]*sqlite3.Stmt{}}, nil
}

func (in *interpreter) statement(sql string) (stmt *sqlite3.Stmt, err error) {
	if stmt = in.statements[sql]; stmt == nil {
		if stmt, _, err = in.conn.Prepare(sql); err == nil {
			in.statements[sql] = stmt
		}
	}
	return stmt, err
}

func (in *interpreter) compute(sql string, inputs []record.Value) (v record.Value, err error) {
	stmt := in.computations[sql]
	if stmt == nil {
		if stmt, err = in.statement("SELECT " + sql); err != nil {
			return v, err
		}
		in.computations[sql] = stmt
	}
	for i, input := range inputs {
		if err := bindValue(stmt, i+1, input); err != nil {
			return v, err
		}
	}
	if stmt.Step() {
		v = resultOf(stmt)
	}
	if err := stmt.Err(); err != nil {
		_ = stmt.Reset() // It repeats the error.
		return v, err
	}
	if v.Kind() == record.KindFloat && math.IsInf(v.Float(), 0) {
		err = errors.New("the result is too large for a float")
	}
	return v, errors.Join(err, stmt.Reset())
}

// bindValue gives SQLite a decimal or a time as its text.
func bindValue(stmt *sqlite3.Stmt, parameter int, v record.Value) error {
	coefficient, scale, small := v.Small()
	switch {
	case v.IsNull():
		return stmt.BindNull(parameter)
	case small && scale == 0, v.Kind() == record.KindBool:
		return stmt.BindInt64(parameter, coefficient)
	case v.Kind() == record.KindFloat:
		return stmt.BindFloat(parameter, v.Float())
	case v.Kind() == record.KindBytes:
		return stmt.BindBlob(parameter, []byte(v.Str()))
	}
	return stmt.BindText(parameter, v.String())
}

func resultOf(stmt *sqlite3.Stmt) record.Value {
	switch stmt.ColumnType(0) {
	case sqlite3.INTEGER:
		return record.Int(stmt.ColumnInt64(0))
	case sqlite3.FLOAT:
		return record.Float(stmt.ColumnFloat(0))
	case sqlite3.TEXT:
		return record.String(strings.ToValidUTF8(stmt.ColumnText(0), "\uFFFD"))
	case sqlite3.BLOB:
		return record.Bytes(stmt.ColumnBlob(0, nil))
	}
	return record.Null()
}

func (in *interpreter) close() {
	defer func() { _ = recover() }() // A broken one may panic again.
	for _, stmt := range in.statements {
		_ = stmt.Close() // It only repeats the statement's last error.
	}
	_ = in.conn.Close() // Nothing is stored, so nothing can be lost.
}
