package transport

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	watchInterval = 250 * time.Millisecond
	// silentAfter is counted in checks rather than read from the clock, so a
	// process that was itself paused or starved does not blame its peers.
	silentAfter = 6
	// idleAfter is 30 seconds of checks.
	idleAfter = 120
)

// peer holds the links to one node and what they have shown.
type peer struct {
	t      *Transport
	node   string
	heard  atomic.Bool // since the last check
	wanted atomic.Bool // since the last check

	mu      sync.Mutex
	links   [stream]*link
	streams map[*link]struct{}
	health  Health
	boot    uint64
	missed  int
	idle    int
	refusal string // the last one logged
}

// use returns the link of a lane, dialling if need be, or nil if the peer is down.
func (p *peer) use(lane Lane) *link {
	p.wanted.Store(true)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.health.Down() {
		return nil
	}
	return p.open(lane)
}

func (p *peer) open(lane Lane) *link {
	if p.links[lane] == nil {
		l := newLink(p, lane)
		if !p.t.spawn(l.run) {
			l.cancel()
			return nil
		}
		p.links[lane] = l
	}
	return p.links[lane]
}

// lost forgets a link. One that broke by itself makes it worth finding out at
// once whether the process is gone.
func (p *peer) lost(l *link, broke bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links[l.lane] == l {
		p.links[l.lane] = nil
		if broke {
			p.open(Control)
		}
	}
}

func (p *peer) hangUp() {
	for lane, l := range p.links {
		if l != nil {
			l.cancel()
			p.links[lane] = nil
		}
	}
	for l := range p.streams {
		l.cancel()
	}
}

// observe records the health of one boot. Unknown only announces the boot.
func (p *peer) observe(boot uint64, health Health) {
	p.mu.Lock()
	if boot < p.boot || boot == p.boot && (health == Unknown || health == p.health) {
		p.mu.Unlock()
		return
	}
	p.boot, p.health, p.missed = boot, health, 0
	if health.Down() {
		p.hangUp()
	}
	for lane, l := range p.links {
		if l != nil && l.boot != 0 && l.boot < boot {
			l.cancel()
			p.links[lane] = nil
		}
	}
	p.mu.Unlock()
	p.t.host.HealthChanged(p.node)
}

// check pings a peer that is wanted but quiet, and hangs up on one that is not wanted.
func (p *peer) check() {
	heard, wanted := p.heard.Swap(false), p.wanted.Swap(false)
	p.mu.Lock()
	wanted = wanted || len(p.streams) > 0 || p.links[calls] != nil && p.links[calls].busy()
	if p.idle++; wanted {
		p.idle = 0
	}
	before := p.health
	switch {
	case p.idle >= idleAfter:
		p.hangUp()
		if p.missed = 0; p.health != Ended {
			p.health = Unknown
		}
	case p.health.Down():
		if wanted {
			p.open(Control)
		}
	case heard:
		p.missed = 0
	case wanted || p.missed > 0:
		if p.missed++; p.missed >= silentAfter {
			p.health = Silent
			p.hangUp()
		} else if l := p.open(Control); l != nil {
			_ = l.out.put(kindPing, 0, "", nil) // a lost ping shows as silence
		}
	}
	changed := p.health != before
	p.mu.Unlock()
	if changed {
		p.t.host.HealthChanged(p.node)
	}
}

// refused logs a handshake's failure, but not each of its repeats.
func (p *peer) refused(err error) {
	p.mu.Lock()
	repeat := p.refusal == err.Error()
	p.refusal = err.Error()
	p.mu.Unlock()
	if !repeat {
		p.t.logger.Warn("cannot work with a peer", "peer", p.node, "error", err)
	}
}
