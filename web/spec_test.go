package web_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/config"
	"github.com/gridnode/gridnode/test/harness"
)

const definition = `name: p
params: {n: {type: int, default: 1}}
source: {file: {path: in.csv, min_age: 0s}}
schema: {id: int}
targets: [{file: {path: out.jsonl}}]
`

// specCheck makes calls, and holds what is sent and answered against /openapi.json.
type specCheck struct {
	t        *testing.T
	compiler *jsonschema.Compiler
	// untried has each operation that has not succeeded yet.
	untried map[string]bool
}

func newSpecCheck(t *testing.T, n node) *specCheck {
	r := n.send("GET /openapi.json", "")
	c := &specCheck{t, jsonschema.NewCompiler(), map[string]bool{}}
	c.compiler.AssertFormat()
	must(t, c.compiler.AddResource("openapi.json", c.parse(r.body)))
	for path, methods := range decode[struct{ Paths map[string]map[string]any }](t, r, http.StatusOK).Paths {
		for method := range methods {
			c.untried[strings.ToUpper(method)+" "+path] = true
		}
	}
	return c
}

func (c *specCheck) parse(text string) any {
	c.t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	must(c.t, err)
	return value
}

// mismatch says how a body departs from the content that the operation has at a place such as responses/200.
func (c *specCheck) mismatch(operation, place, contentType, text string) error {
	method, path, _ := strings.Cut(operation, " ")
	escape := func(key string) string { return url.PathEscape(strings.ReplaceAll(key, "/", "~1")) }
	pointer := fmt.Sprintf("openapi.json#/paths/%s/%s/%s", escape(path), strings.ToLower(method), place)
	if text != "" {
		pointer += "/content/" + escape(contentType) + "/schema"
	}
	schema, err := c.compiler.Compile(pointer)
	if err != nil || text == "" || !strings.HasSuffix(contentType, "json") {
		return err
	}
	return schema.Validate(c.parse(text))
}

// call takes a call as the spec has it, and what fills its {id} or {name}.
func (c *specCheck) call(n node, fill string, status int, call, text string, headers ...string) reply {
	c.t.Helper()
	r := n.send(strings.NewReplacer("{id}", fill, "{name}", fill).Replace(call), text, headers...)
	if r.status != status {
		c.t.Fatalf("%s: status %d, want %d: %s", call, r.status, status, r.body)
	}
	operation, _, _ := strings.Cut(call, "?")
	place := "responses/default"
	if status < 400 {
		place = "responses/" + strconv.Itoa(status)
		delete(c.untried, operation)
	}
	err := c.mismatch(operation, place, r.header.Get("Content-Type"), r.body)
	if strings.HasPrefix(text, "{") {
		err = errors.Join(err, c.mismatch(operation, "requestBody", "application/json", text))
	}
	if err != nil {
		c.t.Errorf("%s does not match the spec: %v\n%.2000s", call, err, r.body)
	}
	return r
}

// startPeer starts a node that can have company.
func startPeer(t *testing.T, name string, join ...string) node {
	const free = "127.0.0.1:0"
	settings := config.Local(t.TempDir())
	settings.Name, settings.HTTP, settings.Gossip, settings.Peer, settings.Join, settings.Partitions = name, free, free, free, join, 8
	settings.FilesRoot = t.TempDir()
	n, err := gridnode.Open(settings, gridnode.WithLogger(slog.New(slog.DiscardHandler)))
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	must(t, n.Start())
	return node{Node: n, t: t, url: "http://" + n.Addresses().HTTP}
}

// callPeers makes the calls that need a new cluster, or several nodes.
func (c *specCheck) callPeers(backup string) {
	first := startPeer(c.t, "n1", "exec=true")
	c.call(first, "", 503, "GET /readyz", "")
	c.call(first, "", 200, "POST /v1/cluster/init", "")
	c.call(first, "", 200, "POST /v1/cluster/restore", backup)
	second, third := startPeer(c.t, "n2", first.Addresses().Gossip), startPeer(c.t, "n3", first.Addresses().Gossip)
	for _, n := range []node{first, second, third} {
		harness.Eventually(c.t, "three nodes", func() error {
			var cluster api.Cluster
			if r := n.send("GET /v1/cluster", ""); json.Unmarshal([]byte(r.body), &cluster) != nil || len(cluster.Nodes) < 3 || !cluster.Settled {
				return errors.New(r.body)
			}
			return nil
		})
	}
	c.call(first, "n2", 202, "POST /v1/nodes/{name}/drain", "")
	c.call(third, "", 200, "POST /v1/node/drain", "")
}

func TestRealCallsMatchTheSpec(t *testing.T) {
	n := start(t)
	must(t, os.WriteFile(filepath.Join(n.root, "in.csv"), []byte("id\n1\nx\n"), 0o600))
	check := newSpecCheck(t, n)
	if check.mismatch("GET /healthz", "responses/200", "application/json", `{"status":1}`) == nil {
		t.Fatal("a wrong reply passes")
	}
	var id string
	call := func(status int, call, text string, headers ...string) reply {
		t.Helper()
		if strings.Contains(call, "{name}") {
			return check.call(n, "p", status, call, text, headers...)
		}
		return check.call(n, id, status, call, text, headers...)
	}

	id = decode[api.Job](t, call(202, "POST /v1/jobs", `{"kind":"noop","payload":[1],"backoff":"1s","run_at":"2999-01-01T00:00:00Z"}`), 202).ID
	call(200, "GET /v1/jobs/{id}?wait=1ms", "")
	call(409, "POST /v1/jobs/{id}/retry", "")
	call(200, "POST /v1/jobs/{id}/cancel", "")
	call(200, "POST /v1/jobs/{id}/retry", "")
	call(202, "POST /v1/jobs/batch", `{"jobs":[{"kind":"noop"},{"kind":"nope"}]}`)

	if r := call(200, "GET /pipeline.schema.json", ""); !strings.Contains(r.body, `"file_source"`) {
		t.Errorf("the schema has no file source: %.200s", r.body)
	}
	call(200, "GET /v1/pipelines", "")
	call(422, "PUT /v1/pipelines/{name}", "nam: p")
	call(200, "PUT /v1/pipelines/{name}", definition)
	call(200, "GET /v1/pipelines/{name}", "")
	const big = "9007199254740993"
	id = decode[api.Feed](t, call(202, "POST /v1/feeds", `{"pipeline":"p","params":{"n":`+big+`}}`), 202).ID
	feed := decode[api.Feed](t, call(200, "GET /v1/feeds/{id}?wait=1m", ""), 200)
	if feed.State != api.Succeeded || fmt.Sprint(feed.Params["n"]) != big {
		t.Fatalf("the feed is %+v", feed)
	}
	call(200, "GET /v1/feeds", "")
	call(200, "GET /v1/pipelines?runs=1", "")
	call(200, "GET /v1/feeds/{id}/violations", "")
	call(409, "POST /v1/feeds/{id}/retry", `{"force":true}`)
	call(409, "POST /v1/feeds/{id}/cancel", "")
	exported := call(200, "GET /v1/feeds/{id}/violations/export", "").body
	call(422, "GET /v1/feeds/{id}/violations/export?format=pdf", "")
	call(415, "POST /v1/feeds/{id}/replay", "no format")
	call(422, "POST /v1/feeds/{id}/replay?format=csv", "")
	id = decode[api.Feed](t, call(202, "POST /v1/feeds/{id}/replay?format=csv", exported), 202).ID
	call(200, "GET /v1/feeds/{id}?wait=1m", "")
	call(200, "POST /v1/feeds/{id}/dismiss", "")
	call(409, "POST /v1/pipelines/{name}/pause", "")
	call(409, "GET /v1/pipelines/{name}/watermark", "")
	call(415, "POST /v1/pipelines/{name}/records", "id")
	call(200, "PUT /v1/pipelines/{name}", strings.Replace(definition, "out.jsonl", "'${feed.id}.jsonl'", 1)+"incremental: {field: id}\nschedule: {cron: '@yearly'}\n")
	call(200, "POST /v1/pipelines/{name}/pause", "")
	call(200, "POST /v1/pipelines/{name}/resume", "")
	call(200, "PUT /v1/pipelines/{name}/watermark?param=n=2", `{"value":"5"}`)
	call(422, "GET /v1/pipelines/{name}/watermark?param=n", "")
	call(200, "GET /v1/pipelines/{name}/watermark", "")
	call(200, "DELETE /v1/pipelines/{name}/watermark", "")
	call(200, "PUT /v1/pipelines/{name}", "name: p\nsource: {push: {}}\ntargets: {file: {path: '${feed.id}.csv'}}")
	call(202, "POST /v1/pipelines/{name}/records", "id\n1\n", "Content-Type", "text/csv")
	call(200, "PUT /v1/pipelines/{name}", strings.Replace(definition, "in.csv", "absent.csv", 1)+"limits: {max_attempts: 1}")
	id = decode[api.Feed](t, call(202, "POST /v1/feeds", `{"pipeline":"p"}`), 202).ID
	call(200, "GET /v1/feeds/{id}?wait=1m", "")
	call(200, "POST /v1/feeds/{id}/retry", "")
	call(200, "POST /v1/feeds/{id}/cancel", "")
	call(204, "DELETE /v1/pipelines/{name}", "")

	// The jobs of a feed can be read, and not changed.
	call(200, "GET /v1/jobs", "")
	id = decode[api.List[api.Job]](t, call(200, "GET /v1/jobs?kind=feed", ""), 200).Items[0].ID
	for _, verb := range []string{"retry", "cancel"} {
		if r := call(409, "POST /v1/jobs/{id}/"+verb, ""); !strings.Contains(r.body, "part of a feed") {
			t.Errorf("%s of a feed's job: %s", verb, r.body)
		}
	}

	call(200, "PUT /v1/tables/{name}", `{"schema":{"id":"int"},"key":["id"]}`)
	call(200, "GET /v1/tables/{name}", "")
	call(200, "GET /v1/tables", "")
	call(200, "POST /v1/query", `{"sql":"INSERT INTO p VALUES (?)","args":[1]}`)
	call(200, "POST /v1/query", `{"sql":"SELECT id, NULL FROM p","stale":true}`)
	call(204, "DELETE /v1/tables/{name}", "")

	call(200, "GET /v1/stats", "")
	call(200, "GET /healthz", "")
	call(200, "GET /readyz", "")
	call(200, "GET /v1/cluster", "")
	backup := call(200, "POST /v1/cluster/backup", "").body
	call(409, "POST /v1/cluster/restore", backup)
	call(409, "POST /v1/cluster/init", "")
	call(409, "POST /v1/node/drain", "")
	call(404, "POST /v1/nodes/{name}/drain", "")
	call(200, "POST /v1/cluster/recover", "")
	call(204, "POST /v1/cluster/stop", "")

	check.callPeers(backup)

	for operation := range check.untried {
		t.Errorf("the spec has %s, and no call of it has succeeded here", operation)
	}
}
