package feeds

import (
	"context"
	"errors"
	"fmt"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

func describeDefinition(p *api.Pipeline, def *pipeline.Definition) {
	p.Description, p.Source = def.Description, def.SourceKind
	for _, declared := range def.Params {
		param := api.Param{Name: declared.Name, Type: declared.Type, Required: declared.Required, Description: declared.Description}
		if !declared.Default.IsNull() {
			param.Default = declared.Default.AppendJSON(nil)
		}
		p.Params = append(p.Params, param)
	}
}

// AddRuns adds a pipeline's last runs to its description, and the watermark of the
// newest one's params. With a count of 0 it adds nothing.
func (s *Service) AddRuns(ctx context.Context, p *api.Pipeline, count int) (err error) {
	if count == 0 {
		return nil
	}
	if p.Runs, err = s.lastRuns(ctx, p.Name, count); err != nil {
		return fmt.Errorf("read the last runs of %s: %w", p.Name, err)
	}
	var params api.Params
	if len(p.Runs) > 0 {
		params = p.Runs[0].Params
	}
	switch mark, err := s.Watermark(ctx, p.Name, params); {
	case err == nil:
		p.Watermark = &mark
	case errors.Is(err, grid.ErrState), errors.Is(err, grid.ErrInvalid), errors.Is(err, grid.ErrNotFound):
		// It is not incremental, these params do not fit it, or it has just been deleted.
	default:
		return err
	}
	return nil
}

// lastRuns leaves out parts and replays, whose success says nothing of the run that they belong to.
func (s *Service) lastRuns(ctx context.Context, name string, count int) ([]api.Feed, error) {
	runs := []api.Feed{}
	// The first scan is usually the only one, so it loads no more than is wanted.
	for r := (grid.Range{Prefix: ofPipelinePrefix(name), Limit: count}); ; r.Limit = feedsPerScan {
		feeds, found, err := s.scanOnce(ctx, r, "")
		if err != nil {
			return nil, err
		}
		for _, f := range feeds {
			if f == nil || f.spec.Part > 0 || f.spec.Replay != nil {
				continue
			}
			run, err := f.report(ctx)
			if runs = append(runs, run); err != nil || len(runs) == count {
				return runs, err
			}
		}
		if !found.More {
			return runs, nil
		}
		r.After = found.Rows[len(found.Rows)-1].Key
	}
}
