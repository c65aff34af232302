package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/gridnode/gridnode/grid"
)

const jobKind = "simulated"

// jobs is the users who submit jobs, and what they and the handlers have seen.
type jobs struct {
	w   *world
	all []*job
	// byID holds the jobs that were acknowledged, and latest the last start of each code.
	byID   map[grid.ID]*job
	latest map[string]*start
}

// job is its number in the payload, and how its handler behaves.
type job struct {
	grid.Job
	number   int
	takes    time.Duration
	failures int
	// waits has the first start ask to be run again later, and commits each start make a fenced commit.
	waits, commits bool
	// blocked is set if an earlier job never lets go of the code.
	blocked bool

	id           grid.ID
	acknowledged bool
	starts       []*start
}

// start is one call of the handler.
type start struct {
	job   *job
	p     *process
	fence uint64
	at    time.Duration
	// pauses is the count of the process when the handler began.
	pauses                               int
	returned, waited, committed, succeed bool
}

func newJobs(w *world) *jobs {
	return &jobs{w: w, byID: map[grid.ID]*job{}, latest: map[string]*start{}}
}

func (js *jobs) start() {
	for i, code := range []string{"a", "b", "c", "", ""} {
		js.w.users.Go(func() { js.produce(js.w.dice("jobs", i), code) })
	}
	// These two codes are stuck for good, and must hold up no other.
	js.w.users.Go(func() {
		js.submit(js.add(&job{Job: grid.Job{Code: "held", Key: "1", MaxAttempts: 1, Hold: true}, failures: 1}),
			js.add(&job{Job: grid.Job{Code: "held", Key: "2"}, blocked: true}),
			js.add(&job{Job: grid.Job{Code: "later", Key: "1", RunAt: time.Now().Add(24 * time.Hour)}, blocked: true}),
			js.add(&job{Job: grid.Job{Code: "later", Key: "2"}, blocked: true}))
	})
}

func (js *jobs) add(j *job) *job {
	js.w.with(func() {
		j.number = len(js.all)
		j.Kind, j.Payload = jobKind, strconv.AppendInt(nil, int64(j.number), 10)
		js.all = append(js.all, j)
	})
	return j
}

func (js *jobs) produce(r *rand.Rand, code string) {
	for sleep(js.w.work, between(r, 0, 3*time.Second)) {
		batch, keyed := make([]*job, 1+r.IntN(3)), r.IntN(3) > 0
		for i := range batch {
			j := js.add(&job{
				Job:      grid.Job{Code: code, MaxAttempts: pick(r, 1, 2, 3, 5), Backoff: 100 * time.Millisecond},
				takes:    between(r, 0, pick(r, 0, 20*time.Millisecond, 200*time.Millisecond, time.Second)),
				failures: pick(r, 0, 0, 0, 0, 1, 2, 9), waits: r.IntN(10) == 0, commits: r.IntN(2) == 0,
			})
			if code == "" && r.IntN(4) == 0 {
				j.takes = between(r, 0, 8*time.Second) // longer than a lease
			}
			if batch[i] = j; keyed {
				j.Key = fmt.Sprint("key-", j.number)
			}
		}
		js.submit(batch...)
		if keyed && r.IntN(5) == 0 {
			js.submit(batch...)
		}
	}
}

// submit repeats a batch until it is acknowledged, if its jobs have keys.
func (js *jobs) submit(batch ...*job) {
	w := js.w
	specs := make([]grid.Job, len(batch))
	for i, j := range batch {
		specs[i] = j.Job
	}
	call := func(p *process) (err error) {
		receipts := p.grid.Submit(w.ctx, specs)
		if !p.proceeds() {
			return errDown
		}
		w.with(func() {
			for i, receipt := range receipts {
				if err = errors.Join(err, receipt.Err); receipt.Err == nil {
					js.acknowledge(batch[i], receipt)
				}
			}
		})
		if err == nil {
			p.pass(afterAck)
		}
		return err
	}
	if batch[0].Key == "" {
		_ = w.ask(call) // such a job may or may not be stored
	} else {
		w.insist(call)
	}
}

func (js *jobs) acknowledge(j *job, receipt grid.Receipt) {
	w, id := js.w, receipt.ID
	if other := js.byID[id]; other != nil && other != j {
		w.breaks(durable, "the id %s was acknowledged for %s and again for %s", id, other, j)
	}
	if j.acknowledged && (!receipt.Repeat || id != j.id) {
		w.breaks(durable, "%s was acknowledged, and its idempotency key later made the new job %s", j, id)
	}
	for _, earlier := range js.all[:j.number] {
		if j.Code != "" && earlier.Code == j.Code && earlier.acknowledged && earlier.id.Seq > id.Seq {
			w.breaks(ordered, "%s was accepted before %s, which got the lower id %s", earlier, j, id)
		}
	}
	js.identify(j, id)
	j.acknowledged, js.byID[id] = true, j
}

func (js *jobs) identify(j *job, id grid.ID) {
	if j.id != (grid.ID{}) && j.id != id {
		js.w.breaks(finishes, "%s exists a second time, as %s", j, id)
	}
	j.id = id
}

func (j *job) String() string { return fmt.Sprintf("job %d (%s, code %q)", j.number, j.id, j.Code) }

func (s *start) String() string { return fmt.Sprintf("on %s at %.3fs", s.p.host.name, s.at.Seconds()) }

func (j *job) doneKey() string     { return fmt.Sprint("done/", j.number) }
func (s *start) commitKey() string { return fmt.Sprint("commit/", s.job.number, "/", s.fence) }

func (p *process) runJob(ctx context.Context, a *grid.Attempt) (grid.Outcome, error) {
	w := p.w
	var s *start
	var earlier int
	w.with(func() {
		if p.ctx.Err() == nil {
			s, earlier = w.jobs.begin(p, a)
		}
	})
	if s == nil {
		return grid.Outcome{}, errDown
	}
	defer w.with(func() { s.returned = true })
	j := s.job
	if s.waited {
		return grid.Outcome{Next: grid.Wait(p.now().Add(j.takes))}, nil
	}
	p.pass(atStart)
	err := p.spend(ctx, j.takes)
	w.with(func() {
		// After a pause, a handler goes on for a while before it can notice anything.
		if p.pauses != s.pauses && p.ctx.Err() == nil {
			ctx, err = p.ctx, nil
		}
	})
	if err == nil && j.commits {
		err = s.commit(ctx, a)
	}
	if err == nil && earlier < j.failures {
		err = errors.New("the handler failed")
	}
	if err != nil {
		return grid.Outcome{}, err
	}
	w.with(func() { s.succeed = true })
	p.pass(atEnd)
	return grid.Outcome{
		Change: grid.Change{Ops: []grid.KeyOp{grid.Add(j.doneKey(), 1)}},
		Next:   grid.Done(strconv.AppendUint(nil, a.Fence, 10)),
	}, nil
}

// begin checks a start against those before it, and returns how many of those were attempts.
func (js *jobs) begin(p *process, a *grid.Attempt) (s *start, earlier int) {
	w := js.w
	number, _ := strconv.Atoi(string(a.Payload))
	j := js.all[number]
	js.identify(j, a.ID)
	s = &start{job: j, p: p, fence: a.Fence, at: time.Since(w.began), pauses: p.pauses, waited: j.waits && len(j.starts) == 0}
	earlier = j.attempts()
	if a.Number <= earlier || a.Number > j.MaxAttempts && !j.blocked {
		w.breaks(finishes, "%s starts as attempt %d of %d on %s, after %d earlier starts", j, a.Number, j.MaxAttempts, p.host.name, earlier)
	}
	if j.blocked {
		w.breaks(ordered, "%s starts although its code is blocked", j)
	}
	before := js.latest[j.Code]
	if j.Code != "" {
		js.latest[j.Code] = s
	} else if len(j.starts) > 0 {
		before = j.starts[len(j.starts)-1]
	}
	switch {
	case before == nil:
	case before.job.id.Seq > a.ID.Seq:
		w.breaks(ordered, "%s starts after %s", j, before.job)
	case before.fence >= a.Fence:
		w.breaks(ordered, "%s starts with fence %d, after %s with fence %d", j, a.Fence, before.job, before.fence)
	case !before.returned && before.p.ctx.Err() == nil && before.p.paused == 0 && before.p.pauses == before.pauses:
		w.breaks(ordered, "%s starts on %s while %s runs on %s, which was not paused", j, p.host.name, before.job, before.p.host.name)
	}
	j.starts = append(j.starts, s)
	return s, earlier
}

func (j *job) attempts() (n int) {
	for _, s := range j.starts {
		if !s.waited {
			n++
		}
	}
	return n
}

func (s *start) commit(ctx context.Context, a *grid.Attempt) error {
	w, j := s.p.w, s.job
	var superseded bool
	w.with(func() { superseded = j.starts[len(j.starts)-1].fence > s.fence })
	err := a.Commit(ctx, grid.Change{Ops: []grid.KeyOp{grid.Add(s.commitKey(), 1)}})
	if err != nil || !s.p.proceeds() {
		return errors.Join(err, s.p.ctx.Err())
	}
	w.with(func() {
		if s.committed = true; superseded {
			w.breaks(ordered, "an attempt of %s on %s has committed after its successor had started", j, s.p.host.name)
		}
	})
	return nil
}
