package query_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/grid/gridtest"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query"
	"github.com/gridnode/gridnode/query/engine"
)

// numbers makes a global table n of the numbers below count.
func (c *cluster) numbers(count int) {
	c.create("n", "n int", "n", "global")
	values := make([]string, count)
	for i := range values {
		values[i] = fmt.Sprint("(", i, ")")
	}
	c.run(0, "INSERT INTO n VALUES "+strings.Join(values, ","))
}

func TestDecimalsTimesAndJSONKeepTheirTypes(t *testing.T) {
	c := start(t, 1, query.Config{})
	c.create("t", "id int, d decimal, at timestamp, day date, ok bool, doc json", "id", "")
	c.run(0, `INSERT INTO t VALUES (1, 0.10, '2027-01-01T10:00:00.5Z', '2027-01-01', true, '{"a":[1]}')`)
	c.run(0, `INSERT INTO t VALUES (2, 0.20, '2027-01-01 12:00:00+02:00', '2027-01-02', 0, NULL)`)
	c.run(0, `INSERT INTO t (id, d) VALUES (3, 1234567890123456789012345678.0123456789)`)
	for sql, want := range map[string]string{
		"SELECT sum(d), avg(d), sum(d) = 0.3 FROM t WHERE id < 3":                  "0.30,0.15,1",
		"SELECT sum(d * 2), max(d) - min(d) FROM t":                                "2469135780246913578024691356.6246913578,1234567890123456789012345677.9123456789",
		"SELECT id FROM t WHERE d > 1234567890123456789012345678.0123456788":       "3",
		"SELECT round(2.675, 2), 1 / 3.0, 7 / 2, 9223372036854775807 + 1":          "2.68,0.3333333333333333333333333333333333,3,9223372036854775808",
		"SELECT CAST('1.005' AS DECIMAL(9, 2)), sum('0.1'), typeof(1e0)  FROM t":   "1.01,0.3,real",
		"SELECT id, at FROM t WHERE at >= '2027-01-01 10:00:00' ORDER BY at":       "2,2027-01-01T10:00:00Z; 1,2027-01-01T10:00:00.5Z",
		"SELECT id FROM t WHERE date(at) = day AND ok AND ok = 'true'":             "1",
		"SELECT coalesce(day, '2000-01-01') AS d FROM t ORDER BY d":                "2000-01-01; 2027-01-01; 2027-01-02",
		"SELECT strftime('%H', at), CAST(at AS DATE), ok FROM t WHERE id = 2":      "10,2027-01-01,false",
		"SELECT doc ->> '$.a[0]', json_array(doc -> 'a', d) FROM t WHERE id = 1":   "1,[[1],0.10]",
		"SELECT count(DISTINCT julianday('now')), count(DISTINCT random()) FROM t": "1,3",
		"SELECT * FROM t JOIN t u USING (id) WHERE id = 2 LIMIT 0":                 "",
	} {
		c.expect(sql, want)
	}
	c.refused("SELECT id FROM t WHERE at > 'soon'", grid.ErrInvalid, `"soon"`)
	c.refused("SELECT at - at FROM t", grid.ErrInvalid, "use unixepoch()")
}

func TestShapesThatCannotBeDistributedAreRefusedByName(t *testing.T) {
	c := start(t, 1, query.Config{})
	c.create("a", "id int, n int, s string", "id", "")
	c.create("b", "id string, n int", "id", "")
	c.create("g", "id int", "id", "global")
	secret := filepath.Join(t.TempDir(), "secret.db")
	for sql, want := range map[string]string{
		"SELECT * FROM g LEFT JOIN a ON a.id = g.id":                       "LEFT JOIN from a global table to the partitioned table a",
		"SELECT * FROM a JOIN b ON a.n = b.n":                              "only on equal partition keys",
		"SELECT * FROM a JOIN b ON a.id = b.id":                            "of the same type",
		"SELECT * FROM a, a x WHERE a.id = x.id OR a.n = 1":                "only on equal partition keys",
		"SELECT * FROM a JOIN jobs ON jobs.id = a.id":                      "only on equal partition keys",
		"SELECT * FROM a RIGHT JOIN g ON a.id = g.id":                      "RIGHT JOIN",
		"SELECT * FROM a FULL JOIN g ON a.id = g.id":                       "FULL JOIN",
		"SELECT * FROM a NATURAL JOIN g":                                   "NATURAL JOIN",
		"SELECT * FROM (SELECT * FROM a)":                                  "subquery in FROM",
		"SELECT * FROM a WHERE EXISTS (SELECT 1 FROM g WHERE g.id = a.id)": "correlated subquery",
		"SELECT id FROM a UNION SELECT id FROM g":                          "UNION",
		"WITH RECURSIVE r(n) AS (SELECT 1) SELECT * FROM r":                "WITH",
		"SELECT rank() OVER (ORDER BY n) FROM a":                           "window function",
		"SELECT group_concat(s) FROM a":                                    "the aggregate group_concat",
		"SELECT s, count(*) FROM a":                                        "1:8: s must be in the GROUP BY",
		"SELECT DISTINCT s FROM a ORDER BY n":                              "with DISTINCT",
		"SELECT * FROM a ORDER BY s COLLATE NOCASE":                        "COLLATE",
		"SELECT * FROM a WHERE count(*) > 1":                               "cannot be used here",
		"SELECT id FROM a, g":                                              "ambiguous",
		"SELECT *\nFROM a WHER x":                                          `2:13: near "x"`,
		"SELECT ?":                                                         "1 parameters, and there are 0 args",
		"SELECT :x":                                                        "has a name",
		"SELECT 1; SELECT 2":                                               "only statement",
		"-- nothing":                                                       "no statement",
		"ATTACH '" + secret + "' AS x":                                     "only SELECT, INSERT",
		"VACUUM INTO '" + secret + "'":                                     "only SELECT, INSERT",
		"PRAGMA temp_store_directory":                                      "only SELECT, INSERT",
		"SELECT writefile('" + secret + "', 'x')":                          "no such function",
		"SELECT load_extension('" + secret + "')":                          "no such function",
		"SELECT * FROM pragma_database_list()":                             "table-valued function",
		"SELECT zeroblob(1000000000) || ''":                                "too big",
		"SELECT 1" + strings.Repeat("+1", 2000):                            "nested more than",
		"SELECT n" + strings.Repeat(" BETWEEN 1 AND 2", 100) + " FROM a":   "too complex",
		"SELECT '" + strings.Repeat("x", 1<<20) + "'":                      "the limit is",
	} {
		c.refused(sql, grid.ErrInvalid, want)
	}
	if _, err := os.Stat(secret); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a statement has made a file: %v", err)
	}
}

func TestOnlyThePartitionsThatCanMatchAreRead(t *testing.T) {
	c := start(t, 3, query.Config{})
	c.create("lines", "o int, line int", "o line", "o")
	c.create("orders", "o int", "o", "")
	for o := range 20 {
		c.run(o%3, "INSERT INTO orders VALUES (?1); INSERT INTO lines VALUES (?1, 1), (?1, 2), (?1, 3)", record.Int(int64(o)))
	}
	for _, test := range []struct {
		where, want string
		most        int
		route       api.QueryRoute
	}{
		{"lines.o = ?", "3", 1, api.QueryRoute{{Arg: 1}}},
		{"orders.o = ? AND line > 1", "2", 1, api.QueryRoute{{Arg: 1}}},
		{"lines.o = 7.0 AND ?", "3", 1, api.QueryRoute{{Text: "7"}}},
		{"lines.o IN (?, 8) AND line = 2", "2", 2, nil},
		{"(lines.o = ? OR lines.o = 8)", "6", 2, nil},
		{"lines.o > ?", "36", gridtest.Partitions, nil},
	} {
		a := c.run(1, "SELECT count(*) FROM lines JOIN orders ON orders.o = lines.o WHERE "+test.where, record.String("7"))
		if a.String() != test.want || a.Partitions > test.most || !reflect.DeepEqual(a.route, test.route) {
			t.Errorf("%s: %s from %d partitions, by the route %v", test.where, a, a.Partitions, a.route)
		}
	}
	plan := c.run(0, "EXPLAIN SELECT line, count(*) FROM lines WHERE o = 7 AND line > 1 GROUP BY line ORDER BY 2 DESC LIMIT 5").String()
	for _, want := range []string{
		"n1,ask for 1 of 8 partitions; n", ",answer for partitions ", "each,read lines by key (ranges: 1)",
		"each,aggregate count(*) by line; n1,merge the groups; n1,sort by 2 DESC; n1,stop after 5",
	} {
		if !strings.Contains(plan, want) {
			t.Errorf("the plan lacks %q: %s", want, plan)
		}
	}
}

func TestAStaleQueryNeedsOneNodeAndNoMajority(t *testing.T) {
	c := start(t, 3, query.Config{})
	c.create("t", "id int", "id", "")
	for i := range 30 {
		c.run(0, "INSERT INTO t VALUES (?)", record.Int(int64(i)))
	}
	stale := func(sql string) string {
		a, err := c.try(2, query.Request{SQL: sql, Stale: true})
		must(t, err)
		return a.String()
	}
	if plan := c.run(2, "EXPLAIN SELECT * FROM t").String(); strings.Count(plan, "answer for") != 3 {
		t.Errorf("the owners should answer: %s", plan)
	}
	eventually(t, "the node answers alone", func() bool {
		return strings.Contains(stale("EXPLAIN SELECT * FROM t"), "n3,answer for partitions 0-7;") && stale("SELECT count(*) FROM t") == "30"
	})
	c.Isolate(2, true)
	if got := stale("SELECT count(*) FROM t"); got != "30" {
		t.Errorf("the node that is cut off counts %s", got)
	}
}

func TestAQueryIsBoundedAndStopsWithItsCaller(t *testing.T) {
	const endless = " FROM n, n b, n c, n d"
	t.Run("in time", func(t *testing.T) {
		c := start(t, 1, query.Config{Timeout: 2 * time.Second})
		c.numbers(1000)
		c.refused("SELECT count(*)"+endless, grid.ErrInvalid, "stopped after 2s")
	})
	t.Run("in memory and disk", func(t *testing.T) {
		c := start(t, 1, query.Config{Limits: engine.Limits{QueryMemory: 320 << 10, SortMemory: 128 << 10, SortDisk: 256 << 10}})
		c.numbers(1000)
		c.refused("SELECT *"+endless+" ORDER BY 1", grid.ErrFull, "of disk")
		c.create("t", "k int, s string", "", "k")
		c.run(0, "INSERT INTO t VALUES (1, hex(zeroblob(200000)))")
		c.refused("SELECT max(b.s) FROM t JOIN t b USING (k)", grid.ErrInvalid, "of memory")
		c.refused("SELECT s"+strings.Repeat(", s", 100)+" FROM t", grid.ErrInvalid, "of one row")
		// What the failures took has been given back.
		c.expect("SELECT n.n * 10 + b.n FROM n, n b WHERE b.n < 10 ORDER BY 1 LIMIT 1 OFFSET 9999", "9999")
	})
	t.Run("with its caller", func(t *testing.T) {
		c := start(t, 2, query.Config{})
		c.numbers(1000)
		for node := range 2 {
			ctx, cancel := context.WithCancel(t.Context())
			_, err := c.on(node).Query(ctx, query.Request{SQL: "SELECT *" + endless}, &onRow{do: cancel})
			checkError(t, "after a hang-up", err, context.Canceled, "")
			c.expect("SELECT 1"+endless+" LIMIT 1", "1")
		}
		awaitNoScan(t)
	})
}

func TestJobsAndNodesAreTables(t *testing.T) {
	c := start(t, 2, query.Config{})
	jobs := make([]grid.Job, 700)
	for i := range jobs {
		jobs[i] = grid.Job{Kind: "noop", Code: fmt.Sprint("c", i%7), RunAt: time.Now().Add(time.Hour)}
	}
	receipts := c.Grid(0).Submit(t.Context(), jobs)
	_, err := c.Grid(0).Cancel(t.Context(), receipts[8].ID)
	must(t, err)
	c.expect("SELECT state, count(*), count(DISTINCT partition_code), count(ended_at) FROM jobs GROUP BY 1 ORDER BY 1", "cancelled,1,1,1; queued,699,7,0")
	if a := c.run(1, "SELECT partition_code FROM jobs WHERE id = ?", record.String(receipts[8].ID.String())); a.String() != "c1" || a.Partitions != 1 {
		t.Errorf("a job by its id: %s, from %d partitions", a, a.Partitions)
	}
	c.expect("SELECT name, state, replicas FROM nodes ORDER BY name", "n1,alive,8; n2,alive,8")
	c.expect("SELECT count(*) FROM nodes, jobs", "1400")
	c.refused("DELETE FROM jobs WHERE id = '1'", grid.ErrInvalid, "read-only")
}

// onRow is an Output that does something at its first row.
type onRow struct {
	answer
	once sync.Once
	do   func()
}

func (o *onRow) Row([]record.Value) error {
	o.once.Do(o.do)
	return nil
}

func TestAQueryFailsIfANodeIsLostAfterItsFirstRow(t *testing.T) {
	c := start(t, 3, query.Config{})
	c.numbers(300)
	c.create("t", "id int", "id", "")
	for i := range 40 {
		c.run(0, "INSERT INTO t VALUES (?)", record.Int(int64(i)))
	}
	_, err := c.on(0).Query(t.Context(), query.Request{SQL: "SELECT * FROM t, n, n b"}, &onRow{do: func() { c.Kill(1) }})
	checkError(t, "without a node", err, grid.ErrUnavailable, "a node was lost")
	c.expect("SELECT count(*) FROM t", "40")
}

func TestALimitTakesTheFirstRowsOfTheWholeOrder(t *testing.T) {
	c := start(t, 1, query.Config{})
	c.numbers(1000)
	for _, term := range []string{"n.n * b.n % 997", "nullif(n.n % 400, 7)", "(n.n * 37 % 101) || 'x'", "iif(b.n = 3, 'x' || n.n, n.n / 7.0)"} {
		for _, order := range []string{"", " DESC", " NULLS LAST", " DESC NULLS FIRST"} {
			sql := "SELECT " + term + ", n.n, b.n FROM n, n b WHERE b.n < 5 ORDER BY 1" + order + ", 2 DESC, 3"
			all := c.run(0, sql)
			all.rows = all.rows[:30]
			c.expect(sql+" LIMIT 30", all.String())
		}
	}
}
