package ha

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestJoiningNodesGetReplicasAndAnEvenShare(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, c *testCluster) {
		c.tune = func(cfg *Config) { cfg.Partitions = 128 }
		c.grow(1)
		stop := c.load("n1")
		for size, copies := range []int{1, 2, 3, 3, 5, 5} {
			start := time.Now()
			view := c.grow(size + 1)
			t.Logf("%d nodes settled in %v", size+1, time.Since(start))
			requireEvenOwners(t, view)
			if got := view.Partitions[0].Replicas; len(got) != copies {
				t.Errorf("%d nodes keep the replicas %v", size+1, got)
			}
		}
		t.Logf("longest wait: %v", stop())
		c.verify()
	})
}

func TestSurvivorsTakeOverFromADeadNode(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		dead := c.node("n1").Self()
		c.writeAll("n2")
		if c.node("n2").Ended(dead.ID, dead.Boot) {
			t.Error("a running node counts as ended")
		}
		c.kill("n1")
		start := time.Now()
		c.writeAll("n2")
		waited := time.Since(start)
		t.Logf("writes waited %v", waited)
		if c.network != nil && waited > 100*time.Millisecond {
			t.Errorf("the survivors sat out %v of timers", waited)
		}
		requireEvenOwners(t, c.settle())
		if !c.node("n2").Ended(dead.ID, dead.Boot) {
			t.Error("a dead node does not count as ended")
		}

		c.start("n1")
		requireEvenOwners(t, c.settle())
		if back := c.node("n1").Self(); !c.node("n3").Ended(dead.ID, dead.Boot) || c.node("n3").Ended(back.ID, back.Boot) {
			t.Error("the boots of a restarted node are not told apart")
		}
		c.verify()
	})
}

func TestACutOffOwnerCommitsAndConfirmsNothing(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		view := c.grow(3)
		old := c.node(view.Partitions[0].Owner)
		other := c.node(view.Partitions[0].Replicas[0])
		if other == old {
			other = c.node(view.Partitions[0].Replicas[1])
		}
		if errs := old.Barrier(t.Context(), []int{0, 0}); errors.Join(errs...) != nil {
			t.Fatal(errs)
		}
		if err := other.Barrier(t.Context(), []int{0})[0]; !errors.Is(err, ErrNotOwner) {
			t.Errorf("a follower's barrier gave %v", err)
		}

		c.network.Isolate(old.Self().Name, true)
		stale := make(chan bool)
		go func() { stale <- old.machine.propose(old.Node, 0, []byte("stale")) }()
		start := time.Now()
		c.writeAll(other.Self().Name)
		if waited := time.Since(start); waited > 2200*time.Millisecond {
			t.Errorf("writes waited %v", waited)
		}
		if err := old.Barrier(context.Background(), []int{0})[0]; !errors.Is(err, ErrNotOwner) {
			t.Errorf("the old owner's barrier gave %v", err)
		}
		if <-stale {
			t.Error("the old owner committed alone")
		}
		if other.Ended(old.Self().ID, old.Self().Boot) {
			t.Error("silence counts as proof of an end")
		}

		c.network.Isolate(old.Self().Name, false)
		requireEvenOwners(t, c.settle())
		c.verify()
	})
}

func TestEverythingAcknowledgedSurvivesKillingAllNodes(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, c *testCluster) {
		id := c.grow(3).ID
		c.writeAll("n1")
		c.kill("n1", "n2", "n3")
		c.start("n3", "n1", "n2")
		if got := c.settle().ID; got != id {
			t.Errorf("cluster %s came back as %s", id, got)
		}
		c.writeAll("n2")
		c.verify()
	})
}

func TestAnEntryOf64MiBIsReplicated(t *testing.T) {
	c := newCluster(t, nil)
	c.grow(2)
	c.write("n1", 0, 64<<20)
	c.verify()
}

func TestAReplicaBehindTheLogGetsASnapshot(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.prepare = func(n testNode) { n.keepFor = 1 << 20 }
		c.grow(3)
		c.kill("n3")
		for range 40 {
			c.write("n1", 0, 1<<20)
			time.Sleep(tickInterval)
		}
		n1 := c.node("n1")
		if size, _ := ask(t.Context(), n1.loop, n1.log.Size); size > 20<<20 {
			t.Errorf("the log still takes %d MiB", size>>20)
		}
		c.start("n3")
		c.verify()
		if m := c.node("n3").machine; look(m, func() int { return m.installs }) == 0 {
			t.Error("no snapshot was needed")
		}
	})
}
