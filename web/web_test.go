package web_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/config"
)

// node is a real node that serves the API on a free port.
type node struct {
	*gridnode.Node
	t         testing.TB
	url, root string
}

func start(t testing.TB) node {
	t.Helper()
	settings := config.Local(t.TempDir())
	settings.HTTP, settings.Partitions, settings.FilesRoot = "127.0.0.1:0", 8, t.TempDir()
	n, err := gridnode.Open(settings, gridnode.WithLogger(slog.New(slog.DiscardHandler)))
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	must(t, n.Start())
	return node{n, t, "http://" + n.Addresses().HTTP, settings.FilesRoot}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send takes a call such as "GET /healthz", and headers as pairs of name and value.
func (n node) send(call, body string, headers ...string) reply {
	n.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequest(method, n.url+path, strings.NewReader(body))
	must(n.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	must(n.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(n.t, err)
	return reply{response.StatusCode, response.Header, string(text)}
}

func decode[T any](t testing.TB, r reply, status int) (value T) {
	t.Helper()
	if r.status != status {
		t.Fatalf("status %d, want %d: %.300s", r.status, status, r.body)
	}
	must(t, json.Unmarshal([]byte(r.body), &value))
	return value
}

func (n node) jobCount() int {
	return len(decode[api.List[api.Job]](n.t, n.send("GET /v1/jobs?limit=1000", ""), http.StatusOK).Items)
}

func TestRefusalsNameThePlaceAndTheCause(t *testing.T) {
	n := start(t)
	const job, batch = "POST /v1/jobs", "POST /v1/jobs/batch"
	for name, c := range map[string]struct {
		call, body string
		status     int
		detail     string
	}{
		"no body":           {job, ``, 422, "body.kind: it is required; the kinds are http, noop"},
		"cut short":         {job, `{"kind":`, 400, "body.kind: invalid JSON at byte 8"},
		"trailing text":     {job, `{"kind":"noop"} {}`, 400, "invalid JSON at byte 16"},
		"field twice":       {job, `{"kind":"noop","kind":"http"}`, 400, "body.kind: invalid JSON"},
		"deep nesting":      {job, `{"kind":"noop","payload":` + strings.Repeat("[", 20000), 400, "max depth"},
		"not an object":     {job, `[]`, 422, "body: expected an object"},
		"misspelt field":    {job, `{"kind":"noop","maxAttempts":1}`, 422, `body.maxAttempts: unknown field; did you mean "max_attempts"?`},
		"wrong type":        {job, `{"kind":"noop","max_attempts":"3"}`, 422, "body.max_attempts: expected a whole number"},
		"bare duration":     {job, `{"kind":"noop","backoff":5}`, 422, "body.backoff: expected a duration"},
		"time with no zone": {job, `{"kind":"noop","run_at":"2030-01-01 10:00"}`, 422, "body.run_at: expected a time"},
		"negative":          {job, `{"kind":"noop","timeout":"-1s"}`, 422, "body.timeout: it is negative"},
		"no attempts":       {job, `{"kind":"noop","max_attempts":0}`, 422, "body.max_attempts: it must be from 1"},
		"long code":         {job, `{"kind":"noop","partition_code":"` + strings.Repeat("x", 1025) + `"}`, 422, "partition code"},
		"a feed's kind":     {job, `{"kind":"feed"}`, 422, `body.kind: "feed" cannot be submitted`},
		"http with no url":  {job, `{"kind":"http","payload":{}}`, 422, "url"},
		"huge body":         {job, `{"payload":"` + strings.Repeat("x", 5<<20) + `"}`, 413, "5 MiB"},
		"batch of nothing":  {batch, `{}`, 422, "body.jobs: it is required"},
		"batch not a list":  {batch, `{"jobs":{}}`, 422, "body.jobs: expected an array"},
		"batch cut short":   {batch, `{"jobs":[{"kind":"noop"}`, 400, "invalid JSON"},
		"batch field":       {batch, `{"jobs":[{"kind":"noop"},{"kidn":"noop"}]}`, 422, `body.jobs[1].kidn: unknown field; did you mean "kind"?`},
		"batch too long":    {batch, `{"jobs":[` + strings.Repeat(`{"kind":"noop"},`, 100_000) + `{}]}`, 413, "100000 jobs"},
		"unknown parameter": {"GET /v1/jobs?status=failed", "", 422, "query.status: unknown"},
		"unknown state":     {"GET /v1/feeds?state=done", "", 422, "query.state: "},
		"limit":             {"GET /v1/jobs?limit=0", "", 422, "query.limit: "},
		"cursor":            {"GET /v1/jobs?after=nonsense", "", 422, "after is not a cursor"},
		"bare wait":         {"GET /v1/jobs/j0-1?wait=30", "", 422, "query.wait: "},
		"long wait":         {"GET /v1/jobs/j0-1?wait=2h", "", 422, "query.wait: it must be a duration"},
		"not an id":         {"GET /v1/jobs/nope", "", 404, `"nope"`},
		"no such partition": {"GET /v1/jobs/j900-1", "", 404, "no partition 900"},
		"no such feed":      {"POST /v1/feeds/nope/cancel", "", 404, `"nope"`},
		"no pipeline named": {"POST /v1/feeds", `{}`, 422, "body.pipeline: it is required"},
		"params not object": {"POST /v1/feeds", `{"pipeline":"a","params":[]}`, 422, "body.params: expected an object"},
		"bad definition":    {"PUT /v1/pipelines/a", "name: a\nsorce: {}", 422, `body:2:1: `},
		"no such call":      {"GET /v2/jobs", "", 404, "/openapi.json"},
		"wrong method":      {"DELETE /v1/jobs", "", 405, "takes [GET POST]"},
	} {
		t.Run(name, func(t *testing.T) {
			r := n.send(c.call, c.body)
			p := decode[api.Problem](t, r, c.status)
			if r.header.Get("Content-Type") != "application/problem+json" || p.Status != c.status || !strings.Contains(p.Detail, c.detail) || len(r.body) > 2000 {
				t.Fatalf("%s %.2000s\nwant the detail %q", r.header.Get("Content-Type"), r.body, c.detail)
			}
		})
	}
	if got := n.jobCount(); got != 0 {
		t.Fatalf("refused requests made %d jobs", got)
	}
}

func TestPagesOfOtherSitesCanNeitherSubmitNorRead(t *testing.T) {
	n := start(t)
	for _, headers := range [][]string{
		{"Origin", "https://shop.example"},
		{"Origin", "null"},
		{"Origin", "http://127.0.0.1:1"},
		{"Sec-Fetch-Site", "cross-site"},
		{"Host", "shop.example:8420"},
		{"Host", "localhost.shop.example", "Origin", "http://localhost.shop.example"},
	} {
		decode[api.Problem](t, n.send("POST /v1/jobs", `{"kind":"noop"}`, headers...), http.StatusForbidden)
		decode[api.Problem](t, n.send("GET /v1/cluster", "", headers...), http.StatusForbidden)
	}
	if got := n.jobCount(); got != 0 {
		t.Fatalf("refused requests made %d jobs", got)
	}
	for _, headers := range [][]string{
		{"Origin", n.url, "Sec-Fetch-Site", "same-origin"},
		{"Host", "localhost:8420"},
		{"Host", "[::1]:8420"},
		{"Content-Type", "application/x-www-form-urlencoded", "Accept", "text/html"},
	} {
		decode[api.Job](t, n.send("POST /v1/jobs", "\ufeff"+`{"kind":"noop"}`, headers...), http.StatusAccepted)
	}
}
