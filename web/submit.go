package web

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/telemetry"
)

const (
	maxBatchBytes = 32 << 20
	// maxBatchJobs is checked while decoding: tiny jobs take far more memory than text.
	maxBatchJobs = 100_000
	maxKeyBytes  = 256
	// A job of a batch takes about jobMemory until the reply, and is paid for jobsPerCharge at a time.
	jobMemory, jobsPerCharge = 1 << 10, 128
)

type submission struct {
	content
	Key string `header:"Idempotency-Key" maxLength:"256" doc:"A repeat of the request with the same key returns what the first made."`
}

type batchSubmission struct {
	content
	Key       string `header:"Idempotency-Key" maxLength:"256" doc:"A repeat of the same batch with the same key returns what the first made."`
	Partition int    `query:"partition" minimum:"-1" default:"-1" doc:"Where the jobs go that have neither a code nor a key of their own. With -1 they are spread."`
}

// jobRequest tells a max_attempts of 0 from none.
type jobRequest struct {
	api.JobRequest
	MaxAttempts *int `json:"max_attempts"`
}

// admit turns a request into a job. It is the check of single and batched jobs
// alike, and names the faulty field; the grid checks sizes.
func (s *server) admit(r *jobRequest, request telemetry.Origin) (grid.Job, *api.Fault) {
	job := grid.Job{
		Kind: r.Kind, Payload: r.Payload, Code: r.PartitionCode,
		Backoff: time.Duration(r.Backoff), Timeout: time.Duration(r.Timeout), RunAt: r.RunAt, Hold: r.Hold,
		Trace: s.originOf(r.Traceparent, request),
	}
	if r.IdempotencyKey != "" {
		job.Key = api.JobKeyPrefix + r.IdempotencyKey
	}
	if r.MaxAttempts != nil {
		job.MaxAttempts = *r.MaxAttempts
	}
	checkPayload, known := s.Kinds[r.Kind]
	switch {
	case r.Kind == "":
		return job, &api.Fault{Location: "kind", Message: "it is required; " + s.kindList()}
	case !known:
		return job, &api.Fault{Location: "kind", Message: fmt.Sprintf("%.64q cannot be submitted; %s", r.Kind, s.kindList())}
	case len(r.IdempotencyKey) > maxKeyBytes:
		return job, &api.Fault{Location: "idempotency_key", Message: fmt.Sprintf("it is longer than %d bytes", maxKeyBytes)}
	case r.MaxAttempts != nil && (job.MaxAttempts < 1 || job.MaxAttempts > grid.MaxAttempts):
		return job, &api.Fault{Location: "max_attempts", Message: fmt.Sprintf("it must be from 1 to %d", grid.MaxAttempts)}
	case r.Backoff < 0:
		return job, &api.Fault{Location: "backoff", Message: "it is negative"}
	case r.Timeout < 0:
		return job, &api.Fault{Location: "timeout", Message: "it is negative"}
	case checkPayload != nil:
		if err := checkPayload(r.Payload); err != nil {
			return job, &api.Fault{Location: "payload", Message: err.Error()}
		}
	}
	return job, nil
}

func (s *server) kindList() string {
	return "the kinds are " + strings.Join(slices.Sorted(maps.Keys(s.Kinds)), ", ")
}

func (s *server) submitJob(ctx context.Context, in *submission) (*api.Job, error) {
	var r jobRequest
	if err := in.decode(&r, maxBodyBytes); err != nil {
		return nil, err
	}
	if in.Key != "" {
		if r.IdempotencyKey != "" && r.IdempotencyKey != in.Key {
			return nil, invalid("body.idempotency_key", "it differs from the Idempotency-Key header; send one of them")
		}
		r.IdempotencyKey = in.Key
	}
	job, fault := s.admit(&r, telemetry.OriginOf(ctx))
	if fault != nil {
		return nil, invalid("body."+fault.Location, "%s", fault.Message)
	}
	receipt := s.Grid.Submit(ctx, []grid.Job{job})[0]
	if receipt.Err != nil {
		return nil, receipt.Err
	}
	if receipt.Repeat {
		return jobOf(s.Grid.Job(ctx, receipt.ID, 0))
	}
	return jobOf(grid.Status{Job: job, ID: receipt.ID, State: grid.Queued}, nil)
}

// batch decodes the list of an api.Batch straight into the grid's jobs.
type batch struct {
	server *server
	body   content
	origin telemetry.Origin
	given  bool
	jobs   []grid.Job
	faults map[int]*api.Fault
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (b *batch) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if open, err := decoder.ReadToken(); err != nil {
		return err
	} else if open.Kind() != '[' {
		return invalid("body.jobs", "expected an array of jobs")
	}
	b.given = true
	var r jobRequest
	for i := 0; decoder.PeekKind() != ']'; i++ {
		if i == maxBatchJobs {
			return refuse(http.StatusRequestEntityTooLarge, "the batch has more than %d jobs; split it", maxBatchJobs)
		}
		if i%jobsPerCharge == jobsPerCharge/2 {
			if err := b.body.charge(jobsPerCharge * jobMemory); err != nil {
				return err
			}
		}
		r = jobRequest{}
		if err := json.UnmarshalDecode(decoder, &r); err != nil {
			return err
		}
		job, fault := b.server.admit(&r, b.origin)
		if fault != nil {
			b.faults[i] = fault
		}
		b.jobs = append(b.jobs, job)
	}
	_, err := decoder.ReadToken()
	return err
}

// sift fills in the receipts of the faulty jobs and of those that share a code
// with one, and blanks them, for the grid to refuse. The others keep their places,
// on which the batch's key depends.
func (b *batch) sift(receipts []api.Receipt) {
	if len(b.faults) == 0 {
		return
	}
	spoiled := map[string]int{}
	for i, job := range slices.Backward(b.jobs) {
		if b.faults[i] != nil && job.Code != "" {
			spoiled[job.Code] = i
		}
	}
	for i, job := range b.jobs {
		var reason string
		if fault := b.faults[i]; fault != nil {
			reason = fmt.Sprintf("body.jobs[%d].%s: %s", i, fault.Location, fault.Message)
		} else if culprit, ok := spoiled[job.Code]; ok {
			reason = fmt.Sprintf("body.jobs[%d] has the same partition code and was refused", culprit)
		} else {
			continue
		}
		receipts[i], b.jobs[i] = api.Receipt{Error: reason, Status: http.StatusUnprocessableEntity}, grid.Job{}
	}
}

func (s *server) submitBatch(ctx context.Context, in *batchSubmission) (*api.BatchReply, error) {
	var body struct {
		Jobs batch `json:"jobs"`
	}
	// Room for jobs of a usual size spares most of the list's growing.
	const usualJobBytes = 128
	room := min(max(in.request.ContentLength, 0), maxPooledBytes) / usualJobBytes
	body.Jobs = batch{server: s, body: in.content, origin: telemetry.OriginOf(ctx), jobs: make([]grid.Job, 0, room), faults: map[int]*api.Fault{}}
	if err := in.decode(&body, maxBatchBytes); err != nil {
		return nil, err
	}
	if !body.Jobs.given {
		return nil, invalid("body.jobs", "it is required")
	}
	items := make([]api.Receipt, len(body.Jobs.jobs))
	body.Jobs.sift(items)
	together := grid.Batch{Key: in.Key}
	if in.Partition >= 0 {
		together.Partition = &in.Partition
	}
	var busy error
	accepted := false
	for i, receipt := range s.Grid.SubmitBatch(ctx, body.Jobs.jobs, together) {
		if items[i].Error != "" {
			continue
		}
		if receipt.Err == nil {
			items[i].ID, accepted = receipt.ID.String(), true
			items[i].Repeat = receipt.Repeat && body.Jobs.jobs[i].Key != ""
			continue
		}
		p := ProblemOf(receipt.Err)
		items[i] = api.Receipt{Error: p.Detail, Status: p.Status}
		// A 503 prevails, since the others promise that nothing was stored.
		noRoom := p.Status == http.StatusTooManyRequests || p.Status == http.StatusInsufficientStorage
		if p.Status == http.StatusServiceUnavailable || noRoom && busy == nil {
			busy = p
		}
	}
	// If nothing got in for want of room or an owner, the whole batch is to be sent again.
	if !accepted && busy != nil {
		return nil, busy
	}
	return &api.BatchReply{Items: items}, nil
}
