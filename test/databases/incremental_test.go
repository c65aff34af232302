package databases

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// follower is an incremental pipeline from the table t to an append table and a file.
type follower struct {
	*database
	path string
}

func (d *database) follow(source string) *follower {
	f := &follower{d, filepath.Join(d.t.TempDir(), "follow.yaml")}
	d.exec("DROP TABLE IF EXISTS t", "DROP TABLE IF EXISTS log", "CREATE TABLE t (id int PRIMARY KEY, at "+d.pick("timestamp", "datetime(6)", "datetime")+")")
	text := fmt.Sprintf("name: follow\nsource: {%s}\nincremental: {field: at}\ntargets: [{%s}, {file: {path: 'out-${feed.id}.jsonl'}}]\n",
		d.yaml(source), d.yaml("table: log"))
	harness.Must(d.t, os.WriteFile(f.path, []byte(text), 0o644))
	return f
}

// adds inserts rows, runs a feed, and expects it to deliver exactly these ids.
func (f *follower) adds(rows, ids string) {
	f.t.Helper()
	if rows != "" {
		f.exec("INSERT INTO t VALUES " + rows)
	}
	feed := runFeed(f.t, f.path)
	text, err := os.ReadFile(filepath.Join(filepath.Dir(f.path), "out-"+feed.ID+".jsonl"))
	harness.Must(f.t, err)
	var got []string
	for line := range strings.Lines(string(text)) {
		var row struct{ ID json.Number }
		harness.Must(f.t, json.Unmarshal([]byte(line), &row))
		got = append(got, row.ID.String())
	}
	same(f.t, got, strings.Fields(ids)...)
	same(f.t, f.read("query: 'SELECT * FROM log ORDER BY id'"), f.read("table: t")...)
}

func (f *follower) watermark() string {
	return harness.MustRun(f.t, "watermark", "get", "follow", "--data-dir", filepath.Join(filepath.Dir(f.path), ".gridnode"))
}

func runFeed(t *testing.T, path string) (feed harness.Feed) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(harness.MustRun(t, "run", path, "--json")), &feed))
	return feed
}

func TestIncrementalReads(t *testing.T) {
	t.Setenv("TZ", "Asia/Tokyo") // and the servers are in Denver
	on(t, func(t *testing.T, d *database) {
		for _, source := range []string{
			"table: t, page_size: 2",
			"key: id, page_size: 2, query: 'SELECT * FROM t WHERE :watermark IS NULL OR at >= :watermark OR at IS NULL'",
		} {
			f := d.follow(source)
			f.adds("(1, '2025-01-05 10:00:00'), (2, '2025-01-05 10:00:00'), (3, '2025-01-05 10:00:00'), (4, NULL)", "1 2 3 4")
			f.adds("(5, '2025-01-05 10:00:00'), (6, '2025-01-05 10:00:05')", "5 6") // an equal stamp
			f.adds("(7, '2025-01-05 10:00:00'), (8, NULL)", "7 8")                  // a late commit, and no stamp
			f.adds("(9, '2025-01-05 10:30:00.123456')", "9")
			if got := f.watermark(); !strings.Contains(got, "10:30:00.123456") {
				t.Fatalf("the watermark is %s", got)
			}
			f.adds("(10, '2025-01-05 10:30:00.123789')", "10")
			f.adds("", "")
		}
	})
}

func TestASchemasZonePlacesZonelessStamps(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, at " + d.pick("timestamp", "datetime", "datetime") + ")")
		path := d.pipeline("table: t", "table: log", "incremental: {field: at}", "schema: {at: {type: timestamp, timezone: America/Denver}}")
		for i, clock := range []string{"10:00", "10:30"} {
			d.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, '2025-01-05 %s:00')", i, clock))
			runFeed(t, path)
		}
		same(t, d.read("query: SELECT at FROM log"), `{"at":"2025-01-05T17:00:00Z"}`, `{"at":"2025-01-05T17:30:00Z"}`)
	})
}

func (d *database) definition(source, target string, more ...string) string {
	return fmt.Sprintf("name: copy\nsource: {%s}\ntargets: [{%s}]\n%s\n", d.yaml(source), d.yaml(target), strings.Join(more, "\n"))
}

func (d *database) pipeline(source, target string, more ...string) string {
	path := filepath.Join(d.t.TempDir(), "copy.yaml")
	harness.Must(d.t, os.WriteFile(path, []byte(d.definition(source, target, more...)), 0o644))
	return path
}

func TestOnlyAFullReplaceSeesADelete(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, version int)", "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
		upsert := d.pipeline("table: t", "table: u, key: id", "incremental: {field: version}")
		runFeed(t, upsert)
		d.exec("DELETE FROM t WHERE id = 2")
		runFeed(t, upsert)
		d.expect("SELECT id FROM u ORDER BY id", "1 2 3")
		if result := harness.Run(t, "run", d.pipeline("table: t", "table: u, mode: replace", "incremental: {field: version}")); result.Code != 2 {
			t.Fatalf("an incremental replace gave %+v", result)
		}
		runFeed(t, d.pipeline("table: t, split: 2", "table: u, mode: replace"))
		d.expect("SELECT id FROM u ORDER BY id", "1 3")
	})
}

func TestThePostgresExample(t *testing.T) {
	shop, warehouse := newDatabase(t, "postgres"), newDatabase(t, "postgres")
	shop.exec("CREATE TABLE orders (id int PRIMARY KEY, total numeric, updated_at timestamptz)",
		"INSERT INTO orders SELECT i, i * 0.01, '2025-01-01Z'::timestamptz + i * interval '1s' FROM generate_series(1, 60000) i")
	run := func(delivered int) {
		t.Helper()
		cmd := harness.Command(harness.Gridnode(t), "run", "examples/postgres-to-postgres.yaml", "--json", "--data-dir", filepath.Join(filepath.Dir(t.TempDir()), "state"))
		cmd.Dir, cmd.Env = harness.Root(t), append(cmd.Env, "GRIDNODE_SECRET_SHOP="+shop.url, "GRIDNODE_SECRET_WAREHOUSE="+warehouse.url)
		output, err := cmd.Output()
		var feed harness.Feed
		if err != nil || json.Unmarshal(output, &feed) != nil || feed.Records.Delivered != delivered {
			t.Fatalf("%v: %s", err, output)
		}
		const digest = "SELECT md5(string_agg(o::text, '' ORDER BY id)) FROM orders o"
		warehouse.expect(digest, shop.text(digest))
	}
	run(60000)
	shop.exec("UPDATE orders SET total = 0, updated_at = '2025-06-01Z' WHERE id IN (1, 59999)")
	run(2)
}
