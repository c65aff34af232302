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
	"github.com/go-json-experiment/json/jsontext"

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
	var body struct {
		api.QueryRequest
		Args arguments `json:"args"`
	}
	if err := in.decode(&body, maxBodyBytes); err != nil {
		return nil, err
	}
	request := query.Request{SQL: body.SQL, Args: body.Args, Stale: body.Stale, IdempotencyKey: in.IdempotencyKey}
	if held := roleOf(ctx); held < roleSubmit {
		request.RefuseWrites = forbidden("SQL that writes", held, roleSubmit)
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

// arguments are counted as they are decoded: a tiny one takes far more memory than text.
type arguments []record.Value

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (a *arguments) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if open, err := decoder.ReadToken(); err != nil || open.Kind() == 'n' {
		return err
	} else if open.Kind() != '[' {
		return invalid("body.args", "expected an array")
	}
	for decoder.PeekKind() != ']' {
		text, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if len(*a) == maxArgs {
			return invalid("body.args", "there are more than %d", maxArgs)
		}
		arg, err := argument(text.Clone())
		if err != nil {
			return invalid(fmt.Sprintf("body.args[%d]", len(*a)), "%v", err)
		}
		*a = append(*a, arg)
	}
	_, err := decoder.ReadToken()
	return err
}

// argument reads a JSON value, in which {"base64": "..."} stands for bytes.
func argument(text []byte) (record.Value, error) {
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
