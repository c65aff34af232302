package feeds

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// version is a stored pipeline with its text parsed.
type version struct {
	pipelineRecord
	def *pipeline.Definition
}

func (s *Service) newest(ctx context.Context, name string) (v version, err error) {
	if _, v.pipelineRecord, err = s.findPipeline(ctx, name); err != nil {
		return v, err
	}
	if v.def, err = s.definitions.parse(name, v.Text, s.cfg.Connectors); err != nil {
		return v, invalid(err)
	}
	return v, nil
}

func (v version) checkNotPushed() error {
	if v.def.SourceKind != pipeline.PushSource {
		return nil
	}
	return refuse(grid.ErrInvalid, "pipeline %s has a push source: its feeds start when records are sent to POST /v1/pipelines/%[1]s/records", v.def.Name)
}

// compose makes a feed that has no id yet. It does no I/O.
func (s *Service) compose(v version, given map[string]record.Value, requestedCode string) (*feed, error) {
	params, err := v.def.BindParams(given)
	if err != nil {
		return nil, invalid(err)
	}
	spec := specRecord{Pipeline: v.def.Name, Version: v.Version, Params: encode(params), CreatedAt: s.grid.Now().UTC()}
	if spec.Code, err = v.def.PartitionCode(params, requestedCode); err != nil {
		return nil, invalid(err)
	}
	for _, t := range v.def.Targets {
		spec.Targets = append(spec.Targets, t.Kind)
	}
	f := &feed{Service: s, spec: spec, text: v.Text}
	return f, f.bind(0)
}

func (s *Service) composeRequest(ctx context.Context, req api.FeedRequest) (*feed, error) {
	v, err := s.newest(ctx, req.Pipeline)
	if err != nil {
		return nil, err
	}
	given, err := paramValues(req.Params)
	if err != nil {
		return nil, invalid(err)
	}
	return s.compose(v, given, req.PartitionCode)
}

func (s *Service) composeStored(v version, params json.RawMessage) (*feed, error) {
	given, err := decode[map[string]record.Value](params)
	if err != nil {
		return nil, err
	}
	return s.compose(v, given, "")
}

// checkRunnable refuses a feed for what its definition alone does not show: the pipelines that it starts, and the nodes.
func (f *feed) checkRunnable(ctx context.Context) error {
	family, local := []*pipeline.Definition{f.def}, false
	for i := 0; i < len(family); i++ {
		local = local || family[i].UsesLocalFiles()
		for _, t := range family[i].Targets {
			target, ok := t.Target.(*feedTarget)
			if !ok {
				continue
			}
			child, err := f.childVersion(ctx, target)
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(family, func(d *pipeline.Definition) bool { return d.Name == child.def.Name }) {
				family = append(family, child.def)
			}
		}
	}
	if !local || f.cfg.CheckFilesRoot == nil {
		return nil
	}
	if err := f.cfg.CheckFilesRoot(ctx); err != nil {
		return refuse(grid.ErrInvalid, "pipeline %s uses a local path, and %w", f.spec.Pipeline, err)
	}
	return nil
}
