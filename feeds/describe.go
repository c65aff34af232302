package feeds

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

// Feed returns a feed as it stands: with wait, as soon as it has ended or that long has passed.
func (s *Service) Feed(ctx context.Context, id string, wait time.Duration) (api.Feed, error) {
	f, err := s.find(ctx, id)
	if err != nil {
		return api.Feed{}, err
	}
	if wait > 0 && !f.state().Ended() {
		if _, err := s.grid.Job(ctx, f.job.ID, wait); err != nil && !errors.Is(err, grid.ErrNotFound) {
			return api.Feed{}, fmt.Errorf("wait for feed %s: %w", id, err)
		}
		if _, err := f.refresh(ctx); err != nil {
			return api.Feed{}, err
		}
	}
	out, err := f.report(ctx)
	if err == nil && wait > 0 && s.cfg.OnDemand && !s.parked(f.id) && f.hookCount() > 0 {
		var warnings []string
		warnings, err = f.awaitHooks(ctx)
		out.Warnings = append(out.Warnings, warnings...)
	}
	return out, err
}

// report is describe, with the counts of a split feed's parts so far.
func (f *feed) report(ctx context.Context) (api.Feed, error) {
	if err := f.countParts(ctx); err != nil {
		return api.Feed{}, err
	}
	return f.describe()
}

func (f *feed) params() (api.Params, error) {
	var params map[string]any
	decoder := json.NewDecoder(bytes.NewReader(f.spec.Params))
	decoder.UseNumber()
	if err := decoder.Decode(&params); err != nil {
		return nil, fmt.Errorf("decode the params of feed %s: %w", f.id, err)
	}
	if params == nil {
		params = map[string]any{}
	}
	return params, nil
}

func (f *feed) describe() (api.Feed, error) {
	state := f.state()
	out := api.Feed{
		ID: string(f.id), Pipeline: f.spec.Pipeline, Version: f.spec.Version, State: state.String(),
		Partition: f.id.partition(), PartitionCode: f.spec.Code, Node: f.cascade.Node,
		Pages: f.cascade.Pages, Requests: f.requests, MaxRequests: f.control.MaxRequests,
		Records: f.counts(), Violations: f.storedViolations().ranked(), Warnings: f.cascade.Warnings,
		CreatedAt: f.spec.CreatedAt, StartedAt: optional(f.cascade.StartedAt),
	}
	var err error
	if out.Params, err = f.params(); err != nil {
		return api.Feed{}, err
	}
	out.Parent, out.Part, out.Children = string(f.spec.Parent), f.spec.Part, f.describeChildren()
	if f.ungathered {
		out.Violations = []api.RuleCount{}
	}
	if w := f.cascade.Window; w != nil {
		out.Window = &api.Window{From: optional(w.From.String()), To: optional(w.Until.String()), Backfill: w.Backfill}
	}
	if f.cascade.Total > 0 {
		out.Progress = &api.Progress{Done: f.cascade.Done, Total: f.cascade.Total}
	}
	if f.job != nil {
		out.Node = cmp.Or(f.job.Node, out.Node)
	}
	switch {
	case f.cancelled():
		out.EndedAt = optional(f.control.CancelledAt)
	case f.settled():
		out.EndedAt = optional(f.cascade.SettledAt)
	case state == grid.Failed:
		out.EndedAt, out.Error = optional(f.job.EndedAt.UTC()), &f.job.Error
	case state == grid.Running && f.job.State == grid.Queued && f.job.Attempts > 0:
		out.Error = optional(f.job.Error) // it is backing off
	}
	for i := range f.targets {
		out.Targets = append(out.Targets, f.describeTarget(i, state))
	}
	f.describeReplay(&out)
	return out, nil
}

// counts takes a record as pending until every target has had it, and as rejected
// if any target rejected it. Destinations are taken to refuse the same records.
func (f *feed) counts() api.RecordCounts {
	c := f.cascade
	through, refused := c.Accepted, int64(0)
	for _, t := range f.targets {
		through, refused = min(through, t.Accepted), max(refused, min(t.Refused.total()-t.Ahead, t.Accepted))
	}
	through = max(through, refused)
	return api.RecordCounts{
		Read: c.Read, Added: c.Added, Filtered: c.Filtered,
		Rejected: c.Rejected + refused, Pending: c.Accepted - through, Delivered: through - refused,
	}
}

func (f *feed) describeTarget(i int, state grid.State) api.FeedTarget {
	given, t, job := f.cascade.Outputs[i], f.targets[i], f.distributions[i]
	refused := t.Refused.total() - t.Ahead
	out := api.FeedTarget{Kind: f.spec.Targets[i], Location: f.spec.Locations[i], Records: api.RecordCounts{
		Read: given.Filtered + given.Rejected + given.Records - given.Added, Added: given.Added, Filtered: given.Filtered,
		Rejected: given.Rejected + refused, Pending: given.Records - t.Records, Delivered: t.Records - refused,
	}}
	switch {
	case t.Finished:
		state = grid.Succeeded
	case job != nil && job.State == grid.Failed && f.begun():
		state, out.Error = grid.Failed, &job.Error
	default:
		out.Error = optional(f.outage(i).Error)
	}
	out.State = state.String()
	return out
}

// ranked lists the rules, most frequent first.
func (c ruleCounts) ranked() []api.RuleCount {
	rules := make([]api.RuleCount, 0, len(c))
	for rule, n := range c {
		rules = append(rules, api.RuleCount{Rule: rule, Count: n})
	}
	slices.SortFunc(rules, func(a, b api.RuleCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Rule, b.Rule))
	})
	return rules
}

func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
