package web

import (
	"context"
	"encoding/json"
	"net/http"
)

func (s *server) routeSchema() {
	describe := func(context.Context, *nothing) (json.RawMessage, error) { return s.Feeds.PipelineSchema(), nil }
	route(s, operation{http.MethodGet, "/pipeline.schema.json", "getPipelineSchema", "The JSON Schema of pipeline files, for editors", 0, nil}, describe)
}
