package test

import (
	"io/fs"
	"maps"
	"os"
	"syscall"
	"testing"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

func TestTwoOfFiveDieAndAThirdAfterRepair(t *testing.T) {
	c := harness.Start(t, 5, quickRepair)
	flow := fake.StartFlow(t, c)
	flow.MaxRepeats = 2

	harness.Kill(c.Node("n1"), c.Node("n4"))
	probeEveryPartition(t, c)
	checkCopies(t, c.WaitSettled(), 3)
	flow.Advance()

	harness.Kill(c.Node("n2"))
	probeEveryPartition(t, c)
	harness.Must(t, c.WaitSettled().CheckEven())
	flow.Finish()
}

func TestLosingAZoneStallsNothing(t *testing.T) {
	// Three of seven nodes could be the majority of five copies, but for their zone.
	c := harness.New(t, "--repair-after=1h")
	lost := c.Grow(3, "--zone=a")
	c.Grow(2, "--zone=b")
	c.Grow(2, "--zone=c")
	checkCopies(t, c.WaitSettled(), 5)
	flow := fake.StartFlow(t, c)
	flow.MaxRepeats = 1

	harness.Kill(lost...)
	probeEveryPartition(t, c)
	flow.Finish()
}

func TestAPausedOwnerChangesNothingWhenItWakes(t *testing.T) {
	c := harness.Start(t, 3)
	api := fake.NewAPI(t, fake.Pages{Count: 20, Size: 10})
	page10 := api.HoldPage(10)
	feed := c.StartFeed("copy", api.Pipeline("copy", "copy.jsonl"))
	harness.Receive(t, "page 10", page10.Arrived)
	owner := c.Owner(feed.Partition)

	recorder := fake.NewRecorder(t)
	firstCall := recorder.HoldFirst(func(fake.Call) bool { return true })
	code := codeIn("paused", feed.Partition)
	jobs := c.SubmitBatch([]harness.Submission{recorder.Job(code, 0), recorder.Job(code, 1)})
	if call := harness.Receive(t, "the first job", firstCall.Arrived); call.Node != owner.Name {
		t.Fatalf("%+v does not run on its owner, %s", call, owner.Name)
	}

	owner.Signal(syscall.SIGSTOP)
	checkCopied(t, c, api, feed.ID, "copy.jsonl")
	counts, files, firstJob := c.WaitIdle(), readTree(t, c.FilesRoot), c.Job(jobs[0])

	// The answers and the question are there for the old owner the moment it wakes.
	page10.Release()
	firstCall.Release()
	var seen harness.Job
	asked := make(chan error)
	go func() { asked <- owner.Get("/v1/jobs/"+jobs[1], &seen) }()
	owner.Signal(syscall.SIGCONT)
	if err := <-asked; err != nil || seen.State != "succeeded" {
		t.Errorf("the old owner shows %+v (%v), want the job succeeded", seen, err)
	}
	c.WaitSettled()
	// Once the old owner has exited, all that it was going to do is done.
	harness.Terminate(owner)

	harness.Must(t, fake.CheckOrder(recorder.Requests(), 2, 1))
	checkPagesAsked(t, api, 10)
	checkCopied(t, c, api, feed.ID, "copy.jsonl")
	if now := c.Job(jobs[0]); now.Node != firstJob.Node || now.Node == owner.Name || now.Attempts != 2 {
		t.Errorf("the job went from %+v to %+v", firstJob, now)
	}
	if now := c.Counts(); now != counts {
		t.Errorf("the counts went from %+v to %+v", counts, now)
	}
	if now := readTree(t, c.FilesRoot); !maps.Equal(now, files) {
		t.Errorf("the files went from %.40q to %.40q", files, now)
	}
}

func readTree(t *testing.T, root string) map[string]string {
	t.Helper()
	tree, files := os.DirFS(root), map[string]string{}
	harness.Must(t, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, path)
		files[path] = string(content)
		return err
	}))
	return files
}
