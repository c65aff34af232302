package sim

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing/synctest"
	"time"
)

// point is a moment at which a crash does the most harm.
type point string

const (
	duringSync    point = "during a sync"
	afterAck      point = "after an acknowledgement"
	atStart       point = "as a job starts"
	atEnd         point = "as a job ends"
	duringRequest point = "during a source request"
	afterWrite    point = "after a write to a target"
	afterPublish  point = "after a target has published"
)

var points = []point{duringSync, afterAck, afterAck, atStart, atEnd, duringRequest, afterWrite, afterPublish}

// trap catches the next process that passes a point.
type trap struct {
	at point
	// skip is how many pass unharmed first.
	skip   int
	caught chan *process
}

// pass holds a process that springs the trap still until it has been crashed.
func (p *process) pass(at point) {
	w, sprung := p.w, false
	w.with(func() {
		if w.trap == nil || w.trap.at != at || p.ctx.Err() != nil {
			return
		}
		if w.trap.skip--; w.trap.skip < 0 {
			sprung = true
			w.trap.caught <- p
			w.trap = nil
		}
	})
	if sprung {
		time.Sleep(time.Nanosecond)
	}
}

func (w *world) crashAtPoint(r *rand.Rand) { w.crashAt(r, pick(r, points...), 0) }

// crashInAMove strikes while lineups change, which is otherwise over too soon to be hit.
func (w *world) crashInAMove(r *rand.Rand) {
	pick(r, (*world).join, (*world).exit, (*world).exit)(w, r)
	w.crashAt(r, duringSync, r.IntN(40))
}

func (w *world) crashAt(r *rand.Rand, at point, skip int) {
	t := &trap{at, skip, make(chan *process, 1)}
	w.with(func() { w.trap = t })
	select {
	case p := <-t.caught:
		synctest.Wait()
		w.with(func() {
			w.note("%s is %s", p.host.name, t.at)
			victims := []*host{p.host}
			if r.IntN(3) == 0 {
				victims = w.hosts
			}
			w.crash(r, victims)
		})
	case <-time.After(3 * time.Second):
		w.with(func() { w.trap = nil })
	}
}

func (w *world) crashSome(r *rand.Rand) {
	synctest.Wait()
	w.with(func() { w.crash(r, w.some(r, maxHosts, runs)) })
}

// crash kills processes, or cuts their power. The caller holds the lock, and
// every other goroutine is blocked, so that no file is being written.
func (w *world) crash(r *rand.Rand, victims []*host) {
	power, longest := r.IntN(3) > 0, pick(r, 100*time.Millisecond, 2*time.Second, longestFault)
	for _, h := range victims {
		if h.process == nil {
			continue
		}
		harm, down, image := w.harm(1), between(r, 0, longest), filepath.Join(w.dir, fmt.Sprint(h.name, "-", h.boots))
		if err := copyFolder(h.dir, image); err != nil {
			panic(err)
		}
		h.dir, h.dark = image, power
		w.kill(h.process)
		if power {
			h.disk.losePower(w.noise)
		}
		w.note("%s crashes (power loss: %t), and is down for %s", h.name, power, down.Round(time.Millisecond))
		w.restartAfter(h, down)
		w.after(down, harm.end)
	}
}

// loseDisks destroys as many nodes for good as every partition can spare, if the cluster is at rest.
func (w *world) loseDisks(r *rand.Rand) {
	spare := 0
	if w.unrest(w.ctx) != nil || w.ask(func(p *process) error {
		view, err := p.node.Cluster(w.ctx)
		spare = maxHosts
		for _, partition := range view.Partitions {
			alive := slices.DeleteFunc(slices.Clone(partition.Replicas), w.isRetired)
			spare = min(spare, len(alive)-len(partition.Replicas)/2-1)
		}
		if !view.Settled {
			spare = 0
		}
		return err
	}) != nil {
		return
	}
	w.with(func() {
		for _, h := range w.some(r, spare, runs) {
			w.note("%s and its disk are lost for good", h.name)
			h.retired, h.dark = true, r.IntN(2) == 0
			w.kill(h.process)
			w.harm(1).end()
		}
	})
}

func (w *world) isRetired(name string) (retired bool) {
	w.with(func() { retired = w.count(func(h *host) bool { return h.retired && h.name == name }) > 0 })
	return retired
}
