// Package gridtest runs a cluster of grids inside a test, on real stores and an
// in-memory network.
package gridtest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/ha"
)

// Partitions is how many a test cluster has: few, so that it starts quickly.
const Partitions = 8

const settlePatience = time.Minute

// Cluster is a set of nodes, named n1, n2 and so on, and numbered from 0.
type Cluster struct {
	t       testing.TB
	config  grid.Config
	setup   func(i int, g *grid.Grid)
	network *ha.MemoryNetwork
	members []*member
}

type member struct {
	dir  string
	node *ha.Node
	grid *grid.Grid
}

// Start returns a settled cluster, which stops with the test. Setup registers
// the handlers, before each start of each node.
func Start(t testing.TB, nodes int, setup func(i int, g *grid.Grid)) *Cluster {
	t.Helper()
	return StartWith(t, nodes, grid.Config{}, setup)
}

// StartWith is Start with settings.
func StartWith(t testing.TB, nodes int, config grid.Config, setup func(i int, g *grid.Grid)) *Cluster {
	t.Helper()
	c := &Cluster{t: t, config: config, setup: setup, network: ha.NewMemoryNetwork()}
	for range nodes {
		c.Add()
	}
	c.WaitSettled()
	return c
}

func name(i int) string { return fmt.Sprint("n", i+1) }

// Add starts one more node, and returns its number.
func (c *Cluster) Add() int {
	c.t.Helper()
	i := len(c.members)
	c.members = append(c.members, &member{dir: c.t.TempDir()})
	c.t.Cleanup(func() { c.Kill(i) })
	c.Restart(i)
	return i
}

// Grid returns a running node's grid.
func (c *Cluster) Grid(i int) *grid.Grid { return c.members[i].grid }

// Node returns a running node's replication.
func (c *Cluster) Node(i int) *ha.Node { return c.members[i].node }

// Kill stops a node without a word to the others. Its handlers commit nothing more.
func (c *Cluster) Kill(i int) {
	c.t.Helper()
	m := c.members[i]
	if m.node == nil {
		return
	}
	if err := errors.Join(m.node.Close(), m.grid.Close()); err != nil {
		c.t.Errorf("stop %s: %v", name(i), err)
	}
	m.node, m.grid = nil, nil
}

// Restart starts a node on its data folder, after killing it if it runs.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Kill(i)
	m := c.members[i]
	settings := ha.Config{Dir: m.dir, Name: name(i), Partitions: Partitions, Weight: 1, Network: c.network}
	for other := range c.members {
		if other != i && i > 0 {
			settings.Join = append(settings.Join, name(other))
		}
	}
	node, err := ha.Open(settings)
	if err != nil {
		c.t.Fatal(err)
	}
	config := c.config
	config.Dir = filepath.Join(m.dir, "grid")
	g, err := grid.Open(config, node)
	if err != nil {
		c.t.Fatal(errors.Join(err, node.Close()))
	}
	m.node, m.grid = node, g
	if c.setup != nil {
		c.setup(i, g)
	}
	if err := node.Start(g.Machine()); err != nil {
		c.t.Fatal(err)
	}
}

// Isolate cuts a node off from the others, or joins it up again.
func (c *Cluster) Isolate(i int, cut bool) { c.network.Isolate(name(i), cut) }

// WaitSettled returns once every node is a member and each partition is where
// the plan wants it. All nodes must be running.
func (c *Cluster) WaitSettled() {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), settlePatience)
	defer cancel()
	for _, m := range c.members {
		for {
			view, err := m.node.Cluster(ctx)
			if err == nil && view.Settled && len(view.Nodes) == len(c.members) && m.node.Ready() == nil {
				break
			}
			select {
			case <-time.After(10 * time.Millisecond):
			case <-ctx.Done():
				c.t.Fatalf("the cluster did not settle: %+v, %v", view, errors.Join(err, m.node.Ready()))
			}
		}
	}
}
