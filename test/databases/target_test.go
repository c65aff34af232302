package databases

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/targets/targettest"
	"github.com/gridnode/gridnode/test/harness"
)

func TestTargetSuite(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		for _, mode := range []string{"mode: append", "key: id", "mode: replace, allow_empty: true", "replace_by: id"} {
			t.Run(mode, func(t *testing.T) {
				targettest.Run(t, func(t *testing.T) targettest.Case {
					d := d.in(t)
					d.exec("DROP TABLE IF EXISTS t")
					return targettest.Case{
						Target: d.target("table: t, " + mode), Env: newEnv(), Read: d.rows,
						Whole: strings.Contains(mode, "replace"), Leftovers: d.stagingTables,
					}
				})
			})
		}
	})
}

func (d *database) rows() (rows []targettest.Row) {
	table, err := d.Describe(d.t.Context(), sqldb.Name{Table: "t"})
	if harness.Must(d.t, err); table == nil {
		return nil
	}
	columns, cells := d.query("SELECT * FROM t")
	for _, values := range cells {
		row := targettest.Row{}
		for i, value := range values {
			if value.String != "" {
				row[columns[i]] = value.String
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// padded adds rows from id 100 on, up to a size.
func padded(size int, objects ...string) []string {
	return append(objects, series(max(size-len(objects), 0), func(i int) string { return fmt.Sprintf(`{"id":%d,"v":"pad","at":"2027-01-01T00:00:00Z"}`, 100+i) })...)
}

func TestTheLastRecordOfAKeyWins(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		for _, size := range sizes {
			d.exec("DROP TABLE IF EXISTS t")
			d.write("table: t, key: id", block(padded(size, `{"id":7,"v":"old"}`, `{"id":7,"v":"new"}`,
				`{"id":8,"v":"a","w":"b"}`, `{"id":8,"w":"c"}`, `{"id":9,"v":"a"}`, `{"id":9.0,"v":"b"}`)...))
			d.expect("SELECT v, w FROM t WHERE id < 100 ORDER BY id", "new|NULL a|c b|NULL")
		}
		d.write("table: words, key: k", block(`{"k":"a"}`, `{"k":"A"}`, `{"k":"a "}`, `{"k":"á"}`, `{"k":"a"}`))
		d.expect("SELECT count(*) FROM words", "4")
	})
}

func TestNullKeysAreViolations(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		for range 2 {
			violations, err := d.deliver("table: t, key: code", block(`{"code":null}`, `{"code":"a"}`, `{}`))
			if err != nil || len(violations) != 2 || violations[0].Field != "code" {
				t.Fatalf("error %v, violations %+v", err, violations)
			}
			d.expect("SELECT * FROM t", "a")
		}
	})
}

func TestOlderRecordsChangeNothing(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		const keys = `table: t, key: id, newest_by: at, delete_when: 'v == "gone"'`
		r := func(id int, v, at string) string {
			return fmt.Sprintf(`{"id":%d,"at":"2027-01-05T%s","v":%q}`, id, at, v)
		}
		for _, size := range sizes {
			d.exec("DROP TABLE IF EXISTS t")
			d.write(keys, block(series(5, func(id int) string { return r(id, "kept", "10:00:00Z") })...))
			d.write(keys, block(padded(size,
				r(1, "older", "11:00:00+02:00"), r(2, "newer", "10:00:00.5Z"), r(2, "late", "10:00:00.2Z"), r(3, "gone", "09:00:00Z"),
				r(4, "gone", "10:00:00Z"), r(5, "gone", "11:00:00Z"), r(5, "back", "12:00:00Z"), r(6, "gone", "11:00:00Z"))...))
			d.expect("SELECT id, v FROM t WHERE id < 100 ORDER BY id", "1|kept 2|newer 3|kept 5|back")
		}
	})
}

func TestARefusedRowSpoilsNoOther(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		for _, size := range sizes {
			for _, keys := range []string{"mode: append", "key: id", "mode: replace"} {
				d.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (id int PRIMARY KEY, at text, n int CHECK (n > 0), u int, day date, price decimal(9,2), v "+
					d.pick("varchar(5)", "varchar(5)", "text CHECK (length(v) <= 5)")+" NOT NULL)", "CREATE UNIQUE INDEX t_u ON t (u)")
				violations, err := d.deliver("table: t, "+keys, block(padded(size, `{"id":1,"v":"a","u":1}`, `{"id":2,"v":"abcdef"}`, `{"id":3,"v":"c"}`,
					`{"id":4,"v":"d","n":-1}`, `{"id":5,"v":null}`, `{"id":6,"v":"f","u":1}`, `{"id":7,"v":"g","n":1.5}`, `{"id":8,"v":"h","day":"01/02/2027"}`,
					`{"id":9,"v":"i","price":`+d.pick("19.999", "19.999", "1234567.8901234567891")+`}`)...))
				harness.Must(t, err)
				same(t, series(len(violations), func(i int) string { return fmt.Sprint(violations[i-1].Position.Row) }), "2", "4", "5", "6", "7", "8", "9")
				if v := violations[0]; !strings.Contains(v.Message, d.pick("too long", "too long", "CHECK")) || string(v.Record) != `{"id":2,"v":"abcdef"}` {
					t.Fatalf("the violation is %+v", v)
				}
				d.expect("SELECT id, v FROM t WHERE id < 100 ORDER BY id", "1|a 3|c")
				d.expect("SELECT count(*) FROM t", fmt.Sprint(max(size, 9)-7))
			}
		}
	})
}

func TestALongDeliveryKeepsItsOrder(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n > 0))")
		target := d.target("table: t, key: id")
		var delivery pipeline.Delivery
		unfit := `{"id":2,"n":"` + strings.Repeat("x", 20<<10) + `"}` // long, so that the blocks take several steps
		for n := 1; n <= 40; n++ {
			delivery.Blocks = append(delivery.Blocks,
				targettest.Encode(t, target, uint64(n), fmt.Sprintf(`{"id":1,"n":%d}`, n), unfit, fmt.Sprintf(`{"id":%d,"n":0}`, 10+n)))
		}
		_, violations, err := target.Write(t.Context(), newEnv(), delivery, nil)
		harness.Must(t, err)
		same(t, series(len(violations), func(i int) string { return fmt.Sprint(violations[i-1].Position.Row) }), strings.Fields(strings.Repeat("2 3 ", 40))...)
		d.expect("SELECT * FROM t", "1|40")
	})
}

func TestARefusalLateInADeliveryUndoesNoEarlierRow(t *testing.T) {
	for _, mode := range []string{"append", "upsert"} {
		d := newDatabase(t, "postgres")
		d.exec("CREATE TABLE t (id int PRIMARY KEY CHECK (id <> 2500), note text)")
		target := d.target("table: t, key: id, mode: " + mode)
		var delivery pipeline.Delivery
		for n := range 4 {
			records := series(1000, func(i int) string { return fmt.Sprintf(`{"id":%d,"note":"%0600d"}`, 1000*n+i, i) })
			delivery.Blocks = append(delivery.Blocks, targettest.Encode(t, target, uint64(n+1), records...))
		}
		delivery.Blocks = append(delivery.Blocks, targettest.Encode(t, target, 5, `{"id":0,"late":1}`))
		_, violations, err := target.Write(t.Context(), newEnv(), delivery, nil)
		if err != nil || len(violations) != 1 || !strings.HasPrefix(string(violations[0].Record), `{"id":2500,`) {
			t.Fatalf("%s: error %v, %d violations", mode, err, len(violations))
		}
		d.expect("SELECT count(*), count(late) FROM t", "4000|1")
	}
}

func TestRefusalsSurviveARerun(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (n int CHECK (n > 0))")
		target, env := d.target("table: t"), newEnv()
		blocks := []pipeline.Encoded{targettest.Encode(t, target, 1, `{"n":1}`, `{"n":-1}`), targettest.Encode(t, target, 2, `{"n":-2}`, `{"n":2}`)}
		for _, n := range []int{1, 2, 1, 2} {
			_, violations, err := target.Write(t.Context(), env, pipeline.Delivery{Blocks: blocks[:n]}, nil)
			if err != nil || len(violations) != n {
				t.Fatalf("%d blocks: error %v, violations %+v", n, err, violations)
			}
		}
		d.expect("SELECT n FROM t", "1 2")
	})
}

func TestALostConnectionIsRetried(t *testing.T) {
	d := newDatabase(t, "postgres")
	d.exec("CREATE TABLE t (n int CHECK (n <> 2 OR pg_terminate_backend(pg_backend_pid())))")
	if violations, err := d.deliver("table: t", block(`{"n":1}`, `{"n":2}`, `{"n":3}`)); err == nil || pipeline.IsPermanent(err) {
		t.Fatalf("error %v, violations %+v", err, violations)
	}
	d.expect("SELECT count(*) FROM t", "0")
}

func TestTargetFaultsAreNamed(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int)", "CREATE VIEW v AS SELECT id FROM t", "INSERT INTO t VALUES (1)",
			"CREATE TABLE parent (id int PRIMARY KEY)", "CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE)")
		for keys, words := range map[string]string{
			"table: v":                            `the field "note"`,
			"table: t, key: id":                   "no primary key or unique index",
			"table: parent, mode: replace":        "child, whose foreign key",
			"table: made, key: id, newest_by: nt": `newest_by "nt"`,
		} {
			_, err := d.deliver(keys, block(`{"id":1,"note":"x"}`))
			failsForGood(t, err, words)
		}
		_, err := d.deliver("table: t, mode: replace")
		failsForGood(t, err, "allow_empty")
		_, err = d.deliver("table: t, mode: replace", block(`{"id":"not a number"}`))
		failsForGood(t, err, "allow_empty")
		d.expect("SELECT id FROM t", "1")
		d.write("table: t, mode: replace, allow_empty: true")
		d.expect("SELECT id FROM v", "")
	})
}

func TestReplaceByReplacesWholeGroups(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		const keys = "table: lines_, replace_by: parent"
		d.write(keys, block(`{"parent":1,"sku":"a"}`, `{"parent":1,"sku":"b"}`, `{"parent":2,"sku":"c"}`))
		d.write(keys, block(`{"parent":1,"sku":"d"}`), block(`{"parent":3,"sku":"e"}`), block(`{"parent":1,"sku":"f"}`))
		d.expect("SELECT parent, sku FROM lines_ ORDER BY sku", "2|c 1|d 3|e 1|f")

		replay := targettest.Feed{Target: d.target(keys), Env: newEnv()}
		replay.Env.Replay, replay.Blocks = true, []pipeline.Encoded{targettest.Encode(t, replay.Target, 1, `{"parent":1,"sku":"g"}`)}
		replay.Advance(t, -1)
		d.expect("SELECT sku FROM lines_ WHERE parent = 1 ORDER BY sku", "d f g")
	})
}

func TestReplaceSwapsOnceAfterAllParts(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int)", "INSERT INTO t VALUES (0)", "CREATE VIEW v AS SELECT id FROM t")
		target, whole := d.target("table: t, mode: replace"), newEnv()
		var states []pipeline.State
		for i, objects := range [][]string{{`{"id":1}`}, nil, {`{"id":2,"note":"x"}`}} {
			part := targettest.Feed{Target: target, Env: whole}
			if part.Env.FeedID, part.Env.Whole = fmt.Sprint("part", i), whole.FeedID; objects != nil {
				part.Blocks = []pipeline.Encoded{targettest.Encode(t, target, 1, objects...)}
			}
			states = append(states, part.Advance(t, len(part.Blocks)+1).State)
			d.expect("SELECT id FROM v", "0")
		}
		state, err := target.(pipeline.Joiner).Join(t.Context(), whole, states)
		harness.Must(t, err)
		harness.Must(t, target.Finish(t.Context(), whole, state))
		d.exec("INSERT INTO t (id) VALUES (3)")
		harness.Must(t, target.Finish(t.Context(), whole, state))
		d.expect("SELECT id, note FROM t ORDER BY id", "1|NULL 2|x 3|NULL")
		same(t, d.stagingTables())
	})
}

func TestASuccessorEndsAFormerOwnersTransaction(t *testing.T) {
	on(t, func(t *testing.T, d *database) {
		// The first insert hangs inside its transaction, as if its node had been paused there.
		d.exec("CREATE TABLE t (id int, attempt serial)")
		if d.Dialect == sqldb.Postgres {
			d.exec("ALTER TABLE t ADD CHECK (attempt > 1 OR pg_sleep(600) IS NULL)")
		} else {
			d.exec("CREATE TRIGGER hang AFTER INSERT ON t FOR EACH ROW IF NEW.attempt = 1 THEN DO sleep(600); END IF")
		}
		feed := targettest.Feed{Target: d.target("table: t"), Env: newEnv()}
		feed.Blocks = []pipeline.Encoded{targettest.Encode(t, feed.Target, 1, `{"id":1}`)}
		former := make(chan error, 1)
		go func() {
			_, err := feed.Call(t)
			former <- err
		}()
		harness.Eventually(t, "the first insert to hang", func() error {
			if d.text(d.pick("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
				"SELECT count(*) FROM information_schema.processlist WHERE state = 'User sleep'", "")) == "0" {
				return fmt.Errorf("no session sleeps")
			}
			return nil
		})
		feed.Moved().Advance(t, -1)
		if err := harness.Receive(t, "the former owner's call", former); err == nil {
			t.Fatal("the former owner's write succeeded")
		}
		d.expect("SELECT id FROM t", "1")
	}, "postgres", "mariadb")
}
