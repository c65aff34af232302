package sim

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	faultsPerSeed = 14
	maxHosts      = 10
	maxSkew       = 10 * time.Second
	longestDelay  = 600 * time.Millisecond
	slowestSync   = 700 * time.Millisecond
	// longestFault outlasts a lease, an election and the shorter times before a repair.
	longestFault = 12 * time.Second
	// aftermath is how long after its end a fault may still cost an attempt.
	aftermath = 8 * time.Second
)

// climate is the kinds of fault that a seed draws from. The milder it is, the more is promised.
type climate string

const (
	gentle  climate = "gentle"
	crashes climate = "crashes"
	hostile climate = "hostile"
)

var climates = []climate{gentle, hostile, crashes, hostile}

type fault func(*world, *rand.Rand)

func (c climate) faults() []fault {
	faults := []fault{(*world).join, (*world).join, (*world).exit, (*world).exit, (*world).outage, (*world).stopAll}
	if c == gentle {
		return faults
	}
	faults = append(faults, (*world).crashSome, (*world).crashAtPoint, (*world).crashAtPoint, (*world).crashInAMove, (*world).crashInAMove, (*world).loseDisks, (*world).loseDisks)
	if c == crashes {
		return faults
	}
	return append(faults, (*world).pause, (*world).pause, (*world).pause, (*world).split, (*world).split, (*world).cutOneWay, (*world).cutOneWay,
		(*world).storm, (*world).storm, (*world).slowDisks, (*world).setClock)
}

// inflictFaults does not wait for one fault to end before the next, so they overlap.
func (w *world) inflictFaults() {
	steps := faultsPerSeed
	if w.climate == gentle {
		steps /= 2 // they are less varied, and take longer
	}
	for step := range steps {
		r := w.dice("fault", step)
		time.Sleep(between(r, 0, pick(r, 20*time.Millisecond, 2*time.Second, 5*time.Second, 8*time.Second)))
		pick(r, w.climate.faults()...)(w, r)
	}
	time.Sleep(3 * time.Second)
}

// harm is the time in which a fault may cost an attempt or a request.
type harm struct {
	from, to time.Time
	// crashes is how many nodes crashed, or zero for a fault that may strike again and again.
	crashes int
}

func (w *world) harm(crashes int) *harm {
	h := &harm{from: time.Now(), crashes: crashes}
	w.harms = append(w.harms, h)
	return h
}

func (h *harm) end() { h.to = time.Now().Add(aftermath) }

// after calls then, with the lock, after a while or when the faults stop. The caller holds the lock.
func (w *world) after(d time.Duration, then func()) {
	w.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(w.ctx, d)
		defer cancel()
		w.await(ctx, func() bool { return w.healed })
		w.with(func() {
			then()
			w.announce()
		})
	})
}

// during moves counters up by one for a time that it draws. The caller holds the lock.
func (w *world) during(r *rand.Rand, what string, move func(by int)) {
	d, h := between(r, 0, pick(r, 2*time.Second, longestFault, longestFault)), w.harm(0)
	w.note("%s for %s", what, d.Round(time.Millisecond))
	move(1)
	w.announce()
	w.after(d, func() {
		move(-1)
		h.end()
	})
}

// some picks mostly one of the hosts that fit, else any number up to most. The caller holds the lock.
func (w *world) some(r *rand.Rand, most int, fits func(*host) bool) []*host {
	hosts := slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return h.retired || !fits(h) })
	n := pick(r, 1, 1+r.IntN(max(len(hosts), 1)))
	r.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	return hosts[:max(min(n, most, len(hosts)), 0)]
}

func anyHost(*host) bool { return true }
func runs(h *host) bool  { return h.process != nil }
func stays(h *host) bool { return !h.retired && (h.process == nil || !h.process.leaving) }

func (w *world) count(fits func(*host) bool) (n int) {
	for _, h := range w.hosts {
		if fits(h) {
			n++
		}
	}
	return n
}

func names(hosts []*host) string {
	var all []string
	for _, h := range hosts {
		all = append(all, h.name)
	}
	return "[" + strings.Join(all, " ") + "]"
}

func (w *world) join(r *rand.Rand) {
	for range pick(r, 1, 1, 2) {
		var room bool
		w.with(func() { room = len(w.hosts) < maxHosts && w.count(stays) < 6 })
		if room {
			w.addHost(r)
		}
	}
}

func (w *world) exit(r *rand.Rand) {
	w.with(func() {
		for _, h := range w.some(r, w.count(stays)-1, func(h *host) bool { return runs(h) && stays(h) }) {
			w.tellToLeave(h, r.IntN(2) == 0)
		}
	})
}

func (w *world) tellToLeave(h *host, drain bool) {
	w.note("%s is told to leave (drain: %t)", h.name, drain)
	h.process.leaving = true
	h.process.leave <- drain
}

// stopAll stops the whole cluster, by its command or by a signal to each node.
func (w *world) stopAll(r *rand.Rand) {
	if w.climate == gentle {
		w.awaitRest()
		w.with(func() { w.orderly = true })
		defer w.with(func() { w.orderly = false })
		defer w.awaitRest()
	}
	if r.IntN(2) == 0 {
		_ = w.ask(func(p *process) error { // the nodes that it does not reach go on
			w.with(func() { w.note("%s is told to stop the cluster", p.host.name) })
			return p.node.StopAll(w.ctx)
		})
		return
	}
	w.with(func() {
		for _, h := range w.hosts {
			if runs(h) && stays(h) {
				w.tellToLeave(h, false)
			}
		}
	})
}

func (w *world) pause(r *rand.Rand) {
	w.with(func() {
		for _, h := range w.some(r, 2, runs) {
			p := h.process
			p.pauses++
			w.during(r, h.name+" is paused", func(by int) { p.paused += by })
		}
	})
}

func (w *world) split(r *rand.Rand) {
	w.with(func() {
		side := w.some(r, maxHosts, anyHost)
		others := slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return h.retired || slices.Contains(side, h) })
		if len(others) > 1 && r.IntN(3) == 0 {
			others = others[1:] // it still reaches both sides
		}
		w.during(r, names(side)+" are split from "+names(others), func(by int) {
			w.cut(side, others, by)
			w.cut(others, side, by)
		})
	})
}

func (w *world) cutOneWay(r *rand.Rand) {
	w.with(func() {
		from, to := w.some(r, 1, anyHost), w.some(r, maxHosts, anyHost)
		if r.IntN(2) == 0 {
			to = slices.Clone(w.hosts)
		}
		if r.IntN(2) == 0 {
			from, to = to, from
		}
		w.during(r, "nothing gets from "+names(from)+" to "+names(to), func(by int) { w.cut(from, to, by) })
	})
}

func (w *world) cut(from, to []*host, by int) {
	for _, a := range from {
		for _, b := range to {
			w.cuts[[2]*host{a, b}] += by
		}
	}
}

func (w *world) storm(r *rand.Rand) {
	w.with(func() {
		w.during(r, "messages are lost, late, reordered and repeated", func(by int) { w.storms += by })
	})
}

func (w *world) slowDisks(r *rand.Rand) {
	w.with(func() {
		for _, h := range w.some(r, maxHosts, anyHost) {
			w.during(r, h.name+" syncs slowly", func(by int) { h.slow += by })
		}
	})
}

func (w *world) setClock(r *rand.Rand) {
	w.with(func() {
		for _, h := range w.some(r, maxHosts, anyHost) {
			skew := between(r, -maxSkew, maxSkew)
			h.skew.Store(int64(skew))
			w.note("the clock of %s jumps to %s off", h.name, skew.Round(time.Millisecond))
		}
	})
}

func (w *world) outage(r *rand.Rand) {
	w.with(func() {
		t, forGood := w.outside.targets[pick(r, targetNames...)], r.IntN(3) == 0
		d, counter := between(r, 0, longestFault), &t.down
		if forGood {
			counter = &t.broken
		}
		w.note("target %s fails for %s (with a permanent error: %t)", t.name, d.Round(time.Millisecond), forGood)
		*counter++
		w.after(d, func() { *counter-- })
	})
}
