package feeds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

// maxDepth bounds the generations of feeds that start feeds, so that a cycle ends.
const maxDepth = 16

// root is the feed that a user, a schedule or a hook started, and whose budget its descendants share.
func (f *feed) root() feedID { return cmp.Or(f.spec.Root, f.id) }

// begets reports whether the feed may have children.
func (f *feed) begets() bool { return f.splits() || slices.Contains(f.spec.Targets, feedTargetKind) }

// heldCodes are the codes that stay held until the feed's children have ended.
func (f *feed) heldCodes() []string {
	if f.spec.Code == "" {
		return f.spec.Ancestors
	}
	return append(slices.Clip(f.spec.Ancestors), f.spec.Code)
}

func (f *feed) descendFrom(parent *feed, brood broodID) {
	f.spec.Parent, f.spec.Brood, f.spec.Root = parent.id, brood, parent.root()
	f.spec.Ancestors, f.spec.Depth, f.spec.FilesRoot = parent.heldCodes(), parent.spec.Depth, parent.spec.FilesRoot
	f.spec.ParentPipeline, f.control.ParentDeadline = parent.spec.Pipeline, parent.cascade.Deadline
	if brood != partsBrood {
		f.spec.Depth++
	} else {
		f.spec.WholeWork = parent.spec.Work
	}
}

// workOf is the Env.Work of the feed that this one starts at a place, with these params.
func (f *feed) workOf(place string, params []byte) string {
	own := cmp.Or(f.spec.Work, fmt.Sprint(f.id, " ", f.spec.CreatedAt.UnixMicro()))
	return digest(fmt.Sprintf("%q %q %q", own, place, params))
}

// loadAll returns a feed for each id, or nil where there is none.
func (s *Service) loadAll(ctx context.Context, ids []feedID) ([]*feed, error) {
	feeds := make([]*feed, len(ids))
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(parallelLoads)
	for i, id := range ids {
		loads.Go(func() error {
			f, err := s.load(ctx, id)
			if err == nil {
				feeds[i] = f
			} else if !errors.Is(err, grid.ErrNotFound) {
				return err
			}
			return nil
		})
	}
	return feeds, loads.Wait()
}

// tellParent leaves word that the feed has ended, unless its parent is past caring.
func (f *feed) tellParent(ctx context.Context) error {
	parent := f.spec.Parent
	if parent == "" {
		return nil
	}
	open := grid.Check{Key: openPrefix + parent.inverted(), Value: []byte(f.spec.ParentPipeline)}
	_, err := f.grid.Commit(ctx, parent.partition(), grid.Change{
		If:   []grid.Check{open},
		Ops:  []grid.KeyOp{put(f.spec.Brood.shelf(parent, newsShelf)+string(f.id), f.control.Round)},
		Wake: []grid.Ref{f.spec.Brood.tender(parent)},
	})
	if err != nil && !errors.Is(err, grid.ErrConflict) {
		return fmt.Errorf("report to feed %s: %w", parent, err)
	}
	return nil
}

// cancelChildren cancels those that have not succeeded, and reports whether all have been cleaned up.
func (f *feed) cancelChildren(ctx context.Context) (settled bool, err error) {
	settled = true
	cancel := func(rows []grid.Row) error {
		for _, row := range rows {
			plan, err := decode[childPlan](row.Value)
			if err != nil {
				return err
			}
			child, err := f.cancel(ctx, string(plan.ID), true)
			if err != nil && !errors.Is(err, grid.ErrNotFound) && !errors.Is(err, grid.ErrState) {
				return fmt.Errorf("cancel feed %s: %w", plan.ID, err)
			}
			settled = settled && (err != nil || child.settled())
		}
		return nil
	}
	for brood := partsBrood; int(brood) < len(f.targets) && f.begets(); brood++ {
		for _, shelf := range []string{runningShelf, failedShelf} {
			if err := f.eachBatch(ctx, f.id.partition(), brood.shelf(f.id, shelf), cancel); err != nil {
				return false, err
			}
		}
	}
	return settled, nil
}

// rouseFamily wakes the feeds of a family that were parked before this process asked for it.
func (f *feed) rouseFamily(ctx context.Context) error {
	if !f.cfg.OnDemand {
		return nil
	}
	for member, err := range f.scan(ctx, openPrefix, "", "") {
		if err == nil && member.root() == f.root() {
			err = member.commit(ctx, grid.Change{Wake: append(member.distributionRefs(), member.id.job())})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// describeChildren totals the feed's broods, and is nil if it has none.
func (f *feed) describeChildren() *api.Children {
	tallies := []tally{f.cascade.PartsTally}
	for _, t := range f.targets {
		tallies = append(tallies, t.Children)
	}
	var sum api.Children
	for _, t := range tallies {
		t = t.in(f.control.Round)
		sum.Total, sum.Succeeded, sum.Failed = sum.Total+t.Total, sum.Succeeded+t.Succeeded, sum.Failed+t.Failed
	}
	return optional(sum)
}
