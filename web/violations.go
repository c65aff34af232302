package web

import (
	"bytes"
	"context"
	"mime"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/feeds"
)

func (s *server) routeViolations() {
	files := map[string]*huma.MediaType{}
	for _, mediaType := range api.ExportTypes {
		files[mediaType] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}
	}
	huma.Register(s.api, huma.Operation{
		Method: http.MethodGet, Path: "/v1/feeds/{id}/violations/export", OperationID: "exportViolations",
		Summary:   "Download a feed's violations, to correct and replay them",
		Responses: map[string]*huma.Response{"200": {Description: "OK", Content: files}},
	}, s.exportViolations)
	route(s, operation{
		http.MethodPost, "/v1/feeds/{id}/replay", "replayFeed", "Run a feed's violations, or a corrected export of them, through the newest version",
		http.StatusAccepted, &huma.RequestBody{Content: files},
	}, s.replayFeed)
}

type exportQuery struct {
	ID     string `path:"id"`
	Format string `query:"format" enum:"csv,xlsx,jsonl" default:"csv"`
}

func (s *server) exportViolations(ctx context.Context, in *exportQuery) (*huma.StreamResponse, error) {
	write, err := s.Feeds.Export(ctx, in.ID, in.Format)
	if err != nil {
		return nil, s.problemOf(ctx, err)
	}
	return &huma.StreamResponse{Body: func(reply huma.Context) {
		reply.SetHeader("Content-Type", api.ExportTypes[in.Format])
		reply.SetHeader("Content-Disposition", `attachment; filename="violations-`+in.ID+"."+in.Format+`"`)
		if err := write(reply.BodyWriter()); err != nil {
			if ctx.Err() == nil {
				s.Logger.Warn("an export of violations broke off", "feed", in.ID, "error", err)
			}
			panic(http.ErrAbortHandler) // so that the caller cannot take half a file for the whole
		}
	}}, nil
}

type feedReplay struct {
	content
	ID       string `path:"id"`
	Key      string `header:"Idempotency-Key"`
	Format   string `query:"format" enum:"csv,xlsx,jsonl" doc:"Of the body. Default: by its Content-Type."`
	Encoding string `query:"encoding" doc:"Of a body that is neither UTF-8 nor marked as UTF-16."`
	Force    bool   `query:"force" doc:"Replay what a cancelled replay may have delivered."`
}

func (s *server) replayFeed(ctx context.Context, in *feedReplay) (api.Feed, error) {
	var body bytes.Buffer
	err := in.read(&body, feeds.MaxCorrectionBytes)
	if err != nil {
		return api.Feed{}, err
	}
	sent, _, _ := mime.ParseMediaType(in.request.Header.Get("Content-Type"))
	for format, mediaType := range api.ExportTypes {
		if in.Format == "" && strings.HasPrefix(mediaType+";", sent+";") {
			in.Format = format
		}
	}
	req := feeds.ReplayRequest{Force: in.Force, IdempotencyKey: in.Key}
	if in.Format != "" {
		if req.Corrections, err = feeds.ReadCorrections(body.Bytes(), in.Format, in.Encoding); err != nil {
			return api.Feed{}, err
		}
	} else if text := bytes.TrimSpace(body.Bytes()); len(text) > 0 && string(text) != "{}" {
		return api.Feed{}, refuse(http.StatusUnsupportedMediaType, "the body must be empty, or a corrected export: name its format with ?format=csv, xlsx or jsonl")
	}
	return s.Feeds.Replay(ctx, in.ID, req)
}
