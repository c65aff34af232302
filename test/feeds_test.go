package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

func TestFeedSurvivesAKillDuringPage500(t *testing.T) {
	c := harness.Start(t, 3)
	api := fake.NewAPI(t, fake.Pages{Count: 1000, Size: 100})
	page500 := api.HoldPage(500)
	feed := c.StartFeed("copy", api.Pipeline("copy", "copy.jsonl"))

	harness.Receive(t, "page 500", page500.Arrived)
	if feed = c.Feed(feed.ID); feed.State != "running" || feed.Pages != 499 {
		t.Fatalf("during page 500 the feed is %+v, want it running with 499 pages", feed)
	}
	harness.Kill(c.Node(feed.Node))

	checkCopied(t, c, api, feed.ID, "copy.jsonl")
	checkPagesAsked(t, api, 500)
}

func TestFeedStopsAtMaxAttemptsThroughACrashLoop(t *testing.T) {
	c := harness.Start(t, 3)
	api := fake.NewAPI(t, fake.Pages{Count: 1, Size: 1})
	tries := api.HoldAll()
	feed := c.StartFeed("doomed", api.Pipeline("doomed", "doomed.jsonl")+"limits: {max_attempts: 3}\n")

	for try := 1; try <= 3; try++ {
		harness.Receive(t, fmt.Sprint("try ", try), tries.Arrived)
		runner := c.Node(c.Feed(feed.ID).Node)
		harness.Kill(runner)
		runner.Start()
		c.WaitSettled()
	}
	tries.Release()

	if feed = c.WaitFeed(feed.ID); feed.State != "failed" || feed.Error == "" {
		t.Errorf("the feed is %+v, want it failed with a reason", feed)
	}
	c.WaitIdle()
	if api.Count() != 3 {
		t.Errorf("the API saw %d requests, want 3", api.Count())
	}
	if _, err := os.Stat(filepath.Join(c.FilesRoot, "doomed.jsonl")); err == nil {
		t.Error("the failed feed published a file")
	}
}

// checkCopied waits for a feed to succeed with every record of the API in a file.
func checkCopied(t *testing.T, c *harness.Cluster, api *fake.API, feedID, file string) {
	t.Helper()
	feed := c.WaitFeed(feedID)
	want := harness.Records{Read: api.Records(), Delivered: api.Records()}
	if feed.State != "succeeded" || feed.Pages != api.Pages.Count || feed.Records != want {
		t.Fatalf("the feed is %+v, want it succeeded with %d pages and %+v", feed, api.Pages.Count, want)
	}
	harness.Must(t, api.CheckCopy(filepath.Join(c.FilesRoot, file)))
}

// checkPagesAsked checks that the pages were asked for in order, the given ones twice and all others once.
func checkPagesAsked(t *testing.T, api *fake.API, twice ...int) {
	t.Helper()
	want := slices.Clone(twice)
	for page := 1; page <= api.Pages.Count; page++ {
		want = append(want, page)
	}
	slices.Sort(want)
	got := api.Requests()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("request %d of %d was for page %d, want page %d", i+1, len(got), got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("the API saw %d requests, want %d", len(got), len(want))
	}
}
