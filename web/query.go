package web

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/negotiation"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query"
)

// lastWordPatience is how long past a query's time limit its answer may still be written.
const lastWordPatience = 5 * time.Second

// maxArgs is as many parameters as the longest SQL has room for.
const maxArgs = 1 << 19

func (s *server) routeQuery() {
	const path = "/v1/query"
	route(s, operation{http.MethodPost, path, "query", "Run SQL over the grid's tables", 0, jsonBody[api.QueryRequest](s, true)}, s.query)
	text := &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
	s.api.OpenAPI().Paths[path].Post.Responses["200"].Content = map[string]*huma.MediaType{
		mediaJSON:     {Schema: s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[api.QueryResult](), true, "")},
		api.MediaRows: text, api.MediaJSONLines: text, api.MediaCSV: text,
	}
}

type queryInput struct {
	content
	Accept         string `header:"Accept"`
	IdempotencyKey string `header:"Idempotency-Key" maxLength:"1024"`
}

// query returns the function by which huma lets a handler write its own answer.
func (s *server) query(ctx context.Context, in *queryInput) (func(huma.Context), error) {
	var body api.QueryRequest
	if err := in.decode(&body, maxBodyBytes); err != nil {
		return nil, err
	}
	if len(body.Args) > maxArgs {
		return nil, invalid("body.args", "there are more than %d", maxArgs)
	}
	request := query.Request{SQL: body.SQL, Stale: body.Stale, IdempotencyKey: in.IdempotencyKey}
	if held := roleOf(ctx); held < roleSubmit {
		request.RefuseWrites = forbidden("SQL that writes", held, roleSubmit)
	}
	for i, text := range body.Args {
		arg, err := argument(text)
		if err != nil {
			return nil, invalid(fmt.Sprintf("body.args[%d]", i), "%v", err)
		}
		request.Args = append(request.Args, arg)
	}
	return func(huma.Context) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		control := http.NewResponseController(in.writer)
		// A caller that stops reading holds the query no longer than one that reads on.
		_ = control.SetWriteDeadline(time.Now().Add(s.Tables.Timeout() + lastWordPatience))
		defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
		defer context.AfterFunc(s.Closing, func() { cancel(fmt.Errorf("%w: this node is stopping", grid.ErrUnavailable)) })()

		out := &result{writer: in.writer, media: negotiation.SelectQValueFast(in.Accept, resultMedia)}
		end, err := s.Tables.Query(ctx, request, out)
		if err != nil && !out.gone {
			end.Error = &s.problemOf(ctx, err).Problem
		}
		out.finish(end)
	}, nil
}

// argument reads a JSON value, in which {"base64": "..."} stands for bytes.
func argument(text []byte) (record.Value, error) {
	if len(text) == 0 {
		return record.Null(), nil
	}
	v, err := record.ParseJSON(text)
	if err != nil || !v.IsObject() || !v.Member("base64").IsString() {
		return v, err
	}
	for name := range v.Members {
		if name != "base64" {
			return v, nil
		}
	}
	data, err := base64.StdEncoding.DecodeString(v.Member("base64").Str())
	return record.Bytes(data), err
}
