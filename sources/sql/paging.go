package sql

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
)

// span is a range of keys without nulls. An end that is nil is open. Only the
// database compares keys, since it alone knows their collation.
type span struct {
	After []sqldb.Cell `json:"after,omitempty"`
	UpTo  []sqldb.Cell `json:"up_to,omitempty"`
}

// position is what is left to read: the span and, if its end is open, the rows with a null in their key.
type position struct {
	span
	Key   string `json:"key,omitempty"`
	Nulls bool   `json:"nulls,omitempty"` // only those rows are left
	Done  int64  `json:"done,omitempty"`
}

func (p position) cursor() pipeline.Cursor {
	data, _ := json.Marshal(p) // it holds nothing that JSON cannot
	return data
}

// terms spells the key's columns so that they sort as they compare, and come back exactly.
func (r *relation) terms() (terms []string, plain bool) {
	plain = true
	for _, c := range r.key {
		term := r.db.Quote(c.Name)
		switch {
		case r.db.Dialect == sqldb.MySQL && (c.Type == "enum" || c.Type == "set" || c.Type == "bit"):
			term, plain = "("+term+" + 0)", false
		case r.db.Dialect == sqldb.MySQL && c.Type == "float":
			term, plain = "("+term+" + 0e0)", false
		}
		terms = append(terms, term)
	}
	return terms, plain
}

// selectRows appends a SELECT of at most limit rows, or of all if that is 0. rest continues its WHERE.
func (r *relation) selectRows(s *sqldb.Statement, list string, limit int, rest func()) {
	top := limit > 0 && r.db.Dialect == sqldb.SQLServer
	if s.Add("SELECT "); top {
		s.Add("TOP (", strconv.Itoa(limit), ") ")
	}
	r.addFrom(s.Add(list, " FROM ")).Add(" WHERE 1 = 1")
	r.addWindow(s)
	if rest(); limit > 0 && !top {
		s.Add(" LIMIT ", strconv.Itoa(limit))
	}
}

// selectSpan appends a SELECT of the rows of a span, in the order of their keys.
func (r *relation) selectSpan(s *sqldb.Statement, list string, within span, limit int) *sqldb.Statement {
	terms, _ := r.terms()
	r.selectRows(s, list, limit, func() {
		for _, term := range terms {
			if r.nullable {
				s.Add(" AND ", term, " IS NOT NULL")
			}
		}
		r.addComparison(s, terms, ">", ">", within.After)
		r.addComparison(s, terms, "<", "<=", within.UpTo)
		s.Add(" ORDER BY ", strings.Join(terms, ", "))
	})
	return s
}

// addComparison compares the key with cells: by strict on a column that differs, and by last on the last one.
func (r *relation) addComparison(s *sqldb.Statement, terms []string, strict, last string, cells []sqldb.Cell) {
	if cells == nil {
		return
	}
	operand := func(i int) *sqldb.Statement { return s.Operand(r.key[i], cells[i].Arg()) }
	if d := r.db.Dialect; d == sqldb.Postgres || d == sqldb.SQLite {
		s.Add(" AND (", strings.Join(terms, ", "), ") ", last, " (")
		for i := range terms {
			if operand(i); i < len(terms)-1 {
				s.Add(", ")
			}
		}
		s.Add(")")
		return
	}
	// The others lack comparisons of rows, or use no index for them.
	final := len(terms) - 1
	for i, term := range terms[:final] {
		s.Add(" AND ", term, " ", strict, "= ")
		operand(i).Add(" AND (", term, " ", strict, " ")
		operand(i).Add(" OR 1 = 1")
	}
	s.Add(" AND ", terms[final], " ", last, " ")
	operand(final).Add(strings.Repeat(")", final))
}

// selectUnordered selects all rows or, given a key, those with a null in it.
func (r *relation) selectUnordered() *sqldb.Statement {
	s := r.db.SQL()
	if r.columns == nil {
		return s.AddQuery(r.query, r.args)
	}
	r.selectRows(s, "*", 0, func() {
		if terms, _ := r.terms(); len(terms) > 0 {
			s.Add(" AND (", strings.Join(terms, " IS NULL OR "), " IS NULL)")
		}
	})
	return s
}

// boundary returns the key of the nth row of a span, or nil if it has no more than n-1 rows.
func (r *relation) boundary(ctx context.Context, within span, n int) ([]sqldb.Cell, error) {
	terms, _ := r.terms()
	// Only the keys travel, which an index gives without the rows.
	rows := 0
	var last []sqldb.Cell
	err := r.db.Read(ctx, r.selectSpan(r.db.SQL(), strings.Join(terms, ", "), within, n), sqldb.Receiver{Row: func(cells []sqldb.Cell) error {
		if rows++; rows == n {
			last = cloneCells(cells)
		}
		return nil
	}})
	return last, err
}

func (r *relation) count(ctx context.Context) (int, error) {
	s, count := r.db.SQL(), "COUNT(*)"
	if r.db.Dialect == sqldb.SQLServer {
		count = "COUNT_BIG(*)"
	}
	r.selectRows(s, count, 0, func() {})
	cells, err := r.lastRow(ctx, s)
	if err != nil {
		return 0, fmt.Errorf("count the rows: %w", err)
	}
	return strconv.Atoi(string(cells[0].Data))
}

func (r *relation) lastRow(ctx context.Context, s *sqldb.Statement) (last []sqldb.Cell, err error) {
	err = r.db.Read(ctx, s, sqldb.Receiver{Row: func(cells []sqldb.Cell) error {
		last = cloneCells(cells)
		return nil
	}})
	return last, err
}

func cloneCells(cells []sqldb.Cell) []sqldb.Cell {
	cells = slices.Clone(cells)
	for i := range cells {
		cells[i].Data = slices.Clone(cells[i].Data)
	}
	return cells
}
