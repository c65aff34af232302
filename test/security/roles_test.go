package security

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

func TestEveryRouteWithEveryRole(t *testing.T) {
	t.Parallel()
	s := start(t)
	roles, tokens := []string{"none", "read", "submit", "full"}, []string{"", readToken, submitToken, fullToken}
	exceptions := map[string]string{
		"GET /healthz": "none", "GET /readyz": "none", "GET /pipeline.schema.json": "none", "GET /": "none", "GET /console/style/base.css": "none",
		"POST /v1/query": "read",
		"POST /v1/jobs":  "submit", "POST /v1/jobs/batch": "submit", "POST /v1/jobs/{id}/retry": "submit", "POST /v1/jobs/{id}/cancel": "submit",
		"POST /v1/feeds": "submit", "POST /v1/feeds/{id}/retry": "submit", "POST /v1/feeds/{id}/cancel": "submit",
		"POST /v1/pipelines/{name}/records": "submit",
	}
	var spec struct {
		Paths map[string]map[string]struct {
			Security  []struct{ Token []string }
			Responses map[string]any
		}
	}
	harness.Must(t, json.Unmarshal([]byte(send(t, s.Node, readToken, "GET /openapi.json", "").body), &spec))
	roleOf := func(route string) string {
		if role, ok := exceptions[route]; ok {
			return role
		} else if strings.HasPrefix(route, "GET ") {
			return "read"
		}
		return "full"
	}
	routes := []string{"GET /", "GET /console/style/base.css", "GET /metrics", "GET /openapi.json"}
	for path, methods := range spec.Paths {
		for method, op := range methods {
			route, described := strings.ToUpper(method)+" "+path, "none"
			if len(op.Security) > 0 && op.Responses["401"] != nil && op.Responses["403"] != nil {
				described = op.Security[0].Token[0]
			}
			if routes = append(routes, route); described != roleOf(route) {
				t.Errorf("the spec gives %s the role %s, want %s", route, described, roleOf(route))
			}
		}
	}
	for _, known := range []string{"POST /v1/cluster/backup", "POST /v1/cluster/restore", "PUT /v1/pipelines/{name}"} {
		if !slices.Contains(routes, known) {
			t.Errorf("the spec lacks %s", known)
		}
	}
	placeholder := regexp.MustCompile(`\{\w+\}`)
	for _, route := range routes {
		needed, call := slices.Index(roles, roleOf(route)), placeholder.ReplaceAllString(route, "x")
		if !strings.HasPrefix(route, "GET ") {
			call += "?unknown=1" // Past the guard this is refused, so that nothing is stopped.
		}
		for held, token := range tokens {
			switch r := send(t, s.Node, token, call, ""); {
			case held >= needed:
				if r.status == http.StatusUnauthorized || r.status == http.StatusForbidden {
					t.Errorf("%s refused the %s role: %s", route, roles[held], r.body)
				}
			case held == 0:
				if r.status != http.StatusUnauthorized || !strings.HasPrefix(r.header.Get("WWW-Authenticate"), "Bearer ") {
					t.Errorf("%s without a token: %d %v", route, r.status, r.header)
				}
			case r.status != http.StatusForbidden || !strings.Contains(r.body, "needs the "+roles[needed]+" role"):
				t.Errorf("%s with the %s role: %d %s", route, roles[held], r.status, r.body)
			}
		}
	}

	for _, wrong := range []string{fullToken[1:], fullToken + "x", strings.ToUpper(fullToken), fullToken + "," + readToken} {
		send(t, s.Node, wrong, "GET /v1/cluster", "").want(t, http.StatusUnauthorized, "no bearer token that this node knows")
	}
	for _, path := range []string{"/v1/%63luster", "//v1/cluster", "/healthz/../v1/cluster", "/console/../v1/cluster", "/console/..%2fv1/cluster"} {
		if r := send(t, s.Node, "", "GET "+path, ""); r.status == http.StatusOK {
			t.Errorf("%s answered without a token: %.100s", path, r.body)
		}
	}
	send(t, s.Node, readToken, "GET /v1/cluster", "", "Host", "grid.example", "Origin", "https://grid.example").want(t, http.StatusOK, "nodes")

	query := func(token, sql string) reply { return send(t, s.Node, token, "POST /v1/query", `{"sql":"`+sql+`"}`) }
	send(t, s.Node, fullToken, "PUT /v1/tables/t", `{"schema":{"id":"int","note":"string"},"key":["id"]}`).want(t, http.StatusOK, "")
	query(submitToken, "INSERT INTO t VALUES (1, '${secrets.X}')").want(t, http.StatusOK, `"changed":1`)
	for _, sql := range []string{
		"INSERT INTO t VALUES (2, '')", "/* SELECT */ UPDATE t SET note = '' WHERE id = 1", "DELETE FROM t WHERE id = 1",
		"WITH a AS (SELECT 1) DELETE FROM t WHERE id = 1", "REPLACE INTO t VALUES (1, '')",
	} {
		query(readToken, sql).want(t, http.StatusForbidden, "needs the submit role")
	}
	query(readToken, "SELECT 1; DELETE FROM t WHERE id = 1").want(t, http.StatusUnprocessableEntity, "only statement")
	query(readToken, "SELECT * FROM t").want(t, http.StatusOK, `[1,"${secrets.X}"]`)
}

func TestANodeWithoutAToken(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, 1, "--partitions", "4").Any()
	link := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", "document"}
	send(t, n, "", "GET /", "", link...).want(t, http.StatusOK, "<html")
	send(t, n, "", "GET /", "", append(link, "Host", "shop.example")...).want(t, http.StatusForbidden, "Host")
	send(t, n, "", "GET /v1/cluster", "", link...).want(t, http.StatusForbidden, "other sites")
	send(t, n, "", "POST /v1/jobs", `{"kind":"noop"}`, link...).want(t, http.StatusForbidden, "other sites")

	// An http job does not gain the full role by calling the node that runs it.
	s := &site{Node: n, t: t, full: connect(t, n.URL())}
	job := s.httpJob(`{"method":"PUT","url":"` + n.URL() + `/v1/tables/t","body":{"schema":{"id":"int"}}}`)
	if !strings.Contains(string(job.Error), "needs the full role") {
		t.Errorf("the job ended as %s: %s", job.State, job.Error)
	}
}
