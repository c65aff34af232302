package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/gridnode/gridnode/test/harness"
)

const (
	streamName = "JOBS"
	subject    = "jobs"
	pullSize   = 10_000
)

// consumption is what the worker does with a job before acknowledging it.
type consumption int

const (
	countJobs consumption = iota
	timeJobs
)

// jetQueue is a JetStream stream on three servers, with one worker.
type jetQueue struct {
	s        *scope
	servers  []*natsServer
	control  jetstream.JetStream
	consumer jetstream.Consumer
	// Producers and worker connect straight to their leaders, which saves a hop.
	producers []jetstream.JetStream
	started   chan time.Time
}

var streamConfig = jetstream.StreamConfig{
	Name: streamName, Subjects: []string{subject}, Storage: jetstream.FileStorage, Replicas: queueNodes,
	Retention: jetstream.LimitsPolicy, AllowAtomicPublish: true,
}

func startJetStream(s *scope, synced bool) *jetQueue {
	q := &jetQueue{s: s, servers: startNATS(s, synced), started: make(chan time.Time, 1)}
	q.control = q.servers[0].connect(s)
	leader := q.streamLeader()
	for range batchProducers {
		q.producers = append(q.producers, leader.connect(s))
	}
	return q
}

// streamLeader creates the stream if it is absent, and waits for all its replicas.
func (q *jetQueue) streamLeader() *natsServer {
	return waitCurrent(q.s, q.servers, func(ctx context.Context) (*jetstream.ClusterInfo, error) {
		stream, err := q.control.CreateStream(ctx, streamConfig)
		if err != nil {
			return nil, err
		}
		info, err := stream.Info(ctx)
		if err != nil {
			return nil, err
		}
		return info.Cluster, nil
	})
}

// consume starts the worker, which acknowledges each job by itself.
func (q *jetQueue) consume(use consumption) *jetQueue {
	config := jetstream.ConsumerConfig{Durable: "worker", AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: -1, AckWait: drainLimit}
	leader := waitCurrent(q.s, q.servers, func(ctx context.Context) (*jetstream.ClusterInfo, error) {
		consumer, err := q.control.CreateConsumer(ctx, streamName, config)
		if err != nil {
			return nil, err
		}
		info, err := consumer.Info(ctx)
		if err != nil {
			return nil, err
		}
		return info.Cluster, nil
	})
	var err error
	q.consumer, err = leader.connect(q.s).Consumer(q.s.Context(), streamName, config.Durable)
	harness.Must(q.s, err)
	worker, err := q.consumer.Consume(func(job jetstream.Msg) {
		if use == timeJobs {
			q.started <- time.Now()
		}
		_ = job.Ack() // a lost acknowledgement shows in waitDone
	}, jetstream.PullMaxMessages(pullSize))
	harness.Must(q.s, err)
	q.s.Cleanup(worker.Stop)
	return q
}

// submitBatch publishes an atomic batch: only its last message is answered.
// Codes are left out, as JetStream would not order by them.
func (q *jetQueue) submitBatch(ctx context.Context, producer, n int) (int64, error) {
	conn := q.producers[producer].Conn()
	sequence := []string{""}
	message := &nats.Msg{Subject: subject, Data: payload, Header: nats.Header{
		"Nats-Batch-Id": {fmt.Sprint(producer, "-", n)}, "Nats-Batch-Sequence": sequence,
	}}
	for i := 1; i < batchSize; i++ {
		sequence[0] = strconv.Itoa(i)
		if err := conn.PublishMsg(message); err != nil {
			return 0, err
		}
	}
	sequence[0] = strconv.Itoa(batchSize)
	message.Header.Set("Nats-Batch-Commit", "1")
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	reply, err := conn.RequestMsgWithContext(ctx, message)
	if err != nil {
		return 0, err
	}
	var ack struct {
		Count int `json:"count"`
	}
	if err := json.Unmarshal(reply.Data, &ack); err != nil || ack.Count != batchSize {
		return 0, fmt.Errorf("a batch was answered with %s", reply.Data)
	}
	return batchSize, nil
}

// submitOne shares one connection among all producers, so that their writes coalesce.
func (q *jetQueue) submitOne(ctx context.Context, _ int) error {
	_, err := q.producers[0].Publish(ctx, subject, payload)
	return err
}

func (q *jetQueue) waitDone(jobs int64) {
	harness.Within(q.s, drainLimit, "the jobs to be acknowledged", func() error {
		info, err := q.consumer.Info(q.s.Context())
		if err == nil && (info.AckFloor.Stream != uint64(jobs) || info.NumPending > 0 || info.NumAckPending > 0) {
			return fmt.Errorf("%d of %d are", info.AckFloor.Stream, jobs)
		}
		return err
	})
}

func (q *jetQueue) probe(int) time.Time {
	harness.Must(q.s, q.submitOne(q.s.Context(), 0))
	return harness.Receive(q.s, "the worker", q.started)
}

func (q *jetQueue) processes() (processes []*harness.Process) {
	for _, server := range q.servers {
		processes = append(processes, server.process)
	}
	return processes
}
