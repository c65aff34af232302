package databases

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// barrier stops PostgreSQL's statements where they evaluate its condition, until it is lifted.
type barrier struct {
	*database
	lock int64
	// passed is a condition that waits, and is then true.
	passed string
	lift   func()
}

func (d *database) barrier() *barrier {
	tx, err := d.Conns.Begin()
	harness.Must(d.t, err)
	b := &barrier{database: d, lock: names.Add(1), lift: func() { _ = tx.Rollback() }}
	d.t.Cleanup(b.lift)
	_, err = tx.Exec("SELECT pg_advisory_xact_lock($1)", b.lock)
	harness.Must(d.t, err)
	b.passed = fmt.Sprintf("pg_advisory_xact_lock_shared(%d) IS NOT NULL", b.lock)
	return b
}

func (b *barrier) await(sessions int) {
	b.t.Helper()
	harness.Eventually(b.t, "sessions to reach the barrier", func() error {
		if got := b.text(fmt.Sprint("SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'advisory' AND objid = ", b.lock)); got != fmt.Sprint(sessions) {
			return errors.New(got + " have")
		}
		return nil
	})
}

func delivered(t *testing.T, feed harness.Feed, records int) {
	t.Helper()
	if feed.State != "succeeded" || feed.Records != (harness.Records{Read: records, Delivered: records}) {
		t.Fatalf("the feed is %+v, and should have delivered %d records", feed, records)
	}
}

func TestAMillionRowsInPartsSurviveAKill(t *testing.T) {
	const rows, parts = 1_000_000, 6
	d, c := newDatabase(t, "postgres"), harness.Start(t, 3)
	d.exec(fmt.Sprintf("CREATE TABLE t AS SELECT i AS id, 'row ' || i AS name, i * 0.01 AS price FROM generate_series(1, %d) i", rows),
		"ALTER TABLE t ADD PRIMARY KEY (id)", "VACUUM ANALYZE t")
	const digest = "SELECT count(*), sum(hash_record_extended(r, 0)) FROM %s r"
	want := d.text(fmt.Sprintf(digest, "t"))
	for mode, keys := range map[string]string{"upsert": "key: id", "append": "mode: append", "replace": "mode: replace"} {
		// Each part stops inside a transaction, after it has committed others.
		b := d.barrier()
		d.exec("DROP TABLE IF EXISTS u", fmt.Sprintf("CREATE TABLE u (LIKE t, CHECK (id %% %d <> 140000 OR %s))", rows/parts, b.passed))
		if mode == "upsert" {
			d.exec("ALTER TABLE u ADD PRIMARY KEY (id)")
		}
		if mode != "append" {
			d.exec("INSERT INTO u VALUES (1, 'stale', 0)")
		}
		feed := c.StartFeed("copy", d.definition("table: t, split: auto", "table: u, "+keys))
		b.await(parts)
		workers := map[string]bool{}
		for _, part := range harness.ListAll[harness.Feed](c, "/v1/feeds?parent="+feed.ID) {
			workers[part.Node] = workers[part.Node] || part.Records.Delivered > 0
		}
		if !workers["n1"] || !workers["n2"] || !workers["n3"] {
			t.Fatalf("%s: the nodes that delivered are %v", mode, workers)
		}
		if mode == "replace" {
			d.expect("SELECT name FROM u", "stale")
		}
		victim := c.Owner(feed.Partition)
		harness.Kill(victim)
		b.lift()
		delivered(t, c.WaitFeed(feed.ID), rows)
		d.expect(fmt.Sprintf(digest, "u"), want)
		same(t, d.stagingTables())
		victim.Start()
		victim.WaitReady()
		c.WaitSettled()
	}
}

func TestAPausedOwnerChangesNoTable(t *testing.T) {
	const rows = 5000
	d, c := newDatabase(t, "postgres"), harness.Start(t, 3)
	b := d.barrier()
	d.exec(fmt.Sprintf("CREATE TABLE t AS SELECT generate_series(1, %d) AS id", rows), "CREATE TABLE u (id int CHECK (id <> 2500 OR "+b.passed+"))")
	feed := c.StartFeed("copy", d.definition("table: t, key: id, page_size: 1000", "table: u"))
	b.await(1)
	owner := c.Owner(feed.Partition)
	owner.Signal(syscall.SIGSTOP) // inside its transaction
	b.lift()
	delivered(t, c.WaitFeed(feed.ID), rows)

	owner.Signal(syscall.SIGCONT)
	c.WaitSettled()
	delivered(t, c.Feed(feed.ID), rows)
	harness.Terminate(owner)
	d.expect("SELECT count(*), count(DISTINCT id) FROM u", fmt.Sprint(rows, "|", rows))
}

func TestATableThatChangesWhileItIsRead(t *testing.T) {
	d, c := newDatabase(t, "postgres"), harness.Start(t, 1)
	b := d.barrier()
	d.exec("CREATE TABLE base (id int PRIMARY KEY, v text, at timestamp)",
		"INSERT INTO base SELECT i, 'first', '2025-01-01'::timestamp + i * interval '1s' FROM generate_series(2, 2000, 2) i",
		"CREATE VIEW t AS SELECT * FROM base WHERE id <> 1000 OR "+b.passed,
		"CREATE INDEX ON base (at)", "ANALYZE base") // so that only paging, and not the look at the highest stamp, meets the barrier
	definition := fmt.Sprintf("name: copy\nsource: {%s}\nincremental: {field: at}\ntargets: [{%s}, {%s}]\n",
		d.yaml("table: t, key: id, page_size: 50"), d.yaml("table: log"), d.yaml("table: u, key: id"))
	feed := c.StartFeed("copy", definition)
	b.await(1)
	// Changes behind the reader are stamped long before those ahead of it.
	const stamp = "'2025-02-01'::timestamp + id * interval '1h'"
	d.exec("DELETE FROM base WHERE id % 100 = 10", "UPDATE base SET v = 'changed', at = "+stamp+" WHERE id % 100 = 20",
		"INSERT INTO base SELECT id, 'new', "+stamp+" FROM generate_series(1, 2100, 100) id")
	b.lift()
	if feed = c.WaitFeed(feed.ID); feed.State != "succeeded" || feed.Pages < 20 {
		t.Fatalf("the feed is %+v", feed)
	}
	d.expect("SELECT count(*) - count(DISTINCT id) FROM log", "0")
	d.expect("SELECT id FROM base WHERE v <> 'new' EXCEPT SELECT id FROM log", "")
	d.expect("SELECT id, v FROM u WHERE id IN (1, 20, 1920) ORDER BY id", "20|first 1920|changed")

	if feed = c.WaitFeed(c.StartFeed("copy", definition).ID); feed.State != "succeeded" {
		t.Fatalf("the feed is %+v", feed)
	}
	d.expect("SELECT * FROM base EXCEPT SELECT * FROM u", "")
	d.expect("SELECT id FROM log GROUP BY id, at HAVING count(*) > 1", "")
}
