package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/test/harness"
)

const (
	token      = "the-token-of-the-fault-run-0123456789"
	clusterKey = "the-key-of-the-fault-run-0123456789"
	// retention is short, so that a long run deletes as much as it stores.
	retention = time.Minute
	// repairAfter is shorter than some faults, so that those move data too.
	repairAfter = 5 * time.Second
	maxNodes    = 6
)

// node is a data folder on a host. Once it is deleted, a new node may get the host's address.
type node struct {
	*host
	name, dataDir, logPath string
	boot                   atomic.Pointer[boot]
}

// boot is one process of a node.
type boot struct {
	*harness.Process
	// doomed is set before the process is told to end.
	doomed atomic.Bool
}

func (n *node) String() string { return n.name }
func (n *node) url() string    { return "http://" + n.address + ":8420" }

func (n *node) signal(signal syscall.Signal) {
	b := n.boot.Load()
	if signal != syscall.SIGSTOP && signal != syscall.SIGCONT {
		b.doomed.Store(true)
	}
	b.Signal(signal)
}

// lastWords is the end of the node's log.
func (n *node) lastWords() string {
	text, _ := os.ReadFile(n.logPath)
	return string(text[max(0, len(text)-2000):])
}

// gaveEverythingAway reports whether the node, as it last left, said that others had taken over.
func (n *node) gaveEverythingAway() bool {
	text, _ := os.ReadFile(n.logPath)
	return strings.LastIndex(string(text), "may be deleted") > strings.LastIndex(string(text), "msg=listening")
}

// cluster is changed only by the test's goroutine, and read by any.
type cluster struct {
	*run
	program string
	hosts   []*host
	named   int

	mu      sync.Mutex
	members []*node
}

func (c *cluster) nodes() []*node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.members)
}

func (c *cluster) anyNode() *node {
	nodes := c.nodes()
	return nodes[rand.IntN(len(nodes))]
}

// add starts an empty node on the first free host.
func (c *cluster) add() *node {
	c.named++
	name, nodes := fmt.Sprint("n", c.named), c.nodes()
	free := slices.IndexFunc(c.hosts, func(h *host) bool {
		return !slices.ContainsFunc(nodes, func(n *node) bool { return n.host == h })
	})
	n := &node{host: c.hosts[free], name: name, dataDir: filepath.Join(c.folder, name), logPath: filepath.Join(c.folder, name+".log")}
	c.start(n)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.members = append(c.members, n)
	return n
}

// remove deletes the disk of a node that has stopped.
func (c *cluster) remove(n *node) {
	c.mu.Lock()
	c.members = slices.DeleteFunc(c.members, func(other *node) bool { return other == n })
	c.mu.Unlock()
	harness.Must(c.t, os.RemoveAll(n.dataDir))
}

func (c *cluster) start(n *node) {
	args := []string{"serve", "--name", n.name, "--data-dir", n.dataDir, "--files-root", c.filesRoot(),
		"--http", n.address + ":8420", "--gossip", n.address + ":7946", "--peer", n.address + ":7947",
		"--token", token, "--cluster-key", clusterKey, "--retention", retention.String(), "--repair-after", repairAfter.String()}
	for _, other := range c.nodes() {
		if other != n {
			args = append(args, "--join", other.address+":7946")
		}
	}
	b := &boot{Process: harness.SpawnLogged(c.t, n.command(c.program, args...), n.logPath)}
	n.boot.Store(b)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if <-b.Exited(); !b.doomed.Load() {
			c.fail("%s died by itself:\n%s", n, n.lastWords())
		}
	}()
	c.t.Cleanup(func() {
		b.doomed.Store(true)
		if c.t.Failed() && b.Running() {
			b.Signal(syscall.SIGCONT)
			b.Signal(syscall.SIGQUIT) // for the stacks in its log
			<-b.Exited()
		}
		b.Kill()
		<-ended
	})
}

// awaitListening waits until the node has set itself up to handle signals.
func (c *cluster) awaitListening(n *node) {
	c.await(n.name+" to answer", func(ctx context.Context) error { return rest(ctx, n, "GET", "/healthz", nil, nil) })
}

// settle waits until every node is ready and sees all partitions where they belong.
func (c *cluster) settle() { c.settleWith(1) }

// repair also waits for the copies of nodes that have left, which keep their place in the plan for a while.
func (c *cluster) repair() { c.settleWith(c.copies()) }

func (c *cluster) copies() int {
	if size := len(c.nodes()); size < 5 {
		return min(size, 3)
	}
	return 5
}

func (c *cluster) settleWith(copies int) {
	c.await("the cluster to settle", func(ctx context.Context) error {
		for _, n := range c.nodes() {
			if err := c.settledAt(ctx, n, copies); err != nil {
				return fmt.Errorf("%s: %w", n, err)
			}
		}
		return nil
	})
}

func (c *cluster) settledAt(ctx context.Context, n *node, copies int) error {
	var view api.Cluster
	if err := rest(ctx, n, "GET", "/readyz", nil, nil); err != nil {
		return err
	}
	if err := rest(ctx, n, "GET", "/v1/cluster", nil, &view); err != nil {
		return err
	}
	members := map[string]bool{}
	for _, member := range c.nodes() {
		members[member.name] = true
		if !slices.ContainsFunc(view.Nodes, func(seen api.Node) bool { return seen.Name == member.name && seen.State == "alive" }) {
			return fmt.Errorf("%s is not alive in %+v", member, view.Nodes)
		}
	}
	for _, p := range view.Partitions {
		if p.Move != "" || p.Owner == "" || len(p.Replicas) < copies || slices.ContainsFunc(p.Replicas, func(name string) bool { return !members[name] }) {
			return fmt.Errorf("a partition is %+v", p)
		}
	}
	if !view.Settled {
		return fmt.Errorf("not settled: %+v", view.Nodes)
	}
	return nil
}
