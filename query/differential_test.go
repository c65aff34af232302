package query_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query"
	"github.com/gridnode/gridnode/query/engine"
	"github.com/gridnode/gridnode/query/value"
)

var (
	seed    = flag.Uint64("seed", 1, "of the generated tables and queries")
	queries = flag.Int("queries", 3000, "how many to generate for each cluster")
)

func TestGeneratedQueriesMatchSQLite(t *testing.T) {
	t.Run("one node", func(t *testing.T) { differ(t, 1, query.Config{}) })
	// So little memory sends sorts to the disk, and so small a fan-out makes a tree of three nodes.
	t.Run("three nodes", func(t *testing.T) {
		differ(t, 3, query.Config{FanOut: 2, Limits: engine.Limits{SortMemory: 2 << 10, Processors: 2}})
	})
}

func differ(t *testing.T, nodes int, cfg query.Config) {
	c, g := start(t, nodes, cfg), &generator{Rand: rand.New(rand.NewPCG(*seed, uint64(nodes)))}
	reference, err := sqlite3.Open(":memory:")
	must(t, err)
	defer reference.Close()
	write := func(sql string) {
		before := reference.TotalChanges()
		wantErr := reference.Exec("BEGIN; " + sql + "; COMMIT")
		got, err := c.try(g.IntN(nodes), query.Request{SQL: sql})
		switch {
		case errors.Is(wantErr, sqlite3.CONSTRAINT) && errors.Is(err, grid.ErrState):
			must(t, reference.Exec("ROLLBACK"))
		case err != nil || wantErr != nil || got.Changed != reference.TotalChanges()-before:
			t.Fatalf("seed %d: %s\nchanged %d, %v; SQLite changed %d, %v", *seed, sql, got.Changed, err, reference.TotalChanges()-before, wantErr)
		}
	}
	for _, s := range shapes {
		createInBoth(c, reference, s)
		for range s.rows {
			write(g.insert(s))
		}
	}

	refused, filled, wrong := 0, 0, 0
	for i := range *queries {
		if i%20 == 0 {
			write(g.transaction())
			write(g.insert(shapes[6]))
		}
		sql, ordered := g.query()
		want := askSQLite(t, reference, sql)
		got, err := c.try(i%nodes, query.Request{SQL: sql})
		switch {
		case !g.distributable && errors.Is(err, grid.ErrInvalid) && strings.Contains(err.Error(), "partitioned table"):
			refused++
		case err != nil || !sameResult(got.rows, want.rows, ordered):
			t.Errorf("seed %d: %s\n got %.600s (%v)\nwant %.600s", *seed, sql, got, err, want)
			if wrong++; wrong == 5 {
				t.FailNow()
			}
		case len(want.rows) > 1:
			filled++
		}
	}
	t.Logf("of %d queries, %d were refused and %d gave several rows", *queries, refused, filled)
	if refused > *queries/3 || filled < *queries/5 {
		t.Error("too few queries were put to the test")
	}
}

func createInBoth(c *cluster, reference *sqlite3.Conn, s shape) {
	var ours, theirs []string
	for name := range strings.FieldsSeq(s.columns) {
		ours = append(ours, name+" "+map[byte]string{'i': "int", 'f': "float", 'd': "decimal", 's': "string"}[name[0]])
		theirs = append(theirs, name+" "+map[byte]string{'i': "INT", 'f': "REAL", 'd': "REAL", 's': "TEXT"}[name[0]])
	}
	if s.key != "" {
		theirs = append(theirs, "PRIMARY KEY ("+strings.ReplaceAll(s.key, " ", ", ")+")")
	}
	c.create(s.name, strings.Join(ours, ", "), s.key, s.partitionBy)
	must(c.t, reference.Exec(fmt.Sprintf("CREATE TABLE %s (%s)", s.name, strings.Join(theirs, ", "))))
}

func askSQLite(t *testing.T, conn *sqlite3.Conn, sql string) *answer {
	stmt, _, err := conn.Prepare(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	defer stmt.Close()
	a := &answer{}
	for stmt.Step() {
		row := make([]record.Value, stmt.ColumnCount())
		for i := range row {
			switch stmt.ColumnType(i) {
			case sqlite3.INTEGER, sqlite3.FLOAT:
				row[i] = record.Float(stmt.ColumnFloat(i))
			case sqlite3.TEXT:
				row[i] = record.String(stmt.ColumnText(i))
			}
		}
		a.rows = append(a.rows, row)
	}
	must(t, stmt.Err())
	return a
}

// cell rounds a number, since an average has more digits as a decimal.
func cell(v record.Value) string {
	switch {
	case v.IsNull():
		return "null"
	case v.IsNumber():
		return fmt.Sprint(math.Round(value.Float(v)*1e7) + 0)
	}
	return fmt.Sprintf("%q", v.Str())
}

func sameResult(got, want [][]record.Value, ordered []int) bool {
	spell := func(rows [][]record.Value) (all, order []string) {
		for _, row := range rows {
			cells := make([]string, len(row))
			for i, v := range row {
				cells[i] = cell(v)
			}
			all = append(all, strings.Join(cells, ","))
			for _, i := range ordered {
				order = append(order, cells[i])
			}
		}
		slices.Sort(all)
		return all, order
	}
	gotAll, gotOrder := spell(got)
	wantAll, wantOrder := spell(want)
	return slices.Equal(gotAll, wantAll) && slices.Equal(gotOrder, wantOrder)
}
