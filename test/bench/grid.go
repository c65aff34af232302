package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/test/harness"
)

// fullPause is how long a producer stands back from a full queue.
const fullPause = 100 * time.Millisecond

// gridQueue is three gridnode processes with default settings.
type gridQueue struct {
	s       *scope
	cluster *harness.Cluster
	nodes   []*harness.Node
	clients []*client.Client
	http    *http.Client
	// plain sends single jobs with net/http alone.
	plain bool
	// Bodies are encoded ahead, because the producers share the cores with the nodes.
	single  []byte
	batches [][]byte
}

func startGrid(s *scope) *gridQueue { return newGridQueue(s, harness.New(s)) }

func startPlainGrid(s *scope) *gridQueue {
	q := startGrid(s)
	q.plain = true
	return q
}

func startEmbeddedGrid(s *scope) *gridQueue {
	cluster := harness.New(s)
	cluster.Program = harness.Embedder(s)
	return newGridQueue(s, cluster)
}

func newGridQueue(s *scope, cluster *harness.Cluster) *gridQueue {
	q := &gridQueue{
		s: s, cluster: cluster, nodes: cluster.Grow(queueNodes),
		http:   &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: singleProducers}},
		single: encode(s, api.JobRequest{Kind: "noop", Payload: payload}),
	}
	s.Cleanup(q.http.CloseIdleConnections)
	for _, node := range q.nodes {
		c := client.New(node.URL())
		s.Cleanup(c.Close)
		q.clients = append(q.clients, c)
	}
	q.prepareBatches(time.Time{})
	cluster.WaitSettled()
	return q
}

func encode(s *scope, value any) []byte {
	body, err := json.Marshal(value)
	harness.Must(s, err)
	return body
}

// prepareBatches encodes batches that alternate between no codes and a different code for each job.
func (q *gridQueue) prepareBatches(runAt time.Time) {
	q.batches = make([][]byte, 2*codeCount/batchSize)
	for n := range q.batches {
		jobs := make([]api.JobRequest, batchSize)
		for i := range jobs {
			jobs[i] = api.JobRequest{Kind: "noop", Payload: payload, RunAt: runAt}
			if n%2 == 1 {
				jobs[i].PartitionCode = "code-" + strconv.Itoa(n/2*batchSize+i)
			}
		}
		q.batches[n] = encode(q.s, api.Batch{Jobs: jobs})
	}
}

func (q *gridQueue) post(ctx context.Context, producer int, path string, body []byte) (status int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, q.nodes[producer%queueNodes].URL()+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := q.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusAccepted {
		err = fmt.Errorf("POST %s: %s: %s", path, response.Status, reply)
	}
	return response.StatusCode, reply, err
}

func (q *gridQueue) submitBatch(ctx context.Context, producer, n int) (int64, error) {
	status, reply, err := q.post(ctx, producer, "/v1/jobs/batch", q.batches[n%len(q.batches)])
	accepted := int64(bytes.Count(reply, []byte(`"id":`)))
	switch {
	case status == http.StatusTooManyRequests:
		accepted, err = 0, nil
	case err != nil || accepted == batchSize:
		return accepted, err
	default:
		err = onlyFull(reply)
	}
	time.Sleep(fullPause)
	return accepted, err
}

// onlyFull returns the first refusal in a batch that is not due to a full queue.
func onlyFull(reply []byte) error {
	var batch api.BatchReply
	if err := json.Unmarshal(reply, &batch); err != nil {
		return err
	}
	for _, receipt := range batch.Items {
		if receipt.ID == "" && receipt.Status != http.StatusTooManyRequests {
			return fmt.Errorf("a job was refused: %+v", receipt)
		}
	}
	return nil
}

func (q *gridQueue) submitOne(ctx context.Context, producer int) (err error) {
	if q.plain {
		_, _, err = q.post(ctx, producer, "/v1/jobs", q.single)
	} else {
		_, err = q.clients[producer%queueNodes].SubmitJob(ctx, api.JobRequest{Kind: "noop", Payload: payload})
	}
	return err
}

func (q *gridQueue) waitDone(jobs int64) {
	harness.Within(q.s, drainLimit, "the jobs to succeed", func() error {
		counts := q.cluster.Counts()
		if counts.Queued+counts.Running > 0 {
			return fmt.Errorf("the counts are %+v", counts)
		}
		if counts != (harness.Counts{Succeeded: int(jobs)}) {
			q.s.Fatalf("the counts are %+v, want %d succeeded", counts, jobs)
		}
		return nil
	})
}

func (q *gridQueue) probe(n int) time.Time {
	c := q.clients[n%queueNodes]
	job, err := c.SubmitJob(q.s.Context(), api.JobRequest{Kind: "clock", Payload: payload})
	harness.Must(q.s, err)
	job, err = c.WaitJob(q.s.Context(), job.ID)
	harness.Must(q.s, err)
	var started time.Time
	harness.Must(q.s, json.Unmarshal(job.Result, &started))
	return started
}

func (q *gridQueue) processes() []*harness.Process { return processesOf(q.cluster) }

func processesOf(c *harness.Cluster) (processes []*harness.Process) {
	for _, node := range c.Up() {
		processes = append(processes, node.Process())
	}
	return processes
}
