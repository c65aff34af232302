package ha

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// patience is far beyond what any wait takes, even on a loaded machine.
const patience = 60 * time.Second

type testNode struct {
	*Node
	machine *testMachine
}

// testCluster runs nodes n1, n2, ... in this process, and remembers every command that was acknowledged.
type testCluster struct {
	t       testing.TB
	network *MemoryNetwork // nil on sockets
	tune    func(*Config)
	prepare func(testNode)
	// outage is how long, beyond patience, a test may keep a majority down.
	outage time.Duration

	mu      sync.Mutex
	running map[string]testNode
	dirs    map[string]string
	disks   map[string]*ledgerDisk
	acked   map[int][]string
	count   atomic.Int64
}

func newCluster(t testing.TB, network *MemoryNetwork) *testCluster {
	c := &testCluster{
		t: t, network: network, tune: func(*Config) {}, prepare: func(testNode) {},
		running: map[string]testNode{}, dirs: map[string]string{}, disks: map[string]*ledgerDisk{}, acked: map[int][]string{},
	}
	t.TempDir() // so that the folders are removed after the nodes have stopped
	t.Cleanup(func() { c.kill(c.names()...) })
	return c
}

// inMemory runs a test on the in-memory network, with a clock that jumps when all is quiet.
func inMemory(t *testing.T, test func(t *testing.T, c *testCluster)) {
	synctest.Test(t, func(t *testing.T) { test(t, newCluster(t, NewMemoryNetwork())) })
}

// onBothNetworks also runs it on Serf and TCP over loopback.
func onBothNetworks(t *testing.T, test func(t *testing.T, c *testCluster)) {
	t.Run("memory", func(t *testing.T) { inMemory(t, test) })
	t.Run("loopback", func(t *testing.T) { test(t, newCluster(t, nil)) })
}

func (c *testCluster) names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.running))
}

func (c *testCluster) node(name string) testNode {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running[name]
}

// start starts nodes that join a running one, if there is any.
func (c *testCluster) start(names ...string) {
	c.t.Helper()
	for _, name := range names {
		var join []string
		if running := c.names(); len(running) > 0 {
			gossip, _ := c.node(running[0]).Addresses()
			join = []string{gossip}
		}
		c.startJoining(name, join...)
	}
}

func (c *testCluster) startJoining(name string, join ...string) {
	c.t.Helper()
	if c.dirs[name] == "" {
		c.dirs[name], c.disks[name] = c.t.TempDir(), &ledgerDisk{}
	}
	cfg := Config{Dir: c.dirs[name], Name: name, Partitions: 16, Weight: 1, Join: join}
	if c.network != nil {
		cfg.Network = c.network
	}
	if c.network == nil {
		cfg.Gossip, cfg.Peer = "127.0.0.1:0", "127.0.0.1:0"
	}
	if os.Getenv("GRIDNODE_TEST_LOG") != "" {
		cfg.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})).With("node", name)
	}
	c.tune(&cfg)
	node, err := Open(cfg)
	if err != nil {
		c.t.Fatal(err)
	}
	n := testNode{node, newTestMachine(c.disks[name])}
	n.Handle("write", func(_ context.Context, body []byte) ([]byte, error) {
		p := int(binary.BigEndian.Uint16(body))
		if n.machine.propose(node, p, body[2:]) {
			return []byte("ok"), nil
		}
		return []byte(n.Route(p)), nil
	})
	c.prepare(n)
	c.mu.Lock()
	c.running[name] = n
	c.mu.Unlock()
	if err := n.Start(n.machine); err != nil {
		c.t.Fatal(err)
	}
}

// grow starts n1 to nN, those that are not running, and waits until they have settled.
func (c *testCluster) grow(size int) ClusterView {
	c.t.Helper()
	for i := 1; i <= size; i++ {
		if name := fmt.Sprint("n", i); c.node(name).Node == nil {
			c.start(name)
		}
	}
	return c.settle()
}

func (c *testCluster) kill(names ...string) {
	for _, name := range names {
		c.mu.Lock()
		n := c.running[name]
		delete(c.running, name)
		c.mu.Unlock()
		if err := n.Close(); err != nil {
			c.t.Errorf("close %s: %v", name, err)
		}
		select {
		case err := <-n.Failed():
			c.t.Errorf("%s failed: %v", name, err)
		default:
		}
		for _, fault := range n.machine.faults {
			c.t.Errorf("%s: %s", name, fault)
		}
	}
}

func (c *testCluster) wipe(names ...string) {
	for _, name := range names {
		delete(c.dirs, name)
	}
}

// leave has the nodes leave at the same moment, each stopping as soon as it may.
func (c *testCluster) leave(drain bool, names ...string) []Exit {
	exits := make([]Exit, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			defer cancel()
			var err error
			if exits[i], err = c.node(name).Leave(ctx, drain); err != nil {
				c.t.Errorf("%s: %v", name, err)
			}
			c.kill(name)
		})
	}
	all.Wait()
	return exits
}

func (c *testCluster) eventually(check func() error) {
	c.t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			c.t.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// settle waits until the cluster is settled, with exactly the running nodes alive and ready.
func (c *testCluster) settle() (view ClusterView) {
	c.t.Helper()
	c.eventually(func() (err error) {
		names := c.names()
		if view, err = c.node(names[0]).Cluster(context.Background()); err != nil {
			return err
		}
		var alive []string
		for _, n := range view.Nodes {
			if n.State == "alive" {
				alive = append(alive, n.Name)
			}
		}
		if !view.Settled || !slices.Equal(alive, names) {
			unsettled := slices.IndexFunc(view.Partitions, func(p PartitionView) bool { return p.Owner == "" || p.Move != "" })
			return fmt.Errorf("not settled: %+v\n%s", view, c.describe(max(unsettled, 0)))
		}
		for _, name := range names {
			err = errors.Join(err, c.node(name).Ready())
		}
		return err
	})
	return view
}

// repaired waits until no node that is gone has a replica.
func (c *testCluster) repaired() (view ClusterView) {
	c.t.Helper()
	c.eventually(func() error {
		view = c.settle()
		for _, n := range view.Nodes {
			if member, _ := c.node(c.names()[0]).view.Load().find(n.ID); n.State != "alive" && (n.Replicas > 0 || !member.out) {
				return fmt.Errorf("%s is still in the plan", n.Name)
			}
		}
		return nil
	})
	return view
}

// write sends a new command through a node to the owner, as the grid does, until it is acknowledged.
func (c *testCluster) write(via string, p, size int) {
	name := fmt.Sprint("c", c.count.Add(1))
	body := append(binary.BigEndian.AppendUint16(nil, uint16(p)), name...)
	body = append(body, make([]byte, size)...)
	n := c.node(via)
	for deadline := time.Now().Add(patience + c.outage); time.Now().Before(deadline) && !c.t.Failed(); {
		rerouted := n.Rerouted()
		if to := n.Route(p); to != "" {
			reply, _ := n.Call(context.Background(), to, "write", body)
			if string(reply) == "ok" {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.acked[p] = append(c.acked[p], name)
				return
			}
			n.Misrouted(p, to, NodeID(reply))
		}
		select {
		case <-rerouted:
		case <-time.After(20 * time.Millisecond):
		}
	}
	if !c.t.Failed() {
		c.t.Errorf("partition %d took no write through %s: %v\n%s", p, via, n.Ready(), c.describe(p))
	}
}

// describe tells what each node knows of a partition.
func (c *testCluster) describe(p int) (text string) {
	for _, name := range c.names() {
		n := c.node(name)
		line, _ := ask(context.Background(), n.loop, func() string {
			g := n.loop.group(p)
			if g == nil {
				return fmt.Sprintf("%+v", n.loop.slots[min(p, len(n.loop.slots)):min(p+1, len(n.loop.slots))])
			}
			return fmt.Sprintf("%v log %d-%d shipping %v\n\t%+v\n\t%+v", g.raft.Status(), g.log.State().BaseIndex, g.log.Last(), g.shipments, g.lineup, g.steering.step)
		})
		text += fmt.Sprintf("%s (%s) routes to %q: %s\n", name, n.Self().ID, n.Route(p), line)
	}
	return text
}

func (c *testCluster) writeAll(via string) {
	var all sync.WaitGroup
	for p := range c.node(via).Partitions() {
		all.Go(func() { c.write(via, p, 0) })
	}
	all.Wait()
}

// load keeps writing through a node. Stopping it returns the longest wait for an acknowledgement.
func (c *testCluster) load(via string) (stop func() time.Duration) {
	ctx, cancel := context.WithCancel(context.Background())
	longest := make(chan time.Duration, 1)
	go func() {
		var worst time.Duration
		for running := true; running; running = pause(ctx, 100*time.Millisecond) && !c.t.Failed() {
			start := time.Now()
			c.writeAll(via)
			worst = max(worst, time.Since(start))
		}
		longest <- worst
	}()
	stop = sync.OnceValue(func() time.Duration {
		cancel()
		return <-longest
	})
	c.t.Cleanup(func() { stop() })
	return stop
}

// verify checks that the running replicas agree and have every acknowledged
// command, and that no node keeps a partition in which it has no vote.
func (c *testCluster) verify() {
	c.t.Helper()
	c.eventually(func() error {
		for _, p := range c.settle().Partitions {
			commandsOn := func(name string) (commands []string, held bool) {
				m := c.node(name).machine
				m.mu.Lock()
				defer m.mu.Unlock()
				l, held := m.ledgers[p.ID]
				return l.Commands, held
			}
			want, _ := commandsOn(p.Owner)
			have := map[string]bool{}
			for _, name := range want {
				have[name] = true
			}
			for _, name := range c.acked[p.ID] {
				if !have[name] {
					return fmt.Errorf("partition %d lost %s", p.ID, name)
				}
			}
			for _, name := range c.names() {
				got, held := commandsOn(name)
				if held != slices.Contains(p.Replicas, name) || held && !slices.Equal(got, want) {
					return fmt.Errorf("partition %d on %v: %s has %d of %d commands (held: %t)", p.ID, p.Replicas, name, len(got), len(want), held)
				}
			}
		}
		return nil
	})
}

func requireEvenOwners(t *testing.T, view ClusterView) {
	t.Helper()
	var owned []int
	for _, n := range view.Nodes {
		if n.State == "alive" {
			owned = append(owned, n.Owned)
		}
	}
	if slices.Max(owned)-slices.Min(owned) > 1 {
		t.Errorf("owners are uneven: %v", owned)
	}
}
