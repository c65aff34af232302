package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
)

// callsPerKey keeps the history of one key short.
const callsPerKey = 12

// keyLoad has several callers submit, read and cancel the same job through different nodes.
type keyLoad struct {
	*run

	mu    sync.Mutex
	turns int
	calls map[string][]keyCall
}

func (r *run) startKeys() *keyLoad {
	l := &keyLoad{run: r, calls: map[string][]keyCall{}}
	r.keep(4, 100*time.Millisecond, l.step)
	return l
}

func (l *keyLoad) step() {
	l.mu.Lock()
	key, id := fmt.Sprint("k", l.turns/callsPerKey), ""
	l.turns++
	for _, c := range l.calls[key] {
		id = max(id, c.ID)
	}
	l.mu.Unlock()

	var c keyCall
	var err error
	sent := now()
	switch dice := rand.IntN(10); {
	case dice < 2:
		c, err = l.submit(key)
	case dice < 4:
		c, err = l.submitInBatch(key)
	case dice < 6 || id == "":
		c, err = l.find(key)
	case dice < 9:
		c, err = l.read(id)
	default:
		c, err = l.cancel(id)
	}
	if err != nil {
		if !c.Submits || outcomeOf(err) == refused {
			return
		}
		c = keyCall{Submits: true, Lost: true}
	}
	c.sent, c.answered = sent, now()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls[key] = append(l.calls[key], c)
}

// keyedJob has the key as its code too, so that a listing finds it.
func keyedJob(key string) api.JobRequest {
	return api.JobRequest{Kind: "noop", PartitionCode: key, IdempotencyKey: key, RunAt: time.Now().Add(rand.N(300 * time.Millisecond))}
}

func sighting(j api.Job) keyCall {
	if api.Ended(j.State) {
		return keyCall{ID: j.ID, End: j.State}
	}
	return keyCall{ID: j.ID, Unfinished: true}
}

func (l *keyLoad) submit(key string) (keyCall, error) {
	var made api.Job
	err := l.eitherWay(func(ctx context.Context, c *client.Client) (err error) {
		made, err = c.SubmitJob(ctx, keyedJob(key))
		return err
	}, "POST", "/v1/jobs", keyedJob(key), &made)
	return keyCall{Submits: true, ID: made.ID}, err
}

// submitInBatch is told whether the key was new.
func (l *keyLoad) submitInBatch(key string) (keyCall, error) {
	var reply api.BatchReply
	batch := api.Batch{Jobs: []api.JobRequest{keyedJob(key)}}
	err := l.eitherWay(func(ctx context.Context, c *client.Client) (err error) {
		reply.Items, err = c.SubmitJobs(ctx, batch.Jobs, "")
		return err
	}, "POST", "/v1/jobs/batch", batch, &reply)
	if err != nil {
		return keyCall{Submits: true}, err
	}
	return keyCall{Submits: true, ID: reply.Items[0].ID, Fresh: !reply.Items[0].Repeat}, l.vet(problemIn(reply.Items[0]))
}

func (l *keyLoad) find(key string) (keyCall, error) {
	var list api.List[api.Job]
	err := l.eitherWay(func(ctx context.Context, c *client.Client) (err error) {
		list, err = c.Jobs(ctx, client.JobFilter{PartitionCode: key})
		return err
	}, "GET", "/v1/jobs?partition_code="+key, nil, &list)
	if err != nil || len(list.Items) == 0 {
		return keyCall{}, err
	}
	if len(list.Items) > 1 {
		l.fail("key %s made several jobs: %+v", key, list.Items)
	}
	return sighting(list.Items[0]), nil
}

func (l *keyLoad) read(id string) (keyCall, error) {
	var seen api.Job
	err := l.eitherWay(func(ctx context.Context, c *client.Client) (err error) {
		seen, err = c.Job(ctx, id, 0)
		return err
	}, "GET", "/v1/jobs/"+id, nil, &seen, http.StatusNotFound)
	if api.StatusOf(err) == http.StatusNotFound {
		return keyCall{}, nil
	}
	return sighting(seen), err
}

func (l *keyLoad) cancel(id string) (keyCall, error) {
	var seen api.Job
	err := l.eitherWay(func(ctx context.Context, c *client.Client) (err error) {
		seen, err = c.CancelJob(ctx, id)
		return err
	}, "POST", "/v1/jobs/"+id+"/cancel", nil, &seen, http.StatusNotFound, http.StatusConflict)
	if api.StatusOf(err) == http.StatusNotFound {
		return keyCall{}, nil
	}
	return sighting(seen), err
}

func (l *keyLoad) check() {
	answered := 0
	for key, calls := range l.calls {
		l.report(checkKey(key, calls))
		for _, c := range calls {
			if c.ID != "" {
				answered++
			}
		}
	}
	if answered == 0 {
		l.fail("no call with an idempotency key was answered")
	}
	l.t.Logf("keys: %d, with %d answers that named a job", len(l.calls), answered)
}
