package query_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/grid/gridtest"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query"
)

// cluster is a grid with a query service on each node.
type cluster struct {
	*gridtest.Cluster
	t        *testing.T
	services sync.Map
}

func start(t *testing.T, nodes int, cfg query.Config) *cluster {
	c := &cluster{t: t}
	c.Cluster = gridtest.Start(t, 0, func(i int, g *grid.Grid) {
		cfg.Dir = t.TempDir()
		g.Register("noop", func(context.Context, *grid.Attempt) (grid.Outcome, error) { return grid.Outcome{}, nil })
		c.services.Store(i, query.New(cfg, g, c.Node(i)))
	})
	for range nodes {
		c.Add()
	}
	c.WaitSettled()
	return c
}

func (c *cluster) on(node int) *query.Service {
	stored, _ := c.services.Load(node)
	s, _ := stored.(*query.Service)
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// create takes columns as "name type, name type", and key and partition_by as words.
func (c *cluster) create(name, columns, key, partitionBy string) {
	c.t.Helper()
	r := api.TableRequest{Schema: query.Schema(strings.Fields(strings.ReplaceAll(columns, ",", " "))...), Key: strings.Fields(key)}
	if r.Global = partitionBy == "global"; !r.Global {
		r.PartitionBy = strings.Fields(partitionBy)
	}
	_, err := c.on(0).PutTable(c.t.Context(), name, r)
	must(c.t, err)
}

// answer is a whole result.
type answer struct {
	api.QueryHead
	api.QueryEnd
	route api.QueryRoute
	rows  [][]record.Value
}

func (a *answer) Head(head api.QueryHead, route api.QueryRoute) error {
	a.QueryHead, a.route = head, route
	return nil
}

func (a *answer) Row(values []record.Value) error {
	row := make([]record.Value, len(values))
	for i, v := range values {
		row[i] = v.Clone()
	}
	a.rows = append(a.rows, row)
	return nil
}

// String gives the rows as in "1,a; 2,NULL".
func (a *answer) String() string {
	lines := make([]string, len(a.rows))
	for i, row := range a.rows {
		cells := make([]string, len(row))
		for j, v := range row {
			if cells[j] = v.String(); v.IsNull() {
				cells[j] = "NULL"
			}
		}
		lines[i] = strings.Join(cells, ",")
	}
	return strings.Join(lines, "; ")
}

func (c *cluster) try(node int, r query.Request) (a *answer, err error) {
	a = &answer{}
	a.QueryEnd, err = c.on(node).Query(c.t.Context(), r, a)
	return a, err
}

func (c *cluster) run(node int, sql string, args ...record.Value) *answer {
	c.t.Helper()
	a, err := c.try(node, query.Request{SQL: sql, Args: args})
	if err != nil {
		c.t.Fatalf("%.300s: %v", sql, err)
	}
	return a
}

func (c *cluster) expect(sql, want string) {
	c.t.Helper()
	if got := c.run(0, sql).String(); got != want {
		c.t.Errorf("%s\n got %s\nwant %s", sql, got, want)
	}
}

// refused checks the kind of a statement's error, and a part of its text.
func (c *cluster) refused(sql string, kind error, want string) {
	c.t.Helper()
	_, err := c.try(0, query.Request{SQL: sql})
	checkError(c.t, fmt.Sprintf("%.200s", sql), err, kind, want)
}

func checkError(t *testing.T, what string, err, kind error, want string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), want) {
		t.Errorf("%s\n got %v\nwant %v with %q", what, err, kind, want)
	}
}

// eventually waits for a condition that nothing signals.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); <-time.After(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func awaitNoScan(t *testing.T) {
	t.Helper()
	stacks := make([]byte, 8<<20)
	eventually(t, "no node runs a query", func() bool { return !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte(".readSelect(")) })
}

// objects gives the rows as a source would.
func (a *answer) objects() (all []string) {
	for _, values := range a.rows {
		r := record.Record{Schema: record.NewSchema(a.Columns...), Values: values}
		all = append(all, string(r.AppendJSON(nil)))
	}
	return all
}
