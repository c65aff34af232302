package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/telemetry"
)

// receiptRetryAfter stands in for the header, which the receipts of a batch lack.
const receiptRetryAfter = time.Second

// SubmitJob returns once a majority of the job's replicas has it on disk. Calls
// that overlap share a request. After an error other than a 4xx the job may have
// been stored, so give it an IdempotencyKey if you mean to submit it again.
func (c *Client) SubmitJob(ctx context.Context, job api.JobRequest) (api.Job, error) {
	if job.Traceparent == "" {
		job.Traceparent = string(telemetry.OriginOf(ctx)) // The request may carry other callers' jobs too.
	}
	encoded, err := json.Marshal(&job)
	if err != nil {
		return api.Job{}, fmt.Errorf("encode the request: %w", err)
	}
	to := route{code: job.PartitionCode}
	if to.code == "" && job.IdempotencyKey != "" {
		to.code = api.JobKeyPrefix + job.IdempotencyKey
	}
	receipt, err := c.ride(ctx, to, encoded)
	switch status := api.StatusOf(err); {
	case err == nil && receipt.Repeat:
		return c.Job(ctx, receipt.ID, 0)
	case err == nil:
		accepted := api.Job{
			ID: receipt.ID, Kind: job.Kind, State: api.Queued, PartitionCode: api.Text(job.PartitionCode), Result: []byte("null"),
		}
		if p := jobRoute(receipt.ID).partition; p != nil {
			accepted.Partition = *p
		}
		return accepted, nil
	case status == http.StatusTooManyRequests:
		full, _ := errors.AsType[*api.Problem](err)
		if err := c.pause(ctx, new(pacing), full.RetryAfter, err); err != nil {
			return api.Job{}, err
		}
	case status/100 != 4:
		return api.Job{}, err
	}
	// The job is not stored, but the fault may be another's. Alone it gets its own answer.
	r := request{http.MethodPost, "/v1/jobs", encodedJSON(encoded), ""}
	if job.IdempotencyKey == "" {
		r.idempotencyKey = keyOr("")
	}
	m, err := r.encode()
	if err != nil {
		return api.Job{}, err
	}
	m.keyed = true
	var accepted api.Job
	err = c.send(ctx, to, m, into(&accepted))
	return accepted, err
}

// SubmitJobs submits a batch, and returns a receipt for each job, in order: check
// each one's Error. The jobs of one partition code are accepted all or none.
// With a key, which may be empty, a later repeat of the same batch is harmless too.
func (c *Client) SubmitJobs(ctx context.Context, jobs []api.JobRequest, idempotencyKey string) ([]api.Receipt, error) {
	var to route
	if len(jobs) > 0 {
		to.code = jobs[0].PartitionCode
	}
	return c.sendBatch(ctx, to, request{http.MethodPost, "/v1/jobs/batch", &api.Batch{Jobs: jobs}, keyOr(idempotencyKey)}, len(jobs))
}

// sendBatch repeats a batch while any of its jobs wants room or an owner.
func (c *Client) sendBatch(ctx context.Context, to route, r request, jobs int) ([]api.Receipt, error) {
	m, err := r.encode()
	if err != nil {
		return nil, err
	}
	var receipts []api.Receipt
	err = c.send(ctx, to, m, func(resp *http.Response) error {
		var reply api.BatchReply
		if err := into(&reply)(resp); err != nil {
			return err
		}
		if len(reply.Items) != jobs {
			return fmt.Errorf("%s gave %d receipts for %d jobs", resp.Request.URL.Redacted(), len(reply.Items), jobs)
		}
		for i, earlier := range receipts {
			if earlier.ID != "" {
				reply.Items[i] = earlier
			}
		}
		receipts = reply.Items
		for _, status := range []int{http.StatusServiceUnavailable, http.StatusTooManyRequests} {
			if i := slices.IndexFunc(receipts, func(r api.Receipt) bool { return r.Status == status }); i >= 0 {
				return problemOf(receipts[i])
			}
		}
		return nil
	})
	if receipts == nil {
		return nil, err
	}
	// Only a 429 that ends the call vouches that no try has stored those jobs.
	for i, receipt := range receipts {
		if receipt.Status == http.StatusTooManyRequests && api.StatusOf(err) != http.StatusTooManyRequests {
			receipts[i].Status = http.StatusServiceUnavailable
		}
	}
	return receipts, nil
}

func problemOf(receipt api.Receipt) error {
	if receipt.ID != "" {
		return nil
	}
	p := &api.Problem{Title: http.StatusText(receipt.Status), Status: receipt.Status, Detail: receipt.Error}
	if p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable {
		p.RetryAfter = receiptRetryAfter
	}
	return p
}
