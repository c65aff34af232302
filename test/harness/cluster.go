package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// seedCount is how many running nodes a new one is told to join.
const seedCount = 3

// Cluster is a set of nodes, named n1, n2 and so on, that share a files root.
type Cluster struct {
	// Program is the binary that nodes run, and Flags what each gets after `serve`.
	Program   string
	Flags     []string
	FilesRoot string

	t   T
	dir string

	mu    sync.Mutex
	nodes []*Node
}

// New returns a cluster that has no nodes yet.
func New(t T, flags ...string) *Cluster {
	t.Helper()
	dir := t.TempDir()
	c := &Cluster{Program: Gridnode(t), Flags: flags, FilesRoot: filepath.Join(dir, "files"), t: t, dir: dir}
	Must(t, os.Mkdir(c.FilesRoot, 0o755))
	return c
}

// Start returns a settled cluster of the given size.
func Start(t T, size int, flags ...string) *Cluster {
	t.Helper()
	c := New(t, flags...)
	c.Grow(size)
	c.WaitSettled()
	return c
}

// Grow starts more nodes. Only the founder is waited for.
func (c *Cluster) Grow(count int, flags ...string) []*Node {
	c.t.Helper()
	var added []*Node
	for range count {
		n := c.Define(flags...)
		n.Start()
		if len(n.Join) == 0 {
			n.WaitReady()
		}
		added = append(added, n)
	}
	return added
}

// Define adds a node that is not started yet, set to join those that are up.
func (c *Cluster) Define(flags ...string) *Node {
	c.t.Helper()
	addresses := Addresses(c.t)
	name := fmt.Sprint("n", len(c.Nodes())+1)
	n := &Node{
		Name: name, HTTP: addresses[0], Gossip: addresses[1], Peer: addresses[2], Flags: flags,
		DataDir: filepath.Join(c.dir, name), cluster: c, logPath: filepath.Join(c.dir, name+".log"),
	}
	n.excused.Store(true)
	up := c.Up()
	for _, seed := range up[:min(len(up), seedCount)] {
		n.Join = append(n.Join, seed.Gossip)
	}
	ShowLogOnFailure(c.t, name, n.logPath)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes = append(c.nodes, n)
	return n
}

// Nodes returns every node, oldest first. Any goroutine may call it.
func (c *Cluster) Nodes() []*Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.nodes)
}

// Up returns the nodes that are up, oldest first. Any goroutine may call it.
func (c *Cluster) Up() []*Node {
	return slices.DeleteFunc(c.Nodes(), func(n *Node) bool { return !n.Up() })
}

// Node returns the node of that name.
func (c *Cluster) Node(name string) *Node {
	c.t.Helper()
	for _, n := range c.Nodes() {
		if n.Name == name {
			return n
		}
	}
	c.t.Fatalf("the cluster has no node named %q", name)
	return nil
}

// Any returns the oldest node that is up.
func (c *Cluster) Any() *Node {
	c.t.Helper()
	c.mustNotHaveCrashed()
	up := c.Up()
	if len(up) == 0 {
		c.t.Fatalf("no node is up")
	}
	return up[0]
}

func (c *Cluster) mustNotHaveCrashed() {
	c.t.Helper()
	for _, n := range c.Nodes() {
		n.mustNotHaveCrashed()
	}
}

// WaitSettled waits until the nodes that are up are ready, are the only ones
// alive, hold every replica and have reached their plan.
func (c *Cluster) WaitSettled() View {
	c.t.Helper()
	var view View
	Eventually(c.t, "the cluster to settle", func() (err error) {
		view, err = c.Settled()
		return err
	})
	return view
}

// Settled makes the checks of WaitSettled once.
func (c *Cluster) Settled() (View, error) {
	c.t.Helper()
	var view View
	if err := c.Any().Get("/v1/cluster", &view); err != nil {
		return view, err
	}
	var up []string
	for _, n := range c.Up() {
		up = append(up, n.Name)
	}
	slices.Sort(up)
	if alive := view.Names("alive"); !slices.Equal(alive, up) {
		return view, fmt.Errorf("%v are alive, want %v", alive, up)
	}
	for _, p := range view.Partitions {
		for _, name := range p.Replicas {
			if !slices.Contains(up, name) {
				return view, fmt.Errorf("partition %d has a replica on %q, which is not up", p.ID, name)
			}
		}
	}
	if !view.Settled {
		return view, fmt.Errorf("not settled; the owners have %v", view.Shares())
	}
	for _, n := range c.Up() {
		if err := n.Get("/readyz", nil); err != nil {
			return view, err
		}
	}
	return view, nil
}
