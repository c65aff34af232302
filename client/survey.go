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

	"github.com/gridnode/gridnode/api"
)

// survey reads the chart and probes the nodes that are not in use. It reports
// whether the cluster is at rest.
func (c *Client) survey() (settled bool) {
	source := c.given
	if !source.up.Load() {
		source = c.pick(route{}, nil)
	}
	ch, settled := c.chartFrom(source)
	if ch == nil {
		ch = c.chart.Load()
		ch = cmp.Or(c.secondOpinion(source, slices.Concat(ch.nodes, ch.absent)), ch)
	} else if len(ch.deck) < len(ch.owners) {
		// A node that is cut off calls all others failed, and would keep the client to itself.
		if second := c.secondOpinion(source, ch.absent); second != nil && len(second.deck) > len(ch.deck) {
			ch = second
		}
	}
	c.chart.Store(ch)
	c.probe(slices.DeleteFunc(append([]*node{c.given}, ch.nodes...), func(n *node) bool { return n.up.Load() }))
	return settled
}

// chartFrom returns the cluster as one node sees it, or nil.
func (c *Client) chartFrom(source *node) (ch *chart, settled bool) {
	ctx, cancel := context.WithTimeout(c.life, surveyTimeout)
	defer cancel()
	var cluster api.Cluster
	err := c.try(ctx, source, &message{request: request{method: http.MethodGet, path: "/v1/cluster"}}, into(&cluster))
	if err != nil {
		if transient(err) || unavailable(api.StatusOf(err)) {
			source.up.Store(false)
		}
		return nil, false
	}
	source.up.Store(true)
	return c.draw(cluster), cluster.Settled && !slices.ContainsFunc(cluster.Nodes, func(n api.Node) bool { return n.State == "leaving" })
}

// secondOpinion returns the chart of another node that answers, or nil.
func (c *Client) secondOpinion(first *node, others []*node) *chart {
	c.probe(others)
	for _, i := range rand.Perm(len(others)) {
		if n := others[i]; n.url != first.url && n.up.Load() {
			ch, _ := c.chartFrom(n)
			if ch != nil {
				ch.outvoted = first
			}
			return ch
		}
	}
	return nil
}

func (c *Client) probe(nodes []*node) {
	var probes sync.WaitGroup
	for _, n := range nodes {
		if !c.pinned && n.url != "" && c.reached.Load() {
			probes.Go(func() { n.up.Store(c.answers(n)) })
		}
	}
	probes.Wait()
}

// draw makes a chart, keeping what is known of the nodes in the last one.
func (c *Client) draw(cluster api.Cluster) *chart {
	last := c.chart.Load()
	known := slices.Concat(last.nodes, last.absent)
	ch := &chart{}
	byName := map[api.Text]*node{}
	for _, member := range cluster.Nodes {
		n := &node{id: member.ID, url: c.urlOf(member.HTTP)}
		if i := slices.IndexFunc(known, func(old *node) bool { return old.id == n.id && old.url == n.url }); i >= 0 {
			n = known[i]
		}
		switch member.State {
		case "alive":
			ch.nodes, byName[api.Text(member.Name)] = append(ch.nodes, n), n
		case "failed":
			ch.absent = append(ch.absent, n)
		}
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
