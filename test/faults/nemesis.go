package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/gridnode/gridnode/test/harness"
)

// sessionLife is about as long as a delivery to PostgreSQL takes.
const sessionLife = 20 * time.Millisecond

// nemesis strikes the cluster. It may stop or cut off any nodes, but deletes a disk
// only after its node has said that it may, or for a minority of a settled cluster.
type nemesis struct {
	*cluster
	random       *rand.Rand
	dropSessions func() error
	// longest bounds how long a fault is held.
	longest time.Duration
	// elder, if set, is never ended, so that a leak has the time to show.
	elder *node
	// deck is the episodes that have not had their turn in this round.
	deck []func()
}

// strike plays the next episode, and leaves every node running and connected.
// The cluster is often still moving data when the next one begins.
func (m *nemesis) strike() {
	if len(m.deck) == 0 {
		m.deck = []func(){
			m.crash, m.crashAll, m.pause, m.split, m.cutOneWay, m.cutOnePair, m.unplug, m.losePackets,
			m.crashWhileCut, m.restart, m.grow, m.grow, m.shrink, m.shrinkUnderFire, m.loseDisks,
			m.stopAll, m.upsetDatabase,
		}
		m.random.Shuffle(len(m.deck), func(i, j int) { m.deck[i], m.deck[j] = m.deck[j], m.deck[i] })
	}
	episode := m.deck[0]
	m.deck = m.deck[1:]
	episode()
	for len(m.nodes()) < 3 && m.random.IntN(3) > 0 {
		m.grow()
	}
	if m.random.IntN(3) == 0 {
		m.settle()
	}
	m.sleep(m.upTo(m.longest / 4))
}

// scaleGently plays only joins, exits, drains and restarts, and one of each of the first three
// at least. It comes before any harsh fault, which would excuse the repeats that these cause.
func (m *nemesis) scaleGently(until instant) {
	m.replaceTwo()
	for now() < until {
		[]func(){m.grow, m.shrink, m.restart}[m.random.IntN(3)]()
	}
	for len(m.nodes()) < 3 {
		m.grow()
	}
}

func (m *nemesis) upTo(limit time.Duration) time.Duration {
	return time.Duration(m.random.Int64N(int64(limit)))
}

// hold lets a fault last. Half are brief, and some of the rest outlast a lease.
func (m *nemesis) hold() {
	m.sleep(m.upTo([]time.Duration{m.longest / 4, m.longest}[m.random.IntN(2)]))
}

// divide picks from one to most nodes, and returns the others too.
func (m *nemesis) divide(most int) (picked, others []*node) {
	nodes := m.nodes()
	m.random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	count := 1 + m.random.IntN(max(1, min(most, len(nodes))))
	return nodes[:count:count], nodes[count:]
}

func (m *nemesis) mortal(nodes []*node) []*node {
	return slices.DeleteFunc(nodes, func(n *node) bool { return n == m.elder })
}

func (m *nemesis) victims(most int) []*node {
	picked, _ := m.divide(most)
	return m.mortal(picked)
}

func (m *nemesis) kill(nodes []*node) {
	for _, n := range nodes {
		n.signal(syscall.SIGKILL)
	}
	for _, n := range nodes {
		n.boot.Load().Wait()
	}
}

func (m *nemesis) crash()    { m.crashThese(m.victims(2)) }
func (m *nemesis) crashAll() { m.crashThese(m.mortal(m.nodes())) }

func (m *nemesis) crashThese(nodes []*node) {
	if len(nodes) == 0 {
		return
	}
	defer m.schedule.begin(harsh, "kill %v", nodes)()
	m.kill(nodes)
	m.hold()
	for _, n := range nodes {
		m.start(n)
		m.sleep(m.upTo(m.longest / 20))
	}
}

func (m *nemesis) pause() {
	nodes, _ := m.divide(2)
	defer m.schedule.begin(harsh, "pause %v", nodes)()
	for _, n := range nodes {
		n.signal(syscall.SIGSTOP)
		defer n.signal(syscall.SIGCONT)
	}
	m.hold()
}

func addresses(nodes []*node) (list []string) {
	for _, n := range nodes {
		list = append(list, n.address)
	}
	return list
}

func deafen(nodes []*node, percent int, to ...string) {
	for _, n := range nodes {
		n.drop(percent, to...)
	}
}

// cut runs meanwhile with the network damaged. A lone node has nobody to be cut from.
func (m *nemesis) cut(what string, damage func(some, others []*node), meanwhile func()) {
	some, others := m.divide(len(m.nodes()) / 2)
	if len(others) == 0 {
		return
	}
	defer m.schedule.begin(harsh, what, some, others)()
	damage(some, others)
	meanwhile()
	for _, h := range m.hosts {
		h.mend()
	}
}

func apart(some, others []*node) {
	deafen(some, 100, addresses(others)...)
	deafen(others, 100, addresses(some)...)
}

func (m *nemesis) split() { m.cut("split %v from %v", apart, m.hold) }

func (m *nemesis) crashWhileCut() {
	m.cut("split %v from %v", apart, func() {
		m.sleep(m.upTo(m.longest / 3))
		m.crash()
	})
}

func (m *nemesis) cutOneWay() {
	if m.random.IntN(2) == 0 {
		m.cut("%v cannot hear %v", func(some, others []*node) { deafen(some, 100, addresses(others)...) }, m.hold)
	} else {
		m.cut("%v cannot be heard by %v", func(some, others []*node) { deafen(others, 100, addresses(some)...) }, m.hold)
	}
}

func (m *nemesis) cutOnePair() {
	m.cut("split the first of %v from the first of %v", func(some, others []*node) { apart(some[:1], others[:1]) }, m.hold)
}

func (m *nemesis) unplug() {
	m.cut("split %v from %v, the clients and the services", func(some, others []*node) {
		apart(some, others)
		deafen(some, 100, outside)
	}, m.hold)
}

func (m *nemesis) losePackets() {
	percent := 5 + m.random.IntN(35)
	m.cut(fmt.Sprint("lose ", percent, "%% of the packets among %v and %v"), func(_, _ []*node) {
		deafen(m.nodes(), percent, addresses(m.nodes())...)
	}, m.hold)
}

func (m *nemesis) upsetDatabase() {
	defer m.schedule.begin(gentle, "end PostgreSQL's sessions again and again")()
	for range 1 + m.upTo(m.longest/3)/sessionLife {
		harness.Must(m.t, m.dropSessions())
		m.sleep(sessionLife)
	}
}
