package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

// receiver is an http target that can be down. It takes each idempotency key once.
type receiver struct {
	url  string
	down atomic.Bool

	mu   sync.Mutex
	keys map[string]bool
	ids  []int
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{keys: map[string]bool{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var records []struct{ ID int }
		if r.down.Load() || json.NewDecoder(req.Body).Decode(&records) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if key := req.Header.Get("Idempotency-Key"); !r.keys[key] {
			r.keys[key] = true
			for _, record := range records {
				r.ids = append(r.ids, record.ID)
			}
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func writeIDs(t *testing.T, path, format string, count int) {
	text := []byte("id\n")
	for id := 1; id <= count; id++ {
		text = fmt.Appendf(text, format+"\n", id)
	}
	harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	harness.Must(t, os.WriteFile(path, text, 0o600))
}

func TestTargetOutageAndAKillRepeatNoSourceRequest(t *testing.T) {
	c := harness.Start(t, 3)
	api, target := fake.NewAPI(t, fake.Pages{Count: 200, Size: 10}), newReceiver(t)
	target.down.Store(true)
	definition := strings.Replace(api.Pipeline("both", "both.jsonl"), "targets:\n", "targets:\n  - http: {url: \""+target.url+"\"}\n", 1)
	feed := c.StartFeed("both", definition)

	harness.Eventually(t, "the second target", func() error { return api.CheckCopy(filepath.Join(c.FilesRoot, "both.jsonl")) })
	harness.Kill(c.Node(c.Feed(feed.ID).Node))
	if feed = c.Feed(feed.ID); feed.State != "running" || feed.Records.Pending != api.Records() {
		t.Fatalf("while its first target is down the feed is %+v", feed)
	}
	target.down.Store(false)

	checkCopied(t, c, api, feed.ID, "both.jsonl")
	target.mu.Lock()
	defer target.mu.Unlock()
	if ids := target.ids; len(ids) != api.Records() || !slices.IsSorted(ids) || len(slices.Compact(ids)) != api.Records() {
		t.Errorf("the first target got %d records, want all %d once, in order", len(ids), api.Records())
	}
	if api.Count() != 200 {
		t.Errorf("the API saw %d requests, want 200", api.Count())
	}
}

// checkMemory bounds the peak of a node, mapped files included.
func checkMemory(t *testing.T, node *harness.Node) {
	const boundMiB = 600
	usage, err := node.Process().Usage()
	harness.Must(t, err)
	if t.Logf("peak memory: %d MiB", usage.PeakMemory>>20); usage.PeakMemory>>20 > boundMiB {
		t.Errorf("the node took more than %d MiB", boundMiB)
	}
}

func TestFiveHundredFeedsOnOneNodeAllMakeProgress(t *testing.T) {
	c := harness.Start(t, 1)
	api := fake.NewAPI(t, fake.Pages{Count: 1_000_000, Size: 100, Delay: 50 * time.Millisecond})
	harness.Must(t, c.Any().PutPipeline("endless", api.Pipeline("endless", "out/${feed.id}.jsonl")+"partition_code: none\n"))
	feeds := make([]harness.Feed, 500)
	first := api.HoldAll()
	for i := range feeds {
		harness.Must(t, c.Any().Post("/v1/feeds", map[string]any{"pipeline": "endless"}, &feeds[i]))
	}
	first.Release()
	// None of them ends, so those past the 256 workers move only if the others step aside.
	for _, feed := range feeds {
		harness.Eventually(t, "progress", func() error {
			if feed = c.Feed(feed.ID); feed.Pages < 3 || feed.Records.Delivered == 0 {
				return fmt.Errorf("a feed is %+v", feed)
			}
			return nil
		})
	}
	checkMemory(t, c.Any())
}

func TestAMillionViolationsTakeBoundedMemory(t *testing.T) {
	const rows = 1_000_000
	c := harness.Start(t, 1)
	writeIDs(t, filepath.Join(c.FilesRoot, "bad.csv"), "number %d", rows)
	feed := c.StartFeed("bad", "name: bad\nsource: {file: {path: bad.csv}}\nschema: {id: int}\ntargets: [{file: {path: bad.jsonl}}]\n")
	if feed = c.WaitFeed(feed.ID); feed.Records.Rejected != rows || !strings.Contains(feed.Error, "all 1000000 records") {
		t.Errorf("the feed is %+v", feed)
	}
	checkMemory(t, c.Any())
}

func TestTwoHundredChildrenShareOneRateLimitAndOneBudget(t *testing.T) {
	const children, perSecond, budget = 200, 100, 150
	c := harness.Start(t, 3)
	var mu sync.Mutex
	var arrivals []time.Time
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		arrivals = append(arrivals, time.Now())
		fmt.Fprintf(w, `[{"id":%s}]`, r.URL.Query().Get("id"))
	}))
	defer server.Close()
	harness.Must(t, c.Any().PutPipeline("child", fmt.Sprintf(`name: child
params: {id: {type: int}}
source: {http: {url: "%s", query: {id: "${params.id}"}, rate_limit: %d/s}}
targets: [{file: {path: "out/${params.id}.jsonl"}}]
`, server.URL, perSecond)))
	writeIDs(t, filepath.Join(c.FilesRoot, "ids.csv"), "%d", children)
	start := time.Now()
	parent := c.StartFeed("parent", fmt.Sprintf(`name: parent
source: {file: {path: ids.csv, min_age: 0s}}
targets: [{feed: {pipeline: child, params: {id: id}, max_parallel: %d}}]
limits: {max_requests: %d}
`, children, budget))

	check := func(state string, requests int) {
		t.Helper()
		parent = c.WaitFeed(parent.ID)
		mu.Lock()
		defer mu.Unlock()
		if parent.State != state || len(arrivals) != requests {
			t.Fatalf("after %d requests the parent is %+v, want it %s after %d", len(arrivals), parent, state, requests)
		}
		// A slow machine can only delay a request, so this bound holds under any load.
		for i, at := range arrivals {
			if early := time.Duration(i)*time.Second/perSecond - at.Sub(start); early > 0 {
				t.Fatalf("request %d came %s before its turn", i+1, early)
			}
		}
	}
	check("failed", budget)
	harness.Must(t, c.Any().Post("/v1/feeds/"+parent.ID+"/retry", map[string]any{"max_requests": children}, nil))
	check("succeeded", children)

	shares := map[string]int{}
	for _, child := range harness.ListAll[harness.Feed](c, "/v1/feeds?parent="+parent.ID) {
		shares[child.Node] += child.Records.Delivered
	}
	if len(shares) != 3 || shares["n1"]+shares["n2"]+shares["n3"] != children {
		t.Errorf("the nodes delivered %v", shares)
	}
}

func TestLocalPathIsRefusedWhileTheFilesRootIsNotShared(t *testing.T) {
	c := harness.Start(t, 1)
	c.Grow(1, "--files-root", t.TempDir())
	c.WaitSettled()
	api, target := fake.NewAPI(t, fake.Pages{Count: 1, Size: 1}), newReceiver(t)
	local := api.Pipeline("copy", "copy.jsonl")

	remote := local[:strings.Index(local, "  - file")] + "  - http: {url: \"" + target.url + "\"}\n"
	if feed := c.WaitFeed(c.StartFeed("copy", remote).ID); feed.State != "succeeded" {
		t.Errorf("a feed without files is %+v", feed)
	}
	if entries, _ := os.ReadDir(c.FilesRoot); len(entries) > 0 {
		t.Errorf("it left %v in the files root", entries)
	}
	harness.Must(t, c.Any().PutPipeline("copy", local))
	err := c.Any().Post("/v1/feeds", map[string]any{"pipeline": "copy"}, nil)
	if err == nil || !strings.Contains(err.Error(), "do not share their --files-root") || !strings.Contains(err.Error(), "n2") {
		t.Errorf("a feed with a local path gave %v", err)
	}
}

func TestRecordsArePushedByContentType(t *testing.T) {
	c := harness.Start(t, 1)
	harness.Must(t, c.Any().PutPipeline("inbox", "name: inbox\nparams: {tag: {default: a}}\nsource: {push: {}}\nschema: {id: int}\n"+
		"steps: [{set: {tag: params.tag}}]\ntargets: [{file: {path: '${feed.id}.jsonl'}}]\n"))
	push := func(contentType, body string) (feed harness.Feed, err error) {
		request := harness.Request{Method: http.MethodPost, Path: "/v1/pipelines/inbox/records?param=tag=b,c", Header: map[string]string{"Content-Type": contentType}, Body: body}
		err = c.Any().Do(t.Context(), request, &feed)
		return feed, err
	}
	for contentType, body := range map[string]string{"text/csv; charset=UTF-8": "id\n1\n", "application/json": `[{"id":1}]`, "application/x-ndjson": `{"id":1}`} {
		feed, err := push(contentType, body)
		harness.Must(t, err)
		c.WaitFeed(feed.ID)
		if got, _ := os.ReadFile(filepath.Join(c.FilesRoot, feed.ID+".jsonl")); string(got) != `{"id":1,"tag":"b,c"}`+"\n" {
			t.Errorf("%s became %q", contentType, got)
		}
	}
	if _, err := push("application/x-www-form-urlencoded", "id\n1\n"); err == nil || !strings.Contains(err.Error(), "text/csv") {
		t.Errorf("a body of no known type gave %v", err)
	}
}
