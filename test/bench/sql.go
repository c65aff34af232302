package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/test/harness"
)

const took = "ms"

var sqlQueries = []struct{ name, sql string }{
	{"GROUP BY", "SELECT country, status, count(*), sum(total), avg(quantity) FROM orders GROUP BY 1, 2 ORDER BY 1, 2"},
	{"COUNT(DISTINCT)", "SELECT count(DISTINCT customer_id) FROM orders"},
	{"top ten", "SELECT id, email, total FROM orders ORDER BY total DESC, id LIMIT 10"},
}

const sqliteLoad = `CREATE TEMP TABLE input (id INTEGER, customer_id INTEGER, email TEXT, country TEXT, status TEXT,
  quantity INTEGER, unit_price REAL, currency TEXT, created_at TEXT, note TEXT);
.import --csv --skip 1 --schema temp %s input
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, email TEXT, country TEXT, status TEXT,
  quantity INTEGER, unit_price REAL, currency TEXT, created_at TEXT, note TEXT, total REAL);
INSERT INTO orders SELECT id, customer_id, lower(email), country, status, quantity, unit_price, currency, created_at, note,
  round(quantity * unit_price, 2) FROM input WHERE quantity > 0 AND unit_price >= 0 AND instr(email, '@');`

// sqliteTuning has the shell map its file, and sort in memory on all processors.
const sqliteTuning = "PRAGMA mmap_size = 1000000000; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -262144; PRAGMA threads = 8;"

func sqlQueriesOverOrders(s *scope, results *table) {
	c := harness.Start(s, 3)
	input := filepath.Join(c.FilesRoot, "orders.csv")
	want, err := writeOrders(input, *rows)
	harness.Must(s, err)
	definition := strings.Replace(fmt.Sprintf(ordersPipeline, "orders.csv"), "file: {path: out.jsonl}", "table: {name: orders, key: id}", 1)
	start := time.Now()
	if feed := c.WaitFeed(c.StartFeed("orders", definition).ID); feed.State != "succeeded" || feed.Records.Delivered != want.Rows {
		s.Fatalf("the feed is %+v, want %d records delivered", feed, want.Rows)
	}
	s.Logf("  loaded %s rows/s", number(float64(*rows)/time.Since(start).Seconds()))
	var processes []*harness.Process
	for _, node := range c.Nodes() {
		processes = append(processes, node.Process())
	}
	database := filepath.Join(s.TempDir(), "orders.db")
	if *withPeers {
		sqliteShell(s, database, fmt.Sprintf(sqliteLoad, input))
	}

	for _, q := range sqlQueries {
		var ours []string
		all := inTurn(s, *runs,
			contender{name: "gridnode", measure: func(s *scope) figures {
				var result api.QueryResult
				start := time.Now()
				harness.Must(s, c.Any().Post("/v1/query", api.QueryRequest{SQL: q.sql}, &result))
				elapsed := time.Since(start)
				ours = cellsOf(result.Rows)
				return figures{took: milliseconds(elapsed), memory: peakMiB(s, processes)}
			}},
			contender{name: "sqlite3", isPeer: true, measure: func(s *scope) figures {
				start := time.Now()
				out, peak := sqliteShell(s, database, ".output "+os.DevNull+"\n"+sqliteTuning+"\n.output\n"+q.sql+";")
				elapsed := time.Since(start)
				if theirs := strings.FieldsFunc(out, func(r rune) bool { return r == '|' || r == '\n' }); !sameCells(ours, theirs) {
					s.Fatalf("%s: gridnode gives %q, and sqlite3 %q", q.name, ours, theirs)
				}
				return figures{took: milliseconds(elapsed), memory: peak}
			}},
		)
		results.compare("sql, "+q.name, measure{figure: took, unit: "ms", lowerIsBetter: true}, all[0], all[1:]...).aim(1.2)
	}
}

// sqliteShell runs a script, and returns its output and the shell's peak memory in MiB.
func sqliteShell(s *scope, database, script string) (out string, peak float64) {
	const field = "VmHWM:"
	shell := exec.CommandContext(s.ctx, harness.Tool(s, "sqlite3", "sqlite"), "-bail", "-init", os.DevNull, database)
	shell.Stdin = strings.NewReader(script + "\n.system grep " + field + " /proc/$PPID/status >&2\n")
	var status strings.Builder
	shell.Stderr = &status
	text, err := shell.Output()
	if err != nil {
		s.Fatalf("run sqlite3: %v\n%s\nPut it on PATH, or pass -peers=false.", err, status.String())
	}
	_, rest, _ := strings.Cut(status.String(), field)
	_, err = fmt.Sscan(rest, &peak)
	harness.Must(s, err)
	return string(text), peak / 1024
}

func cellsOf(rows [][]json.RawMessage) (cells []string) {
	for _, row := range rows {
		for _, cell := range row {
			cells = append(cells, strings.Trim(string(cell), `"`))
		}
	}
	return cells
}

// sameCells allows for SQLite's sums being floats.
func sameCells(ours, theirs []string) bool {
	return slices.EqualFunc(ours, theirs, func(a, b string) bool {
		x, errX := strconv.ParseFloat(a, 64)
		y, errY := strconv.ParseFloat(b, 64)
		return a == b || errX == nil && errY == nil && math.Abs(x-y) <= 1e-11*math.Abs(x)
	})
}
