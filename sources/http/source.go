// Package httpsource reads the records of a JSON API, a request for each page.
//
// It promises never to read ahead, to ask Env.Permit before every request, to
// keep secrets out of its cursors, and to fail rather than end early or go round
// in circles when the pagination does not fit the API.
package httpsource

import (
	"context"
	"errors"
	"net/http"

	"github.com/gridnode/gridnode/connect/httpcall"
	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
)

type config struct {
	httpcall.Endpoint
	Method    string                            `key:"method" doc:"The request method. Default: GET, or POST with a body."`
	Query     pipeline.Map[[]pipeline.Template] `key:"query" doc:"Query parameters. A list repeats the parameter, and null leaves it out."`
	Body      pipeline.JSONTemplate             `key:"body" doc:"The request body, sent as JSON, or as a form if Content-Type says so."`
	Records   *path                             `key:"records" doc:"The JSONPath of the records. Default: the body is the array."`
	Paginate  *paginate                         `key:"paginate" doc:"How to get the next page. Default: follow the Link header."`
	RateLimit rate                              `key:"rate_limit" doc:"The most requests that the whole cluster sends to the host, such as 10/s, 600/m or 100/15m."`
}

type source struct {
	config
	client *httpclient.Client
}

// Connector declares the http source, which makes its calls through client.
func Connector(client *httpclient.Client) pipeline.Connector {
	return pipeline.DeclareSource("http", "Reads a JSON API page by page.", func(c *config, at pipeline.At) (pipeline.Source, error) {
		if err := errors.Join(c.Check(at), c.settleMethod(at), c.settlePaginate(at)); err != nil {
			return nil, err
		}
		return &source{config: *c, client: client}, nil
	})
}

func (c *config) settleMethod(at pipeline.At) (err error) {
	switch {
	case c.Method != "":
		if c.Method, err = httpclient.CheckMethod(c.Method); err != nil {
			return at.Key("method").Errorf("method %v", err)
		}
	case c.Body.IsZero():
		c.Method = http.MethodGet
	default:
		c.Method = http.MethodPost
	}
	return nil
}

// sends reports whether any part of the request refers to the variable.
func (c *config) sends(name string) bool {
	uses := c.Uses(name) || c.Body.Uses(name)
	for _, param := range c.Query {
		for _, value := range param.Value {
			uses = uses || value.Uses(name)
		}
	}
	return uses
}

func (s *source) UsesWatermark() bool { return s.sends("watermark") }

func (c *config) settlePaginate(at pipeline.At) error {
	usesCursor := c.sends("cursor")
	if c.Paginate != nil {
		return c.Paginate.settle(at.Key("paginate"), usesCursor)
	}
	if usesCursor {
		return at.Errorf("${cursor} needs paginate, such as {by: cursor, from: $.next}")
	}
	c.Paginate = &paginate{By: byLink, implied: true}
	return nil
}

func (s *source) Open(_ context.Context, env pipeline.Env, cursor pipeline.Cursor) (pipeline.Reader, error) {
	at, err := decodePosition(cursor)
	if err != nil {
		return nil, err
	}
	return &reader{source: s, env: env, at: at, visited: visited{}}, nil
}

// ReadAhead is false because a request may cost money, and a crash repeats what
// was read and not committed.
func (*source) ReadAhead() bool { return false }

func (*source) Fingerprint(context.Context, pipeline.Env) (string, error) { return "", nil }
