package sim

import (
	"errors"
	"strconv"
	"time"

	"github.com/gridnode/gridnode/grid"
)

// jobsPatience is how long the jobs may take to end once the cluster has settled.
const jobsPatience = 4 * time.Minute

// audit waits for the jobs to end, and compares what the grid holds with what users and handlers saw.
func (js *jobs) audit() {
	w, deadline := js.w, time.Now().Add(jobsPatience)
	w.insist(func(p *process) error {
		counts, err := p.grid.Counts(w.ctx)
		if blocked := int64(3); err == nil && counts.Queued+counts.Running > blocked && time.Now().Before(deadline) {
			err = errors.New("jobs have yet to end")
		}
		return err
	})
	for partition := range w.partitions {
		var asked []*job
		var q grid.Query
		w.with(func() {
			for _, j := range js.all {
				if j.id.Seq == 0 || j.id.Partition != partition {
					continue
				}
				asked, q.Jobs, q.Keys = append(asked, j), append(q.Jobs, grid.Ref{ID: j.id}), append(q.Keys, j.doneKey())
				for _, s := range j.starts {
					q.Keys = append(q.Keys, s.commitKey())
				}
			}
		})
		var view grid.View
		if !w.insist(func(p *process) (err error) { view, err = p.grid.Read(w.ctx, partition, q); return err }) {
			return
		}
		counters := map[string]int64{}
		for i, key := range q.Keys {
			counters[key] = grid.Counter(view.Values[i])
		}
		w.with(func() {
			for i, j := range asked {
				js.check(j, view.Jobs[i], counters)
			}
		})
	}
}

func (js *jobs) check(j *job, status *grid.Status, counters map[string]int64) {
	w := js.w
	if status == nil || string(status.Payload) != string(j.Payload) {
		if j.acknowledged {
			w.breaks(durable, "%s was acknowledged and is lost", j)
		} else {
			w.breaks(finishes, "%s has started, and the grid has no record of it", j)
		}
		return
	}
	for _, s := range j.starts {
		if n := counters[s.commitKey()]; n > 1 || n == 0 && s.committed {
			w.breaks(durable, "a commit of %s was applied %d times", j, n)
		}
	}
	var effects int64
	switch status.State {
	case grid.Succeeded:
		effects = 1
		if n := len(j.starts); n == 0 || !j.starts[n-1].succeed || string(status.Result) != strconv.FormatUint(j.starts[n-1].fence, 10) {
			w.breaks(ordered, "%s has the result %s, which is not that of its last attempt", j, status.Result)
		}
	case grid.Failed:
		if status.Error == "" || status.Attempts != j.MaxAttempts {
			w.breaks(finishes, "%s has failed after %d of %d attempts, with the reason %q", j, status.Attempts, j.MaxAttempts, status.Error)
		}
	default:
		if !j.blocked {
			w.breaks(finishes, "%s is still %s, after %d attempts, and due at %s", j, status.State, status.Attempts, status.DueAt)
		}
	}
	if n := counters[j.doneKey()]; n != effects {
		w.breaks(ordered, "%s is %s, and its outcome was applied %d times", j, status.State, n)
	}
	if want := min(j.failures+1, j.MaxAttempts); len(w.harms) == 0 && !j.blocked && j.attempts() != want {
		w.breaks(finishes, "%s has started %d times and not %d, although nothing crashed: %v", j, j.attempts(), want, j.starts)
	}
}
