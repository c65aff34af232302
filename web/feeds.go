package web

import (
	"context"
	"net/http"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/feeds"
)

func (s *server) routeFeeds() {
	const get, post = http.MethodGet, http.MethodPost
	route(s, operation{post, "/v1/feeds", "submitFeed", "Run a pipeline", http.StatusAccepted, jsonBody[api.FeedRequest](s, true)}, s.submitFeed)
	route(s, operation{get, "/v1/feeds", "listFeeds", "List feeds, newest first", 0, nil}, s.listFeeds)
	route(s, operation{get, "/v1/feeds/{id}", "getFeed", "Read a feed, or wait for its end", 0, nil}, s.getFeed)
	route(s, operation{get, "/v1/feeds/{id}/violations", "listViolations", "List the records that a feed rejected", 0, nil}, s.listViolations)
	route(s, operation{post, "/v1/feeds/{id}/retry", "retryFeed", "Resume a feed at the page that failed", 0, jsonBody[api.FeedRetry](s, false)}, s.retryFeed)
	route(s, operation{post, "/v1/feeds/{id}/cancel", "cancelFeed", "Stop a feed", 0, nil}, s.cancelFeed)
	route(s, operation{post, "/v1/feeds/{id}/dismiss", "dismissFeed", "Drop a feed's violations", 0, nil}, s.dismissFeed)
}

func (s *server) submitFeed(ctx context.Context, in *submission) (api.Feed, error) {
	var r api.FeedRequest
	if err := in.decodeFew(&r); err != nil {
		return api.Feed{}, err
	}
	if r.Pipeline == "" {
		return api.Feed{}, invalid("body.pipeline", "it is required")
	}
	return s.Feeds.Submit(ctx, r, in.Key)
}

type feedQuery struct {
	Pipeline string `query:"pipeline"`
	State    string `query:"state" enum:"queued,running,succeeded,failed,cancelled"`
	Parent   string `query:"parent" doc:"Only the child feeds, or the parts, of this feed."`
	Limit    int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	After    string `query:"after"`
}

func (s *server) listFeeds(ctx context.Context, in *feedQuery) (api.List[api.Feed], error) {
	return listOf(s.Feeds.Feeds(ctx, feeds.Filter{Pipeline: in.Pipeline, State: in.State, Parent: in.Parent, After: in.After, Limit: in.Limit}))
}

func (s *server) getFeed(ctx context.Context, in *awaited) (api.Feed, error) {
	return hold(ctx, s, in.Wait, func(ctx context.Context, wait time.Duration) (api.Feed, error) {
		return s.Feeds.Feed(ctx, in.ID, wait)
	})
}

type violationQuery struct {
	ID    string `path:"id"`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	After string `query:"after"`
}

func (s *server) listViolations(ctx context.Context, in *violationQuery) (api.List[api.Violation], error) {
	return listOf(s.Feeds.Violations(ctx, in.ID, in.After, in.Limit))
}

type feedRetry struct {
	content
	ID string `path:"id"`
}

func (s *server) retryFeed(ctx context.Context, in *feedRetry) (api.Feed, error) {
	var r api.FeedRetry
	if err := in.decode(&r, maxBodyBytes); err != nil {
		return api.Feed{}, err
	}
	if r.MaxRequests < 0 {
		return api.Feed{}, invalid("body.max_requests", "it cannot be negative")
	}
	return s.Feeds.Retry(ctx, in.ID, r)
}

func (s *server) cancelFeed(ctx context.Context, in *byID) (api.Feed, error) {
	return s.Feeds.Cancel(ctx, in.ID)
}

func (s *server) dismissFeed(ctx context.Context, in *byID) (api.Feed, error) {
	return s.Feeds.Dismiss(ctx, in.ID)
}
