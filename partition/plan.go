package partition

import (
	"cmp"
	"slices"
)

// State is what the plan and the steps need to know about a node.
type State uint8

const (
	// Failed is a node that does not answer. It keeps its votes.
	Failed State = iota
	// Up is a node that runs and stays.
	Up
	// Leaving is a node that runs but wants to stop.
	Leaving
	// Left is a node that stopped after saying so.
	Left
)

// Member is a node that the plan may use.
type Member struct {
	ID     string
	Zone   string
	Weight float64
	State  State
}

// Placement is where one partition belongs.
type Placement struct {
	// Owner is a replica that is up, or empty if no member is.
	Owner string
	// Replicas are the planned copies, followed by any stand-ins that keep a
	// majority of that number on members that are up.
	Replicas []string
	// Need is how many voters must be up before another may step down.
	Need int
}

// Copies returns how many replicas a partition has among that many nodes. A
// setting of 0 follows the size: five from five nodes up, because with three,
// any two failures in a large cluster would stall some partition.
func Copies(setting, nodes int) int {
	switch {
	case setting > 0:
		return min(setting, nodes)
	case nodes >= 5:
		return 5
	}
	return min(3, nodes)
}

// Plan places each partition. The order of members does not matter, and those
// of weight 0 get nothing. Members that are not up keep their replicas, so a
// restart moves no data, but their partitions get other owners.
func Plan(members []Member, partitions, replicas int) []Placement {
	members = slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Weight <= 0 })
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	plan := make([]Placement, partitions)
	if len(members) == 0 {
		return plan
	}

	l := newLayout(members, partitions, Copies(replicas, len(members)))
	l.placeOwners()
	l.placeReplicas()
	up := 0
	for _, m := range members {
		if m.State == Up {
			up++
		}
	}
	need := min(l.copies/2+1, up)
	if 0 < up && up < len(members) {
		l.addStandIns(need, replicas)
		l.replaceAbsentOwners()
	}

	for p := range plan {
		plan[p].Need = need
		if up > 0 {
			plan[p].Owner = members[l.owner[p]].ID
		}
		for _, m := range l.holders[p] {
			plan[p].Replicas = append(plan[p].Replicas, members[m].ID)
		}
	}
	return plan
}

// addStandIns takes them from the plan of the members that are up, which is
// where the copies will belong if the others never return.
func (l *layout) addStandIns(need, replicas int) {
	var later []Placement
	for p := range l.holders {
		for next := 0; len(l.upHolders(p)) < need; next++ {
			if later == nil {
				up := slices.DeleteFunc(slices.Clone(l.members), func(m Member) bool { return m.State != Up })
				later = Plan(up, len(l.holders), replicas)
			}
			m := slices.IndexFunc(l.members, func(m Member) bool { return m.ID == later[p].Replicas[next] })
			if !slices.Contains(l.holders[p], m) {
				l.holders[p] = append(l.holders[p], m)
			}
		}
	}
}

// replaceAbsentOwners evens the owners out over the replicas that are up.
func (l *layout) replaceAbsentOwners() {
	owned := newLoads(l.members)
	var orphans []int
	for p, m := range l.owner {
		if l.members[m].State == Up {
			owned.count[m]++
		} else {
			orphans = append(orphans, p)
		}
	}
	for _, p := range orphans {
		l.owner[p] = slices.MinFunc(l.upHolders(p), owned.compareWithOneMore)
		owned.count[l.owner[p]]++
	}
	owned.level(func(from int, offer func(p, to int)) {
		for p, m := range l.owner {
			if m == from {
				for _, to := range l.upHolders(p) {
					offer(p, to)
				}
			}
		}
	}, func(p, _, to int) bool {
		l.owner[p] = to
		return true
	})
}

func (l *layout) upHolders(p int) []int {
	return slices.DeleteFunc(slices.Clone(l.holders[p]), func(m int) bool { return l.members[m].State != Up })
}
