package ha

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/ha/membership"
)

// Ready returns nil if the node is a member and every partition has an owner.
// Otherwise it says what the node waits for.
func (n *Node) Ready() error {
	v := n.view.Load()
	switch {
	case n.ctx.Err() != nil:
		return ErrClosed
	case !n.started.Load():
		return errors.New("the node is starting")
	case n.Partitions() == 0:
		return n.unjoined()
	case n.roster.introduce().Phase != membership.Serving:
		return errors.New("the node is leaving")
	}
	stalled := v.unserved(n.Partitions())
	if len(stalled) == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d partitions cannot serve: %w", len(stalled), n.Partitions(), n.stall(stalled[0]))
}

func (n *Node) unjoined() error {
	seeds := strings.Join(n.cfg.Join, ", ")
	if err := n.seedError.Load(); err != nil && *err != nil {
		seeds += " (" + oneLine(*err) + ")"
	}
	return fmt.Errorf("%w: it waits for a member at %s; if there is no cluster yet, run `gridnode init` on one node", ErrNotMember, seeds)
}

// stall explains why a partition has no owner.
func (n *Node) stall(partition int) error {
	v := n.view.Load()
	line, err := ask(n.ctx, n.loop, func() lineup {
		if g := n.loop.group(partition); g != nil {
			return g.lineup
		}
		return lineup{}
	})
	if err != nil {
		return err
	}
	if awaited := v.awaited(line); len(awaited) > 0 {
		return fmt.Errorf("partition %d has lost its majority and waits for %s; start what is missing or, if it is gone for good, run `gridnode recover`",
			partition, strings.Join(awaited, ", "))
	}
	return fmt.Errorf("partition %d is electing an owner", partition)
}

// awaited names the nodes whose return would give a partition a majority.
// Without a lineup to go by, any node that went without handing over may be one.
func (v *view) awaited(line lineup) []string {
	var names []string
	name := func(name string, id NodeID) {
		if slices.ContainsFunc(v.members, func(s seen) bool { return s.live && s.Name == name }) {
			name = fmt.Sprintf("%s (the earlier one, id %s)", name, id)
		}
		names = append(names, name)
	}
	for _, s := range line.absent(func(s seat) bool { return v.isLive(s.Node) }) {
		name(v.nameOf(s.Node, s.Name), s.Node)
	}
	if len(line.Seats) == 0 {
		for _, m := range v.members {
			if !m.live && m.Weight > 0 && (!m.Drained || m.Phase != membership.Left) {
				name(m.Name, NodeID(m.ID))
			}
		}
	}
	slices.Sort(names)
	return names
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
