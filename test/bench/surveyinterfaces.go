package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/test/harness"
)

const (
	tinyRows  = 3
	largeRows = 200_000
	// largeJobs is the most that a batch takes, and largeInsert stays well under the 1 MiB of a statement.
	largeJobs   = 100_000
	largeInsert = 20_000
	// batchPoll is finer than the harness's, which is as long as a small batch takes.
	batchPoll = 3 * time.Millisecond
)

// operation is work that is timed through each door that offers it. run checks the outcome off the clock.
type operation struct {
	name, items string
	tiny, large int
	offered     bool
	run         func(s *scope, d *door, count int) time.Duration
}

func surveyInterfaces(s *scope, results *table) {
	for _, open := range []func(*scope) *door{commandDoor, restDoor, clientDoor, embeddedDoor} {
		if !inScope(s.ctx, func(s *scope) { surveyDoor(s, results, open(s)) }) {
			s.Fatalf("survey an interface")
		}
	}
	surveyCommands(s, results)
}

func surveyDoor(s *scope, results *table, d *door) {
	prepareTables(s, d)
	for _, op := range []operation{
		{"jobs", "jobs", 1, largeJobs, d.jobs != nil, timeSubmission},
		{"feed", "rows", tinyRows, largeRows, true, timeFeed},
		{"push", "rows", tinyRows, largeRows, d.push != nil, timePush},
		{"query", "rows", tinyRows, largeRows, true, timeQuery},
		{"insert", "rows", 1, largeInsert, true, timeInsert},
	} {
		if !op.offered {
			continue
		}
		work := func(s *scope, count int) figures {
			peak := d.watchMemory(s)
			elapsed := op.run(s, d, count)
			return figures{took: milliseconds(elapsed), rate: float64(count) / elapsed.Seconds(), memory: peak()}
		}
		name := d.name + ", " + op.name
		results.compare(fmt.Sprintf("survey, %s of %d", name, op.tiny), callTime, repeatCall(s, name, func() figures { return work(s, op.tiny) }))
		atBothSizes(s, results, name, op.items, op.large, work)
	}
}

// prepareTables fills the table that is queried, and makes the one that is written.
func prepareTables(s *scope, d *door) {
	_, count := surveySizes(largeRows)
	_, err := writeOrders(filepath.Join(d.files, "table.csv"), count)
	harness.Must(s, err)
	d.putPipeline(s, "load", "name: load\nsource: {file: {path: table.csv}}\nschema: {id: int}\ntargets: [{table: {name: orders, key: id}}]\n")
	feed, err := d.client.SubmitFeed(s.ctx, api.FeedRequest{Pipeline: "load"}, "")
	harness.Must(s, err)
	feed, err = d.client.WaitFeed(s.ctx, feed.ID)
	harness.Must(s, err)
	wantCount(s, "rows loaded", int(feed.Records.Delivered), count)

	var lines api.TableRequest
	decode(s, `{"schema": {"batch": "int", "line": "int", "note": "string"}, "key": ["batch", "line"], "partition_by": ["batch"]}`, &lines)
	_, err = d.client.PutTable(s.ctx, "lines", lines)
	harness.Must(s, err)
}

func timeSubmission(s *scope, d *door, count int) time.Duration {
	stats := func() api.Stats {
		stats, err := d.client.Stats(s.ctx)
		harness.Must(s, err)
		return stats
	}
	waitIdle := func() {
		for start := time.Now(); time.Since(start) < harness.Patience; time.Sleep(batchPoll) {
			if counts := stats().Jobs; counts.Queued+counts.Running == 0 {
				return
			}
		}
	}
	waitIdle() // for the jobs that follow a feed or a new pipeline
	before := stats().Jobs.Succeeded
	jobs := slices.Repeat([]api.JobRequest{{Kind: "noop", Payload: payload}}, count)
	elapsed := timed(func() {
		if count == 1 {
			d.job(s, jobs[0])
			return
		}
		d.jobs(s, jobs)
		waitIdle()
	})
	wantCount(s, "succeeded jobs", int(stats().Jobs.Succeeded-before), count)
	return elapsed
}

// ordersIn writes orders for one feed into a new folder under the files root.
func ordersIn(s *scope, d *door, count int) (dir, definition string, want digest) {
	dir, err := os.MkdirTemp(d.files, "")
	harness.Must(s, err)
	want, err = writeOrders(filepath.Join(dir, "in.csv"), count)
	harness.Must(s, err)
	folder := filepath.Base(dir)
	return dir, strings.Replace(fmt.Sprintf(ordersPipeline, folder+"/in.csv"), "out.jsonl", folder+"/out.jsonl", 1), want
}

func timeFeed(s *scope, d *door, count int) time.Duration {
	dir, definition, want := ordersIn(s, d, count)
	d.putPipeline(s, "orders", definition)
	elapsed := timed(func() { d.feed(s, "orders") })
	checkOrders(s, dir, want)
	return elapsed
}

func timePush(s *scope, d *door, count int) time.Duration {
	dir, definition, want := ordersIn(s, d, count)
	folder := filepath.Base(dir)
	source := fmt.Sprintf("file: {path: %q}", folder+"/in.csv")
	// A pipeline that takes pushes must give each feed a file of its own.
	d.putPipeline(s, "orders", strings.NewReplacer(source, "push: {}", folder+"/out.jsonl", `"`+folder+`/${feed.id}.jsonl"`).Replace(definition))
	records, err := os.ReadFile(filepath.Join(dir, "in.csv"))
	harness.Must(s, err)
	elapsed := timed(func() { d.push(s, "orders", records) })
	written, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	harness.Must(s, err)
	wantCount(s, "files written", len(written), 1)
	harness.Must(s, os.Rename(written[0], filepath.Join(dir, "out.jsonl")))
	checkOrders(s, dir, want)
	return elapsed
}

func timeQuery(s *scope, d *door, count int) time.Duration {
	return timed(func() {
		wantCount(s, "rows selected", d.sql(s, fmt.Sprint("SELECT * FROM orders WHERE id <= ", count)), count)
	})
}

// timeInsert writes to one partition, as a transaction must.
func timeInsert(s *scope, d *door, count int) time.Duration {
	d.inserts++
	values := make([]string, count)
	for line := range values {
		values[line] = fmt.Sprintf("(%d, %d, 'note %d')", d.inserts, line, line)
	}
	statement := "INSERT INTO lines (batch, line, note) VALUES " + strings.Join(values, ", ")
	elapsed := timed(func() { d.sql(s, statement) })
	wantCount(s, "rows inserted", d.sql(s, fmt.Sprint("SELECT line FROM lines WHERE batch = ", d.inserts)), count)
	return elapsed
}

// surveyCommands times the commands that a person waits for, on next to no work.
func surveyCommands(s *scope, results *table) {
	node := harness.Start(s, 1).Any()
	for _, args := range [][]string{{"run", "orders.yaml"}, {"check", "orders.yaml"}, {"status", "--url", node.URL()}} {
		name := "gridnode " + args[0]
		results.compare("survey, "+name, callTime, repeatCall(s, name, func() figures {
			dir := s.TempDir()
			want, err := writeOrders(filepath.Join(dir, "in.csv"), tinyRows)
			harness.Must(s, err)
			harness.Must(s, os.WriteFile(filepath.Join(dir, "orders.yaml"), fmt.Appendf(nil, ordersPipeline, "in.csv"), 0o644))
			measured := timeCommand(s, harness.Command(harness.Gridnode(s), args...), dir, 1)
			if args[0] == "run" {
				checkOrders(s, dir, want)
			}
			return figures{took: 1000 / measured[rate], memory: measured[memory]}
		}))
	}
}
