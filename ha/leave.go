package ha

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gridnode/gridnode/ha/membership"
	"github.com/gridnode/gridnode/partition"
)

const (
	leavePoll = 10 * time.Millisecond
	// leavePatience is how long a leaving node waits for a partition that has no owner.
	leavePatience = 10 * time.Second
	// stopDelay lets the answer to a stop request out before the process ends.
	stopDelay = 100 * time.Millisecond
)

// ErrLastNode refuses a drain that would leave the data nowhere.
var ErrLastNode = errors.New("no other node could take over")

// Exit is how a node left.
type Exit struct {
	// KeepDisk is set unless nodes that stay have taken everything over.
	KeepDisk bool
}

// CanDrain returns ErrLastNode, with the reason, if a drain would be refused.
func (n *Node) CanDrain() error {
	if n.Partitions() == 0 || n.cfg.Weight == 0 || n.othersStay() {
		return nil
	}
	return fmt.Errorf("%w: %s is the last running node that can hold partitions; add a node first, or stop the cluster with `gridnode stop --all`", ErrLastNode, n.self.Name)
}

func (n *Node) othersStay() bool {
	return slices.ContainsFunc(n.view.Load().members, func(s seen) bool {
		return s.ID != string(n.self.ID) && s.state() == partition.Up && s.Phase == membership.Serving && s.Weight > 0
	})
}

// Leave hands the node's partitions over, and returns once no group needs its
// vote or its copy. The node stays in the plan for RepairAfter, so coming back
// moves no data; with drain it leaves the plan at once. If no node stays, or
// there is an error, the disk must be kept. The node serves calls until Close.
func (n *Node) Leave(ctx context.Context, drain bool) (Exit, error) {
	keep := Exit{KeepDisk: true}
	if drain {
		if err := n.CanDrain(); err != nil {
			return keep, err
		}
	}
	if !n.started.Load() {
		return keep, nil
	}
	if n.roster.introduce().Phase == membership.Stopped {
		return keep, nil
	}
	n.loop.inbox.post(func() { n.loop.leaving = true })
	n.roster.update(func(self *membership.Member) {
		self.Phase, self.Drained = max(self.Phase, membership.Leaving), self.Drained || drain
	})
	var announced sync.WaitGroup
	announced.Go(func() { n.announce(ctx) })
	released, err := n.awaitRelease(ctx)
	announced.Wait()
	if err != nil {
		return keep, fmt.Errorf("leave the cluster: %w", err)
	}
	n.roster.update(func(self *membership.Member) { self.Phase = max(self.Phase, membership.Left) })
	n.announce(ctx)
	return Exit{KeepDisk: !released}, nil
}

// departure is what still holds a leaving node.
type departure struct {
	needed  int
	stalled int // a partition among those that has had no owner for long, or -1
}

func (n *Node) awaitRelease(ctx context.Context) (bool, error) {
	since := time.Now()
	for {
		d, err := ask(ctx, n.loop, func() departure { return n.loop.departure(since) })
		switch {
		case err != nil:
			return false, err
		case d.needed == 0:
			return true, nil
		case !n.othersStay():
			return false, nil
		case d.stalled >= 0:
			return false, n.stall(d.stalled)
		case !pause(ctx, leavePoll):
			return false, fmt.Errorf("%d partitions still need this node: %w", d.needed, ctx.Err())
		}
	}
}

func (l *loop) departure(since time.Time) departure {
	d := departure{stalled: -1}
	for _, s := range l.slots {
		g := s.group
		if !s.busy && (g == nil || g.lineup.byID(g.id).Released == l.node.self.Boot) {
			continue
		}
		d.needed++
		if g != nil && min(time.Since(since), time.Since(g.servedAt)) > leavePatience {
			d.stalled = g.partition
		}
	}
	return d
}

// StopAll freezes every group as it is, and then closes Stopping on each node
// that runs. No data moves, and every disk must be kept.
func (n *Node) StopAll(ctx context.Context) error {
	if n.Partitions() == 0 {
		return ErrNotMember
	}
	members := n.view.Load().live()
	_, unfrozen := callEach[none](ctx, n, members, methodFreeze, none{})
	// Those that did freeze must stop even if the caller has gone.
	ctx, cancel := context.WithTimeout(n.ctx, compareTimeout)
	defer cancel()
	_, unstopped := callEach[none](ctx, n, members, methodStop, none{})
	if err := errors.Join(unstopped...); err != nil {
		return fmt.Errorf("not every node was stopped: %w", err)
	}
	if err := errors.Join(unfrozen...); err != nil {
		n.logger.Warn("a node was stopped before it could be frozen", "error", err)
	}
	return nil
}

// Stopping is closed when the whole cluster has been told to stop.
func (n *Node) Stopping() <-chan struct{} { return n.stopping }

func (n *Node) serveFreeze(context.Context, none) (none, error) {
	n.roster.update(func(self *membership.Member) { self.Phase = membership.Stopped })
	return none{}, nil
}

func (n *Node) serveStop(ctx context.Context, _ none) (none, error) {
	time.AfterFunc(stopDelay, n.stop)
	return n.serveFreeze(ctx, none{})
}
