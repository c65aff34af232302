package ha

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestTwoOfFiveDieAndAThirdAfterRepair(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, c *testCluster) {
		c.tune = func(cfg *Config) { cfg.RepairAfter = time.Second }
		c.grow(5)
		stop := c.load("n5")
		c.kill("n1", "n2")
		c.repaired()
		c.kill("n3")
		c.writeAll("n4")
		c.repaired()
		c.start("n1")
		stop()
		c.verify()
	})
}

func TestANodeAwayTooLongDropsWhatItNoLongerHolds(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(4)
		c.writeAll("n1")
		c.network.Isolate("n4", true)
		time.Sleep(defaultRepairAfter + 5*time.Second)
		c.start("n5", "n6", "n7")
		c.writeAll("n1")
		time.Sleep(5 * time.Second)
		c.network.Isolate("n4", false)
		c.verify()
	})
}

func TestLosingAZoneStallsNothing(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.tune = func(cfg *Config) { cfg.Zone = fmt.Sprint((cfg.Name[1] - '1') / 3) }
		c.grow(9)
		c.kill("n1", "n2", "n3")
		start := time.Now()
		c.writeAll("n9")
		if waited := time.Since(start); waited > time.Second {
			t.Errorf("writes waited %v", waited)
		}
		c.verify()
	})
}

func TestWeightsSetSharesAndZeroOnlyForwards(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.tune = func(cfg *Config) { cfg.Weight, cfg.Replicas = map[string]float64{"n1": 1, "n2": 3}[cfg.Name], 1 }
		var got []int
		for _, n := range c.grow(3).Nodes {
			got = append(got, n.Owned, n.Replicas)
		}
		if want := []int{4, 4, 12, 12, 0, 0}; !slices.Equal(got, want) {
			t.Errorf("owned and held: %v", got)
		}
		stop := c.load("n3")
		requireReleased(t, c.leave(false, "n2"))
		stop()
		if err := c.node("n1").CanDrain(); !errors.Is(err, ErrLastNode) {
			t.Errorf("draining onto a node of weight 0 gave %v", err)
		}
		c.verify()
	})
}

func TestAnEmptyNodeInheritsNothingFromItsName(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		c.writeAll("n1")
		old := c.node("n3").Self()
		c.kill("n3")
		c.wipe("n3")
		c.start("n3")
		if !slices.ContainsFunc(c.repaired().Nodes, func(n NodeView) bool { return n.ID == old.ID && n.State == "failed" }) {
			t.Error("the old id is not listed as failed")
		}
		c.verify()
	})
}

func TestAKillInTheMiddleOfACopy(t *testing.T) {
	for _, victim := range []string{"n1", "n4"} {
		t.Run(victim, func(t *testing.T) {
			inMemory(t, func(t *testing.T, c *testCluster) {
				before := c.grow(3)
				c.writeAll("n1")
				copying := make(chan struct{})
				signal := sync.OnceFunc(func() { close(copying) })
				c.prepare = func(n testNode) {
					n.machine.staging = func() { signal(); time.Sleep(time.Second) }
				}
				c.start("n4")
				<-copying
				c.prepare = func(testNode) {}
				c.kill(victim)
				if victim == "n4" {
					time.Sleep(5 * time.Second)
					view, _ := c.node("n1").Cluster(t.Context())
					for id, p := range view.Partitions {
						if !slices.Equal(p.Replicas, before.Partitions[id].Replicas) {
							t.Errorf("partition %d votes on %v", id, p.Replicas)
						}
					}
				}
				c.start(victim)
				c.verify()
			})
		})
	}
}

func TestAStallNamesANodeAsItIsNowCalled(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(2)
		c.kill("n2")
		c.dirs["renamed"], c.disks["renamed"] = c.dirs["n2"], c.disks["n2"]
		c.start("renamed")
		c.settle()
		c.kill("renamed")
		time.Sleep(5 * time.Second)
		if err := c.node("n1").Ready(); err == nil || !strings.Contains(err.Error(), "waits for renamed") {
			t.Errorf("got %v", err)
		}
	})
}

func TestRecoverAfterTheMajorityWasWiped(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, c *testCluster) {
		id := c.grow(3).ID
		c.writeAll("n1")
		c.verify()
		if done, err := c.node("n1").Recover(t.Context()); err != nil || len(done.Rebuilt)+len(done.Dead) > 0 {
			t.Errorf("recovering a sound cluster gave %+v, %v", done, err)
		}
		c.kill("n2", "n3")
		c.wipe("n2", "n3")
		c.start("n2", "n3")
		c.eventually(func() error {
			for _, name := range c.names() {
				if err := c.node(name).Ready(); err == nil || !strings.Contains(err.Error(), "lost its majority and waits for n2 (the earlier one") {
					return errors.Join(errors.New(name+" does not name the lost majority"), err)
				}
			}
			return nil
		})
		done, err := c.node("n2").Recover(t.Context())
		if err != nil || len(done.Rebuilt) != 16 || !slices.Equal(done.Dead, []string{"n2", "n3"}) {
			t.Fatalf("got %+v, %v", done, err)
		}
		c.writeAll("n3")
		if c.settle().ID != id {
			t.Error("the cluster id changed")
		}
		c.verify()
	})
}

func TestNodesDeclaredDeadSetTheirCopiesAside(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		c.writeAll("n1")
		c.verify()
		c.kill("n2", "n3")
		time.Sleep(time.Second)
		if _, err := c.node("n1").Recover(t.Context()); err != nil {
			t.Fatal(err)
		}
		c.writeAll("n1")
		c.kill("n1")

		// On their own, the two are a majority of the old groups.
		c.start("n2", "n3")
		c.settle()
		c.start("n1")
		time.Sleep(100 * time.Millisecond)
		c.writeAll("n2")
		c.verify()
		if kept, _ := filepath.Glob(filepath.Join(c.dirs["n2"], "set-aside", "*")); len(kept) != 16 {
			t.Errorf("n2 set aside %v", kept)
		}
	})
}

// Two operators, or one script on every node, can both survey before either rebuilds.
func TestALateRebuildChangesNothing(t *testing.T) {
	for _, later := range []int{-1, 0, 1} {
		inMemory(t, func(t *testing.T, c *testCluster) {
			c.grow(3)
			c.writeAll("n1")
			c.verify()
			c.kill("n2", "n3")
			time.Sleep(time.Second)
			n := c.node("n1")
			done, err := n.Recover(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			c.start("n4", "n5")
			c.verify()
			late := rebuild{Epoch: uint32(int(n.roster.introduce().Epoch) + later), Partitions: done.Rebuilt}
			if _, err := n.serveRebuild(t.Context(), late); err == nil {
				t.Error("the late rebuild was carried out")
			}
			for _, name := range c.names() {
				c.writeAll(name)
			}
			c.verify()
		})
	}
}

func TestRecoverFinishesOneThatWasCutShort(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		c.verify()
		c.kill("n2", "n3")
		time.Sleep(time.Second)
		n, first := c.node("n1"), rebuild{Epoch: 7}
		for id := range n.Partitions() {
			first.Partitions = append(first.Partitions, id)
		}
		if _, err := n.serveRebuild(t.Context(), first); err != nil {
			t.Fatal(err)
		}
		if _, err := n.Recover(t.Context()); err != nil {
			t.Fatal(err)
		}
		if epochs := n.manifest.read().Epochs; !slices.Equal(epochs, slices.Repeat([]uint32{7}, n.Partitions())) {
			t.Errorf("the old copies would be told of the epochs %v", epochs)
		}
	})
}

func TestRecoverEmptiesAPartitionWithNoCopy(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.tune = func(cfg *Config) { cfg.Replicas = 1 }
		c.grow(2)
		c.verify()
		c.kill("n2")
		time.Sleep(time.Second)
		if done, err := c.node("n1").Recover(t.Context()); err != nil || len(done.Emptied) != 8 || len(done.Rebuilt) != 0 {
			t.Fatalf("got %+v, %v", done, err)
		}
		c.writeAll("n1")
		c.verify()
	})
}

// Faults come faster than the cluster settles, so groups may stall; once every
// node that had to keep its disk is back, nothing acknowledged may be missing.
func TestRandomFaults(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inMemory(t, func(t *testing.T, c *testCluster) {
				random := rand.New(rand.NewPCG(seed, 0))
				c.tune = func(cfg *Config) { cfg.Partitions, cfg.RepairAfter = 8, 2*time.Second }
				c.prepare = func(n testNode) { n.keepFor = 1 << 10 }
				const faults, longestFault = 40, 10 * time.Second
				c.outage = faults * longestFault
				c.grow(3)
				stop := c.load("n1")
				for range faults {
					name := fmt.Sprint("n", 2+random.IntN(6))
					switch n, choice := c.node(name), random.IntN(5); {
					case n.Node == nil:
						c.network.Isolate(name, false)
						c.start(name)
					case choice == 0:
						c.kill(name)
					case choice == 1:
						c.network.Isolate(name, true)
					case choice == 2:
						ctx, cancel := context.WithTimeout(t.Context(), longestFault/2)
						exit, _ := n.Leave(ctx, random.IntN(2) == 0)
						cancel()
						if c.kill(name); !exit.KeepDisk {
							c.wipe(name)
						}
					default:
						c.network.Isolate(name, false)
					}
					time.Sleep(time.Duration(random.IntN(1<<random.IntN(12))) * time.Millisecond)
				}
				for i := 2; i <= 7; i++ {
					c.network.Isolate(fmt.Sprint("n", i), false)
				}
				c.grow(7)
				stop()
				c.repaired()
				c.verify()
			})
		})
	}
}

// The side that is whole forgets the other after a day, so only the stalled side can heal the split.
func TestAStalledNodeForgetsNobody(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		c.network.Isolate("n1", true)
		time.Sleep(2 * defaultRepairAfter)
		synctest.Wait()
		for _, name := range c.names() {
			r := c.node(name).roster
			r.mu.Lock()
			for _, other := range r.others {
				other.awaySince = other.awaySince.Add(-forgetAfter)
			}
			r.mu.Unlock()
		}
		time.Sleep(2 * viewInterval)
		for name, want := range map[string]int{"n1": 3, "n2": 2} {
			if known := len(c.node(name).roster.records()); known != want {
				t.Errorf("%s knows %d nodes", name, known)
			}
		}
	})
}
