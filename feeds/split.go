package feeds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// A part's violations move to the whole feed, under block numbers that begin with the
// part's own number, which keeps them in source order.
const (
	partShift = 28
	maxParts  = 1<<(40-partShift) - 1
)

// tendParts is how a split feed reads: it cuts the source, runs the parts, and gathers what they did.
func (f *feed) tendParts(ctx context.Context, a *grid.Attempt) (waits bool, err error) {
	switch parts := f.cascade.PartsTally.in(f.control.Round); {
	case parts.Total == 0:
		return false, f.planParts(ctx, a)
	case parts.open() > 0:
		b := brood{
			feed: f, attempt: a, name: partsBrood, pipeline: f.spec.Pipeline, parallel: maxParts, tally: parts, compose: f.composePart,
			save: func(parts tally) grid.KeyOp {
				next := f.cascade
				next.PartsTally = parts
				return put(f.id.cascadeKey(), next)
			},
		}
		moved, err := b.step(ctx)
		return !moved, err
	case parts.Failed > 0:
		return false, parts.failure("parts")
	}
	return false, f.gatherParts(ctx, a)
}

func (f *feed) planParts(ctx context.Context, a *grid.Attempt) error {
	env := f.metered(newBudget(f, a))
	if _, err := f.recall(ctx, &env); err != nil {
		return err
	}
	shares, err := f.grid.Shares(ctx)
	if err != nil {
		return err
	}
	cursors, err := f.source().(pipeline.Splitter).Split(ctx, env, len(shares))
	switch {
	case err != nil:
		return fmt.Errorf("split the source: %w", err)
	case len(cursors) > maxParts:
		return pipeline.Permanentf("the source has %d parts, and a feed may have %d", len(cursors), maxParts)
	case len(cursors) == 0:
		cursors = []pipeline.Cursor{nil}
	}
	var ops []grid.KeyOp
	next := f.cascade
	for i, cursor := range cursors {
		share := shares[i%len(shares)]
		plan := childPlan{ID: newFeedID(f.grid.Now(), share[i/len(shares)%len(share)]), Part: i + 1, Cursor: cursor}
		next.Parts = append(next.Parts, plan.ID)
		ops = append(ops, put(partsBrood.shelf(f.id, waitingShelf)+seqText(uint64(i)), plan))
	}
	next.PartsTally = tally{Total: int64(len(cursors)), Waiting: int64(len(cursors))}
	return a.Checkpoint(ctx, grid.Change{Ops: append(ops, put(f.id.cascadeKey(), next))})
}

func (f *feed) composePart(_ context.Context, plan childPlan) (*feed, error) {
	part, err := f.composeStored(version{pipelineRecord{Version: f.spec.Version, Text: f.text}, f.def}, f.spec.Params)
	if err != nil {
		return nil, err
	}
	part.spec.Part, part.spec.WholeCreatedAt = plan.Part, f.spec.CreatedAt
	part.cascade.Cursor, part.cascade.Window = plan.Cursor, f.cascade.Window
	part.control.MaxRequests = f.control.MaxRequests
	return part, nil
}

// parts returns those that have been created. They are kept until the whole feed lets go of them.
func (f *feed) parts(ctx context.Context) ([]*feed, error) {
	parts, err := f.loadAll(ctx, f.cascade.Parts)
	return slices.DeleteFunc(parts, func(part *feed) bool { return part == nil }), err
}

// countParts adds the counts so far to a split feed that is only being looked at.
func (f *feed) countParts(ctx context.Context) error {
	if f.cascade.Exhausted || f.ungathered {
		return nil
	}
	parts, err := f.parts(ctx)
	for _, part := range parts {
		f.addCounts(part)
	}
	f.ungathered = len(parts) > 0
	return err
}

func (f *feed) addCounts(part *feed) {
	c, p := &f.cascade, part.cascade
	c.Pages, c.Done, c.Total = c.Pages+p.Pages, c.Done+p.Done, c.Total+p.Total
	c.Read, c.Filtered, c.Rejected, c.Accepted = c.Read+p.Read, c.Filtered+p.Filtered, c.Rejected+p.Rejected, c.Accepted+p.Accepted
	c.Added, c.Fresh = c.Added+p.Added, c.Fresh+p.Fresh
	c.noteHighest(p.Highest, p.HighestAt)
	for rule, n := range p.Rules {
		c.Rules.add(rule, n)
	}
	for rule, n := range part.control.Dismissed {
		c.Rules.add(rule, -n)
	}
	for i, given := range p.Outputs {
		o, t, done := &c.Outputs[i], &f.targets[i], part.targets[i]
		o.Filtered, o.Rejected, o.Records = o.Filtered+given.Filtered, o.Rejected+given.Rejected, o.Records+given.Records
		o.Added += given.Added
		t.Records, t.Accepted, t.Ahead = t.Records+done.Records, t.Accepted+done.Accepted, t.Ahead+done.Ahead
		for rule, n := range done.Refused {
			t.Refused.add(rule, n)
		}
	}
}

// gatherParts makes the parts' counts and violations the whole feed's, which lets its distributions publish.
func (f *feed) gatherParts(ctx context.Context, a *grid.Attempt) error {
	parts, err := f.parts(ctx)
	if err != nil {
		return err
	}
	read := false
	for _, part := range parts {
		if err := f.copyViolations(ctx, a, part); err != nil {
			return fmt.Errorf("gather the violations of part %d: %w", part.spec.Part, err)
		}
		// A field is missing only if no part that had records had it.
		had := part.cascade.Read > 0 && (!f.tracks() || f.def.Incremental.ByFile() || part.cascade.Fresh > 0)
		if warnings := part.cascade.Warnings; had && !read {
			f.cascade.Warnings, read = warnings, true
		} else if had {
			f.cascade.Warnings = slices.DeleteFunc(f.cascade.Warnings, func(w string) bool { return !slices.Contains(warnings, w) })
		}
		f.addCounts(part)
	}
	f.cascade.Exhausted, f.cascade.Blocks = true, (maxParts+1)<<partShift-1
	ops := []grid.KeyOp{put(f.id.cascadeKey(), f.cascade)}
	for i, t := range f.targets { // their distributions have had nothing to write so far
		ops = append(ops, put(f.id.targetKey(i), t))
	}
	return a.Checkpoint(ctx, grid.Change{Ops: ops, Wake: f.distributionRefs()})
}

func (f *feed) copyViolations(ctx context.Context, a *grid.Attempt, part *feed) error {
	from, to := part.id.violationsPrefix(part.control.Generation), f.id.violationsPrefix(f.control.Generation)
	return f.eachBatch(ctx, part.id.partition(), from, func(rows []grid.Row) error {
		ops := make([]grid.KeyOp, len(rows))
		for i, row := range rows {
			name := strings.TrimPrefix(row.Key, from)
			seq := seqText(uint64(part.spec.Part)<<partShift | seqOf(name))
			ops[i] = grid.Put(to+seq+name[len(seq):], row.Value)
		}
		return a.Commit(ctx, grid.Change{Ops: ops})
	})
}

// seal returns the state from which the target is published: a split feed's is that of its parts, joined.
func (d *distribution) seal(ctx context.Context, state pipeline.State) (pipeline.State, error) {
	joiner, joins := d.target.(pipeline.Joiner)
	env, own := d.env, d.cascade.Outputs[d.index]
	env.FilteredOut = max(d.cascade.Filtered, own.Filtered) > d.cascade.Rejected
	switch {
	case !d.splits():
		return d.target.Seal(ctx, env, state)
	case !joins:
		return nil, nil
	}
	parts, err := d.parts(ctx)
	if err != nil {
		return nil, err
	}
	states := make([]pipeline.State, len(parts))
	for i, part := range parts {
		states[i] = part.targets[d.index].State
	}
	return joiner.Join(ctx, env, states)
}

// publishes reports whether it is this feed that finishes a target. Of a split feed, either the whole does or each part.
func (f *feed) publishes(target int) bool {
	if _, joins := f.def.Targets[target].Target.(pipeline.Joiner); joins {
		return f.spec.Part == 0
	}
	return !f.splits()
}

// abortParts removes what the parts had sealed for a join that will not come.
func (f *feed) abortParts(ctx context.Context) error {
	parts, err := f.parts(ctx)
	errs := []error{err}
	for _, part := range parts {
		if err := part.bind(f.env.Term); err != nil {
			return err
		}
		for i, t := range part.targets {
			if t.Finished && !f.targets[i].Finished && !part.publishes(i) {
				errs = append(errs, part.def.Targets[i].Target.Abort(ctx, part.env, t.State))
			}
		}
	}
	return errors.Join(errs...)
}

// releaseParts starts the parts' retention, and drops the violations that the whole feed has taken over.
func (f *feed) releaseParts(ctx context.Context) error {
	for _, id := range f.cascade.Parts {
		_, err := f.amend(ctx, string(id), func(part *feed) (*grid.Change, error) {
			c := &grid.Change{Ops: part.expiry()}
			if f.cascade.Exhausted {
				c.Ops = append(c.Ops, part.dropViolations())
			}
			return c, nil
		})
		if err != nil && !errors.Is(err, grid.ErrNotFound) {
			return fmt.Errorf("release part %s: %w", id, err)
		}
	}
	return nil
}
