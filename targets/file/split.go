package file

import (
	"context"
	"encoding/json"
	"errors"
	"math"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// Join implements pipeline.Joiner. It seals one file that holds all parts in order or, where each
// part has sealed a file of its own, notes those for Finish.
func (t *target) Join(ctx context.Context, env pipeline.Env, parts []pipeline.State) (pipeline.State, error) {
	if t.path.Uses("part") {
		joined, err := json.Marshal(parts)
		if err != nil {
			return nil, err
		}
		return joined, t.checkPartsNotWiping(ctx, env, parts, joined)
	}
	return t.with(ctx, env, nil, func(o *output) (err error) {
		var bodies []formats.Body
		for i, s := range parts {
			part := output{store: o.store, name: o.name, prefix: partPrefix(o.prefix, record.Int(int64(i+1)))}
			if err := part.load(s); err != nil {
				return err
			}
			if o.Columns, err = o.Merge(o.Columns, part.Columns); err != nil {
				return err
			}
			o.Records, bodies = o.Records+part.Records, append(bodies, part.bodies(ctx)...)
		}
		if err := errors.Join(o.checkRoom(), t.checkNotWiping(ctx, env, o)); err != nil {
			return err
		}
		if err := o.join(ctx, bodies); err != nil {
			return err
		}
		return o.noteSealed(ctx)
	})
}

// partPrefix begins with the whole feed's, which can so remove the hidden files of all its parts.
func partPrefix(whole string, part record.Value) string {
	return whole + partMark + part.String() + "."
}

const partMark = "p"

// withEach runs a last step on the feed's file or, for a split feed with a file for each part, on each of those.
func (t *target) withEach(ctx context.Context, env pipeline.Env, s pipeline.State, step func(*output) error) error {
	if !t.path.Uses("part") || env.Replay || !env.Part.IsNull() {
		_, err := t.with(ctx, env, s, step)
		return err
	}
	var parts []pipeline.State
	if len(s) > 0 {
		if err := json.Unmarshal(s, &parts); err != nil {
			return pipeline.Permanent(errors.Join(errors.New("read the states of the parts"), err))
		}
	}
	env.Whole, env.Term = env.FeedID, math.MaxUint64 // the parts have ended, whatever their terms
	for i, part := range parts {
		env.Part = record.Int(int64(i + 1))
		if _, err := t.with(ctx, env, part, step); err != nil {
			return err
		}
	}
	return nil
}
