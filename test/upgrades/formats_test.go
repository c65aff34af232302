//go:build linux

package upgrades

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

func fixtureOf(format int) string { return fmt.Sprintf("testdata/format-%d.tar.zst", format) }

func TestEveryFormatOpensWhole(t *testing.T) {
	if *update && !t.Run("generate", func(t *testing.T) { generate(t, fixtureOf(currentFormat)) }) {
		return
	}
	for format := 1; format <= currentFormat; format++ {
		for _, from := range []string{"data", "grid.backup"} {
			t.Run(fmt.Sprint(format, " ", from), func(t *testing.T) {
				dir, outside := unpack(t, fixtureOf(format)), startServices(t, false)
				var has contents
				encoded, err := os.ReadFile(filepath.Join(dir, "contents.json"))
				harness.Must(t, err)
				harness.Must(t, json.Unmarshal(encoded, &has))

				c := harness.New(t, fixtureFlags...)
				c.FilesRoot = filepath.Join(dir, "files")
				n := c.Define()
				if from == "data" {
					n.DataDir = filepath.Join(dir, from)
				}
				n.Start()
				n.WaitReady()
				if from == "data" {
					checkParked(t, c, "last", has.Unapplied)
				} else {
					cli(t, c, "restore", filepath.Join(dir, from))
				}
				checkJobs(t, c, has, outside)
				checkFeeds(t, c, has, outside)
			})
		}
	}
}

func cli(t *testing.T, c *harness.Cluster, args ...string) string {
	t.Helper()
	return strings.TrimSpace(harness.MustRun(t, append(args, "--url", c.Any().URL())...))
}

func checkParked(t *testing.T, c *harness.Cluster, key, id string) {
	t.Helper()
	job := c.Job(id)
	if again := c.Submit(parked(key)); again.ID != id || job.State != "queued" {
		t.Errorf("job %s is %+v, and its key leads to %s", id, job, again.ID)
	}
}

func checkJobs(t *testing.T, c *harness.Cluster, has contents, outside *services) {
	for state, id := range has.Jobs {
		if job := c.Job(id); job.State != state || state == "failed" && !strings.Contains(job.Error, "400") {
			t.Errorf("the %s job is %+v", state, job)
		}
	}
	checkParked(t, c, "kept", has.Jobs["queued"])
	for _, id := range has.Steps {
		if job := c.WaitJob(id); job.State != "succeeded" || job.Code != "steps" {
			t.Errorf("a step is %+v", job)
		}
	}
	if steps := outside.calls('/'); !slices.Equal(steps, []string{"/steps/0", "/steps/1", "/steps/2"}) {
		t.Errorf("the steps ran as %v", steps)
	}
}

func checkFeeds(t *testing.T, c *harness.Cluster, has contents, outside *services) {
	if feed := c.Feed(has.Finished); feed.State != "succeeded" || feed.Records != (harness.Records{Read: 4, Rejected: 1, Delivered: 3}) {
		t.Errorf("the finished feed is %+v", feed)
	}
	if feed := c.WaitFeed(has.HalfDone); feed.State != "succeeded" || !slices.Equal(outside.calls('p'), []string{"page 3", "page 4"}) {
		t.Errorf("the half-done feed is %+v, after asking for %v", feed, outside.calls('p'))
	}
	if copied, err := os.ReadFile(filepath.Join(c.FilesRoot, "copy.jsonl")); string(copied) != "{\"id\":1}\n{\"id\":2}\n{\"id\":3}\n{\"id\":4}\n" {
		t.Errorf("its file holds %q: %v", copied, err)
	}
	for sql, want := range map[string]string{
		"SELECT count(*), sum(price) FROM ids":                    "3,20.29",
		"SELECT count(*), sum(id) FROM copied":                    "4,10",
		"SELECT count(*) FROM copied c JOIN ids i ON i.id = c.id": "2",
		"SELECT field FROM violations":                            "id",
	} {
		if _, got, _ := strings.Cut(cli(t, c, "query", "--csv", sql), "\n"); got != want {
			t.Errorf("%s gives %q, want %q", sql, got, want)
		}
	}
	if watermark := cli(t, c, "watermark", "get", "ids"); !strings.HasPrefix(watermark, "7") {
		t.Errorf("the watermark is %q", watermark)
	}
	var leap struct {
		Definition string
		Schedule   struct {
			Next string `json:"next_at"`
		}
	}
	harness.Must(t, c.Any().Get("/v1/pipelines/leap", &leap))
	if leap.Definition != scheduledPipeline || !strings.Contains(leap.Schedule.Next, "-02-29") {
		t.Errorf("the scheduled pipeline is %+v", leap)
	}
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	c := harness.New(t)
	current := c.Program
	c.Program = later(t, 1)
	n := c.Define()
	n.DataDir = filepath.Join(unpack(t, fixtureOf(currentFormat)), "data")
	n.Start()
	n.WaitReady()
	harness.Kill(n)

	before := digests(t, n.DataDir)
	c.Program = current
	n.Start()
	n.Excuse()
	want := fmt.Sprintf("has format %d, and this gridnode reads up to format %d", currentFormat+1, currentFormat)
	if code := n.Process().Wait(); code != 1 || !strings.Contains(n.Log(), want) {
		t.Errorf("the node exited with %d, want 1 and %q", code, want)
	}
	if !maps.Equal(before, digests(t, n.DataDir)) {
		t.Error("the folder was changed")
	}
}
