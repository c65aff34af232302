package ha

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/ha/membership"
)

func TestALeaverGivesUpOnAnHeirWithNoRoom(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(1)
		c.writeAll("n1")
		c.prepare = func(n testNode) { n.machine.staging = func() { <-n.ctx.Done() } }
		c.start("n2")
		c.node("n2").roster.update(func(self *membership.Member) { self.DiskLow = true })
		c.eventually(c.node("n1").CanDrain)

		ctx, cancel := context.WithTimeout(t.Context(), 2*leavePatience)
		defer cancel()
		exit, err := c.node("n1").Leave(ctx, false)
		if !exit.KeepDisk || !strings.Contains(fmt.Sprint(err), "n2 should take over, but its disk is nearly full") {
			t.Errorf("got %+v, %v", exit, err)
		}
	})
}
