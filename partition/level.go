package partition

import "cmp"

// loads counts what each member carries, to be compared by weight.
type loads struct {
	members []Member
	count   []int
}

func newLoads(members []Member) loads {
	return loads{members, make([]int, len(members))}
}

// at is a member's load per weight, halfway to carrying one more (+0.5) or one fewer (-0.5).
func (l loads) at(m int, half float64) float64 {
	return (float64(l.count[m]) + half) / l.members[m].Weight
}

func (l loads) compareWithOneMore(a, b int) int {
	return cmp.Compare(l.at(a, +0.5), l.at(b, +0.5))
}

// level passes partitions from heavier members to lighter ones, through others
// where it must, until no such chain is left. choices offers every move open
// to a member; move makes one, unless an earlier link has ruled it out.
func (l loads) level(choices func(from int, offer func(p, to int)), move func(p, from, to int) bool) {
	// A broken chain improves nothing, so the passes need a bound of their own.
	for range Max {
		moved := false
		for from := range l.members {
			for _, link := range l.chainFrom(from, choices) {
				if !move(link.partition, link.from, link.to) {
					break
				}
				l.count[link.from]--
				l.count[link.to]++
				moved = true
			}
		}
		if !moved {
			return
		}
	}
}

type link struct{ partition, from, to int }

// chainFrom finds the shortest chain that evens the load, last link first.
func (l loads) chainFrom(start int, choices func(from int, offer func(p, to int))) []link {
	lighter := func(m int) bool { return l.at(m, +0.5) < l.at(start, -0.5) }
	worthwhile := false
	for m := range l.members {
		worthwhile = worthwhile || lighter(m)
	}
	if !worthwhile {
		return nil
	}

	reachedBy := make([]*link, len(l.members))
	for queue := []int{start}; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		if lighter(from) {
			var chain []link
			for m := from; m != start; m = reachedBy[m].from {
				chain = append(chain, *reachedBy[m])
			}
			return chain
		}
		choices(from, func(p, to int) {
			if to != start && reachedBy[to] == nil {
				reachedBy[to] = &link{p, from, to}
				queue = append(queue, to)
			}
		})
	}
	return nil
}
