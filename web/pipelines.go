package web

import (
	"bytes"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/gridnode/gridnode/api"
)

func (s *server) routePipelines() {
	const path = "/v1/pipelines/{name}"
	yaml := &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{"application/yaml": {Schema: &huma.Schema{Type: huma.TypeString}}}}
	route(s, operation{http.MethodPut, path, "putPipeline", "Store a new version of a pipeline", 0, yaml}, s.putPipeline)
	route(s, operation{http.MethodGet, path, "getPipeline", "Read a pipeline's newest version", 0, nil}, s.getPipeline)
	route(s, operation{http.MethodDelete, path, "deletePipeline", "Delete a pipeline", http.StatusNoContent, nil}, s.deletePipeline)
	route(s, operation{http.MethodGet, "/v1/pipelines", "listPipelines", "List pipelines by name", 0, nil}, s.listPipelines)
}

type byName struct {
	Name string `path:"name"`
}

type definition struct {
	content
	Name string `path:"name"`
}

func (s *server) putPipeline(ctx context.Context, in *definition) (api.Pipeline, error) {
	var text bytes.Buffer
	if err := in.read(&text, maxBodyBytes); err != nil {
		return api.Pipeline{}, err
	}
	return s.Feeds.PutPipeline(ctx, in.Name, "body", text.Bytes())
}

type pipelineRead struct {
	Name string `path:"name"`
	Runs int    `query:"runs" minimum:"0" maximum:"100" doc:"Add that many of its last runs, and its watermark."`
}

func (s *server) getPipeline(ctx context.Context, in *pipelineRead) (api.Pipeline, error) {
	p, err := s.Feeds.Pipeline(ctx, in.Name)
	if err == nil {
		err = s.Feeds.AddRuns(ctx, &p, in.Runs)
	}
	return p, err
}

func (s *server) deletePipeline(ctx context.Context, in *byName) (nothing, error) {
	return nothing{}, s.Feeds.DeletePipeline(ctx, in.Name)
}

type pipelineQuery struct {
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	After string `query:"after"`
}

type pipelineListing struct {
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	After string `query:"after"`
	Runs  int    `query:"runs" minimum:"0" maximum:"10" doc:"Add that many of each one's last runs, and its watermark."`
}

func (s *server) listPipelines(ctx context.Context, in *pipelineListing) (api.List[api.Pipeline], error) {
	items, next, err := s.Feeds.Pipelines(ctx, in.After, in.Limit)
	for i := 0; i < len(items) && err == nil; i++ {
		err = s.Feeds.AddRuns(ctx, &items[i], in.Runs)
	}
	return listOf(items, next, err)
}
