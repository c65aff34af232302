package web

import (
	"context"
	"encoding/json"
	"net/http"
)

func (s *server) routeSchema() {
	describe := func(context.Context, *nothing) (json.RawMessage, error) { return s.Feeds.PipelineSchema(), nil }
	s.needs(roleNone, "GET /pipeline.schema.json") // Editors send no token, and it holds nothing of the cluster.
	route(s, operation{http.MethodGet, "/pipeline.schema.json", "getPipelineSchema", "The JSON Schema of pipeline files, for editors", 0, nil}, describe)
}
