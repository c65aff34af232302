package feeds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// hookAttempts is about an hour of the grid's backoff.
	hookAttempts = 16
	// hookSeq is above the number of any block, so a hook's idempotency key is never a delivery's.
	hookSeq = 1 << 48
	// hookPatience is how long a process that ends with its feed waits for a hook.
	hookPatience = 30 * time.Second
)

// hookPayload is one call of a hook.
type hookPayload struct {
	payload
	Failed  bool            `json:"failed,omitzero"`
	Round   int             `json:"round"`
	Summary json.RawMessage `json:"summary"`
}

// hookCount is how many hooks the state of the feed calls for.
func (f *feed) hookCount() int {
	return map[grid.State]int{grid.Succeeded: f.spec.OnSuccess, grid.Failed: f.spec.OnFailure}[f.state()]
}

func (f *feed) hookJob(hook int) grid.Ref {
	return grid.Ref{Key: fmt.Sprintf("%s:hook:%d:%d", f.id.job().Key, f.control.Round, hook)}
}

// hookJobs are the calls for the round that has ended. Enqueuing them twice is harmless.
func (f *feed) hookJobs(ctx context.Context) (jobs []grid.Job, err error) {
	if f.hookCount() == 0 {
		return nil, nil
	}
	summary, err := f.report(ctx)
	for i := range f.hookCount() {
		jobs = append(jobs, grid.Job{
			Kind: kindHook, Key: f.hookJob(i).Key, MaxAttempts: hookAttempts, Urgent: true, Trace: f.spec.Trace,
			Payload: encode(hookPayload{payload{Feed: f.id, Target: i, Pipeline: f.spec.Pipeline}, f.state() == grid.Failed, f.control.Round, encode(summary)}),
		})
	}
	return jobs, err
}

func (s *Service) runHook(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
	f, index, err := s.open(ctx, a)
	if f == nil || err != nil {
		return waitUntil(s.grid.Now().Add(parkedFor)), err
	}
	call, err := decode[hookPayload](a.Payload)
	var summary record.Block
	if err = errors.Join(err, summary.AddJSON(call.Summary, 1)); err != nil {
		return grid.Outcome{}, err
	}
	name, hooks := "on_success", f.def.OnSuccess
	if call.Failed {
		name, hooks = "on_failure", f.def.OnFailure
	}
	var result []byte
	if target, ok := hooks[index].Target.(*feedTarget); ok {
		result, err = f.chain(ctx, target, summary.Records[0], a.Key)
	} else {
		err = f.send(ctx, hooks[index].Target, &summary, hookSeq|uint64(call.Round)<<8|uint64(index))
	}
	if err == nil || ctx.Err() != nil {
		return grid.Outcome{Next: grid.Done(result)}, err
	}
	if wait, told := errors.AsType[*pipeline.WaitError](err); told {
		return grid.Outcome{Next: grid.RetryAt(err, wait.Until)}, nil
	}
	err = fmt.Errorf("%s hook %d: %w", name, index+1, err)
	if pipeline.IsPermanent(err) || errors.Is(err, grid.ErrInvalid) || errors.Is(err, grid.ErrNotFound) || a.Number == hookAttempts {
		return grid.Outcome{Next: grid.Fail(err)}, nil
	}
	return grid.Outcome{}, err
}

// send delivers one block to a target, from start to finish.
func (f *feed) send(ctx context.Context, target pipeline.Target, b *record.Block, seq uint64) error {
	data, refusals := target.Encode(nil, b)
	if len(refusals) > 0 {
		return pipeline.Permanentf("%s", refusals[0].Message)
	}
	state, refused, err := target.Write(ctx, f.env, pipeline.Delivery{Blocks: []pipeline.Encoded{{Seq: seq, Records: len(b.Records), Data: data}}}, nil)
	if err == nil && len(refused) > 0 {
		err = pipeline.Permanentf("%s", refused[0].Message)
	}
	if err == nil {
		state, err = target.Seal(ctx, f.env, state)
	}
	if err != nil {
		return err
	}
	return target.Finish(ctx, f.env, state)
}

// chain starts a feed that follows this one, and returns its id as JSON. It is no child: nothing waits for it.
func (f *feed) chain(ctx context.Context, target *feedTarget, summary record.Record, key string) ([]byte, error) {
	if f.spec.Depth >= maxDepth {
		return nil, pipeline.Permanentf("feeds may start feeds %d levels deep at most", maxDepth)
	}
	given, err := target.paramsFor(f.env, summary)
	if err != nil {
		return nil, pipeline.Permanent(err)
	}
	v, err := f.newest(ctx, target.Pipeline)
	if err != nil {
		return nil, err
	}
	next, err := f.compose(v, given, "")
	if err != nil {
		return nil, err
	}
	next.spec.Depth, next.spec.FilesRoot = f.spec.Depth+1, f.spec.FilesRoot
	next.spec.Work = f.workOf(strings.TrimPrefix(key, f.id.job().Key), next.spec.Params)
	if err := errors.Join(v.checkNotPushed(), next.place(ctx, key)); err != nil {
		return nil, err
	}
	started, err := next.submit(ctx)
	return encode(started.ID), err
}

// awaitHooks keeps a process that ends with its feed until the hooks are through, and returns a warning for each that is not.
func (f *feed) awaitHooks(ctx context.Context) (warnings []string, err error) {
	await := func(ref grid.Ref) (grid.Status, error) {
		view, err := f.grid.Read(ctx, f.id.partition(), grid.Query{Jobs: []grid.Ref{ref}})
		if err != nil || view.Jobs[0] == nil {
			return grid.Status{}, err
		}
		return f.grid.Job(ctx, view.Jobs[0].ID, hookPatience)
	}
	if _, err := await(f.id.endingJob()); err != nil {
		return nil, err
	}
	for i := range f.hookCount() {
		job, err := await(f.hookJob(i))
		if err != nil {
			return nil, err
		}
		if job.State != grid.Succeeded {
			warnings = append(warnings, "a hook was not delivered: "+job.Error)
		}
		for id, _ := decode[string](job.Result); id != ""; {
			next, err := f.Feed(ctx, id, hookPatience)
			if err != nil {
				return nil, err
			}
			if next.EndedAt == nil {
				continue
			}
			if warnings, id = append(warnings, next.Warnings...), ""; next.Error != nil {
				warnings = append(warnings, fmt.Sprintf("feed %s of %s, which a hook started, failed: %s", next.ID, next.Pipeline, *next.Error))
			}
		}
	}
	return warnings, nil
}
