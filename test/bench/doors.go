package main

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/config"
	"github.com/gridnode/gridnode/test/harness"
)

// door is a fresh node, and one of the interfaces that users reach it by. A call that it lacks is nil.
type door struct {
	name, files string
	// client prepares and checks the work, whichever interface is timed.
	client      *client.Client
	watchMemory func(*scope) (peak func() float64)
	inserts     int

	// jobs returns once they are accepted, and the other calls once their work has ended.
	jobs func(*scope, []api.JobRequest)
	job  func(*scope, api.JobRequest)
	feed func(s *scope, pipeline string)
	push func(s *scope, pipeline string, csv []byte)
	sql  func(s *scope, statement string) (rows int)
}

func (d *door) putPipeline(s *scope, name, definition string) {
	_, err := d.client.PutPipeline(s.ctx, name, []byte(definition))
	harness.Must(s, err)
}

func decode(s *scope, text string, into any) { harness.Must(s, json.Unmarshal([]byte(text), into)) }

func servedDoor(s *scope, name string) (*door, *harness.Cluster) {
	c := harness.Start(s, 1)
	node := c.Any()
	d := &door{name: name, files: c.FilesRoot, client: client.New(node.URL())}
	d.watchMemory = func(s *scope) func() float64 { return peakSince(s, node) }
	s.Cleanup(d.client.Close)
	return d, c
}

// commandDoor has no jobs and no pushes, as no command submits them.
func commandDoor(s *scope) *door {
	d, c := servedDoor(s, "command line")
	url := c.Any().URL()
	d.feed = func(s *scope, pipeline string) { harness.MustRun(s, "submit", "--url", url, "--wait", pipeline) }
	d.sql = func(s *scope, statement string) int {
		var out, complaint bytes.Buffer
		cmd := harness.Command(harness.Gridnode(s), "query", "--url", url, "--csv", "-")
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(statement), &out, &complaint
		if code := harness.Spawn(s, cmd).Wait(); code != 0 {
			s.Fatalf("gridnode query exited with code %d: %s", code, &complaint)
		}
		return bytes.Count(out.Bytes(), []byte("\n")) - 1
	}
	return d
}

func restDoor(s *scope) *door {
	d, c := servedDoor(s, "REST")
	node := c.Any()
	startFeed := func(s *scope, r harness.Request) {
		var feed harness.Feed
		harness.Must(s, node.Do(s.ctx, r, &feed))
		harness.Must(s, node.Get("/v1/feeds/"+feed.ID+"?wait=1m", nil))
	}
	d.jobs = func(s *scope, jobs []api.JobRequest) {
		harness.Must(s, node.Post("/v1/jobs/batch", string(encode(s, api.Batch{Jobs: jobs})), nil))
	}
	d.job = func(s *scope, request api.JobRequest) {
		var job harness.Job
		harness.Must(s, node.Post("/v1/jobs", string(encode(s, request)), &job))
		harness.Must(s, node.Get("/v1/jobs/"+job.ID+"?wait=1m", nil))
	}
	d.feed = func(s *scope, pipeline string) {
		startFeed(s, harness.Request{Method: http.MethodPost, Path: "/v1/feeds", Body: map[string]string{"pipeline": pipeline}})
	}
	d.push = func(s *scope, pipeline string, csv []byte) {
		startFeed(s, harness.Request{
			Method: http.MethodPost, Path: "/v1/pipelines/" + pipeline + "/records",
			Header: map[string]string{"Content-Type": "text/csv"}, Body: string(csv),
		})
	}
	d.sql = func(s *scope, statement string) int {
		var result struct{ Rows []skipped }
		harness.Must(s, node.Post("/v1/query", api.QueryRequest{SQL: statement}, &result))
		return len(result.Rows)
	}
	return d
}

// skipped stands for a JSON value that is only counted, so that decoding it is not what is timed.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

func clientDoor(s *scope) *door {
	d, _ := servedDoor(s, "Go client")
	d.useClient()
	return d
}

func (d *door) useClient() {
	waitFeed := func(s *scope, feed api.Feed, err error) {
		harness.Must(s, err)
		_, err = d.client.WaitFeed(s.ctx, feed.ID)
		harness.Must(s, err)
	}
	d.jobs = func(s *scope, jobs []api.JobRequest) {
		_, err := d.client.SubmitJobs(s.ctx, jobs, "")
		harness.Must(s, err)
	}
	d.job = func(s *scope, request api.JobRequest) {
		job, err := d.client.SubmitJob(s.ctx, request)
		harness.Must(s, err)
		_, err = d.client.WaitJob(s.ctx, job.ID)
		harness.Must(s, err)
	}
	d.feed = func(s *scope, pipeline string) {
		feed, err := d.client.SubmitFeed(s.ctx, api.FeedRequest{Pipeline: pipeline}, "")
		waitFeed(s, feed, err)
	}
	d.push = func(s *scope, pipeline string, csv []byte) {
		feed, err := d.client.PushRecords(s.ctx, pipeline, nil, "text/csv", csv, "")
		waitFeed(s, feed, err)
	}
	d.sql = func(s *scope, statement string) (count int) {
		rows, err := d.client.Query(s.ctx, api.QueryRequest{SQL: statement})
		harness.Must(s, err)
		defer rows.Close()
		for rows.Next() {
			count++
		}
		harness.Must(s, rows.Err())
		return count
	}
}

// embeddedDoor runs the node in this process, so its memory includes the load generator's.
func embeddedDoor(s *scope) *door {
	settings := config.Local(s.TempDir())
	settings.FilesRoot = s.TempDir()
	node, err := gridnode.Open(settings, gridnode.WithLogger(slog.New(slog.DiscardHandler)))
	harness.Must(s, err)
	s.Cleanup(func() { _ = node.Close() })
	harness.Must(s, node.Start())

	d := &door{name: "embedded", files: settings.FilesRoot, client: node.Client(), watchMemory: ownPeakSince}
	d.useClient()
	d.job = func(s *scope, request api.JobRequest) {
		id, err := node.Submit(s.ctx, gridnode.Job{Kind: request.Kind, Payload: string(bytes.Trim(request.Payload, `"`))})
		harness.Must(s, err)
		harness.Must(s, node.Wait(s.ctx, id, nil))
	}
	// Earlier workloads must not count towards its memory.
	debug.FreeOSMemory()
	return d
}

func ownPeakSince(s *scope) func() float64 {
	harness.Must(s, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	return func() (kib float64) {
		status, err := os.ReadFile("/proc/self/status")
		harness.Must(s, err)
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		_, err = fmt.Sscan(rest, &kib)
		harness.Must(s, err)
		return kib / 1024
	}
}
