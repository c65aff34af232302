package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/gridnode/gridnode/api"
)

func jobPath(id string) string { return "/v1/jobs/" + url.PathEscape(id) }

// SubmitJob returns once a majority of the job's replicas has it on disk.
func (c *Client) SubmitJob(ctx context.Context, job api.JobRequest) (api.Job, error) {
	return post[api.Job](ctx, c, "/v1/jobs", &job)
}

// SubmitJobs submits a batch, and returns a receipt for each job, in order: check
// each one's Error. The jobs of one partition code are accepted all or none.
// With a key, which may be empty, a repeat of the whole batch is harmless.
func (c *Client) SubmitJobs(ctx context.Context, jobs []api.JobRequest, idempotencyKey string) ([]api.Receipt, error) {
	reply, err := call[api.BatchReply](ctx, c, request{http.MethodPost, "/v1/jobs/batch", &api.Batch{Jobs: jobs}, idempotencyKey})
	return reply.Items, err
}

// Job reads a job, after waiting at most that long for it to end.
func (c *Client) Job(ctx context.Context, id string, wait time.Duration) (api.Job, error) {
	return get[api.Job](ctx, c, jobPath(id)+waitQuery(wait))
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
	return post[api.Job](ctx, c, jobPath(id)+"/cancel", nil)
}

// Stats counts the jobs of the whole cluster.
func (c *Client) Stats(ctx context.Context) (api.Stats, error) {
	return get[api.Stats](ctx, c, "/v1/stats")
}
