package web

import (
	"context"
	"net/http"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/feeds"
	"github.com/gridnode/gridnode/grid"
)

func (s *server) routeJobs() {
	const get, post = http.MethodGet, http.MethodPost
	route(s, operation{post, "/v1/jobs", "submitJob", "Submit a job", http.StatusAccepted, jsonBody[api.JobRequest](s, true)}, s.submitJob)
	route(s, operation{post, "/v1/jobs/batch", "submitJobs", "Submit many jobs: all or none of each partition code", http.StatusAccepted, jsonBody[api.Batch](s, true)}, s.submitBatch)
	route(s, operation{get, "/v1/jobs", "listJobs", "List jobs, newest first", 0, nil}, s.listJobs)
	route(s, operation{get, "/v1/jobs/{id}", "getJob", "Read a job, or wait for its end", 0, nil}, s.getJob)
	route(s, operation{post, "/v1/jobs/{id}/retry", "retryJob", "Queue a failed or cancelled job again", 0, nil}, s.changeJob("retry", s.Grid.Retry))
	route(s, operation{post, "/v1/jobs/{id}/cancel", "cancelJob", "Cancel a job", 0, nil}, s.changeJob("cancel", s.Grid.Cancel))
	route(s, operation{get, "/v1/stats", "getStats", "Count the cluster's jobs by state", 0, nil}, s.stats)
}

type byID struct {
	ID string `path:"id"`
}

type awaited struct {
	ID   string `path:"id"`
	Wait string `query:"wait" example:"30s" doc:"Answer as soon as it has ended, or after this long."`
}

func jobOf(status grid.Status, err error) (*api.Job, error) {
	if err != nil {
		return nil, err
	}
	job := &api.Job{
		ID: status.ID.String(), Kind: status.Kind, State: status.State.String(),
		Partition: status.ID.Partition, PartitionCode: api.Text(status.Code), Node: api.Text(status.Node),
		Feed: feeds.CarriedBy(status.Job), Attempts: status.Attempts, Error: api.Text(status.Error),
		CreatedAt: status.CreatedAt.UTC(), DueAt: status.DueAt.UTC(), EndedAt: status.EndedAt.UTC(),
	}
	if len(status.Result) > 0 {
		job.Result = status.Result
	}
	return job, nil
}

func (s *server) getJob(ctx context.Context, in *awaited) (*api.Job, error) {
	id, err := grid.ParseID(in.ID)
	if err != nil {
		return nil, err
	}
	return hold(ctx, s, in.Wait, func(ctx context.Context, wait time.Duration) (*api.Job, error) {
		return jobOf(s.Grid.Job(ctx, id, wait))
	})
}

func (s *server) changeJob(verb string, change func(context.Context, grid.ID) (grid.Status, error)) func(context.Context, *byID) (*api.Job, error) {
	return func(ctx context.Context, in *byID) (*api.Job, error) {
		id, err := grid.ParseID(in.ID)
		if err != nil {
			return nil, err
		}
		status, err := s.Grid.Job(ctx, id, 0)
		if err != nil {
			return nil, err
		}
		// A feed's jobs change together with its records, which only the feed's own calls do.
		if feeds.OwnsKind(status.Kind) && !feeds.IsHook(status.Kind) {
			return nil, refuse(http.StatusConflict, "job %s is part of a feed; %s the feed, with POST /v1/feeds/{id}/%[2]s", id, verb)
		}
		return jobOf(change(ctx, id))
	}
}

type jobQuery struct {
	State string `query:"state" enum:"queued,running,succeeded,failed,cancelled"`
	Kind  string `query:"kind"`
	Code  string `query:"partition_code"`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	After string `query:"after"`
}

func (s *server) listJobs(ctx context.Context, in *jobQuery) (api.List[*api.Job], error) {
	state, _ := grid.ParseState(in.State) // No state matches all.
	found, next, err := s.Grid.Jobs(ctx, grid.Filter{State: state, Kind: in.Kind, Code: in.Code, After: in.After, Limit: in.Limit})
	jobs := make([]*api.Job, len(found))
	for i, status := range found {
		jobs[i], _ = jobOf(status, nil)
	}
	return listOf(jobs, next, err)
}

func (s *server) stats(ctx context.Context, _ *nothing) (api.Stats, error) {
	c, err := s.Grid.Counts(ctx)
	return api.Stats{
		Jobs:     api.JobCounts{Queued: c.Queued, Running: c.Running, Succeeded: c.Succeeded, Failed: c.Failed, Cancelled: c.Cancelled},
		Runnable: c.Runnable, Accepted: c.Accepted,
	}, err
}
