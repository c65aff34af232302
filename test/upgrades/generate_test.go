//go:build linux

package upgrades

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// currentFormat is that of the data folders which the program writes.
const currentFormat = 1

var update = flag.Bool("update", false, "write the fixture of the current format anew")

// fixtureFlags keep what has ended, however old the fixture gets.
var fixtureFlags = []string{"--partitions=4", "--retention=876000h"}

// contents is the file contents.json of a fixture: the ids that the grid gave out.
type contents struct {
	// Jobs has one for each state that lasts.
	Jobs map[string]string
	// Steps share a code, and the first is running.
	Steps              []string
	Finished, HalfDone string
	// Unapplied is in the log, but neither in the store nor in the backup.
	Unapplied string
}

const (
	finishedPipeline = `name: ids
source: {file: {path: ids.csv, min_age: 0s}}
schema: {id: int, price: decimal}
incremental: {field: id}
targets: [{table: {name: ids, key: id, global: true}}]
`
	halfDonePipeline = `name: copy
source:
  http:
    url: ` + servicesURL + `/records
    records: $.data
    paginate: {by: cursor, from: $.next, param: cursor}
    timeout: 5m
targets: [{file: {path: copy.jsonl}}, {table: {name: copied}}]
`
	scheduledPipeline = `name: leap
source: {file: {path: ids.csv, min_age: 0s}}
schedule: {cron: '0 0 29 2 *'}
targets: [{file: {path: leap.jsonl}}]
`
)

// parked has a payload that is large enough for the value files.
func parked(key string) harness.Submission {
	return harness.Submission{Kind: "noop", Key: key, Payload: strings.Repeat(key, 100), RunAt: "2999-01-01T00:00:00Z"}
}

func call(path, code string) harness.Submission {
	return harness.Submission{Kind: "http", Code: code, MaxAttempts: 3, Payload: map[string]any{"url": servicesURL + path}}
}

// generate writes a fixture: a killed node's data folder, its files root, a backup and contents.json.
func generate(t *testing.T, path string) {
	// Paths are stored, so the folder has one that says nothing of the machine.
	const dir = "/mnt"
	c := harness.New(t, fixtureFlags...)
	harness.Must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, ""))
	t.Cleanup(func() { harness.Must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	n := c.Define()
	n.DataDir, c.FilesRoot = filepath.Join(dir, "data"), filepath.Join(dir, "files")
	harness.Must(t, os.Mkdir(c.FilesRoot, 0o700))
	harness.Must(t, os.WriteFile(filepath.Join(c.FilesRoot, "ids.csv"), []byte("id,price\n1,0.10\n2,0.20\nx,1\n7,19.99\n"), 0o600))
	outside := startServices(t, true)
	n.Start()
	n.WaitReady()

	has := contents{Jobs: map[string]string{
		"succeeded": c.WaitJob(c.Submit(harness.Submission{Kind: "noop"}).ID).ID,
		"failed":    c.WaitJob(c.Submit(call("/refuse", "")).ID).ID,
		"queued":    c.Submit(parked("kept")).ID,
		"cancelled": c.Submit(parked("dropped")).ID,
	}}
	harness.MustRun(t, "cancel", has.Jobs["cancelled"], "--url", n.URL())
	has.Finished = c.WaitFeed(c.StartFeed("ids", finishedPipeline).ID).ID
	harness.Must(t, n.PutPipeline("leap", scheduledPipeline))
	// What there is so far becomes a table of Badger's, and the rest stays in its log.
	harness.Terminate(n)
	n.Start()
	n.WaitReady()

	has.Steps = c.SubmitBatch([]harness.Submission{call(heldStep, "steps"), call("/steps/1", "steps"), call("/steps/2", "steps")})
	has.HalfDone = c.StartFeed("copy", halfDonePipeline).ID
	harness.Eventually(t, "the work to be half done and in the store", func() error {
		stored := false
		eachFile(t, filepath.Join(n.DataDir, "grid"), func(name string, data []byte) {
			stored = stored || filepath.Ext(name) == ".mem" && strings.Contains(string(data), "!badger!txn")
		})
		if feed := c.Feed(has.HalfDone); !stored || feed.Records.Delivered < heldPage-1 || len(outside.calls('/')) == 0 {
			return fmt.Errorf("the feed is %+v", feed)
		}
		return nil
	})
	harness.MustRun(t, "backup", filepath.Join(dir, "grid.backup"), "--url", n.URL())

	store := digests(t, filepath.Join(n.DataDir, "grid"))
	has.Unapplied = c.Submit(parked("last")).ID
	harness.Kill(n)
	if !maps.Equal(store, digests(t, filepath.Join(n.DataDir, "grid"))) {
		t.Fatal("the store was written just before the kill, so it may hold the last job: run this again")
	}
	harness.Must(t, os.RemoveAll(filepath.Join(n.DataDir, "reserve")))
	encoded, err := json.MarshalIndent(has, "", "  ")
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(filepath.Join(dir, "contents.json"), encoded, 0o600))
	pack(t, dir, path)
}
