package feeds

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

const feedTargetKind = "feed"

// FeedTarget declares the target that starts a feed of another pipeline for each record.
var FeedTarget = pipeline.DeclareTarget(feedTargetKind, "Starts a child feed for each record, and succeeds when they all have.",
	func(t *feedTarget, _ pipeline.At) (pipeline.Target, error) { return t, nil })

// feedTarget only encodes. Its deliveries change the grid, so the distribution makes them itself.
type feedTarget struct {
	Pipeline    string                             `key:"pipeline" required:"true" doc:"The name of the stored pipeline to run."`
	Params      pipeline.Map[*pipeline.Expression] `key:"params" vars:"*" doc:"The child's params, each an expression over the record."`
	MaxParallel int                                `key:"max_parallel" default:"16" min:"1" max:"1000" doc:"How many children run at once."`
}

func (*feedTarget) Encode(dst []byte, b *record.Block) ([]byte, []pipeline.Refusal) {
	return b.Encode(dst), nil
}

func (*feedTarget) Write(context.Context, pipeline.Env, pipeline.Delivery, pipeline.State) (pipeline.State, []pipeline.Violation, error) {
	return nil, nil, pipeline.Permanentf("only a feed can start child feeds")
}

func (*feedTarget) Seal(context.Context, pipeline.Env, pipeline.State) (pipeline.State, error) {
	return nil, nil
}

func (*feedTarget) Finish(context.Context, pipeline.Env, pipeline.State) error { return nil }
func (*feedTarget) Abort(context.Context, pipeline.Env, pipeline.State) error  { return nil }

// Children names the pipelines that a definition's feed targets and hooks start.
func Children(def *pipeline.Definition) (names []string) {
	for _, t := range slices.Concat(def.Targets, def.OnSuccess, def.OnFailure) {
		if target, ok := t.Target.(*feedTarget); ok {
			names = append(names, target.Pipeline)
		}
	}
	return names
}

// paramsFor evaluates the params of the feed for a record.
func (t *feedTarget) paramsFor(env pipeline.Env, r record.Record) (map[string]record.Value, error) {
	given := map[string]record.Value{}
	for _, param := range t.Params {
		fields, missing := map[string]record.Value{}, ""
		for _, name := range param.Value.Variables() {
			if fields[name] = r.Get(name); fields[name].Kind() == record.KindAbsent {
				missing = name
			}
		}
		value, err := param.Value.Eval(env, fields)
		if err == nil && value.IsNull() && missing != "" {
			err = fmt.Errorf("the record has no %s%s", missing, pipeline.Suggest(missing, r.Schema.Names()))
		}
		if err != nil {
			return nil, fmt.Errorf("param %s: %w", param.Key, err)
		}
		given[param.Key] = value
	}
	return given, nil
}

// childVersion returns the pipeline that a feed target starts, if that can run as its child.
func (s *Service) childVersion(ctx context.Context, t *feedTarget) (version, error) {
	v, err := s.newest(ctx, t.Pipeline)
	if errors.Is(err, grid.ErrNotFound) {
		return v, refuse(grid.ErrInvalid, "the feed target names the pipeline %q, which has not been applied", t.Pipeline)
	} else if err != nil {
		return v, err
	}
	var given, declared []string
	for _, param := range t.Params {
		given = append(given, param.Key)
	}
	for _, param := range v.def.Params {
		if declared = append(declared, param.Name); param.Required && !slices.Contains(given, param.Name) {
			return v, refuse(grid.ErrInvalid, "the feed target must give the param %s, which pipeline %s requires", param.Name, t.Pipeline)
		}
	}
	for _, name := range given {
		if !slices.Contains(declared, name) {
			return v, refuse(grid.ErrInvalid, "the feed target gives the param %q, which pipeline %s does not have%s", name, t.Pipeline, pipeline.Suggest(name, declared))
		}
	}
	if err := v.def.CheckPartial("a child feed carries only a part of the data", given); err != nil {
		return v, invalid(err)
	}
	return v, v.checkNotPushed()
}

func (d *distribution) children() tally { return d.targets[d.index].Children.in(d.control.Round) }

func (d *distribution) tendChildren(ctx context.Context) (moved bool, err error) {
	target := d.target.(*feedTarget)
	b := brood{
		feed: d.feed, attempt: d.attempt, name: broodID(d.index), pipeline: target.Pipeline, parallel: target.MaxParallel, tally: d.children(),
		save: func(children tally) grid.KeyOp {
			t := d.targets[d.index]
			t.Children, t.Outage = children, outage{}
			return put(d.id.targetKey(d.index), t)
		},
		compose: func(ctx context.Context, plan childPlan) (*feed, error) {
			v, err := d.childVersion(ctx, target)
			if err != nil {
				return nil, err
			}
			return d.composeStored(v, plan.Params)
		},
	}
	if moved, err = b.step(ctx); err != nil {
		return false, targetError{err}
	}
	return moved, nil
}

// planChildren is a feed target's Write. It returns the operations that shelve a plan for each record, and counts those in t.
func (d *distribution) planChildren(ctx context.Context, target *feedTarget, block pipeline.Encoded, t *targetRecord) (ops []grid.KeyOp, refused []pipeline.Violation, err error) {
	v, err := d.childVersion(ctx, target)
	if errors.Is(err, grid.ErrInvalid) {
		err = pipeline.Permanent(err)
	}
	var b record.Block
	if err = errors.Join(err, b.Decode(block.Data)); err != nil {
		return nil, nil, err
	}
	claims := map[string]string{}
	for _, r := range b.Records {
		child, why := d.conceive(target, v, r)
		if why == nil {
			if why, err = d.claim(ctx, child, claims); err != nil {
				return nil, nil, err
			}
		}
		if why != nil {
			refused = append(refused, pipeline.Violation{
				Rule: pipeline.RuleTarget, Message: why.Error(), Record: r.AppendJSON(nil),
				Position: pipeline.Position{File: b.File, Page: b.Page, Row: r.Row},
			})
			continue
		}
		t.Children.Total, t.Children.Waiting = t.Children.Total+1, t.Children.Waiting+1
		key := broodID(d.index).shelf(d.id, waitingShelf) + seqText(uint64(t.Children.Total))
		ops = append(ops, put(key, childPlan{Params: child.spec.Params, Code: child.spec.Code}))
	}
	for key, owner := range claims {
		ops = append(ops, grid.Put(key, []byte(owner)))
	}
	return ops, refused, nil
}

// conceive makes the child for a record, or says why there can be none.
func (d *distribution) conceive(target *feedTarget, v version, r record.Record) (*feed, error) {
	given, err := target.paramsFor(d.env, r)
	if err != nil {
		return nil, err
	}
	child, err := d.compose(v, given, "")
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(d.heldCodes(), child.spec.Code):
		return nil, fmt.Errorf("the child feed would have the partition code %q, which a feed that waits for it holds", child.spec.Code)
	case d.spec.Depth >= maxDepth:
		return nil, fmt.Errorf("feeds may start feeds %d levels deep at most", maxDepth)
	}
	return child, child.locate()
}

// claim keeps children with different params from replacing one file, as they would if its path named only some of the params.
func (d *distribution) claim(ctx context.Context, child *feed, claims map[string]string) (clash, err error) {
	for i, location := range child.spec.Locations {
		replacer, ok := child.def.Targets[i].Target.(pipeline.Replacer)
		if !ok || location == "" || replacer.Replaces(func(reference string) bool { return reference == "feed.id" }) == "" {
			continue
		}
		key, params := d.id.prefix()+"claim/"+digest(location), string(child.spec.Params)
		if claims[key] == "" {
			view, err := d.grid.Read(ctx, d.id.partition(), grid.Query{Keys: []string{key}})
			if err != nil {
				return nil, err
			}
			if claims[key] = string(view.Values[0]); claims[key] == "" {
				claims[key] = params
			}
		}
		if claims[key] != params {
			return fmt.Errorf("the child feed would replace %s, which the one with the params %s writes", location, claims[key]), nil
		}
	}
	return nil, nil
}
