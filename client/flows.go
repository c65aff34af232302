package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/gridnode/gridnode/api"
)

// withParams adds params to a path, as text that the pipeline's declarations convert.
func withParams(path string, params api.Params) string {
	values := url.Values{}
	for name, value := range params {
		values.Add("param", fmt.Sprintf("%s=%v", name, value))
	}
	if len(values) == 0 {
		return path
	}
	return path + "?" + values.Encode()
}

// PushRecords starts a feed of a pipeline with a push source. contentType is text/csv,
// application/json or application/x-ndjson. With a key, which may be empty, a repeat returns the first feed.
func (c *Client) PushRecords(ctx context.Context, name string, params api.Params, contentType string, records []byte, idempotencyKey string) (feed api.Feed, err error) {
	m := &message{content: records, contentType: contentType, request: request{
		method: http.MethodPost, path: withParams(pipelinePath(name)+"/records", params), idempotencyKey: keyOr(idempotencyKey),
	}}
	err = c.send(ctx, route{}, m, into(&feed))
	return feed, err
}

// PausePipeline stops a pipeline's schedule.
func (c *Client) PausePipeline(ctx context.Context, name string) (api.Pipeline, error) {
	return post[api.Pipeline](ctx, c, pipelinePath(name)+"/pause", nil)
}

// ResumePipeline starts a paused schedule at its next tick.
func (c *Client) ResumePipeline(ctx context.Context, name string) (api.Pipeline, error) {
	return post[api.Pipeline](ctx, c, pipelinePath(name)+"/resume", nil)
}

func watermarkPath(name string, params api.Params) string {
	return withParams(pipelinePath(name)+"/watermark", params)
}

// Watermark reads how far an incremental pipeline has read with these params.
func (c *Client) Watermark(ctx context.Context, name string, params api.Params) (api.Watermark, error) {
	return get[api.Watermark](ctx, c, watermarkPath(name, params))
}

// SetWatermark moves a watermark, backwards too.
func (c *Client) SetWatermark(ctx context.Context, name string, params api.Params, value string) (api.Watermark, error) {
	return call[api.Watermark](ctx, c, request{method: http.MethodPut, path: watermarkPath(name, params), body: &api.WatermarkValue{Value: value}})
}

// ResetWatermark makes the next feed start as the first one did.
func (c *Client) ResetWatermark(ctx context.Context, name string, params api.Params) (api.Watermark, error) {
	return call[api.Watermark](ctx, c, request{method: http.MethodDelete, path: watermarkPath(name, params)})
}
