package feeds

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// Submit starts a feed of the pipeline's newest version. A request repeated with
// the same idempotency key returns the first feed, for as long as that is kept.
func (s *Service) Submit(ctx context.Context, req api.FeedRequest, idempotencyKey string) (api.Feed, error) {
	f, err := s.draft(ctx, req, idempotencyKey)
	if err != nil {
		return api.Feed{}, err
	}
	return f.submit(ctx)
}

// draft checks a request and makes a feed of it that is not yet stored.
func (s *Service) draft(ctx context.Context, req api.FeedRequest, idempotencyKey string) (*feed, error) {
	_, newest, err := s.findPipeline(ctx, req.Pipeline)
	if err != nil {
		return nil, err
	}
	def, err := s.definitions.parse(req.Pipeline, newest.Text, s.cfg.Connectors)
	if err != nil {
		return nil, invalid(err)
	}
	given, err := paramValues(req.Params)
	if err != nil {
		return nil, invalid(err)
	}
	params, err := def.BindParams(given)
	if err != nil {
		return nil, invalid(err)
	}
	spec := specRecord{Pipeline: def.Name, Version: newest.Version, Params: encode(params)}
	if spec.Code, err = def.PartitionCode(params, req.PartitionCode); err != nil {
		return nil, invalid(err)
	}
	for _, t := range def.Targets {
		spec.Targets = append(spec.Targets, t.Kind)
	}
	if idempotencyKey != "" {
		// A key is looked up in one partition, so its scope must not be wider than a code.
		spec.OnceKey = onceKey(string(encode([]string{def.Name, spec.Code, idempotencyKey})))
	}
	partition, err := s.grid.Place(ctx, spec.Code, spec.OnceKey)
	if err != nil {
		return nil, fmt.Errorf("place the feed: %w", err)
	}
	spec.CreatedAt = time.Now().UTC()
	f := &feed{Service: s, id: newFeedID(spec.CreatedAt, partition), spec: spec, text: newest.Text}
	if err := f.bind(0); err != nil {
		return nil, err
	}
	return f, f.locate()
}

// locator is a target that can say where a feed's records go. The text is stored
// and shown, so it must hold no secret.
type locator interface{ Location(pipeline.Env) string }

func (f *feed) locate() error {
	for i, t := range f.def.Targets {
		var location string
		if located, ok := t.Target.(locator); ok {
			location = located.Location(f.env)
		}
		if other := slices.Index(f.spec.Locations, location); other >= 0 && location != "" {
			return refuse(grid.ErrInvalid, "targets %d and %d both write to %s, so one would overwrite the other", other+1, i+1, location)
		}
		f.spec.Locations = append(f.spec.Locations, location)
	}
	return nil
}

// paramValues takes a string as untyped text, which is all that a command line has.
func paramValues(params map[string]any) (map[string]record.Value, error) {
	values := make(map[string]record.Value, len(params))
	for name, param := range params {
		var value record.Value
		data, err := json.Marshal(param)
		if err == nil {
			err = json.Unmarshal(data, &value)
		}
		if err != nil {
			return nil, fmt.Errorf("param %s: %w", name, err)
		}
		if value.IsString() {
			value = record.Text(value.Str())
		}
		values[name] = value
	}
	return values, nil
}

func (f *feed) submit(ctx context.Context) (api.Feed, error) {
	id := f.id
	err := untilAgreed(func() error {
		if f.spec.OnceKey != "" {
			view, err := f.grid.Read(ctx, id.partition(), grid.Query{Keys: []string{f.spec.OnceKey}})
			if err != nil {
				return err
			}
			if first := view.Values[0]; first != nil {
				id = feedID(first)
				return nil
			}
		}
		f.demand(id)
		return f.commit(ctx, f.creation())
	})
	if err != nil {
		return api.Feed{}, fmt.Errorf("submit a feed of %s: %w", f.spec.Pipeline, err)
	}
	return f.Feed(ctx, string(id), 0)
}

// creation is the change that brings the feed and its job into being.
func (f *feed) creation() grid.Change {
	name := []byte(f.spec.Pipeline)
	c := grid.Change{
		Ops: []grid.KeyOp{
			put(f.id.specKey(), f.spec),
			grid.Put(f.id.definitionKey(), f.text),
			put(f.id.controlKey(), controlRecord{Round: 1, MaxRequests: f.def.Limits.MaxRequests}),
			put(f.id.cascadeKey(), cascadeRecord{Outputs: make([]output, len(f.spec.Targets))}),
			grid.Put(allPrefix+f.id.inverted(), name),
			grid.Put(openPrefix+f.id.inverted(), name),
			grid.Put(ofPipelinePrefix(f.spec.Pipeline)+f.id.inverted(), name),
		},
		Enqueue: []grid.Job{{
			Kind:        kindFeed,
			Key:         f.id.job().Key,
			Code:        f.spec.Code,
			Payload:     encode(payload{Feed: f.id}),
			MaxAttempts: f.def.Limits.MaxAttempts,
			Notify:      f.id.distribution(0).Key,
		}},
	}
	c.Ops = append(c.Ops, f.joinCode()...)
	if f.spec.OnceKey != "" {
		c.If = []grid.Check{{Key: f.spec.OnceKey}}
		c.Ops = append(c.Ops, grid.Put(f.spec.OnceKey, []byte(f.id)))
	}
	return c
}
