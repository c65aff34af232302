package client

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/partition"
)

const (
	// A chart is read again on its first use after this long. Any node answers any
	// request, so an old one costs a hop and nothing else.
	settledChartLife   = 10 * time.Second
	unsettledChartLife = 500 * time.Millisecond
	surveyTimeout      = 5 * time.Second
	// introductionTime bounds how long the first calls wait for the first chart.
	introductionTime = 200 * time.Millisecond
)

// route says where a request is best sent. The zero value is anywhere.
type route struct {
	code      string
	partition *int
	// brief returns a 429, and a read's 503, instead of waiting it out.
	brief bool
	// until, if later than the default patience, takes its place.
	until time.Time
}

// chart is the cluster as last seen. It never changes.
type chart struct {
	// owners has an element for each partition, which is nil if it has no live owner.
	owners []*node
	nodes  []*node
	// absent are the nodes that were called failed, perhaps by one that is itself cut off.
	absent []*node
	// outvoted is the node whose own chart had fewer owners than this one.
	outvoted *node
	// deck is the partitions that have an owner, ordered so that the owners take turns.
	deck []int
}

// deal returns the partition whose turn it is. It passes over the owners that
// are out of use, unless all are.
func (ch *chart) deal(turn int) (p int, ok bool) {
	for i := range ch.deck {
		if p = ch.deck[(turn+i)%len(ch.deck)]; ch.owners[p].up.Load() {
			return p, true
		}
	}
	if len(ch.deck) == 0 {
		return 0, false
	}
	return ch.deck[turn%len(ch.deck)], true
}

// stranded reports that a node, though it may answer, is cut off from the owners.
func (ch *chart) stranded(n *node) bool {
	same := func(other *node) bool { return other.url == n.url }
	return (n == ch.outvoted || slices.ContainsFunc(ch.absent, same)) && !slices.ContainsFunc(ch.nodes, same)
}

func (ch *chart) owner(to route) *node {
	switch p := to.partition; {
	case p != nil && *p >= 0 && *p < len(ch.owners):
		return ch.owners[*p]
	case to.code != "" && len(ch.owners) > 0:
		return ch.owners[partition.Of(to.code, len(ch.owners))]
	}
	return nil
}

// topology is what a client knows of its cluster.
type topology struct {
	given *node
	chart atomic.Pointer[chart]
	// reached is set once anything has answered.
	reached atomic.Bool
	// expiry is when the chart is due to be read again.
	expiry    atomic.Pointer[time.Time]
	surveying atomic.Bool

	introduced      chan struct{}
	endIntroduction sync.Once
}

// introduce has the first calls wait for a chart, so that they are routed too,
// and so that the URL given may fail at any time after them.
func (c *Client) introduce(ctx context.Context) {
	select {
	case <-c.introduced:
		return
	default:
	}
	c.current()
	select {
	case <-c.introduced:
	case <-ctx.Done():
	case <-time.After(introductionTime):
		c.endIntroduction.Do(func() { close(c.introduced) })
	}
}

// current returns the chart, and has it read again in the background if that is due.
func (c *Client) current() *chart {
	if expiry := c.expiry.Load(); (expiry == nil || time.Until(*expiry) < 0) && !c.surveying.Swap(true) {
		c.spawn(func() {
			life := unsettledChartLife
			if c.survey() {
				life = settledChartLife
			}
			c.expiry.Store(new(time.Now().Add(life)))
			c.surveying.Store(false)
			c.endIntroduction.Do(func() { close(c.introduced) })
		})
	}
	return c.chart.Load()
}

// pick returns the owner, else the URL given, else any node that is up. It
// avoids one, unless nothing else is left.
func (c *Client) pick(to route, avoid *node) *node {
	ch := c.current()
	if owner := ch.owner(to); owner != nil && owner != avoid && owner.up.Load() {
		return owner
	}
	if other := c.other(ch, avoid); other != nil {
		return other
	}
	if avoid != nil && avoid.up.Load() {
		return avoid
	}
	return c.given
}

// other returns a node that is up and has another address than the one to avoid, or nil.
func (c *Client) other(ch *chart, avoid *node) *node {
	usable := func(n *node) bool { return n.up.Load() && (avoid == nil || n.url != avoid.url) && !ch.stranded(n) }
	if usable(c.given) {
		return c.given
	}
	start := rand.IntN(len(ch.nodes) + 1)
	for i := range ch.nodes {
		if n := ch.nodes[(start+i)%len(ch.nodes)]; usable(n) {
			return n
		}
	}
	return nil
}

// lose takes a node out of use until a probe finds it again.
func (c *Client) lose(n *node) {
	n.up.Store(false)
	if expiry := c.expiry.Load(); expiry != nil && time.Until(*expiry) > unsettledChartLife {
		c.expiry.Store(nil)
	}
}
