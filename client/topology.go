package client

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/api"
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
	usable := func(n *node) bool { return n.up.Load() && (avoid == nil || n.url != avoid.url) }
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

// survey reads the chart and probes the nodes that are not in use. It reports
// whether the cluster is at rest.
func (c *Client) survey() (settled bool) {
	ctx, cancel := context.WithTimeout(c.life, surveyTimeout)
	defer cancel()
	var cluster api.Cluster
	source := c.pick(route{}, nil)
	err := c.try(ctx, source, &message{request: request{method: http.MethodGet, path: "/v1/cluster"}}, into(&cluster))
	if err == nil {
		source.up.Store(true)
		c.chart.Store(c.draw(cluster))
	} else if transient(err) || unavailable(api.StatusOf(err)) {
		source.up.Store(false)
	}
	var probes sync.WaitGroup
	for _, n := range append([]*node{c.given}, c.chart.Load().nodes...) {
		if !c.pinned && n.url != "" && !n.up.Load() && c.reached.Load() {
			probes.Go(func() { n.up.Store(c.answers(n)) })
		}
	}
	probes.Wait()
	return cluster.Settled && !slices.ContainsFunc(cluster.Nodes, func(n api.Node) bool { return n.State == "leaving" })
}

// draw makes a chart, keeping what is known of the nodes in the last one.
func (c *Client) draw(cluster api.Cluster) *chart {
	known := c.chart.Load().nodes
	ch := &chart{}
	byName := map[api.Text]*node{}
	for _, member := range cluster.Nodes {
		if member.State != "alive" {
			continue
		}
		n := &node{id: member.ID, url: c.urlOf(member.HTTP)}
		if i := slices.IndexFunc(known, func(old *node) bool { return old.id == n.id && old.url == n.url }); i >= 0 {
			n = known[i]
		}
		ch.nodes, byName[api.Text(member.Name)] = append(ch.nodes, n), n
	}
	// rank is how many partitions of the same owner come before each.
	rank, owned := make([]int, len(cluster.Partitions)), map[*node]int{}
	for p, placed := range cluster.Partitions {
		owner := byName[placed.Owner]
		if ch.owners = append(ch.owners, owner); owner != nil {
			ch.deck, rank[p] = append(ch.deck, p), owned[owner]
			owned[owner]++
		}
	}
	share := func(p int) float64 { return (float64(rank[p]) + 0.5) / float64(owned[ch.owners[p]]) }
	slices.SortStableFunc(ch.deck, func(a, b int) int { return cmp.Compare(share(a), share(b)) })
	return ch
}

// urlOf returns the URL of a node's address, or "" if that names no host. It is
// https if the node or the URL given is, so that https never gives way to http.
func (c *Client) urlOf(address string) string {
	given, err := url.Parse(c.given.url)
	address, secure := strings.CutPrefix(address, "https://")
	host, _, addressErr := net.SplitHostPort(address)
	if ip, _ := netip.ParseAddr(host); err != nil || addressErr != nil || host == "" || ip.IsUnspecified() {
		return ""
	}
	if secure {
		given.Scheme = "https"
	}
	return (&url.URL{Scheme: given.Scheme, Host: address}).String()
}
