package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gridnode/gridnode/test/harness"
)

func (p *tab) fill(name, text string) {
	p.t.Helper()
	field := script(`document.querySelector(%s)`, "[name="+name+"]")
	p.until(field)
	eval[chromedp.Void](p, field+`.focus(); `+field+`.select()`)
	send(p, input.InsertText, input.InsertTextParams{Text: text})
}

func (s *scene) jobs(t *testing.T) {
	const code = "a&b=c #d/é?"
	ids := s.SubmitBatch(slices.Repeat([]harness.Submission{{Kind: "noop", Code: code}}, 60))
	s.WaitJob(ids[59])
	p := s.open(t, "jobs")
	p.refusals = true
	p.fill("partition_code", code)
	p.click("Filter")
	p.see(".filters", "Clear")
	p.see("tbody tr:first-child", ids[59], "succeeded", code)
	p.count("tbody tr", 50)
	p.click("Next page")
	p.count("tbody tr", 10)
	run(p, chromedp.Reload())
	p.see("tbody tr:last-child", ids[0])
	p.click("failed")
	p.see("main", "No jobs match")

	doomed := s.failJob("doomed")
	p.click("Clear")
	p.see("tr", s.failedJob.ID, "no such customer "+markup)
	p.click("Cancel job " + doomed.ID)
	p.picture("dialog")
	p.click("Go back")
	if state := s.Job(doomed.ID).State; state != "failed" {
		t.Fatalf("the job is %s though the question was declined", state)
	}
	p.click("Cancel job " + doomed.ID)
	p.click("Cancel job")
	p.see("#toast", doomed.ID+" is cancelled")
	if state := s.Job(doomed.ID).State; state != "cancelled" {
		t.Fatalf("the job is %s", state)
	}

	p.fill("id", " "+s.failedJob.ID)
	p.press(kb.Enter)
	p.see("main", "Why the last attempt failed", markup)
	p.click("Retry job " + s.failedJob.ID)
	p.see("#toast", "queued again")
	if job := s.WaitJob(s.failedJob.ID); job.State != "succeeded" {
		t.Fatalf("after the retry the job is %+v", job)
	}
	p.open("jobs/j1-999999")
	p.see("[role=alert]", "Not found")
	p.open("constructor/%E0%A4%A")
	p.see("main", "no such page")
}

func (s *scene) pipelines(t *testing.T) {
	p := s.open(t, "pipelines")
	p.see("tr", "orders", markup, "@yearly", "next in", "9007199254740993", "succeeded")
	p.see("tr", "invoices", "failed", "invoices.csv")
	p.click("Pause orders")
	p.see("tr", "orders", "paused")
	p.click("orders")
	p.see("[aria-label=Watermark]", "9007199254740993", "region=eu", s.orders.ID)
	p.see("[aria-label=Definition]", markup)
	p.see("[aria-label=Schedule]", "paused")
	p.click("Resume orders")
	p.see("[aria-label=Schedule]", "Next tick", "· in ")

	p.click("Run now: orders")
	p.fill("region", markup)
	p.click("Start feed")
	p.see("main", "Feed of orders", "region="+markup)
	s.WaitFeed(p.feedID())
	p.open("pipelines/orders")
	p.count("[aria-label='Last runs'] tbody tr", 2)
}

func (p *tab) feedID() string { return eval[string](p, `location.hash.split("/")[2]`) }

func (s *scene) violations(t *testing.T) {
	p := s.open(t, "feeds/"+s.orders.ID)
	p.see(".tiles", "Read 5", "Rejected 3", "Delivered 2")
	p.see("[aria-label=Progress]", "100%")
	p.see("[aria-label=Targets]", "table", "succeeded")
	p.see(".rules", "positive_quantity 2")
	p.see(".record", markup)

	folder := t.TempDir()
	send(p, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder})
	p.click("CSV")
	file := filepath.Join(folder, "violations-"+s.orders.ID+".csv")
	var export []byte
	harness.Eventually(t, "the export", func() (err error) {
		if export, err = os.ReadFile(file); err == nil && len(export) == 0 {
			return os.ErrNotExist
		}
		return err
	})
	lines := slices.DeleteFunc(strings.SplitAfter(string(export), "\n"), func(line string) bool { return strings.Contains(line, "positive_quantity") })
	harness.Must(t, os.WriteFile(file, []byte(strings.ReplaceAll(strings.Join(lines, ""), markup, "7")), 0o644))
	p.click("Replay")
	run(p, chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{file}))
	p.click("Replay violations")
	p.see("[aria-label=Details]", "Replay of "+s.orders.ID)
	if replay := s.WaitFeed(p.feedID()); replay.Records.Delivered != 1 {
		t.Fatalf("the replay of the corrected export is %+v", replay)
	}

	p.open("feeds/" + s.orders.ID)
	p.count(".record", 2)
	p.click("Replay")
	p.click("Replay violations")
	p.see("[aria-label=Details]", "Replay of "+s.orders.ID)
	s.WaitFeed(p.feedID())
	p.click("Dismiss")
	p.see("dialog", "Dismiss 2 violations?")
	p.click("Dismiss violations")
	p.see("main", "No stored violations")

	p.open("pipelines/orders")
	p.count("[aria-label='Last runs'] tbody tr", 2) // A replay is not a run.
}

func (s *scene) feeds(t *testing.T) {
	p := s.open(t, "feeds/"+s.family.ID)
	p.refusals = true
	p.see("[aria-label=Children]", "3 of 3 succeeded", "name=north")

	doomed := s.failFeed("refunds")
	p.open("feeds?state=failed")
	p.count("tbody tr", 2)
	p.click("Cancel feed " + doomed.ID)
	p.click("Cancel feed")
	p.count("tbody tr", 1)
	if state := s.Feed(doomed.ID).State; state != "cancelled" {
		t.Fatalf("the feed is %s", state)
	}

	s.write(t, "invoices.csv", "id\n1\n")
	p.open("jobs?state=failed")
	p.click("Open the feed")
	p.see(".heading", s.broken.ID)
	p.see("main", "Why it failed", "invoices.csv")
	p.click("Retry feed " + s.broken.ID)
	p.fill("cap", "1")
	p.click("Retry feed")
	p.see("dialog [role=alert]", "max_requests can only be raised")
	p.press(kb.Escape)
	p.click("Retry feed " + s.broken.ID)
	p.click("Retry feed")
	p.see("h1", "succeeded")
	p.open("")
	p.see("#verdict", "Nothing needs attention")
}

func (s *scene) sql(t *testing.T) {
	p := s.open(t, "sql?q=DELETE+FROM+orders")
	p.refusals = true
	p.until(`document.querySelector("textarea").value === "DELETE FROM orders"`)
	p.click("orders")
	p.see("details[open]", "price decimal")
	query := func(sql string) {
		p.fill("sql", sql)
		p.press(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl))
	}
	query("SELECT id, price, note, NULL AS \"<b>\" FROM orders WHERE note <> 'delete' ORDER BY id")
	p.see(".result", "<b>", "1 9.50 first NULL", "9007199254740993 12345678901234567890.10 "+markup)
	p.picture("sql-result")
	if calls := p.calls("/v1/query"); calls != 1 {
		t.Errorf("%d queries were sent; a link must not run its own", calls)
	}
	query("SELECT missing FROM orders")
	p.see("[role=alert]", "The query failed", "missing")

	harness.Must(t, s.Any().Do(t.Context(), harness.Request{Method: "PUT", Path: "/v1/tables/many", Body: `{"schema": {"n": "int"}}`}, nil))
	query("INSERT INTO many VALUES (0)" + strings.Repeat(",(1)", 1000))
	p.click("Change rows")
	p.see("main", "1,001 rows changed")
	query("SELECT * FROM many")
	p.see("[aria-label=Result]", "The first 1,000 rows")
	query("SELECT * FROM many WHERE n = 2")
	p.see("[aria-label=Result]", "No rows")
}

func (s *scene) stopQuery(t *testing.T) {
	p := s.behindProxy(t, "/v1/query", hang)
	p.open("sql?q=SELECT+1")
	p.click("Run")
	p.see("main", "Running…")
	eval[chromedp.Void](p, `document.querySelector("textarea").focus()`)
	p.tabTo("Stop")
	p.press(kb.Enter)
	p.see(".notice", "Stopped")
}

func (s *scene) runningFeed(t *testing.T) {
	source := httptest.NewServer(http.HandlerFunc(hang))
	defer source.Close()
	defer source.CloseClientConnections()
	feed := s.StartFeed("slow", "name: slow\nsource: {http: {url: '"+source.URL+"'}}\ntargets: [{file: {path: out/slow.jsonl}}]\n")
	p := s.open(t, "feeds/"+feed.ID)
	p.see("h1", "running")
	p.click("Cancel feed " + feed.ID)
	p.click("Cancel feed")
	p.see("h1", "cancelled")
}

func (s *scene) failedHook(t *testing.T) {
	feed := s.StartFeed("hooked", fmt.Sprintf(copier, "hooked")+"on_failure: [{http: {url: '"+s.hook+"/alert'}}]\n")
	var job harness.Job
	harness.Eventually(t, "the hook to fail", func() error {
		for _, job = range harness.ListAll[harness.Job](s.Cluster, "/v1/jobs?state=failed&kind=feed.hook") {
			return nil
		}
		return errors.New("none has")
	})
	p := s.open(t, "jobs/"+job.ID)
	p.see("[aria-label=Details]", feed.ID)
	p.click("Retry job " + job.ID)
	p.see("#toast", "queued again")
	if job = s.WaitJob(job.ID); job.State != "succeeded" {
		t.Errorf("after the retry the hook is %+v", job)
	}
	harness.Must(t, s.Any().Post("/v1/feeds/"+feed.ID+"/cancel", nil, nil))
}
