package ha

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAHintOutweighsALaggingViewUnlessItsNodeIsDown(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		n, tried, hint := c.node("n1"), c.node("n2").Self().ID, c.node("n3").Self().ID
		follows := func() bool {
			synctest.Wait()
			current := n.view.Load()
			defer n.view.Store(current)
			lagging := *current
			lagging.members = slices.DeleteFunc(slices.Clone(current.members), func(s seen) bool { return NodeID(s.ID) == hint })
			n.view.Store(&lagging)
			n.routes.unpin(0)
			n.routes.set(0, tried)
			n.Misrouted(0, tried, hint)
			n.routes.guessMissing()
			return n.Route(0) == hint
		}
		if !follows() {
			t.Error("a hint at a node that runs was discarded")
		}
		c.kill("n3")
		time.Sleep(2 * time.Second)
		if follows() {
			t.Error("a hint at a dead node was followed")
		}
	})
}
