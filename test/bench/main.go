// Command bench measures gridnode beside its peers and prints one table of
// ratios. docs/performance.md gives the method. It runs on Linux.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gridnode/gridnode/test/harness"
)

var (
	runs         = flag.Int("runs", 5, "runs of each contender, of which the median is reported")
	withPeers    = flag.Bool("peers", true, "measure the peers too")
	rows         = flag.Int("rows", 1_000_000, "rows in orders")
	batchJobs    = flag.Int64("jobs", 1_000_000, "jobs in jobs/batches")
	singles      = flag.Int64("singles", 100_000, "jobs in jobs/singles")
	probes       = flag.Int("probes", 2000, "jobs in jobs/latency")
	long         = flag.Duration("long", time.Minute, "how long jobs/long submits")
	backlog      = flag.Int64("backlog", 5_000_000, "jobs queued in failover/backlog")
	pages        = flag.Int("pages", 20, "pages of each feed in scale/feeds")
	nodes        = flag.Int("nodes", 128, "the top size in scale/nodes")
	cascadePages = flag.Int("cascade", 2000, "pages in cascade")
	retained     = flag.Int("retained", 10_000_000, "jobs retained at the larger size of survey/listings")
	surveyScale  = flag.Float64("survey", 1, "scales every size in survey, -retained too; above 0 and at most 1")
	chart        = flag.String("chart", "", "write an SVG chart of the ratios that have a target to this `file`")
)

type workload struct {
	name string
	run  func(*scope, *table)
}

var workloads = []workload{
	{"orders/csv", ordersFrom("csv")},
	{"orders/jsonl", ordersFrom("jsonl")},
	{"cascade", cascade},
	{"formats/csv", throughFormat("csv")},
	{"formats/csv.gz", throughFormat("csv.gz")},
	{"formats/jsonl", throughFormat("jsonl")},
	{"formats/jsonl.zst", throughFormat("jsonl.zst")},
	{"formats/json", throughFormat("json")},
	{"formats/xml", throughFormat("xml")},
	{"formats/xlsx", throughFormat("xlsx")},
	{"formats/parquet", throughFormat("parquet")},
	{"database/append", databaseIn("append")},
	{"database/upsert", databaseIn("upsert")},
	{"database/out", databaseOut},
	{"jobs/batches", jobBatches},
	{"jobs/singles", jobSingles},
	{"jobs/latency", jobLatency},
	{"jobs/long", jobsLong},
	{"failover/empty", failoverEmpty},
	{"failover/backlog", failoverBacklog},
	{"sql", sqlQueriesOverOrders},
	{"scale/feeds", scaleFeeds},
	{"scale/nodes", scaleNodes},
	{"survey/shapes", surveyShapes},
	{"survey/jobs", surveyJobs},
	{"survey/listings", surveyListings},
	{"survey/interfaces", surveyInterfaces},
}

func main() {
	log.SetFlags(0)
	flag.Usage = usage
	flag.Parse()
	chosen, err := choose(flag.Args())
	if err != nil {
		log.Print(err)
		os.Exit(2)
	}
	if !runAll(chosen) {
		os.Exit(1)
	}
}

func usage() {
	log.Print("usage: bench [flags] [workload]...\n\nA workload is one of these, or the part before the slash. The default is all.")
	for _, w := range workloads {
		log.Print("  ", w.name)
	}
	log.Print("\nFlags:")
	flag.PrintDefaults()
}

func choose(names []string) ([]workload, error) {
	if *runs < 1 {
		return nil, fmt.Errorf("-runs is %d, and must be at least 1", *runs)
	}
	if *surveyScale <= 0 || *surveyScale > 1 {
		return nil, fmt.Errorf("-survey is %g, and must be above 0 and at most 1", *surveyScale)
	}
	if len(names) == 0 {
		return workloads, nil
	}
	var chosen []workload
	for _, name := range names {
		matches := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool {
			return w.name != name && !strings.HasPrefix(w.name, name+"/")
		})
		if len(matches) == 0 {
			return nil, fmt.Errorf("no workload is named %q; -h lists them", name)
		}
		chosen = append(chosen, matches...)
	}
	return chosen, nil
}

func runAll(chosen []workload) (ok bool) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer harness.RemovePrograms()
	defer removeSharedOrders()
	var results table
	ok = true
	for _, w := range chosen {
		if ctx.Err() == nil {
			log.Print(w.name)
			ok = inScope(ctx, func(s *scope) { w.run(s, &results) }) && ok
		}
	}
	results.print(os.Stdout)
	if *chart != "" {
		if err := results.writeChart(*chart); err != nil {
			log.Print("write the chart: ", err)
			return false
		}
	}
	return ok && ctx.Err() == nil
}
