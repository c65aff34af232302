package web

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-chi/chi/v5"
)

// role is what a caller may do. Each includes those before it.
type role int

const (
	roleNone role = iota
	roleRead
	roleSubmit
	roleFull
)

func (r role) String() string { return [...]string{"none", "read", "submit", "full"}[r] }

// needs declares the role of routes, each named as it is registered, such as
// "POST /v1/jobs/{id}/retry". Without that a GET needs roleRead, and the rest roleFull.
func (s *server) needs(needed role, routes ...string) {
	if s.roles == nil {
		s.roles = map[string]role{}
	}
	for _, route := range routes {
		s.roles[route] = needed
	}
}

// declareRoles leaves to the full role all that defines a pipeline, since only a
// definition can name a secret, and all that steers one: a watermark, a replay.
func (s *server) declareRoles() {
	s.needs(roleNone, "GET /healthz", "GET /readyz", "GET /pipeline.schema.json",
		"GET /", "HEAD /", "GET /console/*", "HEAD /console/*")
	s.needs(roleRead, "POST /v1/query") // The handler asks more of SQL that writes.
	s.needs(roleSubmit,
		"POST /v1/jobs", "POST /v1/jobs/batch", "POST /v1/jobs/{id}/retry", "POST /v1/jobs/{id}/cancel",
		"POST /v1/feeds", "POST /v1/feeds/{id}/retry", "POST /v1/feeds/{id}/cancel", "POST /v1/pipelines/{name}/records")
}

func (s *server) roleOfRoute(method, pattern string) role {
	if declared, ok := s.roles[method+" "+pattern]; ok {
		return declared
	}
	if method == http.MethodGet {
		return roleRead
	}
	return roleFull
}

// roleFor finds a request's route as the router will.
func (s *server) roleFor(routes chi.Routes, r *http.Request) role {
	pattern := routes.Find(chi.NewRouteContext(), r.Method, cmp.Or(r.URL.RawPath, r.URL.Path, "/"))
	if pattern == "" {
		return roleRead // to be told that there is no such call
	}
	return s.roleOfRoute(r.Method, pattern)
}

// describeRoles writes each call's role into the spec, once all are registered.
func (s *server) describeRoles() {
	const scheme = "token"
	spec := s.api.OpenAPI()
	spec.Components.SecuritySchemes = map[string]*huma.SecurityScheme{scheme: {
		Type: "http", Scheme: "bearer",
		Description: "Each call names the least role that it needs: read, submit or full. A node without --token asks for none.",
	}}
	for path, item := range spec.Paths {
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if op == nil || s.roleOfRoute(op.Method, path) == roleNone {
				continue
			}
			needed := s.roleOfRoute(op.Method, path)
			op.Security = []map[string][]string{{scheme: {needed.String()}}}
			problem := map[string]*huma.MediaType{problemType: {Schema: &huma.Schema{Ref: "#/components/schemas/Problem"}}}
			op.Responses["401"] = &huma.Response{
				Description: "The token is missing or unknown.", Content: problem,
				Headers: map[string]*huma.Param{"WWW-Authenticate": {Schema: &huma.Schema{Type: huma.TypeString}}},
			}
			op.Responses["403"] = &huma.Response{Description: fmt.Sprintf("The caller may not do this; it needs the %s role or more.", needed), Content: problem}
		}
	}
}
