package faults

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/gridnode/gridnode/api"
)

// call is one attempt of an http job, as its receiver saw it.
type call struct {
	id, node          string
	attempt           int
	fence             uint64
	arrived, answered instant
	succeeded         bool
}

// job is one http job. Its id is empty unless it was acknowledged.
type job struct {
	number, maxAttempts int
	id                  string
	calls               []call
}

// submission is the jobs of one code in one request, or one job without a code.
type submission struct {
	code           string
	jobs           []*job
	sent, answered instant
	outcome        outcome
}

// checkJobs is given every submission once all jobs have ended, and the failed jobs by id.
func checkJobs(submissions []*submission, failed map[string]api.Job) (errs []error) {
	byCode, numbers := map[string][]*submission{}, map[string]int{}
	for _, s := range submissions {
		for _, j := range s.jobs {
			slices.SortFunc(j.calls, func(a, b call) int { return cmp.Compare(a.fence, b.fence) })
			if err := checkJob(j, s.outcome, failed); err != nil {
				errs = append(errs, fmt.Errorf("job %d (%s) of code %q, sent at %v: %w; its calls are %+v", j.number, j.id, s.code, s.sent, err, j.calls))
			}
			if other, taken := numbers[j.id]; taken && j.id != "" {
				errs = append(errs, fmt.Errorf("jobs %d and %d both have the id %s", other, j.number, j.id))
			}
			numbers[j.id] = j.number
		}
		if s.code != "" {
			byCode[s.code] = append(byCode[s.code], s)
		}
	}
	// Crashes can spend all of a job's attempts before it makes a call.
	unheard := map[string]int{}
	for id, j := range failed {
		if _, known := numbers[id]; !known {
			unheard[string(j.PartitionCode)]++
		}
	}
	for code, submissions := range byCode {
		if err := checkCode(code, submissions, failed, unheard[code]); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// checkJob checks that a job was not lost or made twice, and kept to its attempts.
func checkJob(j *job, result outcome, failed map[string]api.Job) error {
	if result == refused && len(j.calls) > 0 {
		return fmt.Errorf("it was refused, and ran all the same")
	}
	for i, c := range j.calls {
		switch j.id = cmp.Or(j.id, c.id); {
		case c.id != j.id:
			return fmt.Errorf("it also ran as %s", c.id)
		case c.attempt > j.maxAttempts:
			return fmt.Errorf("it passed its limit of %d attempts", j.maxAttempts)
		case i > 0 && (c.attempt <= j.calls[i-1].attempt || c.fence == j.calls[i-1].fence):
			return fmt.Errorf("its attempts and fences do not grow together")
		}
	}
	switch kept, hasFailed := failed[j.id]; {
	case hasFailed && (kept.Attempts != j.maxAttempts || kept.Error == ""):
		return fmt.Errorf("it failed after %d of %d attempts, with the reason %q", kept.Attempts, j.maxAttempts, kept.Error)
	case !hasFailed && j.id != "" && (len(j.calls) == 0 || !j.calls[len(j.calls)-1].succeeded):
		return fmt.Errorf("it is lost: it neither succeeded nor is kept as failed")
	}
	return nil
}

// turn is where in its code's order the jobs of a submission ran.
type turn struct{ FirstJob, From, To int }

// queueModel is a queue whose order of leaving is known, so each submission has one legal place.
var queueModel = modelOf(func(length int, t turn) (int, bool) { return t.To, t.From == length })

// checkCode checks that the jobs of a code ran one at a time, in an order in which they could have been accepted.
func checkCode(code string, submissions []*submission, failed map[string]api.Job, unheard int) error {
	var ran []*job
	for _, s := range submissions {
		ran = append(ran, s.ran()...)
	}
	slices.SortFunc(ran, func(a, b *job) int { return cmp.Compare(a.calls[0].fence, b.calls[0].fence) })
	places := map[*job]int{}
	var lastSuccess call
	for i, j := range ran {
		places[j] = i
		if i > 0 && ran[i-1].calls[len(ran[i-1].calls)-1].fence >= j.calls[0].fence {
			return fmt.Errorf("in code %q, the attempts of two jobs are interleaved: %+v and %+v", code, ran[i-1].calls, j.calls)
		}
		// An attempt that was given up may come late. The one that counted may not.
		for _, c := range j.calls {
			if c.arrived < lastSuccess.answered {
				return fmt.Errorf("in code %q, %+v began before %+v had ended", code, c, lastSuccess)
			}
		}
		if _, hasFailed := failed[j.id]; !hasFailed {
			lastSuccess = j.calls[len(j.calls)-1]
		}
	}
	var history []porcupine.Operation
	for _, s := range submissions {
		jobs, answered := s.ran(), s.answered
		if len(jobs) == 0 {
			continue
		}
		if s.outcome == unknown {
			if answered = never; len(jobs)+unheard < len(s.jobs) {
				return fmt.Errorf("in code %q, only %d of the %d jobs that were sent together at %v ran", code, len(jobs), len(s.jobs), s.sent)
			}
		}
		from := places[jobs[0]]
		for i, j := range jobs {
			if places[j] != from+i {
				return fmt.Errorf("in code %q, job %d (%s) ran out of its batch's order", code, j.number, j.id)
			}
		}
		history = append(history, operation(turn{jobs[0].number, from, from + len(jobs)}, s.sent, answered))
	}
	return linearizable("code "+code, queueModel, history)
}

func (s *submission) ran() []*job {
	return slices.DeleteFunc(slices.Clone(s.jobs), func(j *job) bool { return len(j.calls) == 0 })
}
