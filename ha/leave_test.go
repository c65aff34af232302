package ha

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func requireReleased(t *testing.T, exits []Exit) {
	t.Helper()
	if slices.Contains(exits, Exit{KeepDisk: true}) {
		t.Errorf("a node must keep its disk although another stays: %v", exits)
	}
}

func TestARollingRestartRebuildsNoReplica(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		before := c.grow(4)
		c.verify()
		for i, name := range c.names() {
			stop := c.load(c.names()[(i+1)%4])
			requireReleased(t, c.leave(false, name))
			requireEvenOwners(t, c.settle())
			time.Sleep(10 * time.Second)
			c.start(name)
			c.settle()
			if waited := stop(); waited > 25*time.Millisecond {
				t.Errorf("a write sat out %v of timers", waited)
			}
		}
		if after := c.settle(); !reflect.DeepEqual(after.Partitions, before.Partitions) {
			t.Errorf("from %v\nto %v", before.Partitions, after.Partitions)
		}
		for _, name := range c.names() {
			if m := c.node(name).machine; look(m, func() int { return m.installs }) > 0 {
				t.Errorf("%s was sent a snapshot", name)
			}
		}
		c.verify()
	})
}

func TestEightOfNineLeaveAtOnce(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, c *testCluster) {
		c.tune = func(cfg *Config) { cfg.Partitions = 128 }
		c.grow(1)
		c.writeAll("n1")
		requireEvenOwners(t, c.grow(9))
		stop := c.load("n9")
		start := time.Now()
		requireReleased(t, c.leave(false, c.names()[:8]...))
		t.Logf("left in %v; longest wait %v", time.Since(start), stop())
		// What was released must be safe even if the last node dies at once.
		c.kill("n9")
		c.start("n9")
		c.writeAll("n9")
		c.verify()
	})
}

func TestDrainingDownToOneNode(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		stop := c.load("n1")
		requireReleased(t, c.leave(true, "n3"))
		requireReleased(t, c.leave(true, "n2"))
		if _, err := c.node("n1").Leave(t.Context(), true); !errors.Is(err, ErrLastNode) {
			t.Errorf("the last drain gave %v", err)
		}
		stop()
		c.kill("n1")
		c.start("n1")
		c.writeAll("n1")
		var got []string
		for _, n := range c.settle().Nodes {
			got = append(got, fmt.Sprint(n.Name, " ", n.State, " ", n.Owned))
		}
		if want := []string{"n1 alive 16", "n2 left 0", "n3 left 0"}; !slices.Equal(got, want) {
			t.Errorf("got %v", got)
		}
		c.verify()
	})
}

func TestLeavingBesideADeadNodeStrandsNobody(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		c.writeAll("n1")
		c.kill("n2")
		requireReleased(t, c.leave(false, "n3"))
		c.writeAll("n1")
		c.verify()
	})
}

func TestLeavingBesideADeathThatIsNotYetNoticedStrandsNobody(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		c.writeAll("n1")
		c.network.Isolate("n2", true)
		c.kill("n2")
		requireReleased(t, c.leave(false, "n3"))
		c.writeAll("n1")
		c.verify()
	})
}

func TestALeaverWithoutAMajorityKeepsItsDisk(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(5)
		c.kill("n1", "n2", "n3")
		exit, err := c.node("n4").Leave(t.Context(), false)
		if !exit.KeepDisk || err == nil || !strings.Contains(err.Error(), "n1, n2, n3") {
			t.Errorf("got %+v, %v", exit, err)
		}
	})
}

func TestLeaversWaitForASilentSurvivor(t *testing.T) {
	for silence, released := range map[time.Duration]bool{20 * time.Second: true, time.Hour: false} {
		t.Run(silence.String(), func(t *testing.T) {
			inMemory(t, func(t *testing.T, c *testCluster) {
				c.grow(2)
				c.network.Isolate("n1", true)
				time.Sleep(5 * time.Second)
				defer time.AfterFunc(silence, func() { c.network.Isolate("n1", false) }).Stop()
				if exit, err := c.node("n2").Leave(t.Context(), false); (err == nil) != released || exit.KeepDisk == released {
					t.Errorf("got %+v, %v", exit, err)
				}
			})
		})
	}
}

func TestALeaverThatHasLongBeenCutOffFails(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.tune = func(cfg *Config) { cfg.Replicas = 1 }
		c.grow(2)
		c.network.Isolate("n2", true)
		time.Sleep(2 * defaultRepairAfter)
		if exit, err := c.node("n2").Leave(t.Context(), false); err == nil {
			t.Errorf("n1 stays without half of the partitions, and n2 left with %+v", exit)
		}
	})
}

func TestNoLeaverWaitsForASilentNodeThatWasReplaced(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		c.network.Isolate("n3", true)
		time.Sleep(2 * defaultRepairAfter)
		requireReleased(t, c.leave(false, "n2"))
		if !c.leave(false, "n1")[0].KeepDisk {
			t.Error("the last disk may be deleted")
		}
	})
}

func TestALeaverFailsIfOnlyANodeOfWeightZeroStays(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.tune = func(cfg *Config) { cfg.Weight = map[string]float64{"n1": 1}[cfg.Name] }
		c.grow(2)
		if exit, err := c.node("n1").Leave(t.Context(), false); err == nil || !strings.Contains(err.Error(), "n2 stays") {
			t.Errorf("got %+v, %v", exit, err)
		}
	})
}

func TestALeaverThatHasJustStartedLooksForTheOthers(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(2)
		c.writeAll("n1")
		c.leave(false, "n2")
		c.leave(false, "n1")
		c.start("n2")
		c.network.Isolate("n1", true)
		time.AfterFunc(100*time.Millisecond, func() { c.network.Isolate("n1", false) })
		c.start("n1")
		requireReleased(t, c.leave(false, "n1"))
		c.verify()
	})
}

func TestAllNodesLeaveAndComeBack(t *testing.T) {
	t.Run("together", func(t *testing.T) {
		onBothNetworks(t, func(t *testing.T, c *testCluster) {
			id := c.grow(3).ID
			c.writeAll("n1")
			if exits := c.leave(false, "n1", "n2", "n3"); !slices.Contains(exits, Exit{KeepDisk: true}) {
				t.Error("every disk may be deleted")
			}
			c.start("n2", "n3", "n1")
			if c.settle().ID != id {
				t.Error("the cluster id changed")
			}
			c.verify()
		})
	})
	t.Run("in turn", func(t *testing.T) {
		inMemory(t, func(t *testing.T, c *testCluster) {
			c.grow(3)
			for _, name := range c.names() {
				c.writeAll(name)
				if exit := c.leave(false, name)[0]; exit.KeepDisk != (name == "n3") {
					t.Errorf("%s: %+v", name, exit)
				}
				time.Sleep(time.Second)
			}
			c.start("n2", "n1")
			time.Sleep(time.Minute)
			for _, name := range c.names() {
				if err := c.node(name).Ready(); err == nil || !strings.Contains(err.Error(), "waits for n3") {
					t.Errorf("%s: %v", name, err)
				}
			}
			c.start("n3")
			c.verify()
		})
	})
}

func TestStopAllMovesNothing(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		before := c.grow(4)
		c.writeAll("n1")
		if err := c.node("n2").StopAll(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, name := range c.names() {
			<-c.node(name).Stopping()
			view, err := c.node(name).Cluster(t.Context())
			for id, p := range view.Partitions {
				if err != nil || p.Owner != "" && !slices.Equal(p.Replicas, before.Partitions[id].Replicas) {
					t.Errorf("partition %d moved to %v (%v)", id, p.Replicas, err)
				}
			}
			if !c.leave(false, name)[0].KeepDisk {
				t.Errorf("%s may delete its disk", name)
			}
			time.Sleep(time.Second)
		}
		c.start("n4", "n3", "n2")
		c.writeAll("n4")
		c.start("n1")
		c.verify()
	})
}

func TestAFrozenNodeStopsThoughTheWordToStopIsLost(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(2)
		if _, err := call[none](t.Context(), c.node("n1").Node, c.node("n2").self.ID, methodFreeze, none{}); err != nil {
			t.Fatal(err)
		}
		select {
		case <-c.node("n2").Stopping():
		case <-time.After(patience):
			t.Error("n2 runs on, and keeps every group frozen")
		}
	})
}

func TestStopAllEndsAnExitThatIsUnderWay(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(2)
		c.network.Isolate("n2", true)
		time.AfterFunc(5*time.Second, func() {
			if err := c.node("n1").StopAll(t.Context()); err != nil {
				t.Error(err)
			}
			c.network.Isolate("n2", false)
		})
		if !c.leave(false, "n1")[0].KeepDisk {
			t.Error("n1 may delete its disk")
		}
	})
}
