//go:build linux

package powerloss

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gridnode/gridnode/backup"
	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

const (
	loadPace  = 40 * time.Millisecond
	batchJobs = 400
)

// parkedBatch is jobs that never fall due. Their keys fill Badger, and their payloads the value files.
func parkedBatch(number int) []harness.Submission {
	jobs := make([]harness.Submission, batchJobs)
	for i := range jobs {
		key := fmt.Sprint("parked-", number, "-", i)
		jobs[i] = harness.Submission{Kind: "noop", Key: key, Payload: strings.Repeat(key, 8), RunAt: "2999-01-01T00:00:00Z"}
	}
	return jobs
}

// checkParked returns an error unless the batch's keys still lead to its jobs.
func checkParked(ctx context.Context, n *harness.Node, number int, ids []string) error {
	again, err := n.SubmitBatch(ctx, parkedBatch(number))
	if err != nil {
		return err
	}
	if !slices.Equal(again, ids) {
		return fmt.Errorf("%w: the keys of batch %d lead to other jobs", errWrong, number)
	}
	var job harness.Job
	if err := n.Get("/v1/jobs/"+ids[0], &job); err != nil || job.State == "queued" {
		return err
	}
	return fmt.Errorf("%w: a parked job is %+v", errWrong, job)
}

// readEveryValue does so by taking a backup.
func readEveryValue(n *harness.Node) error {
	response, err := http.Post(n.URL()+"/v1/cluster/backup", "", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = backup.Verify(response.Body)
	return err
}

// load parks jobs and runs one feed after another, each into a file of its own.
type load struct {
	api  *fake.API
	stop func()

	mu      sync.Mutex
	batches [][]string // the ids of each acknowledged batch
	feeds   []string   // the acknowledged ids; all but the last were seen to end
}

func outputOf(feed int) string { return fmt.Sprint("copy-", feed, ".jsonl") }

func startLoad(t harness.T, c *harness.Cluster) *load {
	l := &load{api: fake.NewAPI(t, fake.Pages{Count: 5, Size: 100, Delay: 5 * time.Millisecond})}
	harness.Must(t, c.Any().PutPipeline("copy", "params: {n: {type: int}}\n"+l.api.Pipeline("copy", "copy-${params.n}.jsonl")))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, step := range []func(context.Context, *harness.Node){l.park, l.feed} {
		running.Go(func() {
			for pace := time.Tick(loadPace); ctx.Err() == nil; <-pace {
				if up := c.Up(); len(up) > 0 {
					step(ctx, up[rand.IntN(len(up))])
				}
			}
		})
	}
	l.stop = func() { cancel(); running.Wait() }
	t.Cleanup(l.stop)
	return l
}

func (l *load) acknowledged() (batches [][]string, feeds []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.batches, l.feeds
}

func (l *load) park(ctx context.Context, n *harness.Node) {
	batches, _ := l.acknowledged()
	if ids, err := n.SubmitBatch(ctx, parkedBatch(len(batches))); err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.batches = append(batches, ids)
	}
}

func (l *load) feed(ctx context.Context, n *harness.Node) {
	_, feeds := l.acknowledged()
	var feed harness.Feed
	if len(feeds) > 0 {
		err := n.Do(ctx, harness.Request{Method: "GET", Path: "/v1/feeds/" + feeds[len(feeds)-1]}, &feed)
		if err != nil || feed.State == "queued" || feed.State == "running" {
			return
		}
	}
	if n.Do(ctx, harness.Request{
		Method: "POST", Path: "/v1/feeds", Header: map[string]string{"Idempotency-Key": outputOf(len(feeds))},
		Body: map[string]any{"pipeline": "copy", "params": map[string]int{"n": len(feeds)}},
	}, &feed) == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.feeds = append(feeds, feed.ID)
	}
}

// checkOutputs fails unless the first feeds have their files, and every published file is whole.
func (l *load) checkOutputs(t harness.T, files map[string][]byte, feeds int) {
	for i := range feeds {
		if _, there := files[outputOf(i)]; !there {
			t.Fatalf("%s is missing, although its feed has ended", outputOf(i))
		}
	}
	dir := t.TempDir()
	for name, data := range files {
		if matches("copy-*", name) {
			harness.Must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
			harness.Must(t, l.api.CheckCopy(filepath.Join(dir, name)))
		}
	}
}
