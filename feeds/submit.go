package feeds

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/telemetry"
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
	f, err := s.composeRequest(ctx, req)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(version{def: f.def}.checkNotPushed(), f.planBackfill(req)); err != nil {
		return nil, err
	}
	return f, f.place(ctx, idempotencyKey)
}

// place checks a composed feed, and gives it an id.
func (f *feed) place(ctx context.Context, idempotencyKey string) error {
	if err := f.checkRunnable(ctx); err != nil {
		return err
	}
	if idempotencyKey != "" {
		// A key is looked up in one partition, so its scope must not be wider than a code.
		f.spec.OnceKey = onceKey(string(encode([]string{f.spec.Pipeline, f.spec.Code, idempotencyKey})))
	}
	partition, err := f.grid.Place(ctx, f.spec.Code, f.spec.OnceKey)
	if err != nil {
		return fmt.Errorf("place the feed: %w", err)
	}
	return f.assign(newFeedID(f.grid.Now(), partition))
}

func (f *feed) assign(id feedID) error {
	f.id, f.spec.Locations = id, nil
	if err := f.bind(0); err != nil {
		return err
	}
	return f.locate()
}

// createAs stores a composed feed under an id that was chosen beforehand, unless that has been done.
func (f *feed) createAs(ctx context.Context, id feedID) error {
	if err := f.assign(id); err != nil {
		return err
	}
	c := f.creation(ctx)
	c.If = append(c.If, grid.Check{Key: id.specKey()})
	if err := f.commit(ctx, c); err != nil && !isConflict(err) {
		return fmt.Errorf("create a feed of %s: %w", f.spec.Pipeline, err)
	}
	return nil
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
	const most = 10_000 // as many keys as a definition may have
	if len(params) > most {
		return nil, fmt.Errorf("there are more than %d params", most)
	}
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
		if err := f.grid.Room(id.partition()); err != nil {
			return err
		}
		f.demand(id)
		return f.commit(ctx, f.creation(ctx))
	})
	if err != nil {
		return api.Feed{}, fmt.Errorf("submit a feed of %s: %w", f.spec.Pipeline, err)
	}
	if id != f.id {
		return f.Feed(ctx, string(id), 0)
	}
	f.job = &grid.Status{State: grid.Queued}
	f.targets, f.distributions = make([]targetRecord, len(f.spec.Targets)), make([]*grid.Status, len(f.spec.Targets))
	return f.describe()
}

// creation is the change that brings the feed and its job into being.
func (f *feed) creation(ctx context.Context) grid.Change {
	f.spec.Trace = telemetry.OriginOf(ctx)
	name := []byte(f.spec.Pipeline)
	f.control.Round, f.control.MaxRequests = 1, cmp.Or(f.control.MaxRequests, f.def.Limits.MaxRequests)
	f.cascade.Outputs = make([]output, len(f.spec.Targets))
	if f.spec.Part == 0 {
		f.spec.OnSuccess, f.spec.OnFailure = len(f.def.OnSuccess), len(f.def.OnFailure)
	}
	notify := f.id.distribution(0)
	if f.watched() {
		notify = f.id.endingJob()
	}
	c := grid.Change{
		Ops: []grid.KeyOp{
			put(f.id.specKey(), f.spec),
			grid.Put(f.id.definitionKey(), f.text),
			put(f.id.controlKey(), f.control),
			put(f.id.cascadeKey(), f.cascade),
			grid.Put(allPrefix+f.id.inverted(), name),
			grid.Put(openPrefix+f.id.inverted(), name),
			grid.Put(ofPipelinePrefix(f.spec.Pipeline)+f.id.inverted(), name),
		},
		Enqueue: []grid.Job{{
			Kind:        kindFeed,
			Key:         f.id.job().Key,
			Code:        f.spec.Code,
			Payload:     encode(payload{Feed: f.id, Pipeline: f.spec.Pipeline, Part: f.spec.Part}),
			Trace:       f.spec.Trace,
			MaxAttempts: f.def.Limits.MaxAttempts,
			Notify:      notify.Key,
		}},
	}
	c.Ops = slices.Concat(c.Ops, f.joinCode(), f.firstOps)
	f.watch(&c)
	if f.spec.OnceKey != "" {
		c.If = []grid.Check{{Key: f.spec.OnceKey}}
		c.Ops = append(c.Ops, grid.Put(f.spec.OnceKey, []byte(f.id)))
	}
	return c
}
