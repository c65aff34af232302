package sim

import (
	"context"
	"fmt"
	"time"

	"github.com/gridnode/gridnode/ha/membership"
)

const (
	// everyone is a join address that stands for all hosts, as a DNS name would.
	everyone = "everyone"

	gossipEvery = 250 * time.Millisecond
	// suspectFor is about how long Serf takes to declare a silent node failed.
	suspectFor = 5 * time.Second
)

// gossiper is one process's part in a gossip that is, like Serf's, late and second-hand.
type gossiper struct {
	p      *process
	config membership.Config
	heard  map[*host]rumour
}

type rumour struct {
	membership.Sighting
	at time.Time
}

// Gossip is the other half of ha.Network.
func (p *process) Gossip(name string, config membership.Config) membership.Membership {
	config.Self.Gossip = name
	g := &gossiper{p: p, config: config, heard: map[*host]rumour{}}
	g.Publish(config.Self)
	p.w.with(func() { p.gossip = g })
	return g
}

func (g *gossiper) Address() string { return g.p.host.name }

func (g *gossiper) Members() (seen []membership.Sighting) {
	g.p.w.with(func() {
		for _, r := range g.heard {
			seen = append(seen, r.Sighting)
		}
	})
	return seen
}

func (g *gossiper) Publish(self membership.Member) {
	self.Gossip = g.Address()
	g.p.w.with(func() { g.heard[g.p.host] = rumour{membership.Sighting{Member: self, Alive: true}, time.Now()} })
}

func (g *gossiper) Join(ctx context.Context, address string) error {
	w := g.p.w
	sleep(ctx, w.latency)
	err := fmt.Errorf("no node answers at %s", address)
	w.with(func() {
		for _, h := range w.hosts {
			if (address == everyone || address == h.name) && g.exchange(h) {
				err = nil
			}
		}
	})
	return err
}

// Close says no farewell, which Serf may lose too.
func (g *gossiper) Close(bool) error {
	g.p.w.with(func() { g.p.gossip = nil })
	return nil
}

// exchange reports whether the host answered.
func (g *gossiper) exchange(h *host) bool {
	w, other := g.p.w, h.process
	if other == nil || other == g.p || other.gossip == nil || g.p.ctx.Err() != nil ||
		g.p.paused+other.paused > 0 || !w.reaches(h, g.p.host) || !w.reaches(g.p.host, h) {
		return false
	}
	g.learn(other.gossip)
	other.gossip.learn(g)
	return true
}

func (g *gossiper) learn(from *gossiper) {
	for h, told := range from.heard {
		if h == from.p.host {
			told.at = time.Now()
		}
		old := g.heard[h]
		if h == g.p.host || !told.at.After(old.at) || time.Since(told.at) > suspectFor || g.config.Admit(told.Member) != nil {
			continue
		}
		if g.heard[h] = told; !old.Alive || told.Supersedes(old.Member) {
			g.config.Changed()
		}
	}
}

func (w *world) spreadGossip() {
	for sleep(w.ctx, gossipEvery) {
		w.with(func() {
			for _, h := range w.hosts {
				if p := h.process; p != nil && p.gossip != nil {
					p.gossip.round()
				}
			}
		})
	}
}

func (g *gossiper) round() {
	for h, r := range g.heard {
		if h == g.p.host || !r.Alive || g.p.w.noise.IntN(2) == 0 && g.exchange(h) {
			continue
		}
		if r = g.heard[h]; time.Since(r.at) > suspectFor && g.p.paused == 0 {
			r.Alive = false
			g.heard[h] = r
			g.config.Changed()
		}
	}
}
