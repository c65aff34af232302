package feeds

import (
	"context"
	"errors"
	"slices"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// OnDemand reports whether this node runs only the feeds that it is asked for.
func (s *Service) OnDemand() bool { return s.cfg.OnDemand }

// PauseRestored runs before a restored cluster starts any job. A restore takes watermarks
// back, so it names the pipelines whose next feed may deliver records a second time, and
// pauses the schedules that lead to one of them, or all. paused has those that were running.
func (s *Service) PauseRestored(ctx context.Context, all bool) (repeating, paused []string, err error) {
	var scheduled []string
	parents := map[string][]string{}
	for after, more := "", true; more; more = after != "" {
		pipelines, next, err := s.Pipelines(ctx, after, 0)
		if err != nil {
			return nil, nil, err
		}
		for _, p := range pipelines {
			v, err := s.newest(ctx, p.Name)
			if errors.Is(err, grid.ErrInvalid) {
				continue // It cannot run here.
			} else if err != nil {
				return nil, nil, err
			}
			if v.def.Incremental != nil && slices.ContainsFunc(v.def.Targets, takesRepeats) {
				repeating = append(repeating, p.Name)
			}
			for _, child := range Children(v.def) {
				parents[child] = append(parents[child], p.Name)
			}
			if p.Schedule != nil && !p.Schedule.Paused {
				scheduled = append(scheduled, p.Name)
			}
		}
		after = next
	}
	unsafe := withAncestors(repeating, parents)
	for _, name := range scheduled {
		if !all && !unsafe[name] {
			continue
		}
		if _, err := s.Pause(ctx, name); err != nil {
			return nil, nil, err
		}
		paused = append(paused, name)
	}
	return repeating, paused, nil
}

func takesRepeats(t pipeline.TargetDefinition) bool {
	rewindable, ok := t.Target.(pipeline.Rewindable)
	return !ok || !rewindable.Rewinds()
}

func withAncestors(names []string, parents map[string][]string) map[string]bool {
	found := map[string]bool{}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !found[name] {
			found[name] = true
			queue = append(queue, parents[name]...)
		}
	}
	return found
}
