// Package httptarget sends records to an HTTP endpoint, as JSON arrays.
//
// It promises that batches go out one at a time and in order, and that a batch
// which is sent again has the same records, bytes and Idempotency-Key.
package httptarget

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gridnode/gridnode/connect/httpcall"
	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	keyHeader = "Idempotency-Key"
	// stint is how long Write sends before it has its progress committed, and so
	// about how much a crash repeats.
	stint = 250 * time.Millisecond
)

type config struct {
	httpcall.Endpoint
	Method string `key:"method" default:"POST" doc:"The request method."`
	Batch  int    `key:"batch" default:"100" min:"1" max:"1000000" doc:"The most records in one request."`
}

type target struct {
	config
	client *httpclient.Client
	stint  time.Duration
}

// Connector declares the http target, which makes its calls through client.
func Connector(client *httpclient.Client) pipeline.Connector {
	return pipeline.DeclareTarget("http", "Sends records as JSON arrays.", func(c *config, at pipeline.At) (pipeline.Target, error) {
		if err := errors.Join(c.Check(at), c.settleMethod(at), c.checkHeaders(at)); err != nil {
			return nil, err
		}
		return &target{config: *c, client: client, stint: stint}, nil
	})
}

func (c *config) settleMethod(at pipeline.At) (err error) {
	if c.Method, err = httpclient.CheckMethod(c.Method); err != nil {
		return at.Key("method").Errorf("method %v", err)
	}
	if c.Method == http.MethodGet || c.Method == http.MethodHead {
		return at.Key("method").Errorf("servers ignore the body of a %s, so the records would be lost; use POST, PUT or PATCH", c.Method)
	}
	return nil
}

func (c *config) checkHeaders(at pipeline.At) error {
	isKey := func(h pipeline.Entry[pipeline.Template]) bool { return strings.EqualFold(h.Key, keyHeader) }
	if i := slices.IndexFunc(c.Headers, isKey); i >= 0 {
		return at.Key("headers", c.Headers[i].Key).Errorf("the target gives each batch its own %s; with one for all, the server would drop all but the first", keyHeader)
	}
	return nil
}

// Encode keeps the records' positions, which a skipped batch's violations name.
func (*target) Encode(dst []byte, b *record.Block) ([]byte, []pipeline.Refusal) {
	return b.Encode(dst), nil
}

func (*target) Seal(_ context.Context, _ pipeline.Env, s pipeline.State) (pipeline.State, error) {
	return s, nil
}

func (*target) Finish(context.Context, pipeline.Env, pipeline.State) error { return nil }

// Abort has nothing to remove: what was sent cannot be called back.
func (*target) Abort(context.Context, pipeline.Env, pipeline.State) error { return nil }
