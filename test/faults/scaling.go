package faults

import (
	"context"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gridnode/gridnode/test/harness"
)

func (m *nemesis) grow() {
	room := maxNodes - len(m.nodes())
	if room == 0 {
		return
	}
	count := 1 + m.random.IntN(min(room, 2))
	defer m.schedule.begin(gentle, "add %d to %v", count, m.nodes())()
	for range count {
		m.add()
	}
}

// terminate sends SIGTERM to the nodes at once.
func (m *nemesis) terminate(nodes []*node) {
	for _, n := range nodes {
		m.awaitListening(n)
	}
	for _, n := range nodes {
		n.signal(syscall.SIGTERM)
	}
}

func (m *nemesis) awaitCleanExits(nodes []*node) {
	for _, n := range nodes {
		if code := n.boot.Load().Wait(); code != 0 {
			m.t.Fatalf("%s left with code %d:\n%s", n, code, n.lastWords())
		}
	}
}

// restart stops any number of nodes gracefully, or all of them, and starts them again.
func (m *nemesis) restart() {
	nodes := m.victims(maxNodes)
	if len(nodes) == 0 {
		return
	}
	m.settle()
	defer m.schedule.begin(gentle, "restart %v of %v", nodes, m.nodes())()
	m.terminate(nodes)
	m.awaitCleanExits(nodes)
	for _, n := range nodes {
		m.start(n)
	}
}

// order posts to the given nodes at once a call that ends some.
func (m *nemesis) order(given []*node, path string, ending []*node) {
	for _, n := range ending {
		n.boot.Load().doomed.Store(true)
	}
	ctx, cancel := context.WithTimeout(m.ctx, harness.Patience)
	defer cancel()
	var calls errgroup.Group
	for _, n := range given {
		calls.Go(func() error { return rest(ctx, n, "POST", path, nil, nil) })
	}
	harness.Must(m.t, calls.Wait())
}

func (m *nemesis) stopAll() {
	if m.elder != nil {
		return
	}
	m.settle()
	nodes := m.nodes()
	defer m.schedule.begin(gentle, "stop all of %v", nodes)()
	m.order(nodes[:1], "/v1/cluster/stop", nodes)
	m.awaitCleanExits(nodes)
	for _, n := range nodes {
		m.start(n)
	}
}

func (m *nemesis) shrink() {
	leavers := m.victims(len(m.nodes()) - 1)
	if len(leavers) == 0 || len(m.nodes()) == 1 {
		return
	}
	m.settle()
	if m.random.IntN(2) == 0 {
		defer m.schedule.begin(gentle, "remove %v from %v", leavers, m.nodes())()
		m.terminate(leavers)
	} else {
		defer m.schedule.begin(gentle, "drain %v from %v", leavers, m.nodes())()
		m.order(leavers, "/v1/node/drain", leavers)
	}
	m.awaitCleanExits(leavers)
	for _, n := range leavers {
		m.remove(n)
	}
}

// replaceTwo adds two nodes to a settled cluster, and meanwhile has one exit and one drain.
func (m *nemesis) replaceTwo() {
	leavers := m.nodes()[:2]
	defer m.schedule.begin(gentle, "add 2 to %v, remove %v and drain %v", m.nodes(), leavers[0], leavers[1])()
	for range leavers {
		m.awaitListening(m.add())
	}
	m.sleep(m.longest / 6) // for the feeds to get under way
	m.terminate(leavers[:1])
	m.order(leavers[1:], "/v1/node/drain", leavers[1:])
	m.awaitCleanExits(leavers)
	for _, n := range leavers {
		m.remove(n)
	}
}

// shrinkUnderFire disturbs a departure. A node may then fail to leave, and is started again.
func (m *nemesis) shrinkUnderFire() {
	leavers := m.victims(len(m.nodes()) / 2)
	if len(leavers) == 0 || len(m.nodes()) == 1 {
		return
	}
	defer m.schedule.begin(harsh, "try to remove %v from %v", leavers, m.nodes())()
	m.terminate(leavers)
	m.sleep(m.upTo(50 * time.Millisecond))
	[]func(){m.split, m.cutOneWay, m.losePackets, m.pause, func() {
		m.crashThese(slices.DeleteFunc(m.victims(2), func(n *node) bool { return slices.Contains(leavers, n) }))
	}, func() { m.kill(leavers[:1]) }}[m.random.IntN(6)]()
	var failed []*node
	for _, n := range leavers {
		if n.boot.Load().Wait() == 0 && n.gaveEverythingAway() {
			m.remove(n)
		} else {
			failed = append(failed, n)
		}
	}
	for _, n := range failed {
		m.start(n)
	}
}

// loseDisks destroys a minority of every partition's copies.
func (m *nemesis) loseDisks() {
	nodes := m.victims((m.copies() - 1) / 2)
	if len(nodes) == 0 || m.copies() < 3 {
		return
	}
	m.repair()
	defer m.schedule.begin(harsh, "kill %v of %v and delete their disks", nodes, m.nodes())()
	m.kill(nodes)
	for _, n := range nodes {
		m.remove(n)
	}
	for range nodes {
		m.add()
	}
}
