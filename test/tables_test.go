package test

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/test/harness"
)

// loadTable runs a pipeline over a file of the cluster's files root.
func loadTable(t *testing.T, c *harness.Cluster, name, file, rest string) {
	t.Helper()
	definition := fmt.Sprintf("name: %s\nsource: {file: {path: %s, min_age: 0s}}\n%s", name, file, rest)
	if feed := c.WaitFeed(c.StartFeed(name, definition).ID); feed.State != "succeeded" {
		t.Fatalf("the feed of %s is %+v", name, feed)
	}
}

func TestOurAirportsInTables(t *testing.T) {
	files := map[string][]byte{}
	for _, name := range []string{"countries", "regions", "runways"} {
		data, err := os.ReadFile(filepath.Join(harness.Root(t), "../shared/data/ourairports", name+".csv"))
		if errors.Is(err, fs.ErrNotExist) {
			t.Skip("needs the files of OurAirports in ../shared/data/ourairports")
		}
		harness.Must(t, err)
		files[name] = data
	}
	c := harness.Start(t, 3)
	for name, rest := range map[string]string{
		"countries": "targets: [{table: {name: countries, key: code, global: true}}]",
		"regions":   "targets: [{table: {name: regions, key: code}}]",
		"runways": `schema: {id: int, length_ft: int, closed: int}
steps: [{validate: {name: positive_length, rule: length_ft > 0}}, {filter: closed == 0}, {set: {length_m: length_ft * 0.3048}}]
targets: [{table: {name: runways, key: id}}]`,
	} {
		harness.Must(t, os.WriteFile(filepath.Join(c.FilesRoot, name+".csv"), files[name], 0o644))
		loadTable(t, c, name, name+".csv", rest)
	}
	ask := func(node *harness.Node, sql string) [][]string {
		rows, err := csv.NewReader(strings.NewReader(harness.MustRun(t, "query", "--csv", "--url", node.URL(), sql))).ReadAll()
		harness.Must(t, err)
		return rows[1:]
	}
	for sql, want := range map[string]string{
		"SELECT count(*), sum(length_m) FROM runways":                                                    "[[46887 45543492.1488]]",
		"SELECT sum(length_ft * 0.3048) FROM runways":                                                    "[[45543492.1488]]",
		"SELECT rule, count(*) FROM violations GROUP BY 1":                                               "[[positive_length 296]]",
		"SELECT pipeline, delivered FROM feeds ORDER BY 1":                                               "[[countries 249] [regions 3987] [runways 46887]]",
		"SELECT sum(continent = 'NA'), sum(iso_country = 'NA'), sum(local_code GLOB '0?*') FROM regions": "[[440 15 525]]",
	} {
		if got := fmt.Sprint(ask(c.Any(), sql)); got != want {
			t.Errorf("%s gives %s, want %s", sql, got, want)
		}
	}

	reference, err := sqlite3.Open(":memory:")
	harness.Must(t, err)
	defer reference.Close()
	importCSV(t, reference, "countries", files["countries"])
	importCSV(t, reference, "regions", files["regions"])
	for i, sql := range []string{
		"SELECT c.name, count(*), min(r.name) FROM regions r JOIN countries c ON c.code = r.iso_country GROUP BY 1 ORDER BY 2 DESC, 1",
		"SELECT r.code, r.name, c.name FROM countries c JOIN regions r ON c.code = r.iso_country ORDER BY 1",
		"SELECT c.continent, count(DISTINCT c.code) FROM regions r LEFT JOIN countries c ON c.code = r.iso_country AND c.name < 'N' GROUP BY 1 ORDER BY 1",
	} {
		if got, want := ask(c.Nodes()[i], sql), querySQLite(t, reference, sql); len(want) < 5 || !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s gives %d rows that differ from the %d of SQLite", sql, len(got), len(want))
		}
	}
}

func importCSV(t *testing.T, conn *sqlite3.Conn, table string, data []byte) {
	rows, err := csv.NewReader(strings.NewReader(string(data))).ReadAll()
	harness.Must(t, err)
	harness.Must(t, conn.Exec("CREATE TABLE "+table+" ("+strings.Join(rows[0], " TEXT, ")+" TEXT)"))
	insert, _, err := conn.Prepare("INSERT INTO " + table + " VALUES (?" + strings.Repeat(", ?", len(rows[0])-1) + ")")
	harness.Must(t, err)
	defer insert.Close()
	for _, row := range rows[1:] {
		for i, cell := range row {
			harness.Must(t, insert.BindText(i+1, cell))
		}
		harness.Must(t, insert.Exec())
	}
}

func querySQLite(t *testing.T, conn *sqlite3.Conn, sql string) (rows [][]string) {
	stmt, _, err := conn.Prepare(sql)
	harness.Must(t, err)
	defer stmt.Close()
	for stmt.Step() {
		row := make([]string, stmt.ColumnCount())
		for i := range row {
			row[i] = stmt.ColumnText(i)
		}
		rows = append(rows, row)
	}
	harness.Must(t, stmt.Err())
	return rows
}

// loadNumbers makes the table numbers. Its column rank has each number below count, in another order than id.
func loadNumbers(t *testing.T, c *harness.Cluster, count int) {
	file, err := os.Create(filepath.Join(c.FilesRoot, "numbers.csv"))
	harness.Must(t, err)
	w := bufio.NewWriter(file)
	fmt.Fprintln(w, "id,rank,price,note")
	for id := range count {
		fmt.Fprintf(w, "%d,%d,0.%02d,the note of row %[1]d\n", id, id*1_000_003%count, id%100)
	}
	harness.Must(t, errors.Join(w.Flush(), file.Close()))
	loadTable(t, c, "numbers", "numbers.csv", "schema: {id: int, rank: int, price: decimal}\ntargets: [{table: {name: numbers, key: id}}]")
}

func TestTotalsHoldWhileNodesComeAndGo(t *testing.T) {
	const want = "[[20000 9900.00]]"
	c := harness.Start(t, 3, "--partitions", "32")
	loadNumbers(t, c, 20_000)

	var right atomic.Int64
	var done atomic.Bool
	var askers sync.WaitGroup
	defer askers.Wait()
	defer done.Store(true)
	watch := func(node *harness.Node) {
		askers.Go(func() {
			for i := 0; !done.Load(); i++ {
				var result api.QueryResult
				err := node.Post("/v1/query", api.QueryRequest{SQL: "SELECT count(*), sum(price) FROM numbers", Stale: i%2 == 1}, &result)
				if got := fmt.Sprintf("%s", result.Rows); err == nil && got != want {
					t.Errorf("%s answers %s (stale: %v), want %s", node.Name, got, i%2 == 1, want)
					return
				}
				if err == nil {
					right.Add(1)
				}
				<-time.After(10 * time.Millisecond) // The nodes need the processors too.
			}
		})
	}
	goesOn := func(after string) {
		goal := right.Load() + 20
		harness.Eventually(t, "answers after "+after, func() error {
			if right.Load() < goal {
				return errors.New("too few")
			}
			return nil
		})
	}
	// Only by then has every replica the rows that stale queries are to count.
	for _, node := range c.Nodes() {
		harness.Eventually(t, "the replicas of "+node.Name, func() error {
			if got := harness.MustRun(t, "query", "--stale", "--csv", "--url", node.URL(), "SELECT count(*) AS n FROM numbers"); got != "n\n20000\n" {
				return errors.New(got)
			}
			return nil
		})
		watch(node)
	}
	for _, node := range c.Grow(2) {
		watch(node)
	}
	c.WaitSettled()
	goesOn("two joins")
	c.Node("n1").Excuse()
	harness.MustRun(t, "drain", "--url", c.Node("n1").URL())
	c.Node("n1").WaitCleanExit()
	goesOn("a drain")
	c.WaitSettled()
	harness.Kill(c.Node("n2"))
	goesOn("a kill")
	c.Node("n3").Signal(syscall.SIGTERM)
	c.Node("n3").WaitCleanExit()
	goesOn("a graceful exit")
}

func TestALargeSortStreamsInBoundedMemory(t *testing.T) {
	const count, allowed = 5_000_000, 100 << 20
	c := harness.Start(t, 3, "--replicas", "1")
	loadNumbers(t, c, count)
	// What the load has left in the heap would hide what the query needs.
	harness.Kill(c.Nodes()...)
	for _, node := range c.Nodes() {
		node.Start()
	}
	c.WaitSettled()

	leader := c.Node("n2")
	private := func() int64 {
		usage, err := leader.Process().Usage()
		harness.Must(t, err)
		return usage.Private
	}
	before := private()
	peak, read := before, make(chan error, 1)
	go func() { read <- readRanks(t, leader, count) }()
	for sampling := true; sampling; peak = max(peak, private()) {
		select {
		case err := <-read:
			harness.Must(t, err)
			sampling = false
		case <-time.After(10 * time.Millisecond):
		}
	}
	if t.Logf("the leading node grew from %d to %d MiB", before>>20, peak>>20); peak-before >= allowed {
		t.Errorf("that is more than %d MiB", allowed>>20)
	}
}

func readRanks(t *testing.T, leader *harness.Node, count int) error {
	node := client.New(leader.URL(), client.Pinned())
	defer node.Close()
	rows, err := node.Query(t.Context(), api.QueryRequest{SQL: "SELECT * FROM numbers ORDER BY rank"})
	if err != nil {
		return err
	}
	defer rows.Close()
	n := 0
	for ; rows.Next(); n++ {
		if row := rows.Row(); string(row[1]) != strconv.Itoa(n) {
			return fmt.Errorf("row %d is %s", n, row)
		}
	}
	if rows.Err() == nil && n != count {
		return fmt.Errorf("%d rows came, of %d", n, count)
	}
	return rows.Err()
}
