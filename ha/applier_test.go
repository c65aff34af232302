package ha

import (
	"testing"
	"time"
)

func TestMovingCopiesOnASlowDiskHoldsUpNoOtherPartition(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		const syncTime = 3 * time.Second
		c.prepare = func(n testNode) { n.machine.syncTime = syncTime }
		c.grow(3)
		stop := c.load("n1")
		c.grow(4)
		time.Sleep(2 * syncTime) // The old copies are deleted last.
		if longest := stop(); longest >= syncTime/2 {
			t.Errorf("a write waited for %v", longest)
		}
		c.verify()
	})
}
