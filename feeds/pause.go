package feeds

import (
	"context"
	"errors"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

// Pause stops a pipeline's schedule until Resume, through new versions too. A feed that has begun goes on.
func (s *Service) Pause(ctx context.Context, name string) (api.Pipeline, error) {
	return s.setPaused(ctx, name, true)
}

// Resume starts a paused schedule at its next tick. Those that passed meanwhile are not made up for.
func (s *Service) Resume(ctx context.Context, name string) (api.Pipeline, error) {
	return s.setPaused(ctx, name, false)
}

func (s *Service) setPaused(ctx context.Context, name string, paused bool) (api.Pipeline, error) {
	err := untilAgreed(func() error {
		t, err := s.readTimetable(ctx, name)
		switch {
		case err != nil:
			return err
		case t.version.def == nil:
			return s.noPipeline(ctx, name)
		case t.schedule() == nil:
			return refuse(grid.ErrState, "pipeline %s has no schedule", name)
		case t.Paused == paused:
			return nil
		}
		t.Paused, t.Due, t.Resumes, t.NotBefore = paused, t.schedule().Next(s.cfg.Now()), 0, time.Time{}
		if !paused {
			t.ResumedAt = s.cfg.Now().UTC()
		}
		_, err = s.grid.Commit(ctx, t.home, arm(t.change(), name, !paused))
		return err
	})
	if err != nil {
		return api.Pipeline{}, err
	}
	return s.Pipeline(ctx, name)
}

// withSchedule adds to a pipeline's description what its definition declares, and where its schedule stands.
func (s *Service) withSchedule(ctx context.Context, p api.Pipeline) (api.Pipeline, error) {
	t, err := s.readTimetable(ctx, p.Name)
	if errors.Is(err, grid.ErrInvalid) { // a definition that this node cannot parse can still be looked at
		return p, nil
	}
	if err != nil || t.version.def == nil {
		return p, err
	}
	if describeDefinition(&p, t.version.def); t.schedule() == nil {
		return p, nil
	}
	p.Schedule = &api.Schedule{Cron: t.schedule().Cron, Timezone: t.schedule().Timezone, Paused: t.Paused, LastFeed: string(t.Last), Error: optional(t.Error)}
	if !t.Paused {
		p.Schedule.NextAt = optional(t.Due)
	}
	return p, nil
}
