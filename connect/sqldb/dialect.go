// Package sqldb is what the SQL source and target share: URLs, connections,
// quoting, bound values, the catalog, and what a database's errors mean.
//
// It promises that a value never becomes SQL text, that no error shows a secret,
// that every connection obeys the node's deny list, and that a confined pipeline
// reaches no file outside the files root.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// Dialect is one kind of database. Compare it with the variables of this package.
type Dialect struct {
	Name string
	// MaxParams is how many values one statement may bind.
	MaxParams int

	openQuote, closeQuote string
	placeholder           string // followed by the value's number, unless it is "?"

	open     func(*address, dialFunc) (*sql.DB, error)
	read     func(context.Context, *DB, *Statement, Receiver) error
	describe func(context.Context, *DB, Name) (*Table, error)
	classify func(error) class
}

// The dialects. MySQL stands for MariaDB too.
var Postgres, MySQL, SQLite, SQLServer = new(Dialect), new(Dialect), new(Dialect), new(Dialect)

// The functions refer back to the variables, which rules out plain initialisers.
func init() {
	*Postgres = Dialect{"PostgreSQL", 65535, `"`, `"`, "$", openPostgres, readPostgres, describePostgres, classifyPostgres}
	*MySQL = Dialect{"MySQL", 65535, "`", "`", "?", openMySQL, readRows, describeMySQL, classifyMySQL}
	*SQLite = Dialect{"SQLite", 32766, "`", "`", "?", openSQLite, readRows, describeSQLite, classifySQLite}
	*SQLServer = Dialect{"SQL Server", 2098, "[", "]", "@p", openSQLServer, readRows, describeSQLServer, classifySQLServer}
}

// DialectOf tells the dialect from the start of a URL.
func DialectOf(address string) (*Dialect, error) {
	switch scheme, _, _ := strings.Cut(address, ":"); strings.ToLower(scheme) {
	case "postgres", "postgresql":
		return Postgres, nil
	case "mysql", "mariadb":
		return MySQL, nil
	case "sqlite":
		return SQLite, nil
	case "sqlserver":
		return SQLServer, nil
	}
	return nil, errors.New("a database URL is postgres://..., mysql://..., sqlserver://... or sqlite:PATH")
}

// Quote spells a name so that it is taken exactly as it is.
func (d *Dialect) Quote(name string) string {
	return d.openQuote + strings.ReplaceAll(name, d.closeQuote, d.closeQuote+d.closeQuote) + d.closeQuote
}

// List spells the names of columns, with commas between them.
func (d *Dialect) List(columns []*Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = d.Quote(c.Name)
	}
	return strings.Join(names, ", ")
}

// Table spells a table's name.
func (d *Dialect) Table(n Name) string {
	if n.Schema == "" {
		return d.Quote(n.Table)
	}
	return d.Quote(n.Schema) + "." + d.Quote(n.Table)
}

// Statement is SQL text and the values bound to it.
type Statement struct {
	Dialect *Dialect
	Args    []any
	text    strings.Builder
}

// SQL starts a statement.
func (d *Dialect) SQL(text ...string) *Statement { return (&Statement{Dialect: d}).Add(text...) }

// Add appends SQL text.
func (s *Statement) Add(text ...string) *Statement {
	for _, piece := range text {
		s.text.WriteString(piece)
	}
	return s
}

// Bind appends a placeholder for a value.
func (s *Statement) Bind(value any) *Statement {
	s.Args = append(s.Args, value)
	if s.Add(s.Dialect.placeholder); s.Dialect.placeholder != "?" {
		s.Add(strconv.Itoa(len(s.Args)))
	}
	return s
}

// Operand binds a value that is compared with a column. Left to itself, MySQL
// compares digits with a decimal as floats, and SQL Server widens a datetime inexactly.
func (s *Statement) Operand(c *Column, value any) *Statement {
	var cast string
	switch {
	case s.Dialect == MySQL && c.Class == Decimal && c.Scale >= 0:
		cast = fmt.Sprintf("DECIMAL(65,%d)", c.Scale)
	case s.Dialect == SQLServer && (c.Type == "datetime" || c.Type == "smalldatetime"):
		return s.Add("CAST(CAST(").Bind(value).Add(" AS datetime2) AS ", c.Type, ")")
	case s.Dialect == SQLServer && (c.Type == "varchar" || c.Type == "char"):
		cast = "varchar(8000)" // an nvarchar may sort differently, and defeats the index
		if c.Collation != "" { // the database's own code page may lack the column's letters
			return s.Add("CAST(").Bind(value).Add(" COLLATE ", c.Collation, " AS ", cast, ")")
		}
	case s.Dialect == SQLServer && c.Type == "real":
		cast = c.Type
	default:
		return s.Bind(value)
	}
	return s.Add("CAST(").Bind(value).Add(" AS ", cast, ")")
}

func (s *Statement) String() string { return s.text.String() }

// withQuery returns u with other parameters. Spaces are spelt so that every driver reads them.
func withQuery(u url.URL, query url.Values) string {
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return u.String()
}
