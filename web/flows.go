package web

import (
	"context"
	"mime"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/feeds"
)

// pushFormats are the formats of pushed records, by media type.
var pushFormats = map[string]string{
	"text/csv": "csv", "application/csv": "csv", "text/tab-separated-values": "tsv", "application/json": "json",
	"application/x-ndjson": "jsonl", "application/ndjson": "jsonl", "application/jsonl": "jsonl", "application/x-jsonlines": "jsonl",
	"application/jsonlines": "jsonl",
}

func (s *server) routeFlows() {
	const path, post = "/v1/pipelines/{name}", http.MethodPost
	records := &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{}}
	for mediaType := range pushFormats {
		records.Content[mediaType] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
	}
	route(s, operation{post, path + "/records", "pushRecords", "Send records to a pipeline with a push source", http.StatusAccepted, records}, s.pushRecords)
	route(s, operation{post, path + "/pause", "pausePipeline", "Stop a pipeline's schedule", 0, nil}, s.pausePipeline)
	route(s, operation{post, path + "/resume", "resumePipeline", "Start a paused schedule again", 0, nil}, s.resumePipeline)
	route(s, operation{http.MethodGet, path + "/watermark", "getWatermark", "Read how far a pipeline has read", 0, nil}, s.getWatermark)
	route(s, operation{http.MethodPut, path + "/watermark", "setWatermark", "Move a watermark", 0, jsonBody[api.WatermarkValue](s, true)}, s.setWatermark)
	route(s, operation{http.MethodDelete, path + "/watermark", "resetWatermark", "Have the next feed start as the first did", 0, nil}, s.resetWatermark)
}

func (s *server) pausePipeline(ctx context.Context, in *byName) (api.Pipeline, error) {
	return s.Feeds.Pause(ctx, in.Name)
}

func (s *server) resumePipeline(ctx context.Context, in *byName) (api.Pipeline, error) {
	return s.Feeds.Resume(ctx, in.Name)
}

type withParams struct {
	content
	Name   string   `path:"name"`
	Params []string `query:"param,explode" doc:"A param of the pipeline, as NAME=VALUE; repeatable."`
}

func parseParams(pairs []string) (api.Params, error) {
	params := api.Params{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if _, twice := params[name]; !ok || twice {
			return nil, invalid("query.param", "each must be NAME=VALUE, with a name of its own")
		}
		params[name] = value
	}
	return params, nil
}

func (s *server) getWatermark(ctx context.Context, in *withParams) (api.Watermark, error) {
	params, err := parseParams(in.Params)
	if err != nil {
		return api.Watermark{}, err
	}
	return s.Feeds.Watermark(ctx, in.Name, params)
}

func (s *server) setWatermark(ctx context.Context, in *withParams) (api.Watermark, error) {
	var r api.WatermarkValue
	if err := in.decode(&r, maxBodyBytes); err != nil {
		return api.Watermark{}, err
	}
	params, err := parseParams(in.Params)
	if err != nil {
		return api.Watermark{}, err
	}
	return s.Feeds.SetWatermark(ctx, in.Name, params, r.Value)
}

func (s *server) resetWatermark(ctx context.Context, in *withParams) (api.Watermark, error) {
	params, err := parseParams(in.Params)
	if err != nil {
		return api.Watermark{}, err
	}
	return s.Feeds.ResetWatermark(ctx, in.Name, params)
}

type pushed struct {
	content
	Name   string   `path:"name"`
	Params []string `query:"param,explode" doc:"A param of the pipeline, as NAME=VALUE; repeatable."`
	Code   string   `query:"partition_code" doc:"Replaces the pipeline's own. The code none lifts it."`
	Key    string   `header:"Idempotency-Key" maxLength:"256" doc:"A repeat of the request with the same key returns the first feed."`
}

func (s *server) pushRecords(ctx context.Context, in *pushed) (api.Feed, error) {
	params, err := parseParams(in.Params)
	if err != nil {
		return api.Feed{}, err
	}
	contentType := in.request.Header.Get("Content-Type")
	mediaType, options, _ := mime.ParseMediaType(contentType)
	format := pushFormats[mediaType]
	if charset := strings.ToLower(options["charset"]); format == "" || charset != "" && !strings.HasPrefix(charset, "utf") && charset != "us-ascii" {
		return api.Feed{}, refuse(http.StatusUnsupportedMediaType,
			"Content-Type is %.80q; send UTF-8 as text/csv, text/tab-separated-values, application/json or application/x-ndjson", contentType)
	}
	body, err := in.open(feeds.MaxPushBytes)
	if err != nil {
		return api.Feed{}, err
	}
	return s.Feeds.Push(ctx, api.FeedRequest{Pipeline: in.Name, Params: params, PartitionCode: in.Code}, in.Key, format, body)
}
