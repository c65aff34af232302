package feeds

import "context"

// OnDemand reports whether this node runs only the feeds that it is asked for.
func (s *Service) OnDemand() bool { return s.cfg.OnDemand }

// PauseAll pauses every schedule that runs, and returns the names of their pipelines.
func (s *Service) PauseAll(ctx context.Context) (paused []string, err error) {
	for after := ""; ; {
		pipelines, next, err := s.Pipelines(ctx, after, 0)
		if err != nil {
			return nil, err
		}
		for _, p := range pipelines {
			if p.Schedule == nil || p.Schedule.Paused {
				continue
			}
			if _, err := s.Pause(ctx, p.Name); err != nil {
				return nil, err
			}
			paused = append(paused, p.Name)
		}
		if after = next; next == "" {
			return paused, nil
		}
	}
}
