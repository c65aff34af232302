package ha

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/gridnode/gridnode/ha/membership"
)

const (
	leavePoll = 10 * time.Millisecond
	// A leaving node waits this long for nodes that are silent, and for a
	// partition's owner; less long where a majority has provably ended.
	leavePatience, shortPatience = time.Minute, 10 * time.Second
	// weightlessPatience lets a node of weight 0 say that it is stopping too.
	weightlessPatience = 2 * time.Second
	// stopDelay lets the answer to a stop request out before the process ends.
	stopDelay = 100 * time.Millisecond
	// frozenPatience is how long a frozen node waits for the word to stop. While
	// it runs no group is repaired, so it stops even if that word is lost.
	frozenPatience = 10 * time.Second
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
	if n.Partitions() == 0 || n.cfg.Weight == 0 || slices.ContainsFunc(n.stayers(n.view.Load()), isLive) {
		return nil
	}
	return fmt.Errorf("%w: %s is the last running node that can hold partitions; add a node first, or stop the cluster with `gridnode stop --all`", ErrLastNode, n.self.Name)
}

// stayers lists the other nodes that can hold partitions and have neither said
// that they go nor provably ended. One that is merely silent may well be busy taking over.
func (n *Node) stayers(v *view) []seen {
	return v.filter(func(s seen) bool {
		return s.ID != string(n.self.ID) && s.Phase == membership.Serving && s.Weight > 0 && (s.live || !n.Ended(NodeID(s.ID), s.Boot))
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
		return keep, err
	}
	n.roster.update(func(self *membership.Member) { self.Phase = max(self.Phase, membership.Left) })
	n.announce(ctx)
	return Exit{KeepDisk: !released}, nil
}

// awaitRelease returns false, and no error, if no node stays or the cluster is stopped.
func (n *Node) awaitRelease(ctx context.Context) (bool, error) {
	began, first := time.Now(), n.view.Load()
	heard, whole := began, false
	unhindered, fewest := began, math.MaxInt
	for wait := leavePoll; ; wait = min(wait+wait/8, 10*leavePoll) {
		held, err := ask(ctx, n.loop, n.loop.heldBy)
		if err != nil || len(held) == 0 {
			return err == nil, err
		}
		v := n.view.Load()
		if !first.informed {
			first = v
		}
		// A node that has long been silent is given up only if every partition does
		// without it. Otherwise it may be this node that is cut off.
		whole = whole || len(v.unserved(n.Partitions())) == 0
		stayers := slices.DeleteFunc(n.stayers(v), func(s seen) bool {
			before, _ := first.find(NodeID(s.ID))
			return whole && before.out && s.out
		})
		weightless := v.filter(func(s seen) bool { return s.live && s.Phase == membership.Serving && s.Weight == 0 })
		switch {
		case n.roster.introduce().Phase == membership.Stopped:
			return false, nil // the groups are frozen, and will never let it go
		case !v.informed:
		case len(stayers) == 0 && len(weightless) == 0:
			return false, nil
		case len(stayers) == 0:
			if time.Since(heard) > weightlessPatience {
				return false, fmt.Errorf("node %s stays, but its weight is 0, so it can take nothing over", weightless[0].Name)
			}
		case slices.ContainsFunc(stayers, isLive):
			heard = time.Now()
		case time.Since(heard) > leavePatience:
			return false, fmt.Errorf("node %s should take over, but does not answer", stayers[0].Name)
		}
		if full := n.diskInTheWay(v, held); full == nil || len(held) < fewest {
			unhindered, fewest = time.Now(), min(fewest, len(held))
		} else if time.Since(unhindered) > leavePatience {
			return false, full
		}
		for _, h := range held {
			ownerless := min(time.Since(began), time.Since(h.servedAt))
			if ownerless > leavePatience || ownerless > shortPatience && h.lineup.absent(n.mayRun) != nil {
				return false, n.stall(h.partition)
			}
		}
		if !pause(ctx, wait) {
			return false, fmt.Errorf("%d partitions still need this node: %w", len(held), ctx.Err())
		}
	}
}

func (n *Node) mayRun(s seat) bool {
	member, _ := n.roster.find(s.Node)
	return s.Node == n.self.ID || !n.Ended(s.Node, member.Boot)
}

// holdup is a partition that has not let a leaving node go.
type holdup struct {
	partition int
	lineup    lineup
	servedAt  time.Time
}

func (l *loop) heldBy() (held []holdup) {
	for id, s := range l.slots {
		if g := s.group; s.busy {
			held = append(held, holdup{partition: id, servedAt: time.Now()})
		} else if g != nil && g.lineup.byID(g.id).Released != l.node.self.Boot {
			held = append(held, holdup{id, g.lineup, g.servedAt})
		}
	}
	return held
}

// StopAll freezes every group as it is, and then closes Stopping on each node
// that runs. No data moves, and every disk must be kept.
func (n *Node) StopAll(ctx context.Context) error {
	if n.Partitions() == 0 {
		return ErrNotMember
	}
	members := n.view.Load().filter(isLive)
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
	time.AfterFunc(frozenPatience, n.stop)
	return none{}, nil
}

func (n *Node) serveStop(ctx context.Context, _ none) (none, error) {
	time.AfterFunc(stopDelay, n.stop)
	return n.serveFreeze(ctx, none{})
}
