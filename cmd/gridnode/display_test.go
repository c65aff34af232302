package main

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vbauerster/mpb/v8/decor"

	"github.com/gridnode/gridnode/api"
)

// Real moves are over too soon for a script to catch one.
func TestStatusGroupsMovesAndElections(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	describeCluster(newScreen(file), api.Cluster{ID: "c", Partitions: []api.Partition{
		{ID: 0, Owner: "n1", Move: "copying to n4"}, {ID: 1, Owner: "n1"}, {ID: 2, Owner: "n2", Move: "copying to n4"}, {ID: 3},
	}}, "")
	text, err := os.ReadFile(file.Name())
	if got := string(text); err != nil || !strings.Contains(got, "2 partitions (0, 2): copying to n4") ||
		!strings.Contains(got, "1 partition (3): electing") || strings.Contains(got, "recover") {
		t.Fatalf("%v\n%s", err, text)
	}
}

func TestProgressLine(t *testing.T) {
	records := api.RecordCounts{Read: 12345, Rejected: 2}
	for want, feed := range map[string]api.Feed{
		"p ██████░░░░░░░░░░░░░░░░░░  25%  12,345 records · 2 rejected · ": {Pipeline: "p", Records: records, Progress: &api.Progress{Done: 1, Total: 4}},
		"  7 pages · 12,345 records · 2 rejected · waiting · ":            {Pipeline: "p", Records: records, Pages: 7, State: api.Queued},
	} {
		var latest atomic.Pointer[api.Feed]
		latest.Store(&feed)
		if got := progressLine(&latest)(decor.Statistics{}); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}
