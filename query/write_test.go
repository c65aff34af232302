package query_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query"
	"github.com/gridnode/gridnode/sources/sourcetest"
	"github.com/gridnode/gridnode/targets/targettest"
)

func TestATransactionIsWholeAndWithinOnePartition(t *testing.T) {
	c := start(t, 1, query.Config{})
	c.create("t", "k int, id int, n int", "k id", "k")
	c.create("heap", "n int", "", "")
	c.run(0, "INSERT INTO t VALUES (1, 1, 10), (1, 2, 20)")
	c.refused("UPDATE t SET n = 0 WHERE k = 1; INSERT INTO t VALUES (1, 2, 0)", grid.ErrState, "k = 1 and id = 2 already")
	for sql, want := range map[string]string{
		"UPDATE t SET n = 0": "spans 8: keep to one value of k",
		"DELETE FROM heap":   "has no partition_by",
		"INSERT INTO t (k, id) VALUES (2, 1), (3, 1), (4, 1), (5, 1)": "within one partition",
		"UPDATE t SET k = k + id WHERE k = 1":                         "would move a row",
		"UPDATE t SET n = n / 20.0 WHERE k = 1":                       "column n: 0.5 is not a whole number",
		"INSERT INTO t (k) VALUES (1)":                                "column id: it is part of the key",
		"INSERT INTO t VALUES (1)":                                    "1 values for 3 columns",
		"INSERT INTO t SELECT * FROM t":                               "only VALUES",
		"DELETE FROM t WHERE k = 1 AND n IN (SELECT n FROM heap)":     "subquery",
		"DELETE FROM t WHERE k = 1 RETURNING n":                       "RETURNING",
	} {
		c.refused(sql, grid.ErrInvalid, want)
	}
	c.run(0, "EXPLAIN DELETE FROM t WHERE k = 1")
	c.expect("SELECT * FROM t ORDER BY id", "1,1,10; 1,2,20")
	c.run(0, "UPDATE t SET id = id + 1 WHERE k = 1")
	c.expect("SELECT * FROM t ORDER BY id", "1,2,10; 1,3,20")
}

func TestConcurrentAndRepeatedWritesEachCountOnce(t *testing.T) {
	c := start(t, 3, query.Config{})
	c.create("counter", "id int, n int", "id", "global")
	var writers sync.WaitGroup
	for i := range 90 {
		writers.Go(func() {
			a, err := c.try(i%3, query.Request{
				SQL: "INSERT INTO counter VALUES (1, 1) ON CONFLICT DO UPDATE SET n = n + 1", IdempotencyKey: fmt.Sprint(i / 3),
			})
			if err != nil || a.Changed != 1 {
				t.Errorf("changed %d: %v", a.Changed, err)
			}
		})
	}
	writers.Wait()
	c.expect("SELECT n FROM counter", "30")
}

func TestEveryNodeFollowsChangesOfATable(t *testing.T) {
	c := start(t, 2, query.Config{})
	c.create("t", "id int", "id", "")
	c.create("g", "id int, s string", "id", "global")
	c.run(1, "INSERT INTO t VALUES (1)")
	c.run(1, "INSERT INTO g VALUES (1, 'old')")
	const joined = "SELECT t.*, s FROM t JOIN g USING (id) WHERE id = 1"
	check := func(want string) {
		t.Helper()
		if got := c.run(1, joined).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	check("1,old")
	c.run(0, "UPDATE g SET s = 'new'")
	check("1,new")
	c.create("t", "id decimal, note string", "id", "")
	check("1,NULL,new")
	c.expect("SELECT id / 2 FROM t WHERE id = 1", "0.5")

	_, err := c.on(1).PutTable(t.Context(), "t", api.TableRequest{Schema: query.Schema("id", "string"), Key: []string{"id"}})
	checkError(t, "another type", err, grid.ErrState, "cannot become string")
	_, err = c.on(1).PutTable(t.Context(), "t", api.TableRequest{Schema: query.Schema("id", "decimal")})
	checkError(t, "another key", err, grid.ErrState, "cannot change")

	must(t, c.on(0).DeleteTable(t.Context(), "T"))
	_, err = c.try(1, query.Request{SQL: "INSERT INTO t (id) VALUES (2)"})
	checkError(t, "a deleted table", err, grid.ErrInvalid, "no such table: t")
	checkError(t, "a second delete", c.on(1).DeleteTable(t.Context(), "t"), grid.ErrNotFound, "no such table")
	c.create("t", "id int", "id", "")
	check("")

	var names []string
	for after, first := "", true; after != "" || first; first = false {
		var tables []api.Table
		tables, after, err = c.on(1).Tables(t.Context(), after, 1)
		must(t, err)
		for _, table := range tables {
			names = append(names, table.Name)
		}
	}
	if got := strings.Join(names, " "); got != "g jobs nodes t" {
		t.Errorf("the tables are %s", got)
	}
}

func TestFaultyTablesAreRefused(t *testing.T) {
	c := start(t, 1, query.Config{})
	schema := query.Schema("id", "int", "c", "int")
	for want, test := range map[string]struct {
		name string
		api.TableRequest
	}{
		"cannot name a table":   {"a b", api.TableRequest{Schema: schema}},
		"built in":              {"Feeds", api.TableRequest{Schema: schema}},
		"needs 1 to":            {"t", api.TableRequest{}},
		"none of string":        {"t", api.TableRequest{Schema: query.Schema("id", "integer")}},
		"two columns":           {"t", api.TableRequest{Schema: query.Schema("id", "int", "ID", "int")}},
		`no column "idd"`:       {"t", api.TableRequest{Schema: schema, Key: []string{"idd"}}},
		"so the key must too":   {"t", api.TableRequest{Schema: schema, Key: []string{"id"}, PartitionBy: []string{"c"}}},
		"takes no partition_by": {"t", api.TableRequest{Schema: schema, PartitionBy: []string{"c"}, Global: true}},
	} {
		_, err := c.on(0).PutTable(t.Context(), test.name, test.TableRequest)
		checkError(t, want, err, grid.ErrInvalid, want)
	}
}

func (c *cluster) target(keys string) pipeline.Target {
	return targettest.Target(c.t, query.Target(func() *query.Service { return c.on(0) }), "table: {"+keys+"}")
}

func (c *cluster) source(sql string) pipeline.Source {
	return sourcetest.Source(c.t, query.Source(func() *query.Service { return c.on(0) }), "table: {query: '"+sql+"'}")
}

func TestTargetSuite(t *testing.T) {
	c, tables := start(t, 1, query.Config{}), 0
	for _, layout := range []string{"key: id", "partition_by: id"} {
		t.Run(layout, func(t *testing.T) {
			targettest.Run(t, func(t *testing.T) targettest.Case {
				tables++
				name, env := fmt.Sprint("t", tables), targettest.Env(t)
				env.FeedID = name
				return targettest.Case{Target: c.target("name: " + name + ", " + layout), Env: env, Read: func() (rows []targettest.Row) {
					a := c.run(0, "SELECT * FROM "+name+" ORDER BY id")
					for _, values := range a.rows {
						rows = append(rows, targettest.RowOf(record.Record{Schema: record.NewSchema(a.Columns...), Values: values}))
					}
					return rows
				}}
			})
		})
	}
}

func TestTheTargetTypesColumnsAndRejectsWhatDoesNotFit(t *testing.T) {
	c := start(t, 1, query.Config{})
	target, env := c.target("name: t, key: id"), targettest.Env(t)
	write := func(seq uint64, objects ...string) (fields []string) {
		_, violations, err := target.Write(t.Context(), env, pipeline.Delivery{Blocks: []pipeline.Encoded{targettest.Encode(t, target, seq, objects...)}}, nil)
		must(t, err)
		for _, v := range violations {
			fields = append(fields, v.Field+" "+string(v.Record))
		}
		return fields
	}
	write(1, `{"id":1,"n":1,"later":null}`, `{"id":2,"n":2}`, `{"id":2,"n":3}`)
	got := write(2, `{"id":1,"n":1.50,"later":true}`, `{"id":null}`, `{"id":3,"n":"many"}`, `{"id":4,"ID":5}`)
	if want := `id {"id":null}|n {"id":3,"n":"many"}|id {"id":4,"ID":5}`; strings.Join(got, "|") != want {
		t.Errorf("rejected %q", got)
	}
	write(1, `{"id":1,"n":1,"later":null}`) // as a former owner would
	if a := c.run(0, "SELECT * FROM t ORDER BY id"); a.String() != "1,1.50,true; 2,3,NULL" || strings.Join(a.Types, " ") != "int decimal bool" {
		t.Errorf("the table has %s, as %v", a, a.Types)
	}
	if _, err := c.target("name: t, key: n").Seal(t.Context(), env, nil); !pipeline.IsPermanent(err) {
		t.Errorf("another key gives %v", err)
	}
}

func TestTheSourceReadsAResultAndLookupsFindByKey(t *testing.T) {
	c := start(t, 1, query.Config{})
	c.numbers(200)
	pages, err := sourcetest.Read(t.Context(), c.source("SELECT n.n * 200 + b.n AS i FROM n, n b ORDER BY 1"), sourcetest.Env(), nil)
	must(t, err)
	records := pages.Records()
	for i := range 200 * 200 {
		if len(records) != 200*200 || records[i] != fmt.Sprintf(`{"i":%d}`, i) {
			t.Fatalf("%d records, wrong from number %d on", len(records), i)
		}
	}

	c.create("t", "a int, b string, v decimal", "a b", "a")
	c.run(0, "INSERT INTO t VALUES (1, 'x', 1.10), (1, 'y', NULL)")
	c.run(0, "INSERT INTO t VALUES (2, 'x', 2), (2, 'y', 3)")
	finder, err := c.on(0).OpenLookup(t.Context(), pipeline.Env{}, pipeline.LookupSource{Table: "t", Key: []string{"b", "a"}, Fields: []string{"v"}})
	must(t, err)
	key := func(b, a string) []record.Value { return []record.Value{record.Text(b), record.Text(a)} }
	found, err := finder.Find(t.Context(), [][]record.Value{key("x", "1"), key("y", "02"), key("y", "nine"), key("z", "1")})
	must(t, err)
	if found[0].Get("v").String() != "1.10" || found[1].Get("v").String() != "3" || found[2].Schema != nil || found[3].Schema != nil {
		t.Errorf("found %v", found)
	}
	if _, err := c.on(0).OpenLookup(t.Context(), pipeline.Env{}, pipeline.LookupSource{Table: "t", Key: []string{"a"}}); !pipeline.IsPermanent(err) {
		t.Errorf("a part of the key gives %v", err)
	}
}
