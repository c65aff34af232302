package test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/test/harness"
)

const runwaysPipeline = `name: runways
source:
  file: {path: runways.csv}
schema:
  length_ft: int
  closed: int
steps:
  - validate: {name: positive_length, rule: length_ft > 0}
  - filter: closed == 0
  - set: {length_m: length_ft * 0.3048}
targets:
  - file: {path: runways.jsonl}
`

func TestRunwaysThroughRun(t *testing.T) {
	dir := t.TempDir()
	writeSource(t, dir, readRunways(t))
	definition := filepath.Join(dir, "runways.yaml")
	harness.Must(t, os.WriteFile(definition, []byte(runwaysPipeline), 0o644))

	var feed harness.Feed
	harness.Must(t, json.Unmarshal([]byte(harness.MustRun(t, "run", definition, "--json")), &feed))
	checkRunways(t, feed, dir)
}

func TestRunwaysThroughACluster(t *testing.T) {
	runways := readRunways(t)
	c := harness.Start(t, 3)
	writeSource(t, c.FilesRoot, runways)

	feed := c.WaitFeed(c.StartFeed("runways", runwaysPipeline).ID)
	checkRunways(t, feed, c.FilesRoot)

	type violation struct {
		Rule   string         `json:"rule"`
		Record map[string]any `json:"record"`
	}
	empty, notPositive := 0, 0
	for _, v := range harness.ListAll[violation](c, "/v1/feeds/"+feed.ID+"/violations?limit=100") {
		if v.Rule != "positive_length" {
			t.Errorf("unexpected violation %+v", v)
		}
		if length := v.Record["length_ft"]; length == nil || length == "" {
			empty++
		} else {
			notPositive++
		}
	}
	if empty != 290 || notPositive != 6 {
		t.Errorf("%d stored violations have no length and %d have one, want 290 and 6", empty, notPositive)
	}
}

func readRunways(t *testing.T) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(harness.Root(t), "../shared/data/ourairports/runways.csv"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("needs runways.csv of OurAirports in ../shared/data/ourairports")
	}
	harness.Must(t, err)
	return data
}

func writeSource(t *testing.T, dir string, data []byte) {
	t.Helper()
	path := filepath.Join(dir, "runways.csv")
	harness.Must(t, os.WriteFile(path, data, 0o644))
	// A feed would wait for a fresh file to be still.
	harness.Must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
}

func checkRunways(t *testing.T, feed harness.Feed, dir string) {
	t.Helper()
	want := harness.Records{Read: 48184, Rejected: 296, Filtered: 1001, Delivered: 46887}
	if feed.State != "succeeded" || feed.Records != want {
		t.Fatalf("the feed is %+v, want it succeeded with %+v", feed, want)
	}
	output, err := os.ReadFile(filepath.Join(dir, "runways.jsonl"))
	harness.Must(t, err)
	count, sum := 0, new(big.Rat)
	for line := range strings.Lines(string(output)) {
		var runway struct {
			Metres json.RawMessage `json:"length_m"`
		}
		harness.Must(t, json.Unmarshal([]byte(line), &runway))
		metres, isNumber := new(big.Rat).SetString(string(runway.Metres))
		if !isNumber {
			t.Fatalf("length_m is not a plain number in %s", line)
		}
		sum.Add(sum, metres)
		count++
	}
	if count != want.Delivered || sum.Cmp(big.NewRat(45543492_1488, 1_0000)) != 0 {
		t.Errorf("%d runways sum to %s m, want %d and 45543492.1488", count, sum.FloatString(12), want.Delivered)
	}
}
