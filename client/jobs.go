package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gridnode/gridnode/api"
)

func jobPath(id string) string { return "/v1/jobs/" + url.PathEscape(id) }

// jobRoute leads to the partition that an id such as j17-2041 names.
func jobRoute(id string) route {
	number, _, _ := strings.Cut(strings.TrimPrefix(id, "j"), "-")
	if p, err := strconv.Atoi(number); err == nil {
		return route{partition: &p}
	}
	return route{}
}

// Job reads a job, after waiting at most that long for it to end.
func (c *Client) Job(ctx context.Context, id string, wait time.Duration) (api.Job, error) {
	return callAt[api.Job](ctx, c, jobRoute(id), request{method: http.MethodGet, path: jobPath(id) + waitQuery(wait)})
}

// WaitJob returns the job once it has ended, whether or not it succeeded.
func (c *Client) WaitJob(ctx context.Context, id string) (api.Job, error) {
	for {
		job, err := c.Job(ctx, id, longPoll)
		if err != nil || api.Ended(job.State) {
			return job, err
		}
	}
}

// JobFilter narrows a listing of jobs. Empty fields match everything.
type JobFilter struct {
	State, Kind, PartitionCode string
	Page
}

// Jobs lists jobs, newest first.
func (c *Client) Jobs(ctx context.Context, f JobFilter) (api.List[api.Job], error) {
	return get[api.List[api.Job]](ctx, c, "/v1/jobs"+f.query("state", f.State, "kind", f.Kind, "partition_code", f.PartitionCode))
}

// RetryJob queues a failed or cancelled job again, with fresh attempts.
func (c *Client) RetryJob(ctx context.Context, id string) (api.Job, error) {
	return post[api.Job](ctx, c, jobPath(id)+"/retry", nil)
}

// CancelJob cancels a job. A running one is interrupted, and ends when its handler returns.
func (c *Client) CancelJob(ctx context.Context, id string) (api.Job, error) {
	return callAt[api.Job](ctx, c, jobRoute(id), request{http.MethodPost, jobPath(id) + "/cancel", nil, keyOr("")})
}

// Stats counts the jobs of the whole cluster.
func (c *Client) Stats(ctx context.Context) (api.Stats, error) {
	return get[api.Stats](ctx, c, "/v1/stats")
}
