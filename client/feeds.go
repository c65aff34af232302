package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/gridnode/gridnode/api"
)

func pipelinePath(name string) string { return "/v1/pipelines/" + url.PathEscape(name) }
func feedPath(id string) string       { return "/v1/feeds/" + url.PathEscape(id) }

// PutPipeline stores a YAML definition as the newest version of its pipeline.
func (c *Client) PutPipeline(ctx context.Context, name string, definition []byte) (api.Pipeline, error) {
	return call[api.Pipeline](ctx, c, request{method: http.MethodPut, path: pipelinePath(name), body: yaml(definition)})
}

// Pipeline reads the newest version of a pipeline.
func (c *Client) Pipeline(ctx context.Context, name string) (api.Pipeline, error) {
	return get[api.Pipeline](ctx, c, pipelinePath(name))
}

// Pipelines lists the pipelines, without their definitions.
func (c *Client) Pipelines(ctx context.Context, page Page) (api.List[api.Pipeline], error) {
	return get[api.List[api.Pipeline]](ctx, c, "/v1/pipelines"+page.query())
}

// DeletePipeline removes a pipeline. Feeds that have begun keep their version.
func (c *Client) DeletePipeline(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: pipelinePath(name)})
	return err
}

// SubmitFeed queues a run of a pipeline. With a key, which may be empty, a
// repeat returns the first feed.
func (c *Client) SubmitFeed(ctx context.Context, feed api.FeedRequest, idempotencyKey string) (api.Feed, error) {
	return call[api.Feed](ctx, c, request{http.MethodPost, "/v1/feeds", &feed, keyOr(idempotencyKey)})
}

// Feed reads a feed, after waiting at most that long for it to end.
func (c *Client) Feed(ctx context.Context, id string, wait time.Duration) (api.Feed, error) {
	return get[api.Feed](ctx, c, feedPath(id)+waitQuery(wait))
}

// WaitFeed returns the feed once it has ended, whether or not it succeeded.
func (c *Client) WaitFeed(ctx context.Context, id string) (api.Feed, error) {
	for {
		feed, err := c.Feed(ctx, id, longPoll)
		if err != nil || api.Ended(feed.State) {
			return feed, err
		}
	}
}

// FeedFilter narrows a listing of feeds. Empty fields match everything.
type FeedFilter struct {
	Pipeline, State, Parent string
	Page
}

// Feeds lists feeds, newest first.
func (c *Client) Feeds(ctx context.Context, f FeedFilter) (api.List[api.Feed], error) {
	return get[api.List[api.Feed]](ctx, c, "/v1/feeds"+f.query("pipeline", f.Pipeline, "state", f.State, "parent", f.Parent))
}

// Violations lists the records that a feed rejected.
func (c *Client) Violations(ctx context.Context, id string, page Page) (api.List[api.Violation], error) {
	return get[api.List[api.Violation]](ctx, c, feedPath(id)+"/violations"+page.query())
}

// RetryFeed resumes a failed feed at the page that failed.
func (c *Client) RetryFeed(ctx context.Context, id string, retry api.FeedRetry) (api.Feed, error) {
	return post[api.Feed](ctx, c, feedPath(id)+"/retry", &retry)
}

// CancelFeed stops a feed.
func (c *Client) CancelFeed(ctx context.Context, id string) (api.Feed, error) {
	return call[api.Feed](ctx, c, request{http.MethodPost, feedPath(id) + "/cancel", nil, keyOr("")})
}

// DismissFeed drops a feed's violations.
func (c *Client) DismissFeed(ctx context.Context, id string) (api.Feed, error) {
	return call[api.Feed](ctx, c, request{http.MethodPost, feedPath(id) + "/dismiss", nil, keyOr("")})
}
