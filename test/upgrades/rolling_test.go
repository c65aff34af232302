//go:build linux

package upgrades

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/ha/transport"
	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

// later returns this program with the version numbers of one that many releases on.
func later(t *testing.T, releases int) string {
	return harness.Build(t, harness.Module+"/cmd/gridnode", fmt.Sprintf("-ldflags=-w -X %[1]s/ha/transport.protocol=%[2]d -X %[1]s/ha.formatVersion=%[3]d",
		harness.Module, transport.Protocol+releases, currentFormat+releases))
}

func TestNeighboursWorkTogetherThroughTwoRollingUpgrades(t *testing.T) {
	programs := []string{later(t, 1), later(t, 2)}
	c := harness.Start(t, 3, "--partitions=16", "--repair-after=3s")
	api := fake.NewAPI(t, fake.Pages{Count: 400, Size: 10, Delay: 100 * time.Millisecond})
	feed, flow := c.StartFeed("copy", api.Pipeline("copy", "copy.jsonl")), fake.StartFlow(t, c)
	for _, c.Program = range programs {
		for i, n := range c.Nodes() {
			harness.Terminate(n)
			if i == 1 {
				// An empty node gets its copies from nodes of both versions.
				n.Wipe()
			}
			n.Start()
			c.WaitSettled()
			flow.Advance()
		}
	}
	flow.Finish()
	api.Hurry()
	if feed = c.WaitFeed(feed.ID); feed.State != "succeeded" || api.Count() != api.Pages.Count {
		t.Fatalf("the feed is %+v after %d requests", feed, api.Count())
	}
	harness.Must(t, api.CheckCopy(filepath.Join(c.FilesRoot, "copy.jsonl")))
}

func TestNodesFurtherApartRefuseEachOtherByName(t *testing.T) {
	c := harness.Start(t, 3, "--partitions=16")
	flow := fake.StartFlow(t, c)
	c.Program = later(t, 2)
	skipper := c.Node("n3")
	harness.Terminate(skipper)
	skipper.Start()
	newcomer := c.Grow(1)[0]
	for _, n := range []*harness.Node{skipper, newcomer} {
		n.Excuse()
		own := fmt.Sprintf("node %s speaks", n.Name)
		harness.Eventually(t, n.Name+" to say why it is not ready", func() error {
			err := n.Get("/readyz", nil)
			if err == nil {
				t.Fatalf("%s is ready", n.Name)
			}
			if log := n.Log(); !strings.Contains(log, own) || !strings.Contains(log, "only neighbouring protocols") || !strings.Contains(c.Any().Log(), own) {
				return errors.New("not both sides have logged the refusal")
			}
			return nil
		})
	}
	flow.Finish()
	if alive := c.View().Names("alive"); len(alive) != 2 {
		t.Errorf("%v are alive", alive)
	}
}
