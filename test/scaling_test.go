package test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

func TestGrowToNineAndBackDuringAFeed(t *testing.T) {
	c := harness.Start(t, 1)
	flow := fake.StartFlow(t, c)
	api := fake.NewAPI(t, fake.Pages{Count: 2000, Size: 10, Delay: 100 * time.Millisecond})
	feed := c.StartFeed("copy", api.Pipeline("copy", "copy.jsonl"))
	checkSize := func(copies int) {
		t.Helper()
		view := c.WaitSettled()
		harness.Must(t, view.CheckEven())
		checkCopies(t, view, copies)
		next := api.HoldFirst(func(int) bool { return true })
		harness.Receive(t, "the feed's next page", next.Arrived)
		next.Release()
	}

	for _, copies := range []int{2, 3, 3, 5, 5, 5, 5, 5} {
		c.Grow(1)
		checkSize(copies)
	}
	leaving := c.Nodes()[:8]
	harness.Terminate(leaving...)
	wipe(leaving...)
	checkSize(1)

	api.Hurry()
	checkCopied(t, c, api, feed.ID, "copy.jsonl")
	checkPagesAsked(t, api)
	flow.Finish()
}

func TestLeaversWaitForAPausedSurvivor(t *testing.T) {
	c := harness.Start(t, 3)
	parked := park(c, 2)
	survivor, leaving := c.Node("n3"), c.Nodes()[:2]

	survivor.Signal(syscall.SIGSTOP)
	harness.Eventually(t, "the survivor to be missed", func() error {
		if view := c.View(); !slices.Contains(view.Names("failed"), survivor.Name) {
			return fmt.Errorf("the nodes are %+v", view.Nodes)
		}
		return nil
	})
	for _, node := range leaving {
		node.Signal(syscall.SIGTERM)
	}
	// The pause goes on for long enough to be taken for the end of the cluster.
	time.Sleep(time.Second)
	survivor.Signal(syscall.SIGCONT)
	for _, node := range leaving {
		node.WaitCleanExit()
	}
	wipe(leaving...)

	checkCopies(t, c.WaitSettled(), 1)
	checkOnlyParked(t, c, parked)
}

func TestRollingRestartMovesOnlyOwners(t *testing.T) {
	c := harness.Start(t, 4)
	flow := fake.StartFlow(t, c)
	before := c.View()
	checkNoNewReplica := func(view harness.View) {
		t.Helper()
		for i, p := range view.Partitions {
			for _, name := range p.Replicas {
				if !slices.Contains(before.Partitions[i].Replicas, name) {
					t.Fatalf("partition %d went from %v to %v", i, before.Partitions[i].Replicas, p.Replicas)
				}
			}
		}
	}

	for _, node := range c.Nodes() {
		harness.Terminate(node)
		flow.Advance()
		checkNoNewReplica(c.View())
		node.Start()
		after := c.WaitSettled()
		checkNoNewReplica(after)
		checkCopies(t, after, 3)
	}
	flow.Finish()
}

func TestDrainDownToOneNode(t *testing.T) {
	c := harness.Start(t, 3)
	flow := fake.StartFlow(t, c)
	last := c.Node("n1")

	for _, node := range []*harness.Node{c.Node("n3"), c.Node("n2")} {
		node.Excuse()
		harness.MustRun(t, "drain", "--url", node.URL())
		node.WaitCleanExit()
		node.Wipe()
		flow.Advance()
	}
	view := c.WaitSettled()
	checkCopies(t, view, 1)
	if left := view.Names("left"); !slices.Equal(left, []string{"n2", "n3"}) {
		t.Errorf("%v have left, want n2 and n3: %+v", left, view.Nodes)
	}
	if refusal := harness.Run(t, "drain", "--url", last.URL()); refusal.Code != 1 || !strings.Contains(refusal.Stderr, "stop") {
		t.Errorf("the drain of the last node gave %+v, want exit 1 and a pointer to stopping it", refusal)
	}
	flow.Advance()

	harness.Terminate(last)
	last.Start()
	harness.Must(t, c.WaitSettled().CheckEven())
	probeEveryPartition(t, c)
	flow.Finish()
}

func TestAMoveSurvivesAKillMidCopy(t *testing.T) {
	for role, victim := range map[string]string{"sender": "n1", "receiver": "n4"} {
		t.Run(role, func(t *testing.T) {
			c := harness.Start(t, 3)
			parked := park(c, 100)
			flow := fake.StartFlow(t, c)
			flow.MaxRepeats = 1

			newcomer := c.Grow(1)[0]
			harness.Eventually(t, "copies to be on their way from n1", func() error {
				view := c.View()
				if !slices.ContainsFunc(view.Partitions, func(p harness.Placement) bool {
					return p.Owner == "n1" && strings.Contains(p.Move, newcomer.Name) && !slices.Contains(p.Replicas, newcomer.Name)
				}) {
					return fmt.Errorf("none is, and the owners have %v", view.Shares())
				}
				return nil
			})
			harness.Kill(c.Node(victim))
			probeEveryPartition(t, c)
			for _, p := range c.View().Partitions {
				if len(p.Replicas) < 3 {
					t.Fatalf("partition %d gave up a copy early: %+v", p.ID, p)
				}
			}
			c.Node(victim).Start()
			checkCopies(t, c.WaitSettled(), 3)

			// Left alone, the newcomer has only its own copies to show.
			harness.Terminate(c.Nodes()[:3]...)
			flow.Finish()
			checkOnlyParked(t, c, parked)
		})
	}
}

func TestInitFoundsOneClusterAmongEqualNodes(t *testing.T) {
	c := harness.New(t)
	nodes := []*harness.Node{c.Define(), c.Define(), c.Define()}
	for _, node := range nodes {
		node.Join = []string{
			strings.Replace(nodes[0].Gossip, "127.0.0.1", "localhost", 1),
			"exec=echo " + nodes[1].Gossip,
			nodes[2].Gossip,
		}
		node.Start()
	}
	for _, node := range nodes {
		waitUntilNotReady(t, node, "init")
	}

	harness.MustRun(t, "init", "--url", nodes[1].URL())
	founded := c.WaitSettled()
	checkCopies(t, founded, 3)

	harness.Run(t, "init", "--url", nodes[0].URL())
	if again := c.WaitSettled(); again.ID != founded.ID {
		t.Errorf("a second init changed the cluster from %s to %s", founded.ID, again.ID)
	}
	probeEveryPartition(t, c)
}
