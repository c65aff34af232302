package partition

import "slices"

// Replica is one copy of a partition, as its owner sees it.
type Replica struct {
	Node  string
	State State
	Voter bool
	// CaughtUp means that it answers and has nearly the whole log.
	CaughtUp bool
	// Released means that the group has let this run of the node go.
	Released bool
}

// Action is one kind of change to a replica group.
type Action uint8

const (
	// Rest means that nothing is to do until the plan or a node's state changes.
	Rest Action = iota
	// Wait means that the next step needs Node to catch up.
	Wait
	// Add gives Node a replica that does not vote.
	Add
	// Promote makes it a voter.
	Promote
	// HandOver makes it the owner.
	HandOver
	// Demote takes its vote.
	Demote
	// Release tells a leaving node, which no longer votes, that it may stop.
	// As a second entry after Demote, it also proves that a majority has that on disk.
	Release
	// Remove deletes a replica that no longer votes.
	Remove
)

// Step is the next thing for an owner to do.
type Step struct {
	Action Action
	Node   string
}

// Next returns the step that takes a group toward its placement. state answers
// for nodes that have no replica yet. Copies are added before any is taken
// away, and no step leaves the voters without a running majority.
func Next(want Placement, owner string, replicas []Replica, state func(node string) State) Step {
	if want.Owner == "" {
		return Step{}
	}
	g := group{want, owner, replicas}
	if heir, ok := g.heir(); ok {
		return Step{HandOver, heir}
	}
	grow := g.grow(state)
	if grow.Action > Wait {
		return grow
	}
	complete := grow.Action == Rest
	if shrink := g.shrink(complete); shrink.Action != Rest {
		return shrink
	}
	if !complete || owner == want.Owner {
		return grow
	}
	if planned, _ := g.find(want.Owner); !planned.CaughtUp {
		return Step{Wait, want.Owner}
	}
	return Step{HandOver, want.Owner}
}

type group struct {
	want     Placement
	owner    string
	replicas []Replica
}

func (g group) find(node string) (Replica, bool) {
	if i := slices.IndexFunc(g.replicas, func(r Replica) bool { return r.Node == node }); i >= 0 {
		return g.replicas[i], true
	}
	return Replica{}, false
}

// heir picks who takes over at once from an owner that is leaving.
func (g group) heir() (string, bool) {
	if self, _ := g.find(g.owner); self.State == Up {
		return "", false
	}
	candidates := append([]string{g.want.Owner}, g.want.Replicas...)
	for _, r := range g.replicas {
		candidates = append(candidates, r.Node)
	}
	for _, node := range candidates {
		if r, _ := g.find(node); r.State == Up && r.Voter && r.CaughtUp {
			return node, true
		}
	}
	return "", false
}

// grow makes a voter of every planned replica that is up.
func (g group) grow(state func(string) State) Step {
	var step Step
	for _, node := range g.want.Replicas {
		switch r, held := g.find(node); {
		case state(node) != Up || r.Voter:
		case !held:
			return Step{Add, node}
		case r.CaughtUp && !r.Released:
			return Step{Promote, node}
		default:
			step = Step{Wait, node}
		}
	}
	return step
}

// shrink retires replicas that are leaving, and those outside the plan once
// the planned ones are complete. A sound copy outside the plan stays for as
// long as a planned one is away.
func (g group) shrink(complete bool) Step {
	whole := !slices.ContainsFunc(g.want.Replicas, func(node string) bool {
		r, _ := g.find(node)
		return !r.Voter || r.State != Up
	})
	var voters, running, staying int
	var absent string
	for _, r := range g.replicas {
		if !r.Voter {
			continue
		}
		voters++
		switch r.State {
		case Up:
			staying++
			running++
		case Leaving:
			running++
		default:
			absent = r.Node
		}
	}
	for _, r := range g.replicas {
		planned := slices.Contains(g.want.Replicas, r.Node)
		departs := r.State == Leaving || r.State == Left
		surplus := !planned && complete && (whole || r.State != Up)
		switch {
		case r.Node == g.owner:
		case !r.Voter && !planned:
			return Step{Remove, r.Node}
		case !r.Voter && r.State == Leaving && !r.Released:
			return Step{Release, r.Node}
		case r.Voter && staying >= g.want.Need && (planned && departs || surplus):
			if absent != "" && (r.State == Up || r.State == Leaving) && 2*(running-1) <= voters-1 {
				return Step{Demote, absent}
			}
			return Step{Demote, r.Node}
		}
	}
	return Step{}
}
