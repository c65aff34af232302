package partition

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestTheHashOfACodeNeverChanges(t *testing.T) {
	// XXH64 of these is ef46db3751d8e999, d24ec4f1a98c6e5b and 44bc2cf5ad770999.
	for code, want := range map[string][2]int{"": {0x19, 0x199}, "a": {0x5b, 0x25b}, "abc": {0x19, 0x199}} {
		if got := [2]int{Of(code, Default), Of(code, Max)}; got != want {
			t.Errorf("%q is in partitions %v, want %v", code, got, want)
		}
	}
	if got := Of("a", 100); got != 0xd24ec4f1a98c6e5b%100 {
		t.Errorf(`"a" is in partition %d of 100`, got)
	}
}

func TestCopiesFollowTheSize(t *testing.T) {
	for nodes, want := range map[int]int{1: 1, 2: 2, 3: 3, 4: 3, 5: 5, 128: 5} {
		if got := Copies(0, nodes); got != want {
			t.Errorf("%d nodes keep %d copies, want %d", nodes, got, want)
		}
	}
	if Copies(3, 9) != 3 || Copies(7, 2) != 2 {
		t.Error("a setting is not followed as far as the nodes allow")
	}
}

func randomMembers(random *rand.Rand, count int) []Member {
	members := make([]Member, count)
	for i := range members {
		members[i] = Member{ID: fmt.Sprintf("%016x", random.Uint64()), Weight: 1, State: Up}
	}
	return members
}

// tally checks what holds of every plan, and counts owners and replicas by node.
func tally(t *testing.T, plan []Placement, copies int) (owned, held map[string]int) {
	t.Helper()
	owned, held = map[string]int{}, map[string]int{}
	for p, placement := range plan {
		distinct := slices.Compact(slices.Sorted(slices.Values(placement.Replicas)))
		if len(distinct) != len(placement.Replicas) || len(distinct) < copies || !slices.Contains(distinct, placement.Owner) {
			t.Fatalf("partition %d: %+v", p, placement)
		}
		owned[placement.Owner]++
		for _, node := range distinct {
			held[node]++
		}
	}
	return owned, held
}

func requireShare(t *testing.T, what string, got int, share float64) {
	t.Helper()
	if math.Abs(float64(got)-share) >= 1 {
		t.Fatalf("a node has %d %s, and its share is %.2f", got, what, share)
	}
}

func TestEverySizeIsEven(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for size := 1; size <= 128; size++ {
		members, copies := randomMembers(random, size), Copies(0, size)
		plan := Plan(members, Default, 0)
		owned, held := tally(t, plan, copies)
		for _, m := range members {
			requireShare(t, "partitions", owned[m.ID], Default/float64(size))
			requireShare(t, "replicas", held[m.ID], float64(Default*copies)/float64(size))
		}
		if slices.Reverse(members); size < 16 && !reflect.DeepEqual(plan, Plan(members, Default, 0)) {
			t.Fatal("the order of the members matters")
		}
	}
}

func TestWeightsAndZones(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			members, zones := randomMembers(random, 1+random.IntN(24)), 1+random.IntN(4)
			partitions := []int{1, 7, Default, 300}[random.IntN(4)]
			var total float64
			zoneOf, zoneSize, holders := map[string]string{}, map[string]int{}, 0
			for i := range members {
				m := &members[i]
				m.Zone, m.Weight = fmt.Sprint(i%zones), []float64{1, 1, 0.5, 2, 7, 0}[random.IntN(min(i+1, 6))]
				zoneOf[m.ID], total = m.Zone, total+m.Weight
				if m.Weight > 0 {
					zoneSize[m.Zone]++
					holders++
				}
			}
			copies := Copies(0, holders)
			plan := Plan(members, partitions, 0)
			owned, held := tally(t, plan, copies)
			for _, m := range members {
				requireShare(t, "partitions", owned[m.ID], float64(partitions)*m.Weight/total)
				if m.Weight == 0 && held[m.ID] > 0 {
					t.Fatal("a node of weight 0 has replicas")
				}
			}
			// Wherever the nodes allow it at all, no zone has a majority.
			room := 0
			for _, size := range zoneSize {
				room += min(size, copies/2)
			}
			for p, placement := range plan {
				inZone := map[string]int{}
				for _, node := range placement.Replicas {
					if inZone[zoneOf[node]]++; room >= copies && inZone[zoneOf[node]] > copies/2 {
						t.Fatalf("partition %d would not survive zone %s", p, zoneOf[node])
					}
				}
			}
		})
	}
}

func TestAJoinOrAnExitMovesFewOwners(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for size := 2; size <= 8; size++ {
		var moved, least, copied, leastCopied int
		for range 200 {
			members := randomMembers(random, size)
			odd := members[0].ID
			with, without := Plan(members, Default, 0), Plan(members[1:], Default, 0)
			for p := range with {
				if with[p].Owner != without[p].Owner {
					moved++
				}
				if with[p].Owner == odd {
					least++
				}
				for _, node := range with[p].Replicas {
					if !slices.Contains(without[p].Replicas, node) {
						copied++
					}
				}
				leastCopied += max(len(with[p].Replicas)-len(without[p].Replicas), 0)
				if len(with[p].Replicas) == len(without[p].Replicas) && slices.Contains(with[p].Replicas, odd) {
					leastCopied++
				}
			}
		}
		owners, replicas := float64(moved)/float64(least), float64(copied)/float64(leastCopied)
		t.Logf("%d and %d nodes: %.2f times the least owners, %.2f times the least replicas", size-1, size, owners, replicas)
		if owners > 1.5 || replicas > 1.5 {
			t.Error("that is more than 1.5 times")
		}
	}
}

func TestAbsentNodesKeepReplicasButOwnNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 200 {
		members := randomMembers(random, 2+random.IntN(11))
		before, copies := Plan(members, Default, 0), Copies(0, len(members))
		up := members[:1+random.IntN(len(members)-1)]
		for i := len(up); i < len(members); i++ {
			members[i].State = []State{Failed, Leaving, Left}[i%3]
		}
		plan := Plan(members, Default, 0)
		owned, _ := tally(t, plan, copies)
		for _, m := range up {
			requireShare(t, "partitions", owned[m.ID], Default/float64(len(up)))
		}
		for p, placement := range plan {
			staying := 0
			for _, m := range up {
				if slices.Contains(placement.Replicas, m.ID) {
					staying++
				}
			}
			need := min(copies/2+1, len(up))
			if !slices.Equal(placement.Replicas[:copies], before[p].Replicas) || staying < need || len(placement.Replicas) > copies && staying > need {
				t.Fatalf("%d of %d up: partition %d went from %v to %v", len(up), len(members), p, before[p], placement)
			}
		}
	}
}

func BenchmarkPlanOf128Nodes(b *testing.B) {
	members := randomMembers(rand.New(rand.NewPCG(5, 5)), 128)
	for b.Loop() {
		Plan(members, Default, 0)
	}
}
