package monitoring

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

const traceID = "0af7651916cd43dd8448eb211c80319c"

func postTraced(t *testing.T, n *harness.Node, path string, body, reply any) {
	t.Helper()
	header := map[string]string{"Traceparent": "00-" + traceID + "-b7ad6b7169203331-01", "Tracestate": "vendor=state"}
	harness.Must(t, n.Do(t.Context(), harness.Request{Method: http.MethodPost, Path: path, Header: header, Body: body}, reply))
}

func checkPaths(t *testing.T, paths map[string][]string, want ...string) {
	t.Helper()
	for _, path := range want {
		if paths[path] == nil {
			t.Errorf("no span is at %q; there are:\n%s", path, strings.Join(slices.Sorted(maps.Keys(paths)), "\n"))
		}
	}
}

func TestATraceFollowsAFeedAcrossNodesToItsChildren(t *testing.T) {
	spans := collect(t)
	var reads atomic.Int32
	held := make(chan struct{})
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Traceparent"), traceID) || r.Header.Get("Tracestate") != "vendor=state" {
			t.Errorf("%s came with %v", r.URL.Path, r.Header)
		}
		switch {
		case strings.HasPrefix(r.URL.Path, "/refuse"):
			http.Error(w, r.URL.String(), http.StatusForbidden)
		case r.Method == http.MethodGet && reads.Add(1) == 1:
			close(held)
			<-r.Context().Done()
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `[{"id":1}]`)
		}
	}))
	t.Cleanup(service.Close)
	c := harness.Start(t, 3, "--partitions", "8", "--grace", "1ms")
	first := c.Any()
	harness.Must(t, first.PutPipeline("child", fmt.Sprintf(`name: child
params: {id: {type: int}}
source: {http: {url: "%[1]s/hush?key=hush"}}
targets: [{http: {url: "%[1]s/hush?key=hush"}}]
`, service.URL)))
	harness.Must(t, first.PutPipeline("parent", fmt.Sprintf(`name: parent
source: {http: {url: "%s/hush?key=hush"}}
targets: [{feed: {pipeline: child, params: {id: id}}}]
`, service.URL)))

	var job harness.Job
	postTraced(t, first, "/v1/jobs", harness.Submission{Kind: "http", Payload: map[string]string{"url": service.URL + "/refuse/hush?key=hush"}}, &job)
	c.WaitJob(job.ID)
	var feed harness.Feed
	postTraced(t, first, "/v1/feeds", map[string]string{"pipeline": "parent"}, &feed)
	harness.Receive(t, "the first request", held)
	harness.Terminate(c.Node(c.Feed(feed.ID).Node))
	if feed = c.WaitFeed(feed.ID); feed.State != "succeeded" {
		t.Fatalf("the feed is %+v", feed)
	}
	harness.Terminate(c.Up()...)

	const request, child = "POST /v1/feeds > ", "POST /v1/feeds > job feed.distribution > "
	paths := spans.paths(traceID)
	checkPaths(t, paths, "POST /v1/jobs > job http > POST", child+"job feed > page > GET", child+"job feed.distribution > write http > POST")
	if nodes := paths[request+"job feed > page > GET"]; len(nodes) != 2 || nodes[0] == nodes[1] {
		t.Errorf("the page was read on %v, want two nodes", nodes)
	}
	if spans.holds("hush") || spans.holds("/readyz") || !spans.holds(feed.ID) {
		t.Error("the spans must name the feed, and no path, query or probe")
	}
	if lines := linesWith(c, "a job has failed", "trace_id="+traceID); len(lines) != 1 {
		t.Errorf("the failure is logged with its trace in %q, want once in the cluster", lines)
	}
}

func TestRunSendsItsSpansBeforeItExits(t *testing.T) {
	spans := collect(t)
	file := filepath.Join(t.TempDir(), "copy.yaml")
	harness.Must(t, os.WriteFile(file, []byte(fake.NewAPI(t, fake.Pages{Count: 2, Size: 1}).Pipeline("copy", "copy.jsonl")), 0o600))

	t.Setenv("OTEL_SDK_DISABLED", "true")
	harness.MustRun(t, "run", file)
	if paths := spans.paths(""); len(paths) > 0 {
		t.Fatalf("tracing is off, but %v arrived", paths)
	}
	t.Setenv("OTEL_SDK_DISABLED", "")
	harness.MustRun(t, "run", file)
	checkPaths(t, spans.paths(""), "start feed > job feed > page > GET",
		"start feed > job feed.distribution > write file", "start feed > job feed.distribution > publish file")

	for variable, value := range map[string]string{
		"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc", "OTEL_TRACES_EXPORTER": "zipkin", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "localhost:0",
	} {
		t.Setenv(variable, value)
		if result := harness.Run(t, "run", file); result.Code == 0 || !strings.Contains(result.Stderr, variable) {
			t.Errorf("%s=%s gives %+v, want a refusal that names it", variable, value, result)
		}
		t.Setenv(variable, "")
	}
}
