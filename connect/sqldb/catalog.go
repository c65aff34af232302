package sqldb

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline"
)

// Class is what a column holds, whatever its database calls that.
type Class uint8

// The classes. Any is a SQLite column without a type, and Other one whose values are known only as text.
const (
	Other Class = iota
	Any
	Text
	Int
	Decimal
	Float
	Bool
	Date
	Wall    // a timestamp without a zone
	Instant // a timestamp with one
	Bytes
	Bits
	JSON
)

// Column is a column of a table or of a result.
type Column struct {
	Name  string
	Type  string // in the database's words
	Class Class  // of the elements, if it is an array
	Array bool
	Scale int // of a decimal; -1 if it has no fixed one

	// These are known for a table only.
	NotNull   bool
	Default   bool
	Generated bool
	Collation string // on SQL Server
}

// Table is what the catalog says of a table or view.
type Table struct {
	Name    Name
	Columns []*Column
	// Primary is the primary key, and Unique lists it with the other keys that no two rows share.
	Primary []*Column
	Unique  [][]*Column
	// Ruled marks a PostgreSQL view, or a table with rules or row security. COPY refuses or bypasses those.
	Ruled bool
}

// Describe returns nil if there is no such table.
func (db *DB) Describe(ctx context.Context, name Name) (*Table, error) {
	table, err := db.describe(ctx, db, name)
	if err != nil {
		return nil, fmt.Errorf("look up the table %s: %w", name, err)
	}
	if len(table.Columns) == 0 {
		return nil, nil
	}
	return table, nil
}

// IsUnique reports whether a key is made of exactly these columns, in any order.
func (t *Table) IsUnique(columns []*Column) bool {
	return slices.ContainsFunc(t.Unique, func(key []*Column) bool {
		return len(key) == len(columns) && !slices.ContainsFunc(key, func(c *Column) bool { return !slices.Contains(columns, c) })
	})
}

// keyPart is one column of a unique index. Name is empty for an expression or a prefix.
type keyPart struct {
	Index   string `db:"key_name"`
	Primary bool   `db:"is_primary"`
	Name    string `db:"name"`
}

// readKeys runs a query that gives keyParts, index by index.
func (t *Table) readKeys(ctx context.Context, db *DB, query string, args ...any) error {
	var parts []keyPart
	if err := db.Conns.SelectContext(ctx, &parts, query, args...); err != nil {
		return err
	}
	for i, part := range parts {
		if i == 0 || part.Index != parts[i-1].Index {
			t.Unique = append(t.Unique, nil)
		}
		key := &t.Unique[len(t.Unique)-1]
		if *key = append(*key, Find(t.Columns, part.Name)); part.Primary {
			t.Primary = *key
		}
	}
	if slices.Contains(t.Primary, nil) {
		t.Primary = nil
	}
	return nil
}

// Find returns the column of that name, else the only one that differs from it in case, else nil.
func Find(columns []*Column, name string) *Column {
	var found *Column
	alike := 0
	for _, c := range columns {
		if c.Name == name {
			return c
		}
		if strings.EqualFold(c.Name, name) {
			found, alike = c, alike+1
		}
	}
	if alike > 1 {
		return nil
	}
	return found
}

// Names lists the names of columns.
func Names(columns []*Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// Name names a table. Schema may be empty.
type Name struct{ Schema, Table string }

func (n Name) String() string { return strings.TrimPrefix(n.Schema+"."+n.Table, ".") }

var namePattern = regexp.MustCompile(`^(?:("[^"\x00]+"|[^".\x00]+)\.)?("[^"\x00]+"|[^".\x00]+)$`)

// ParseName reads `orders`, `shop.orders` or `shop."v1.orders"`.
func ParseName(text string) (Name, error) {
	match := namePattern.FindStringSubmatch(text)
	if match == nil {
		return Name{}, fmt.Errorf("%q is not TABLE or SCHEMA.TABLE; put a name that holds a dot in double quotes", text)
	}
	return Name{strings.Trim(match[1], `"`), strings.Trim(match[2], `"`)}, nil
}

// CheckName refuses a table's name that is wrong whatever its references hold.
func CheckName(t pipeline.Template) error {
	if t.Uses("secrets") {
		return errors.New("a table's name is shown in errors, so it cannot hold a secret")
	}
	if text, ok := t.Literal(); ok {
		_, err := ParseName(text)
		return err
	}
	return nil
}

// ResolveName fills in a table's name. A value stays within one part of it.
func ResolveName(env pipeline.Env, t pipeline.Template) (Name, error) {
	text, err := t.Expand(env, func(value string) (string, error) {
		if strings.ContainsAny(value, `."`) {
			return "", errors.New(`a value in a table's name cannot hold . or "`)
		}
		return value, nil
	})
	if err != nil {
		return Name{}, err
	}
	name, err := ParseName(text)
	return name, pipeline.Permanent(err)
}
