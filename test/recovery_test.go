package test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

func TestAWipedMajorityWaitsForRecover(t *testing.T) {
	c := harness.Start(t, 3, quickRepair)
	id, survivor, lost := c.View().ID, c.Node("n1"), c.Nodes()[1:]
	parked := park(c, 2)
	before := fake.StartFlow(t, c)
	before.Finish()

	harness.Kill(lost...)
	wipe(lost...)
	start(lost...)
	harness.Eventually(t, "the empty nodes to join", func() error {
		if view := c.View(); len(view.Names("alive")) != 3 || len(view.Names("failed")) != 2 {
			return fmt.Errorf("the nodes are %+v", view.Nodes)
		}
		return nil
	})
	for _, node := range c.Nodes() {
		waitUntilNotReady(t, node, "majority")
	}

	harness.MustRun(t, "recover", "--yes", "--url", survivor.URL())
	view := c.WaitSettled()
	if view.ID != id {
		t.Errorf("the cluster id went from %s to %s", id, view.ID)
	}
	checkCopies(t, view, 3)
	before.Check()
	probeEveryPartition(t, c)
	checkOnlyParked(t, c, parked)
}

func TestAWipedFounderDoesNotTakeTheOthersWithIt(t *testing.T) {
	c := harness.Start(t, 3, quickRepair)
	id, founder := c.View().ID, c.Node("n1")
	before := fake.StartFlow(t, c)
	before.Finish()

	harness.Kill(founder)
	founder.Wipe()
	founder.Start()
	founder.Excuse()
	founder.WaitReady()
	during := fake.StartFlow(t, c)
	// A node that starts asks its --join address, which is now the stranger's.
	harness.Terminate(c.Node("n2"))
	c.Node("n2").Start()

	if view := c.WaitSettled(); view.ID != id {
		t.Errorf("the cluster id went from %s to %s", id, view.ID)
	}
	before.Check()
	during.Finish()
	var stranger harness.View
	harness.Must(t, founder.Get("/v1/cluster", &stranger))
	if stranger.ID == id || len(stranger.Nodes) != 1 {
		t.Errorf("the wiped founder is in cluster %s with %+v, want it alone in a new one", stranger.ID, stranger.Nodes)
	}
}

func TestAnEmptyNodeInheritsNothingFromItsNamesake(t *testing.T) {
	c := harness.Start(t, 3, quickRepair)
	parked := park(c, 2)
	flow := fake.StartFlow(t, c)
	flow.MaxRepeats = 2
	idOfN3 := func(view harness.View, state string) string {
		t.Helper()
		i := slices.IndexFunc(view.Nodes, func(m harness.Member) bool { return m.Name == "n3" && m.State == state })
		if i < 0 {
			t.Fatalf("no n3 is %s among %+v", state, view.Nodes)
		}
		return view.Nodes[i].ID
	}
	oldID, n3 := idOfN3(c.View(), "alive"), c.Node("n3")

	harness.Kill(n3)
	n3.Wipe()
	n3.Start()
	view := c.WaitSettled()
	checkCopies(t, view, 3)
	if idOfN3(view, "failed") != oldID || idOfN3(view, "alive") == oldID {
		t.Errorf("the nodes are %+v, want %s failed and a new one alive", view.Nodes, oldID)
	}

	// From here on, nothing commits without the new node's vote.
	harness.Kill(c.Node("n1"))
	probeEveryPartition(t, c)
	flow.Finish()
	checkOnlyParked(t, c, parked)
}

func TestNodesDeclaredDeadComeBackWithoutTheirCopies(t *testing.T) {
	c := harness.Start(t, 3)
	survivor, dead := c.Node("n1"), c.Nodes()[1:]
	before := fake.StartFlow(t, c)
	before.Finish()

	harness.Kill(dead...)
	waitUntilNotReady(t, survivor, "n2", "n3")
	harness.MustRun(t, "recover", "--yes", "--url", survivor.URL())
	c.WaitSettled()
	// The old majority has never seen these.
	parked := park(c, 2)
	between := fake.StartFlow(t, c)
	between.Finish()

	start(dead...)
	checkCopies(t, c.WaitSettled(), 3)
	after := fake.StartFlow(t, c)
	after.Finish()

	// The two that came back must now hold the survivor's history, and not their own.
	harness.Kill(survivor)
	before.Check()
	between.Check()
	after.Check()
	checkOnlyParked(t, c, parked)
}

func TestTheWholeClusterStopsAndStartsInAnotherOrder(t *testing.T) {
	signalEvery := func(gap time.Duration) func(*testing.T, *harness.Cluster) {
		return func(_ *testing.T, c *harness.Cluster) {
			for _, node := range c.Nodes() {
				node.Signal(syscall.SIGTERM)
				time.Sleep(gap)
			}
		}
	}
	for name, stop := range map[string]func(*testing.T, *harness.Cluster){
		"SIGTERM together":       signalEvery(0),
		"SIGTERM a second apart": signalEvery(time.Second),
		"stop --all": func(t *testing.T, c *harness.Cluster) {
			for _, node := range c.Nodes() {
				node.Excuse()
			}
			harness.MustRun(t, "stop", "--all", "--url", c.Node("n2").URL())
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := harness.Start(t, 3)
			id, parked := c.View().ID, park(c, 2)
			flow := fake.StartFlow(t, c)
			// A job can end when there is no majority left to record it.
			flow.MaxRepeats = 1

			stop(t, c)
			for _, node := range c.Nodes() {
				node.WaitCleanExit()
			}
			c.Node("n1").Start()
			waitUntilNotReady(t, c.Node("n1"), "n2", "n3")
			start(c.Node("n3"), c.Node("n2"))

			view := c.WaitSettled()
			if view.ID != id {
				t.Errorf("the cluster id went from %s to %s", id, view.ID)
			}
			checkCopies(t, view, 3)
			flow.Finish()
			checkOnlyParked(t, c, parked)
		})
	}
}
