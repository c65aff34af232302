package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/test/databases"
	"github.com/gridnode/gridnode/test/harness"
)

const (
	pages, pageSize = 30, 20
	maxRequests     = 45
	// Of the records, every filterEvery-th is filtered, and every rejectEvery-th else is a violation.
	filterEvery, rejectEvery = 10, 97
)

const definition = `name: copy
params: {run: {}, lane: {}}
source:
  http:
    url: %s
    query: {run: "${params.run}"}
    records: $.data
    paginate: {by: cursor, from: $.next, param: cursor}
steps:
  - filter: id %% %d != 0
  - validate: {name: sound, rule: id %% %d != 0}
  - set: {lane: params.lane}
targets:
  - sql: {url: %q, table: copies, mode: append}
  - file: {path: "copy-${feed.id}.jsonl"}
  - table: {name: latest, key: [lane, id]}
limits: {max_attempts: %d, max_requests: %d}
`

// source is what the API serves to one feed.
type source struct {
	// brokenPage always fails, and an endless source has no last page.
	brokenPage int
	endless    bool
	requests   []request
}

// feedLoad runs cascades from a paginated API into PostgreSQL, files and a grid table.
type feedLoad struct {
	*run
	db *sqldb.DB

	mu        sync.Mutex
	sources   []*source
	succeeded int
}

func (r *run) startFeeds() *feedLoad {
	rules := filepath.Join(os.TempDir(), filepath.Base(r.folder)+".hba")
	harness.Must(r.t, os.WriteFile(rules, []byte("host all all all password\n"), 0o644))
	url := databases.StartPostgres(r.t, "listen_addresses=127.0.0.1,"+outside, "hba_file="+rules,
		"fsync=off", "dynamic_shared_memory_type=sysv", "max_connections=200") + "postgres"
	harness.Must(r.t, os.Remove(rules))
	l := &feedLoad{run: r, db: databases.Open(r.t, url)}
	text := fmt.Sprintf(definition, r.serve(l.page), filterEvery, rejectEvery, strings.Replace(url, "127.0.0.1", outside, 1), maxAttempts, maxRequests)
	r.await("the pipeline", func(ctx context.Context) error {
		_, err := r.clients[0].PutPipeline(ctx, "copy", []byte(text))
		return err
	})
	for lane := range 3 {
		r.keep(1, 500*time.Millisecond, func() { l.feed(lane) })
	}
	return l
}

func (l *feedLoad) page(w http.ResponseWriter, r *http.Request) {
	run, _ := strconv.Atoi(r.FormValue("run"))
	page, _ := strconv.Atoi(r.FormValue("cursor"))
	from, _, _ := net.SplitHostPort(r.RemoteAddr)
	l.mu.Lock()
	s := l.sources[run]
	s.requests = append(s.requests, request{page, from, now()})
	l.mu.Unlock()
	time.Sleep(rand.N(l.longest / 50))
	if page == s.brokenPage {
		http.Error(w, "this page is broken", http.StatusInternalServerError)
		return
	}
	var records []map[string]int
	for i := range pageSize {
		records = append(records, map[string]int{"run": run, "id": page*pageSize + i + 1})
	}
	body := map[string]any{"data": records}
	if page+1 < pages || s.endless {
		body["next"] = strconv.Itoa(page + 1)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(encode(body)) // The caller may have been killed.
}

func (l *feedLoad) requests() (count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.sources {
		count += len(s.requests)
	}
	return count
}

// dropSessions has PostgreSQL end the nodes' sessions, wherever their transactions are.
func (l *feedLoad) dropSessions() error {
	_, err := l.db.Conns.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE client_addr <> '127.0.0.1'")
	return err
}

// feed runs one feed to its end, checks its targets and clears them.
func (l *feedLoad) feed(lane int) {
	l.mu.Lock()
	run, s := len(l.sources), &source{brokenPage: -1}
	if s.endless = run%10 == 4; run%20 == 19 {
		s.brokenPage = rand.IntN(pages)
	}
	l.sources = append(l.sources, s)
	l.mu.Unlock()

	var feed api.Feed
	ended := l.insist("submitting a feed", func(ctx context.Context, c *client.Client) (err error) {
		feed, err = c.SubmitFeed(ctx, api.FeedRequest{Pipeline: "copy", Params: api.Params{"run": run, "lane": lane}}, fmt.Sprint("run-", run))
		return err
	}) && l.insist("feed "+feed.ID, func(ctx context.Context, c *client.Client) error {
		seen, err := c.Feed(ctx, feed.ID, callTimeout)
		if err != nil {
			return err
		}
		if feed = seen; !api.Ended(feed.State) {
			return fmt.Errorf("it is %s", encode(feed))
		}
		return nil
	})
	if !ended {
		return
	}
	if feed.State == api.Succeeded && !s.endless && s.brokenPage < 0 {
		l.checkTargets(feed, run, lane)
	} else {
		l.checkFailure(feed, s)
	}
	checked := now()
	l.insist("dismissing the violations of "+feed.ID, func(ctx context.Context, c *client.Client) error {
		_, err := c.DismissFeed(ctx, feed.ID)
		switch status := api.StatusOf(err); {
		case status == http.StatusConflict:
			return errors.New(err.Error()) // It is still being cancelled, which is worth waiting for.
		case status == http.StatusNotFound && (now()-checked >= retention || feed.Records.Rejected == 0):
			return nil // Without violations, a feed is retained no longer than a job.
		}
		return err
	})
	if _, err := l.db.Conns.Exec("DELETE FROM copies WHERE run = $1", run); err != nil && feed.State == api.Succeeded {
		l.fail("clear the rows of %s: %v", feed.ID, err)
	}
}

// checkFailure checks that a feed failed at one of its limits, and cancels it.
func (l *feedLoad) checkFailure(feed api.Feed, s *source) {
	// Every attempt is charged as a request, and crashes may have spent them.
	if feed.State != api.Failed || feed.Error == nil || feed.Requests < min(maxRequests, feed.Pages+maxAttempts) {
		l.fail("a feed with broken page %d and endless %v ended as %s", s.brokenPage, s.endless, encode(feed))
	}
	if _, err := os.Stat(l.fileOf(feed)); err == nil {
		l.fail("the failed feed %s published its file", feed.ID)
	}
	l.insist("cancelling "+feed.ID, func(ctx context.Context, c *client.Client) error {
		_, err := c.CancelFeed(ctx, feed.ID)
		return err
	})
}

func (l *feedLoad) fileOf(feed api.Feed) string {
	return filepath.Join(l.filesRoot(), "copy-"+feed.ID+".jsonl")
}

func (l *feedLoad) checkTargets(feed api.Feed, run, lane int) {
	var delivered, rejected []int
	for id := 1; id <= pages*pageSize; id++ {
		if id%filterEvery != 0 && id%rejectEvery == 0 {
			rejected = append(rejected, id)
		} else if id%filterEvery != 0 {
			delivered = append(delivered, id)
		}
	}
	want := api.RecordCounts{Read: pages * pageSize, Filtered: pages * pageSize / filterEvery, Rejected: int64(len(rejected)), Delivered: int64(len(delivered))}
	if feed.Records != want {
		l.fail("feed %s counts %+v, want %+v", feed.ID, feed.Records, want)
	}
	compare := func(place string, got, want []int, err error) {
		if err == nil {
			err = checkCopy(got, want)
		}
		if err != nil {
			l.fail("feed %s (run %d) in %s: %v", feed.ID, run, place, err)
		}
	}
	var rows []int
	err := l.db.Conns.Select(&rows, "SELECT id FROM copies WHERE run = $1 ORDER BY id", run)
	compare("PostgreSQL", rows, delivered, err)
	rows, err = takeFile(l.fileOf(feed))
	compare("its file", rows, delivered, err)
	compare("the grid table", l.column("SELECT id FROM latest WHERE lane = ? AND run = ? ORDER BY id", lane, run), delivered, nil)
	compare("its violations", l.column("SELECT record ->> 'id' FROM violations WHERE feed = ? ORDER BY 1", feed.ID), rejected, nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.succeeded++
}

func (l *feedLoad) column(sql string, args ...any) (values []int) {
	var result api.QueryResult
	l.insist(sql, func(ctx context.Context, c *client.Client) (err error) {
		result, err = collect(ctx, c, statement(sql, args...))
		return err
	})
	for _, row := range result.Rows {
		values = append(values, int(integer(row[0])))
	}
	return values
}

// takeFile returns the ids in a file, and deletes it.
func takeFile(path string) (ids []int, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(text) {
		var record struct{ ID int }
		if err := json.Unmarshal(line, &record); err != nil {
			return nil, fmt.Errorf("line %q: %w", line, err)
		}
		ids = append(ids, record.ID)
	}
	return ids, os.Remove(path)
}

func (l *feedLoad) check() {
	l.mu.Lock()
	defer l.mu.Unlock()
	requests, repeats, faults := 0, 0, l.schedule.all()
	for run, s := range l.sources {
		repeated, err := checkRequests(s.requests, maxAttempts, maxRequests, s.brokenPage, faults)
		if err != nil {
			l.fail("the feed of run %d: %v", run, err)
		}
		requests, repeats = requests+len(s.requests), repeats+repeated
	}
	if l.succeeded == 0 {
		l.fail("no feed succeeded")
	}
	// What is there now was written after its feed had ended, or never cleared away.
	var late []int
	if err := l.db.Conns.Select(&late, "SELECT DISTINCT run FROM copies"); err != nil || len(late) > 0 {
		l.fail("PostgreSQL has rows of the runs %v (%v)", late, err)
	}
	if left, _ := filepath.Glob(filepath.Join(l.filesRoot(), "*copy-*")); len(left) > 0 {
		l.fail("files were left behind: %v", left)
	}
	l.t.Logf("feeds: %d, of which %d succeeded and the others stopped at a limit; %d source requests, %d of them repeats", len(l.sources), l.succeeded, requests, repeats)
}
