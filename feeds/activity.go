package feeds

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// Measure is something that a node counts for each pipeline.
type Measure int

// The comments say what a Series of the measure has for its Detail.
const (
	FeedsEnded Measure = iota // the state
	Pages
	Records    // read, added, filtered, rejected, delivered or refused
	Violations // the rule
	SourceRequests
	SourceFailures
	SourceWaitSeconds
	TargetFailures // the target's kind
)

// Series names one count.
type Series struct {
	Measure          Measure
	Pipeline, Detail string
}

const (
	// maxSeries bounds the counts of a node. Further ones are added up under the name overflow.
	maxSeries = 20_000
	overflow  = "(other)"
)

// activity is what the feeds on this node have done since it started.
type activity struct {
	mu     sync.Mutex
	counts map[Series]float64
}

// Activity returns the counts of this node.
func (s *Service) Activity() map[Series]float64 {
	s.activity.mu.Lock()
	defer s.activity.mu.Unlock()
	return maps.Clone(s.activity.counts)
}

func (a *activity) add(series Series, n float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.counts == nil {
		a.counts = map[Series]float64{}
	}
	if _, known := a.counts[series]; !known && len(a.counts) >= maxSeries {
		if series.Pipeline = overflow; series.Measure == Violations {
			series.Detail = overflow
		}
	}
	a.counts[series] += n
}

func (f *feed) count(measure Measure, detail string, n int64) {
	f.activity.add(Series{measure, f.spec.Pipeline, detail}, float64(n))
}

func (f *feed) countViolations(before, after ruleCounts) {
	for rule, n := range after {
		f.count(Violations, rule, n-before[rule])
	}
}

// countPage counts a page that has been committed.
func (f *feed) countPage(before, after *cascadeRecord) {
	f.count(Pages, "", 1)
	f.count(Records, "read", after.Read-before.Read)
	f.count(Records, "added", after.Added-before.Added)
	f.count(Records, "filtered", after.Filtered-before.Filtered)
	f.count(Records, "rejected", after.Rejected-before.Rejected)
	f.countViolations(before.Rules, after.Rules)
}

// countDelivery counts a delivery that has been committed.
func (f *feed) countDelivery(before, after *targetRecord) {
	refused := after.Refused.total() - before.Refused.total()
	f.count(Records, "delivered", after.Records-before.Records-refused+after.Ahead-before.Ahead)
	f.count(Records, "refused", refused)
	f.countViolations(before.Refused, after.Refused)
}

func (f *feed) countWait(until time.Time) {
	f.activity.add(Series{SourceWaitSeconds, f.spec.Pipeline, ""}, max(time.Until(until), 0).Seconds())
}

// metered returns the feed's environment for a source whose requests are charged to a budget, paced and counted.
func (f *feed) metered(b *budget) pipeline.Env {
	env := f.env
	env.Permit = func(ctx context.Context) error {
		err := b.permit(ctx)
		if err == nil {
			f.count(SourceRequests, "", 1)
		}
		return err
	}
	env.Pace = func(ctx context.Context, host string, interval time.Duration, must bool) (time.Time, error) {
		turn, err := f.pace(ctx, host, interval, must)
		if err == nil {
			f.countWait(turn)
		}
		return turn, err
	}
	return env
}

// feedEnded hears of the end of a feed's job, even if crashes ended it.
func (s *Service) feedEnded(job grid.Status) {
	p, _ := decode[payload](job.Payload) // If it is damaged, the job's error says so.
	if p.Part == 0 {
		s.activity.add(Series{FeedsEnded, p.Pipeline, job.State.String()}, 1)
	}
	// The whole feed fails with its part's reason.
	if job.State == grid.Failed && p.Part == 0 {
		s.cfg.Logger.Warn("a feed has failed", failureAttrs(p, job)...)
	}
}

func (s *Service) hookEnded(job grid.Status) {
	if job.State == grid.Failed {
		p, _ := decode[payload](job.Payload)
		s.cfg.Logger.Error("a hook has failed", failureAttrs(p, job)...)
	}
}

func failureAttrs(p payload, job grid.Status) []any {
	return []any{"pipeline", p.Pipeline, "feed", string(p.Feed), "job", job.ID.String(), "partition", job.ID.Partition, job.Trace.LogAttr(), "error", job.Error}
}
