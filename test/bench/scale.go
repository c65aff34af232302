package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

const (
	feedCount      = 256
	feedSubmitters = 32
	// settleLimit bounds a change of size, which has all nodes share a few cores.
	settleLimit = 10 * time.Minute
	idleWindow  = 10 * time.Second
)

func scaleFeeds(s *scope, results *table) {
	on := func(size int) func(*scope) figures {
		return func(s *scope) figures { return runSlowFeeds(s, harness.Start(s, size, "--workers", "8")) }
	}
	all := inTurn(s, *runs, contender{name: "8 nodes", measure: on(8)}, contender{name: "gridnode, 1 node", isPeer: true, measure: on(1)})
	results.compare("scale, feeds on 8 nodes", measure{figure: rate, unit: "pages/s"}, all[0], all[1:]...).aim(7.5)
}

func runSlowFeeds(s *scope, c *harness.Cluster) figures {
	api := fake.NewAPI(s, fake.Pages{Count: *pages, Size: 10, Delay: 50 * time.Millisecond})
	definition := api.Pipeline("slow", "out/${feed.id}.jsonl") + "partition_code: none\n"
	harness.Must(s, c.Any().PutPipeline("slow", definition))

	before, start := totalUsage(s, processesOf(c)), time.Now()
	feeds := make([]harness.Feed, feedCount)
	entrance := c.Any()
	var submissions errgroup.Group
	submissions.SetLimit(feedSubmitters)
	for i := range feeds {
		submissions.Go(func() error { return entrance.Post("/v1/feeds", map[string]any{"pipeline": "slow"}, &feeds[i]) })
	}
	harness.Must(s, submissions.Wait())
	submitted := time.Since(start)
	// Polling starts only near the end, because it takes CPU from the nodes.
	harness.Within(s, settleLimit, "the last page", func() error {
		if asked := api.Count(); asked < feedCount**pages {
			return fmt.Errorf("%d pages were asked for", asked)
		}
		return nil
	})
	c.WaitIdle()
	elapsed := time.Since(start)
	cpu := totalUsage(s, processesOf(c)).CPU - before.CPU

	shares := map[string]int{}
	for _, feed := range feeds {
		if feed = c.Feed(feed.ID); feed.State != "succeeded" {
			s.Fatalf("a feed is %+v", feed)
		}
		shares[feed.Node]++
		harness.Must(s, api.CheckCopy(filepath.Join(c.FilesRoot, "out", feed.ID+".jsonl")))
	}
	if api.Count() != feedCount**pages {
		s.Fatalf("the API saw %d requests, want %d", api.Count(), feedCount**pages)
	}
	return figures{
		rate: float64(api.Count()) / elapsed.Seconds(), memory: peakMiB(s, processesOf(c)),
		"s to submit": submitted.Seconds(), "cores busy": cpu.Seconds() / elapsed.Seconds(),
		"feeds on the busiest node": float64(slices.Max(slices.Collect(maps.Values(shares)))),
	}
}

// scaleNodes runs once, as it takes minutes.
func scaleNodes(s *scope, results *table) {
	all := inTurn(s, 1, contender{name: "gridnode", measure: growAndShrink})
	for _, m := range []measure{
		{figure: "s up", unit: "s to settle at the top"},
		{figure: "s down", unit: "s until the rest have exited"},
		{figure: "MiB each", unit: "MiB resident per node"},
		{figure: "private MiB each", unit: "of which private"},
		{figure: "% of a core each", unit: "% of a core per idle node"},
	} {
		results.compare(fmt.Sprintf("scale, 1 to %d to 1, one run", *nodes), m, all[0])
	}
}

func growAndShrink(s *scope) figures {
	c := harness.Start(s, 1)
	var view harness.View
	settle := func() {
		harness.Within(s, settleLimit, "the cluster to settle", func() (err error) {
			if view, err = c.Settled(); err != nil {
				// Asking all nodes is work for them, and would slow what is being timed.
				time.Sleep(time.Second)
			}
			return err
		})
	}
	measured := figures{}

	rising := fake.StartFlow(s, c)
	start := time.Now()
	c.Grow(*nodes - 1)
	settle()
	measured["s up"] = time.Since(start).Seconds()
	s.Logf("  settled on %d nodes after %.0f s", *nodes, measured["s up"])
	harness.Must(s, view.CheckEven())
	rising.Finish()

	before := totalUsage(s, processesOf(c))
	time.Sleep(idleWindow)
	after, size := totalUsage(s, processesOf(c)), float64(*nodes)
	measured["% of a core each"] = 100 * (after.CPU - before.CPU).Seconds() / idleWindow.Seconds() / size
	measured["MiB each"] = float64(after.Memory) / mib / size
	measured["private MiB each"] = float64(after.Private) / mib / size
	measured[memory] = float64(after.PeakMemory) / mib
	s.Logf("  at the top: %s", measured)

	falling := fake.StartFlow(s, c)
	leaving := c.Nodes()[:*nodes-1]
	start = time.Now()
	for _, node := range leaving {
		node.Signal(syscall.SIGTERM)
	}
	harness.Within(s, settleLimit, "the nodes to exit", func() error {
		if i := slices.IndexFunc(leaving, func(n *harness.Node) bool { return n.Process().Running() }); i >= 0 {
			return fmt.Errorf("%s is still running", leaving[i].Name)
		}
		return nil
	})
	measured["s down"] = time.Since(start).Seconds()
	for _, node := range leaving {
		node.WaitCleanExit()
		node.Wipe()
	}
	settle()
	falling.Finish()
	rising.Check()
	return measured
}
