package feeds

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// watermarkRecord is how far a pipeline has read with one set of params.
type watermarkRecord struct {
	// Epoch grows with each set and reset. A feed that began before one moves nothing.
	Epoch int `json:"epoch,omitzero"`
	// Field is the one that Mark and Seen are of: they mean nothing for another.
	Field     string        `json:"field,omitzero"`
	Mark      pipeline.Mark `json:"mark,omitzero"`
	Seen      seenSet       `json:"seen,omitzero"`
	Feed      feedID        `json:"feed,omitzero"`
	UpdatedAt time.Time     `json:"updated_at,omitzero"`
}

// watermark is that record where it is kept: in a home partition of its own, so that
// it outlasts a change of the pipeline's partition code.
type watermark struct {
	watermarkRecord
	grid   *grid.Grid
	home   int
	prefix string
	same   grid.Check
}

func (w *watermark) seenPrefix(of feedID) string { return w.prefix + "seen/" + string(of) + "/" }
func (w *watermark) filesPrefix(epoch int) string {
	return w.prefix + "files/" + strconv.Itoa(epoch) + "/"
}

// locateWatermark returns a watermark that has not been read.
func (f *feed) locateWatermark(ctx context.Context) (w *watermark, err error) {
	w = &watermark{grid: f.grid, prefix: "marks/" + f.spec.Pipeline + "/" + digest(string(f.spec.Params)) + "/"}
	w.home, err = f.grid.Place(ctx, w.prefix, "")
	return w, err
}

func (f *feed) readWatermark(ctx context.Context) (*watermark, error) {
	w, err := f.locateWatermark(ctx)
	if err != nil {
		return nil, err
	}
	w.same.Key = w.prefix + "watermark"
	view, err := f.grid.Read(ctx, w.home, grid.Query{Keys: []string{w.same.Key}})
	if err != nil {
		return nil, fmt.Errorf("read the watermark: %w", err)
	}
	w.same.Value = view.Values[0]
	w.watermarkRecord, err = decode[watermarkRecord](w.same.Value)
	if field := f.def.Incremental.Field; w.Field != field {
		w.Field, w.Mark = field, pipeline.Mark{}
	}
	return w, err
}

// replace stores next unless the record has changed, and drops what only the old one needs.
func (w *watermark) replace(ctx context.Context, next watermarkRecord) error {
	next.UpdatedAt = w.grid.Now().UTC()
	ops := []grid.KeyOp{put(w.same.Key, next)}
	if w.Seen.Of != "" && w.Seen.Of != next.Seen.Of {
		ops = append(ops, grid.Purge(w.seenPrefix(w.Seen.Of)))
	}
	if w.Epoch != next.Epoch {
		ops = append(ops, grid.Purge(w.filesPrefix(w.Epoch)))
	}
	if _, err := w.grid.Commit(ctx, w.home, grid.Change{If: []grid.Check{w.same}, Ops: ops}); err != nil {
		return fmt.Errorf("store the watermark: %w", err)
	}
	w.watermarkRecord = next
	return nil
}

func (w *watermark) write(ctx context.Context, ops []grid.KeyOp) error {
	_, err := w.grid.Commit(ctx, w.home, grid.Change{Ops: ops})
	return err
}

// Watermark returns how far an incremental pipeline has read with these params.
func (s *Service) Watermark(ctx context.Context, name string, params api.Params) (api.Watermark, error) {
	return s.withWatermark(ctx, name, params, func(*feed, *watermark) error { return nil })
}

// SetWatermark moves a watermark, backwards too. What lies past it is then delivered again.
func (s *Service) SetWatermark(ctx context.Context, name string, params api.Params, value string) (api.Watermark, error) {
	return s.withWatermark(ctx, name, params, func(f *feed, w *watermark) error {
		if f.def.Incremental.ByFile() {
			return refuse(grid.ErrInvalid, "pipeline %s remembers files, so it has no value to set; a reset makes it read them all again", name)
		}
		mark, err := f.def.Incremental.ParseMark(value)
		if err != nil {
			return refuse(grid.ErrInvalid, "value: %w", err)
		}
		return w.replace(ctx, watermarkRecord{Epoch: w.Epoch + 1, Field: w.Field, Mark: mark})
	})
}

// ResetWatermark makes the next feed start as the first one did.
func (s *Service) ResetWatermark(ctx context.Context, name string, params api.Params) (api.Watermark, error) {
	return s.withWatermark(ctx, name, params, func(_ *feed, w *watermark) error {
		return w.replace(ctx, watermarkRecord{Epoch: w.Epoch + 1, Field: w.Field})
	})
}

func (s *Service) withWatermark(ctx context.Context, name string, params api.Params, act func(*feed, *watermark) error) (api.Watermark, error) {
	f, err := s.composeRequest(ctx, api.FeedRequest{Pipeline: name, Params: params})
	if err != nil {
		return api.Watermark{}, err
	}
	if f.def.Incremental == nil {
		return api.Watermark{}, refuse(grid.ErrState, "pipeline %s is not incremental, so it has no watermark", name)
	}
	var w *watermark
	err = untilAgreed(func() (err error) {
		if w, err = f.readWatermark(ctx); err != nil {
			return err
		}
		return act(f, w)
	})
	if err != nil {
		return api.Watermark{}, err
	}
	out := api.Watermark{
		Pipeline: name, Field: w.Field, Value: optional(f.def.Incremental.Render(w.Mark).String()),
		Feed: string(w.Feed), UpdatedAt: optional(w.UpdatedAt),
	}
	out.Params, err = f.params()
	return out, err
}
