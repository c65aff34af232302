package test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

// successor starts an empty cluster on the files root of another.
func successor(t *testing.T, old *harness.Cluster, size int) *harness.Cluster {
	c := harness.New(t)
	c.FilesRoot = old.FilesRoot
	c.Grow(size)
	c.WaitSettled()
	return c
}

func cli(t *testing.T, c *harness.Cluster, args ...string) string {
	t.Helper()
	return harness.MustRun(t, append(args, "--url", c.Any().URL())...)
}

func wantRows(t *testing.T, c *harness.Cluster, sql, want string) {
	t.Helper()
	if _, got, _ := strings.Cut(strings.TrimSpace(cli(t, c, "query", "--csv", sql)), "\n"); got != want {
		t.Errorf("%s gives %q, want %q", sql, got, want)
	}
}

func TestABackupUnderLoadRestoresAtAnotherSize(t *testing.T) {
	for _, sizes := range [][2]int{{3, 1}, {1, 3}} {
		t.Run(fmt.Sprint(sizes[0], " to ", sizes[1]), func(t *testing.T) { backUpUnderLoad(t, sizes[0], sizes[1]) })
	}
}

func backUpUnderLoad(t *testing.T, from, to int) {
	const codes, steps, children = 16, 12, 40
	old := harness.Start(t, from)
	harness.Must(t, os.WriteFile(filepath.Join(old.FilesRoot, "ids.csv"), []byte("id\n1\n2\nx\n7\n"), 0o600))
	loadTable(t, old, "ids", "ids.csv", "schema: {id: int}\nincremental: {field: id}\nschedule: {cron: '@yearly'}\ntargets: [{table: {name: ids, key: id, global: true}}]")

	// A cascade writes a table without a key, in which a repeat would show, and a file and a database.
	source, childSource := fake.NewAPI(t, fake.Pages{Count: 120, Size: 10}), fake.NewAPI(t, fake.Pages{Count: 3, Size: 10})
	withTargets := func(definition, targets string) string {
		definition, _, _ = strings.Cut(definition, "targets:")
		return definition + "targets: " + targets
	}
	harness.Must(t, old.Any().PutPipeline("child", "params: {n: {type: int}}\n"+withTargets(childSource.Pipeline("child", ""), "[{table: {name: grandchildren}}]")))
	writeIDs(t, filepath.Join(old.FilesRoot, "children.csv"), "%d", children)
	midway, lastPage := source.HoldPage(40), source.HoldPage(120)
	lastChild := childSource.HoldFirst(func(int) bool { return true })
	cascade := old.StartFeed("cascade", withTargets(source.Pipeline("cascade", ""), "[{table: {name: copied}}, {file: {path: copy.jsonl}}, {sql: {url: 'sqlite:copy.db', table: copied}}]"))
	harness.Receive(t, "the cascade", midway.Arrived)

	recorder := fake.NewRecorder(t)
	stuck := recorder.HoldFirst(func(call fake.Call) bool { return call.Series == "code0" && call.Number == 3 })
	var jobs []harness.Submission
	for i := range codes * steps {
		jobs = append(jobs, recorder.Job(fmt.Sprint("code", i%codes), i/codes))
	}
	old.SubmitBatch(jobs)
	harness.Receive(t, "a running job", stuck.Arrived)
	parent := old.StartFeed("parent", "name: parent\nsource: {file: {path: children.csv, min_age: 0s}}\nschema: {id: int}\ntargets: [{feed: {pipeline: child, params: {n: id}, max_parallel: 3}}]")
	harness.Receive(t, "a child", lastChild.Arrived)
	midway.Release()

	file := filepath.Join(t.TempDir(), "grid.backup")
	var about api.Backup
	harness.Must(t, json.Unmarshal([]byte(cli(t, old, "backup", file, "--json")), &about))
	t.Logf("%+v", about)

	// The old cluster goes on, so that the file, the database and the receiver are all ahead of the backup.
	stuck.Release()
	harness.Receive(t, "the last page", lastPage.Arrived)
	afterBackup := old.Submit(recorder.Job("code0", steps))
	old.WaitJob(afterBackup.ID)
	harness.Kill(old.Nodes()...)
	lastPage.Release()
	lastChild.Release()
	before := recorder.Series()

	c := successor(t, old, to)
	if said := cli(t, c, "restore", file, "--pause-schedules"); !strings.Contains(said, "paused the schedules of ids") {
		t.Errorf("restore said %q", said)
	}
	checkCopied(t, c, source, cascade.ID, "copy.jsonl")
	if feed := c.WaitFeed(parent.ID); feed.State != "succeeded" {
		t.Fatalf("the parent is %+v", feed)
	}
	readBack := c.StartFeed("database", "name: database\nsource: {sql: {url: 'sqlite:copy.db', query: 'SELECT count(*) AS n, count(DISTINCT id) AS ids FROM copied'}}\ntargets: [{table: {name: counted}}]")
	c.WaitFeed(readBack.ID)
	wantRows(t, c, "SELECT n, ids FROM counted", "1200,1200")
	wantRows(t, c, "SELECT count(*), count(DISTINCT id) FROM copied", "1200,1200")
	wantRows(t, c, "SELECT count(*), sum(id) FROM grandchildren", fmt.Sprint(children*30, ",", children*465))
	wantRows(t, c, "SELECT count(*) FROM copied c JOIN ids i ON i.id = c.id", "3")
	wantRows(t, c, "SELECT count(*) FROM violations", "1")
	var pipeline api.Pipeline
	harness.Must(t, c.Any().Get("/v1/pipelines/ids", &pipeline))
	if watermark := cli(t, c, "watermark", "get", "ids"); !strings.HasPrefix(watermark, "7") || !pipeline.Schedule.Paused {
		t.Errorf("the watermark is %q, and the schedule %+v", watermark, pipeline.Schedule)
	}

	if next := c.WaitJob(c.Submit(recorder.Job("code0", steps)).ID); next.ID == afterBackup.ID || next.State != "succeeded" {
		t.Errorf("the first new job is %+v, and the old cluster's last was %s", next, afterBackup.ID)
	}
	c.WaitIdle()
	wantRows(t, c, "SELECT state, count(*) FROM jobs WHERE kind = 'http' GROUP BY 1", fmt.Sprint("succeeded,", codes*steps+1))
	for code, calls := range recorder.Series() {
		again := calls[len(before[code]):]
		if code == "code0" && (len(again) != steps+1-3 || again[0].Attempt != 1) {
			t.Errorf("of the code whose job was running, these ran: %+v", again)
		}
		for i, call := range again {
			if call.Number != again[0].Number+i || call.Fence <= calls[len(before[code])+i-1].Fence {
				t.Fatalf("%s is out of order, or its fences fall: %+v", code, calls)
			}
		}
	}
}

func TestARestorePausesTheSchedulesThatWouldDeliverTwice(t *testing.T) {
	const (
		incremental, yearly = "incremental: {field: id}\n", "schedule: {cron: '@yearly'}\n"
		appends             = "targets: [{sql: {url: 'sqlite:a.db', table: t}}]"
	)
	old := harness.Start(t, 1)
	for name, rest := range map[string]string{
		"appends":     incremental + yearly + appends,
		"writes":      incremental + yearly + "targets: [{table: {name: t}}, {file: {path: '${feed.id}.csv'}}]",
		"child":       incremental + appends,
		"parent":      "targets: [{feed: {pipeline: child}}]",
		"grandparent": yearly + "targets: [{table: {name: t}}]\non_success: [{feed: {pipeline: parent}}]",
		"upserts":     incremental + yearly + "targets: [{sql: {url: 'sqlite:a.db', table: t, key: [id]}}]",
		"inside":      incremental + yearly + "targets: [{table: {name: t}}]",
		"whole":       yearly + appends,
	} {
		harness.Must(t, old.Any().PutPipeline(name, "name: "+name+"\nsource: {file: {path: ids.csv}}\nschema: {id: int}\n"+rest))
	}
	file := filepath.Join(t.TempDir(), "grid.backup")
	cli(t, old, "backup", file)
	harness.Kill(old.Nodes()...)

	c := successor(t, old, 1)
	result := harness.Run(t, "restore", file, "--url", c.Any().URL())
	if !strings.Contains(result.Stdout, "paused the schedules of appends, grandparent, writes\n") ||
		!strings.Contains(result.Stderr, "The next feed of appends, child, writes would deliver a second time") {
		t.Errorf("the restore gave %+v", result)
	}
	for name, want := range map[string]bool{"appends": true, "upserts": false} {
		var pipeline api.Pipeline
		if harness.Must(t, c.Any().Get("/v1/pipelines/"+name, &pipeline)); pipeline.Schedule.Paused != want {
			t.Errorf("the schedule of %s is %+v", name, pipeline.Schedule)
		}
	}
}

func TestFeedsStartedAfterABackupAreNotDeliveredTwice(t *testing.T) {
	const children, records = 3, 10
	old := harness.Start(t, 1)
	var mu sync.Mutex
	calls := map[string]int{}
	inbox := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		calls[r.Header.Get("Idempotency-Key")]++
	}))
	defer inbox.Close()
	source := fake.NewAPI(t, fake.Pages{Count: 1, Size: records})
	child, _, _ := strings.Cut(source.Pipeline("child", ""), "targets:")
	harness.Must(t, old.Any().PutPipeline("child", "params: {n: {type: int}}\n"+child+
		"targets: [{sql: {url: 'sqlite:copy.db', table: copied}}, {http: {url: '"+inbox.URL+"'}}]"))
	// Two children have the same params, and are two feeds all the same.
	harness.Must(t, os.WriteFile(filepath.Join(old.FilesRoot, "ids.csv"), []byte("id\n1\n2\n2\n"), 0o600))
	first := source.HoldPage(1)
	parent := old.StartFeed("parent", "name: parent\nsource: {file: {path: ids.csv, min_age: 0s}}\nschema: {id: int}\n"+
		"targets: [{feed: {pipeline: child, params: {n: id}, max_parallel: 1}}]\non_success: [{feed: {pipeline: child, params: {n: '0'}}}]")
	harness.Receive(t, "the first child", first.Arrived)
	file := filepath.Join(t.TempDir(), "grid.backup")
	cli(t, old, "backup", file)
	first.Release()
	old.WaitFeed(parent.ID)
	old.WaitIdle()
	harness.Kill(old.Nodes()...)

	c := successor(t, old, 1)
	cli(t, c, "restore", file)
	c.WaitFeed(parent.ID)
	c.WaitIdle()
	wantRows(t, c, "SELECT state, count(*) FROM feeds WHERE pipeline = 'child' GROUP BY 1", fmt.Sprint("succeeded,", children+1))
	c.WaitFeed(c.StartFeed("count", "name: count\nsource: {sql: {url: 'sqlite:copy.db', query: 'SELECT count(*) AS n FROM copied'}}\ntargets: [{table: {name: counted}}]").ID)
	wantRows(t, c, "SELECT n FROM counted", fmt.Sprint((children+1)*records))
	mu.Lock()
	defer mu.Unlock()
	if len(calls) != children+1 {
		t.Errorf("the receiver had the keys %v, want %d", calls, children+1)
	}
}

// parkNoise gives every partition more than a node would send before it is read.
func parkNoise(c *harness.Cluster) (parked int) {
	for range 4 {
		jobs := make([]harness.Submission, 256)
		for i := range jobs {
			var noise strings.Builder
			for noise.Len() < 32<<10 {
				noise.WriteString(rand.Text())
			}
			jobs[i] = harness.Submission{Kind: "noop", Code: rand.Text(), Payload: noise.String(), RunAt: "2999-01-01T00:00:00Z"}
		}
		parked += len(c.SubmitBatch(jobs))
	}
	return parked
}

func TestKillsDuringABackupAndARestore(t *testing.T) {
	old := harness.Start(t, 3)
	parked := parkNoise(old)

	// The command stalls on its pipe, so the node dies with most of its share unread.
	command := harness.Command(harness.Gridnode(t), "backup", "-", "--url", old.Any().URL())
	stream, sink, err := os.Pipe()
	harness.Must(t, err)
	var complaint bytes.Buffer
	command.Stdout, command.Stderr = sink, &complaint
	process := harness.Spawn(t, command)
	harness.Must(t, sink.Close())
	broken := make([]byte, 1)
	_, err = stream.Read(broken)
	harness.Must(t, err)
	harness.Kill(old.Nodes()[2])
	rest, err := io.ReadAll(stream)
	harness.Must(t, err)
	if broken = append(broken, rest...); process.Wait() != 1 || !strings.Contains(complaint.String(), "node was lost") {
		t.Fatalf("the backup ended with %d after %d bytes: %s", process.Wait(), len(broken), &complaint)
	}

	dir := t.TempDir()
	file := filepath.Join(dir, "grid.backup")
	cli(t, old, "backup", file)
	harness.Kill(old.Up()...)
	whole, err := os.ReadFile(file)
	harness.Must(t, err)
	if names, _ := os.ReadDir(dir); len(names) != 1 {
		t.Errorf("the backup left %v", names)
	}

	c := harness.Start(t, 1)
	node := c.Any()
	direct := client.New(node.URL())
	defer direct.Close()
	damaged := slices.Clone(whole)
	damaged[len(damaged)-100]++
	for words, data := range map[string][]byte{"backup": broken, "truncated": whole[:len(whole)/2], "damaged at byte": damaged} {
		_, err := direct.Restore(t.Context(), bytes.NewReader(data), client.Restore{})
		if api.StatusOf(err) != http.StatusUnprocessableEntity || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a refusal with %q", err, words)
		}
		harness.Must(t, node.Get("/v1/pipelines", nil))
	}

	upload, uploader := io.Pipe()
	failed := make(chan error, 1)
	go func() {
		_, err := direct.Restore(t.Context(), upload, client.Restore{})
		failed <- err
	}()
	_, err = uploader.Write(whole[:len(whole)-1])
	harness.Must(t, err)
	restoring := func() error {
		if err := node.Get("/v1/jobs", nil); !strings.Contains(fmt.Sprint(err), "run `gridnode restore` again") {
			return fmt.Errorf("a listing gives %s", fmt.Sprint(err))
		}
		return nil
	}
	harness.Eventually(t, "the restore to begin", restoring)
	harness.Kill(node)
	harness.Must(t, uploader.Close())
	if harness.Receive(t, "the restore", failed) == nil {
		t.Fatal("the restore succeeded")
	}
	node.Start()
	node.WaitReady()
	harness.Must(t, restoring())
	cli(t, c, "restore", file)
	checkOnlyParked(t, c, parked)

	other := harness.Start(t, 1, "--partitions=16")
	if result := harness.Run(t, "restore", file, "--url", other.Any().URL()); result.Code != 1 || !strings.Contains(result.Stderr, "gridnode serve --partitions 128") {
		t.Errorf("a restore into 16 partitions gave %+v", result)
	}
}

func TestABackupThatBreaksOffBeginsAgainAndLeavesNoPart(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "grid.backup")
	whole := cli(t, harness.Start(t, 1), "backup", "-")
	var breaks atomic.Int64
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/v1/cluster/backup":
			http.NotFound(w, r)
		case breaks.Add(-1) < 0:
			_, _ = io.WriteString(w, whole)
		default:
			_, _ = io.WriteString(w, whole[:len(whole)/2])
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
	}))
	defer node.Close()
	harness.Must(t, os.WriteFile(file, []byte("the last backup"), 0o600))
	for _, test := range []struct {
		breaks, code int
		want         string
	}{{3, 1, "the last backup"}, {2, 0, whole}} {
		breaks.Store(int64(test.breaks))
		result := harness.Run(t, "backup", file, "--force", "--url", node.URL)
		got, err := os.ReadFile(file)
		harness.Must(t, err)
		if names, _ := os.ReadDir(dir); result.Code != test.code || string(got) != test.want || len(names) != 1 {
			t.Errorf("after %d breaks: %+v, and %v with %d bytes", test.breaks, result, names, len(got))
		}
	}
}
