package sim

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// heal ends every fault, and lets the users finish what they have begun.
func (w *world) heal() {
	w.with(func() {
		w.healed = true
		w.note("the faults stop")
		w.announce()
	})
	w.stopWork()
}

// awaitRest returns once every node that should run does, and all agree that each partition is where it belongs.
func (w *world) awaitRest() {
	defer time.AfterFunc(settlePatience, w.end).Stop()
	for w.unrest(w.ctx) != nil && sleep(w.ctx, 500*time.Millisecond) {
	}
}

func (w *world) unrest(ctx context.Context) (err error) {
	var up []*process
	w.with(func() {
		up = w.running()
		for _, h := range w.hosts {
			if p := h.process; !h.retired && (p == nil || !p.started || p.leaving || p.paused > 0) {
				err = fmt.Errorf("%s is down or has not finished leaving", h.name)
			}
		}
	})
	for _, p := range up {
		if err != nil {
			break
		}
		view, failure := p.node.Cluster(ctx)
		if err = errors.Join(failure, p.node.Ready()); err == nil && !view.Settled {
			err = errors.New("the partitions are not as planned")
		}
		if err != nil {
			err = fmt.Errorf("%s: %w: %+v", p.host.name, err, view)
		}
	}
	return err
}

// explainUnrest reports a run that ran out of patience.
func (w *world) explainUnrest() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	unrest, lost := w.unrest(ctx), w.lostPartitions(ctx)
	w.with(func() {
		if len(lost) > 0 {
			w.breaks(durable, "partitions %v have no owner although every disk that had to be kept is back", lost)
		}
		if unrest == nil {
			unrest = errors.New("the partitions are in place, but the work is not done")
		}
		w.breaks(settles, "%s after the last fault: %v", settlePatience, unrest)
		w.outside.reportUnfinished()
	})
}

func (w *world) lostPartitions(ctx context.Context) (lost []int) {
	_ = w.ask(func(p *process) error { // without a view, nothing is known to be lost
		view, err := p.node.Cluster(ctx)
		for _, partition := range view.Partitions {
			if partition.Owner == "" {
				lost = append(lost, partition.ID)
			}
		}
		return err
	})
	return lost
}
