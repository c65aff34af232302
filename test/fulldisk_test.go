package test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gridnode/gridnode/api"
	nodedisk "github.com/gridnode/gridnode/ha/disk"
	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

func onSmallDisk(t *testing.T, c *harness.Cluster, mib int) (node *harness.Node, disk string) {
	disk, node = harness.SmallDisk(t, mib), c.Define()
	node.DataDir = filepath.Join(disk, "data")
	node.Start()
	node.WaitReady()
	return node, disk
}

// fill takes every free byte, as another program might.
func fill(t *testing.T, disk string) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(disk, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	harness.Must(t, err)
	defer file.Close()
	for chunk := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(chunk)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
}

func refusedForDisk(err error, node *harness.Node) error {
	if refusal, ok := errors.AsType[*harness.StatusError](err); ok &&
		refusal.Status == http.StatusInsufficientStorage && strings.Contains(refusal.Body, node.Name) {
		return nil
	}
	return errors.Join(fmt.Errorf("want a 507 that names %s", node.Name), err)
}

func waitForRoom(t *testing.T, c *harness.Cluster) {
	t.Helper()
	for _, node := range c.Nodes() {
		harness.Eventually(t, node.Name+" to see room everywhere", func() error {
			var view api.Cluster
			err := node.Get("/v1/cluster", &view)
			if slices.ContainsFunc(view.Nodes, func(n api.Node) bool { return n.DiskLow }) {
				return fmt.Errorf("the nodes are %+v", view.Nodes)
			}
			return err
		})
	}
	c.Submit(harness.Submission{Kind: "noop"})
}

func TestQueuedWorkFillsTheDiskAndThenFreesIt(t *testing.T) {
	c := harness.New(t, "--retention=1s")
	node, disk := onSmallDisk(t, c, 192)
	harness.Must(t, node.Do(t.Context(), harness.Request{Method: http.MethodPut, Path: "/v1/tables/notes",
		Body: map[string]any{"schema": map[string]string{"id": "int"}, "key": []string{"id"}}}, nil))
	sql := func(text string) error { return node.Post("/v1/query", map[string]string{"sql": text}, nil) }
	harness.Must(t, sql("INSERT INTO notes VALUES (1)"))

	source := fake.NewAPI(t, fake.Pages{Count: 6, Size: 10})
	page3 := source.HoldPage(3)
	c.StartFeed("copy", source.Pipeline("copy", "copy.jsonl"))
	harness.Receive(t, "page 3", page3.Arrived)
	recorder := fake.NewRecorder(t)
	head := recorder.HoldFirst(func(fake.Call) bool { return true })
	first := recorder.Job("heavy", 0)
	first.Timeout = "10m"
	c.Submit(first)
	harness.Receive(t, "the first job", head.Arrived)

	accepted := 1
	harness.Eventually(t, "the jobs themselves to fill the disk, and not the log", func() error {
		segments, _ := filepath.Glob(filepath.Join(node.DataDir, "log", "0*"))
		for before := accepted; ; accepted++ {
			job := recorder.Job("heavy", accepted)
			job.Payload.(map[string]any)["url"] = recorder.URL + "#" + strings.Repeat("x", 1<<20)
			if err := node.Post("/v1/jobs", job, nil); err != nil {
				harness.Must(t, refusedForDisk(err, node))
				if accepted > before || len(segments) > 2 {
					return fmt.Errorf("the log has %d files", len(segments))
				}
				return nil
			}
		}
	})
	// That refusal may date from before the log shrank. This leaves the floor of 48 MiB out of
	// reach of what the log can still give back.
	free, _, err := nodedisk.Space(disk)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(filepath.Join(disk, "filler"), make([]byte, max(free-28<<20, 0)), 0o600))
	harness.Eventually(t, "the status to name the disk", func() error {
		if status := harness.MustRun(t, "status", "--url", node.URL()); !strings.Contains(status, "nearly full") {
			return errors.New(status)
		}
		return refusedForDisk(node.Post("/v1/jobs", harness.Submission{Kind: "noop"}, nil), node)
	})
	_, batchErr := node.SubmitBatch(t.Context(), []harness.Submission{{Kind: "noop"}})
	for _, err := range []error{batchErr, node.Post("/v1/feeds", map[string]string{"pipeline": "copy"}, nil), sql("INSERT INTO notes VALUES (2)")} {
		harness.Must(t, refusedForDisk(err, node))
	}
	harness.Must(t, sql("DELETE FROM notes WHERE id = 1"))
	page3.Release()
	harness.Eventually(t, "the feed to wait", func() error {
		if running := c.Counts().Running; running != 1 {
			return fmt.Errorf("%d jobs run", running)
		}
		return nil
	})
	if source.Count() != 3 {
		t.Errorf("the source had %d requests, want none after the third", source.Count())
	}

	head.Release()
	harness.Eventually(t, "the feed's output", func() error { return source.CheckCopy(filepath.Join(c.FilesRoot, "copy.jsonl")) })
	harness.Eventually(t, "every accepted job", func() error { return fake.CheckOrder(recorder.Series()["heavy"], accepted, 0) })
	waitForRoom(t, c)
	harness.Terminate(node)
}

func TestAnotherProgramFillsOneDiskOfThree(t *testing.T) {
	c := harness.New(t, "--repair-after=1h")
	roomy := c.Grow(2)
	full, disk := onSmallDisk(t, c, 512)
	c.WaitSettled()
	parked := park(c, 2)
	recorder := fake.NewRecorder(t)
	held := recorder.HoldAll()
	const codes, steps = 20, 10
	var jobs []harness.Submission
	for i := range codes * steps {
		jobs = append(jobs, recorder.Job(fmt.Sprint("code", i%codes), i/codes))
	}
	c.SubmitBatch(jobs)
	submit := func(through *harness.Node) error {
		return through.Post("/v1/jobs", harness.Submission{Kind: "noop", Payload: strings.Repeat("x", 1000)}, nil)
	}

	fill(t, disk)
	for _, node := range c.Nodes() {
		harness.Eventually(t, node.Name+" to refuse work", func() error { return refusedForDisk(submit(node), full) })
	}
	held.Release()
	checkOnlyParked(t, c, parked)
	for code, calls := range recorder.Series() {
		if err := fake.CheckOrder(calls, steps, 0); err != nil {
			t.Errorf("%s: %v", code, err)
		}
	}

	// The filler takes what the node let go of, so the restart draws on the reserve again.
	harness.Kill(full)
	fill(t, disk)
	full.Start()
	full.WaitReady()
	c.WaitSettled()
	harness.Must(t, os.Remove(filepath.Join(disk, "filler")))
	waitForRoom(t, c)

	// Only the log and the store of the node that was full can keep a majority now.
	harness.Kill(roomy[0])
	probeEveryPartition(t, c)
	checkOnlyParked(t, c, parked)
}

func TestANodeWithNoRoomAtAllStandsStillAndTheOthersGoOn(t *testing.T) {
	c := harness.New(t, "--repair-after=1h")
	roomy := c.Grow(2)
	full, disk := onSmallDisk(t, c, 256)
	c.WaitSettled()
	parked := park(c, 2)
	ids := c.SubmitBatch([]harness.Submission{{Kind: "noop", RunAt: "2999-01-01T00:00:00Z"}})

	// Cancelling and retrying write to the log without being new work.
	harness.Eventually(t, "the reserve to run out", func() error {
		fill(t, disk)
		if strings.Contains(full.Log(), "stands still") {
			return nil
		}
		go func() {
			_ = roomy[0].Post("/v1/jobs/"+ids[0]+"/cancel", nil, nil)
			_ = roomy[0].Post("/v1/jobs/"+ids[0]+"/retry", nil, nil)
		}()
		return errors.New("the node still writes")
	})
	harness.Must(t, refusedForDisk(full.Post("/v1/jobs", harness.Submission{Kind: "noop"}, nil), full))
	harness.Eventually(t, "the others to take work", func() error {
		for p := range 128 {
			if err := roomy[1].Post("/v1/jobs", harness.Submission{Kind: "noop", Code: codeIn("probe", p)}, nil); err != nil {
				return err
			}
		}
		return nil
	})

	harness.Must(t, os.Remove(filepath.Join(disk, "filler")))
	c.WaitSettled()
	waitForRoom(t, c)
	harness.Kill(roomy[0])
	probeEveryPartition(t, c)
	if queued := c.Counts().Queued; queued < parked {
		t.Errorf("%d jobs are queued, want the %d parked ones", queued, parked)
	}
}

func TestRunFailsOnAFullDiskAndSaysSo(t *testing.T) {
	disk, dir := harness.SmallDisk(t, 256), t.TempDir()
	source := fake.NewAPI(t, fake.Pages{Count: 3, Size: 10})
	file, filler := filepath.Join(dir, "copy.yaml"), filepath.Join(disk, "filler")
	harness.Must(t, os.WriteFile(file, []byte(source.Pipeline("copy", "copy.jsonl")), 0o600))
	for _, free := range []int64{0, 40 << 20} {
		fill(t, disk)
		harness.Must(t, os.Truncate(filler, 256<<20-free))
		result := harness.Run(t, "run", file, "--data-dir", filepath.Join(disk, "state"))
		if result.Code != 1 || !strings.Contains(result.Stderr, "the disk is") || source.Count() > 0 {
			t.Fatalf("with %d bytes free and after %d requests: %+v", free, source.Count(), result)
		}
	}
	harness.Must(t, os.Remove(filler))
	harness.MustRun(t, "run", file, "--data-dir", filepath.Join(disk, "state"))
	harness.Must(t, source.CheckCopy(filepath.Join(dir, "copy.jsonl")))
}
