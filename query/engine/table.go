// Package engine plans and runs SQL, in SQLite's dialect, over partitioned rows.
// It knows nothing of nodes: a plan has a part that runs over any set of
// partitions, and a part that makes the result of their merged answers.
//
// It promises the result that one database would give, or a refusal that names
// the shape. Operators, joins, aggregates and sorting are its own, since they must
// keep decimals exact and merge across partitions; SQLite computes the functions.
package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/partition"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/value"
)

// MaxKeyBytes bounds the key of a row.
const MaxKeyBytes = 2 << 10

// Table is the definition of a table. It is stored as JSON.
type Table struct {
	// ID tells a table from an earlier one of its name.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Version grows when columns are added or widened. They never go or move.
	Version     int      `json:"version"`
	Columns     []Column `json:"columns"`
	Key         []int    `json:"key,omitzero"`
	PartitionBy []int    `json:"partition_by,omitzero"`
	Global      bool     `json:"global,omitzero"`

	// Placement is set for a read-only table. Two of the same placement keep
	// equal values of PartitionBy in one partition, which Place finds.
	Placement string                        `json:"-"`
	Place     func(code string) (int, bool) `json:"-"`
}

// Column is a column of a table.
type Column struct {
	Name string `json:"name"`
	// Kind is absent while a column that nobody declared has held only nulls.
	Kind record.Kind `json:"kind"`
	// Inferred is set if the kind comes from the values.
	Inferred bool `json:"inferred,omitzero"`
}

// Index finds a column whatever its case, or returns -1.
func (t *Table) Index(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Names returns the names of columns.
func (t *Table) Names(columns []int) (names []string) {
	for _, i := range columns {
		names = append(names, t.Columns[i].Name)
	}
	return names
}

// HomeCode is the partition code of a table's definition, and of a global table's rows.
func HomeCode(name string) string { return "table/" + strings.ToLower(name) }

// PartitionOf returns where a row belongs. It is -1 if any partition will do.
func (t *Table) PartitionOf(row []record.Value, partitions int) int {
	switch {
	case t.Global:
		return partition.Of(HomeCode(t.Name), partitions)
	case len(t.PartitionBy) == 0:
		return -1
	}
	code := make([]byte, 0, 64)
	for i, column := range t.PartitionBy {
		if i > 0 {
			code = append(code, 0)
		}
		code = value.AppendCode(code, row[column])
	}
	if t.Place == nil {
		return partition.Of(record.View(code), partitions)
	}
	if p, ok := t.Place(string(code)); ok && p < partitions {
		return p
	}
	return 0 // No row has such a value.
}

// ColumnError is a value that its column cannot take.
type ColumnError struct {
	Column string
	Err    error
}

func (e *ColumnError) Error() string { return fmt.Sprintf("column %s: %v", e.Column, e.Err) }
func (e *ColumnError) Unwrap() error { return grid.ErrInvalid }

// AppendKey appends the key of a row of a table that has one.
func (t *Table) AppendKey(dst []byte, row []record.Value) ([]byte, error) {
	start := len(dst)
	for _, i := range t.Key {
		if row[i].IsNull() {
			return dst[:start], &ColumnError{t.Columns[i].Name, Invalid("it is part of the key, so it cannot be null")}
		}
		if dst = value.AppendKey(dst, row[i]); len(dst)-start > MaxKeyBytes {
			return dst[:start], &ColumnError{t.Columns[i].Name, Invalid("a key may have %d bytes at most", MaxKeyBytes)}
		}
	}
	return dst, nil
}

// Fit converts a value to the column's type. It never rounds.
func (c *Column) Fit(v record.Value) (_ record.Value, err error) {
	switch {
	case v.Kind() == c.Kind && c.Kind != record.KindAbsent:
		return v, nil
	case v.IsNull():
		return record.Null(), nil
	case c.Kind == record.KindAbsent:
		err = Invalid("it has no type yet: give it one with PUT /v1/tables")
	case c.Kind == record.KindString && v.IsString():
		return record.String(v.Str()), nil
	default:
		t := record.TypeOf(c.Kind)
		if v, err = t.Convert(v); err == nil {
			v, err = Plain(v)
		}
	}
	if err != nil {
		return v, &ColumnError{c.Name, err}
	}
	return v, nil
}

// Read returns a stored value as the column has it now.
func (c *Column) Read(v record.Value) record.Value {
	if c.Kind == record.KindDecimal && v.Kind() == record.KindInt {
		return record.Decimal(v.Int(), 0)
	}
	return v
}

// Plain gives a type to what a source read without one: a cell is a string, and a JSON number an int or a decimal.
func Plain(v record.Value) (record.Value, error) {
	switch v.Kind() {
	case record.KindText:
		return record.String(v.Str()), nil
	case record.KindNumber:
		return parseNumber(v.Str())
	}
	return v, nil
}

func parseNumber(text string) (record.Value, error) {
	v, err := record.ParseDecimal(text)
	if err != nil || strings.ContainsAny(text, ".eE") {
		return v, err
	}
	whole := record.TypeOf(record.KindInt)
	if n, err := whole.Convert(v); err == nil {
		return n, nil
	}
	return v, nil
}

// refusal matches one of the grid's errors, and has only its own text.
type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

// Refuse returns an error that matches kind.
func Refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

// Invalid returns an error that matches grid.ErrInvalid.
func Invalid(format string, args ...any) error { return Refuse(grid.ErrInvalid, format, args...) }
