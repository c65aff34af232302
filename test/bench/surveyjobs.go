package main

import (
	"context"
	"encoding/base64"
	"math/rand/v2"
	"strconv"
	"sync/atomic"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/test/harness"
)

const (
	largePayload = 64 << 10
	// largeBatch keeps a batch of large payloads to a few MiB.
	largeBatch = 50
)

func surveyJobs(s *scope, results *table) {
	atBothSizes(s, results, "one hot code", "jobs", 20_000, jobsOf(batchSize, func(int) api.JobRequest {
		return api.JobRequest{Kind: "noop", Payload: payload, PartitionCode: "hot"}
	}))
	atBothSizes(s, results, "distinct codes", "jobs", 1_000_000, jobsOf(batchSize, func(n int) api.JobRequest {
		return api.JobRequest{Kind: "noop", Payload: payload, PartitionCode: "code-" + strconv.Itoa(n)}
	}))
	// Random payloads leave compression nothing to flatter.
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, largePayload*3/4)
	atBothSizes(s, results, "64 KiB payloads", "jobs", 4000, jobsOf(largeBatch, func(int) api.JobRequest {
		_, _ = random.Read(noise)
		return api.JobRequest{Kind: "noop", Payload: append(base64.StdEncoding.AppendEncode([]byte(`"`), noise), '"')}
	}))
}

// jobsOf times three fresh nodes over the jobs that job makes.
func jobsOf(perBatch int, job func(n int) api.JobRequest) func(*scope, int) figures {
	return func(s *scope, count int) figures {
		var bodies [][]byte
		for first := 0; first < count; first += perBatch {
			jobs := make([]api.JobRequest, min(perBatch, count-first))
			for i := range jobs {
				jobs[i] = job(first + i)
			}
			bodies = append(bodies, encode(s, api.Batch{Jobs: jobs}))
		}
		q := startGrid(s)
		return throughput(s, q, func() int64 {
			postBatches(s, q.nodes, bodies)
			return int64(count)
		})
	}
}

// postBatches sends each body once. It reads no receipts: a refused job shows in the final counts.
func postBatches(s *scope, nodes []*harness.Node, bodies [][]byte) {
	var sent atomic.Int64
	produce(s, batchProducers, countdown(int64(len(bodies))), func(_ context.Context, producer, _ int) (int64, error) {
		return 0, nodes[producer%len(nodes)].Post("/v1/jobs/batch", string(bodies[sent.Add(1)-1]), nil)
	})
}
