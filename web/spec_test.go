package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"github.com/gridnode/gridnode/api"
)

const definition = `name: p
params: {n: {type: int, default: 1}}
source: {file: {path: in.csv, min_age: 0s}}
schema: {id: int}
targets: [{file: {path: out.jsonl}}]
`

// spec is what these tests need of /openapi.json.
type spec struct {
	Paths map[string]map[string]struct {
		RequestBody *body
		Responses   map[string]*body
	}
	Components struct{ Schemas map[string]*huma.Schema }
}

type body struct {
	Content map[string]struct{ Schema *huma.Schema }
}

func (s spec) mustMatch(t *testing.T, what string, b *body, contentType, text string) {
	t.Helper()
	if b == nil || b.Content[contentType].Schema == nil {
		t.Fatalf("the spec has no %s for %s", contentType, what)
	}
	registry := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	for name, schema := range s.Components.Schemas {
		schema.PrecomputeMessages()
		registry.Map()[name] = schema
	}
	var value any
	var result huma.ValidateResult
	must(t, json.Unmarshal([]byte(text), &value))
	huma.Validate(registry, b.Content[contentType].Schema, huma.NewPathBuffer(nil, 0), huma.ModeReadFromServer, value, &result)
	if len(result.Errors) > 0 {
		t.Errorf("%s does not match the spec: %v\n%s", what, result.Errors, text)
	}
}

func TestRealCallsMatchTheSpec(t *testing.T) {
	n := start(t)
	must(t, os.WriteFile(filepath.Join(n.root, "in.csv"), []byte("id\n1\nx\n"), 0o600))
	s := decode[spec](t, n.send("GET /openapi.json", ""), http.StatusOK)
	called := map[string]bool{}
	var id string
	call := func(status int, call, text string) reply {
		t.Helper()
		r := n.send(strings.NewReplacer("{id}", id, "{name}", "p").Replace(call), text)
		if r.status != status {
			t.Fatalf("%s: status %d, want %d: %s", call, r.status, status, r.body)
		}
		method, path, _ := strings.Cut(call, " ")
		path, _, _ = strings.Cut(path, "?")
		called[strings.ToLower(method)+" "+path] = true
		op := s.Paths[path][strings.ToLower(method)]
		if strings.HasPrefix(text, "{") {
			s.mustMatch(t, "the body of "+call, op.RequestBody, "application/json", text)
		}
		if status >= 400 {
			s.mustMatch(t, call, op.Responses["default"], "application/problem+json", r.body)
		} else if strings.HasSuffix(path, "/backup") {
			if op.Responses["200"].Content[api.BackupType].Schema == nil {
				t.Errorf("the spec has no file for %s", call)
			}
		} else if strings.HasSuffix(path, "/export") {
			if op.Responses["200"].Content[api.ExportTypes["csv"]].Schema == nil {
				t.Errorf("the spec has no CSV for %s", call)
			}
		} else if status != http.StatusNoContent {
			s.mustMatch(t, call, op.Responses[strconv.Itoa(status)], "application/json", r.body)
		}
		return r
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
	call(409, "POST /v1/cluster/restore", call(200, "POST /v1/cluster/backup", "").body)
	call(409, "POST /v1/cluster/init", "")
	call(409, "POST /v1/node/drain", "")
	call(404, "POST /v1/nodes/{name}/drain", "")
	call(200, "POST /v1/cluster/recover", "")
	call(204, "POST /v1/cluster/stop", "")

	described := map[string]bool{}
	for path, methods := range s.Paths {
		for method := range methods {
			described[method+" "+path] = true
		}
	}
	if !reflect.DeepEqual(called, described) {
		t.Errorf("called %v\nbut the spec has %v", called, described)
	}
}
