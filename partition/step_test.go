package partition

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// walk follows the steps to their end, with every running replica catching up
// when it is waited for, and fails if a step costs the group its majority.
func walk(t *testing.T, want Placement, states map[string]State, voters ...string) (steps []string, owner string, replicas []Replica) {
	t.Helper()
	runs := func(r Replica) bool { return r.State == Up || r.State == Leaving }
	owner = voters[0]
	for _, node := range voters {
		r := Replica{Node: node, State: states[node], Voter: true}
		r.CaughtUp = runs(r)
		replicas = append(replicas, r)
	}
	for range 100 {
		step := Next(want, owner, replicas, func(node string) State { return states[node] })
		i := slices.IndexFunc(replicas, func(r Replica) bool { return r.Node == step.Node })
		switch step.Action {
		case Rest:
			return steps, owner, replicas
		case Wait:
			replicas[i].CaughtUp = runs(replicas[i])
		case Add:
			replicas = append(replicas, Replica{Node: step.Node, State: states[step.Node]})
		case Promote, Demote:
			replicas[i].Voter = step.Action == Promote
		case HandOver:
			owner = step.Node
		case Release:
			replicas[i].Released = true
		case Remove:
			replicas = slices.Delete(replicas, i, i+1)
		}
		name := []string{"", "wait", "add", "promote", "hand", "demote", "release", "remove"}[step.Action]
		steps = append(steps, name+" "+step.Node)
		margin := 0
		for _, r := range replicas {
			if r.Voter && runs(r) {
				margin++
			} else if r.Voter {
				margin--
			}
		}
		if margin <= 0 {
			t.Fatalf("no running majority after %v", steps)
		}
	}
	t.Fatalf("no end to %v", steps)
	return nil, "", nil
}

func TestSteps(t *testing.T) {
	for _, c := range []struct {
		name, voters, planned string // the owner first
		need                  int
		notUp                 map[string]State
		want                  string
	}{
		{"a move copies before it removes", "a b c", "d a b", 2, nil, "add d, wait d, promote d, demote c, remove c, hand d"},
		{"an owner outside the plan hands over first", "a", "b", 1, nil, "add b, wait b, promote b, hand b, demote a, remove a"},
		{"a leaving owner keeps its copy", "a b c", "b a c", 2, map[string]State{"a": Leaving}, "hand b, demote a, release a"},
		{"a failed node keeps its vote", "a b c", "a b c", 2, map[string]State{"c": Failed}, ""},
		{"unless a leaver would strand the rest", "a b c", "a b c", 1, map[string]State{"b": Leaving, "c": Failed}, "demote c, demote b, release b"},
		{"the old copy stays while the new one is away", "a b c", "a b d", 2, map[string]State{"d": Failed}, ""},
		{"leavers wait for a stand-in", "a b", "c a b", 1, map[string]State{"a": Leaving, "b": Leaving}, "add c, wait c, promote c, hand c, demote a, release a, demote b, release b"},
		{"repair replaces a dead copy", "a b c", "a b d", 2, map[string]State{"c": Failed}, "add d, wait d, promote d, demote c, remove c"},
	} {
		t.Run(c.name, func(t *testing.T) {
			states := map[string]State{"a": Up, "b": Up, "c": Up, "d": Up}
			for node, state := range c.notUp {
				states[node] = state
			}
			planned := strings.Fields(c.planned)
			steps, _, _ := walk(t, Placement{planned[0], planned, c.need}, states, strings.Fields(c.voters)...)
			if got := strings.Join(steps, ", "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestAnyGroupWithAMajorityReachesThePlan(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	for round := range 5000 {
		members := randomMembers(random, 2+random.IntN(9))
		states := map[string]State{}
		for i := range members[1:] {
			members[i+1].State = []State{Up, Up, Failed, Leaving, Left}[random.IntN(5)]
		}
		var running, stopped []string
		for _, m := range members {
			if states[m.ID] = m.State; m.State == Up || m.State == Leaving {
				running = append(running, m.ID)
			} else {
				stopped = append(stopped, m.ID)
			}
		}
		running = running[random.IntN(len(running)):]
		voters := append(running, stopped[:random.IntN(min(len(stopped)+1, len(running)))]...)
		want := Plan(members[:1+random.IntN(len(members))], 1, 0)[0]

		steps, owner, replicas := walk(t, want, states, voters...)
		fail := func(what string) { t.Fatal(round, what, fmt.Sprintf("%+v %+v", want, replicas), steps) }
		staying := 0
		for _, r := range replicas {
			if r.Voter && r.State == Up && slices.Contains(want.Replicas, r.Node) {
				staying++
			}
			if r.State == Leaving && !r.Released {
				fail("a leaver is still held")
			}
		}
		if owner != want.Owner || staying < want.Need {
			fail("the plan was not reached")
		}
	}
}
