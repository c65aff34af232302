package feeds

import (
	"context"
	"fmt"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// source is what the feed reads: the definition's own, unless the records are in the grid.
func (f *feed) source() pipeline.Source {
	if f.spec.Body != nil {
		return &pushedSource{grid: f.grid, id: f.id, body: *f.spec.Body}
	}
	return f.def.Source
}

func (f *feed) incremental() bool { return f.def.Incremental != nil }

// splits reports whether the feed leaves the reading to parts.
func (f *feed) splits() bool {
	splitter, ok := f.source().(pipeline.Splitter)
	return ok && splitter.Splits() && f.spec.Part == 0
}

// advance takes the feed further through its source. It reports whether only other feeds can now.
func (f *feed) advance(ctx context.Context, a *grid.Attempt) (waits bool, err error) {
	switch {
	case f.incremental() && f.cascade.Window == nil:
		return false, f.openWindow(ctx, a)
	case f.splits():
		return f.tendParts(ctx, a)
	}
	return false, f.readPages(ctx, a)
}

// The bounds of one read of a feed's keys.
const (
	keysPerBatch  = 1024
	bytesPerBatch = 2 << 20
)

// eachBatch visits the keys with a prefix in one partition, in order.
func (s *Service) eachBatch(ctx context.Context, partition int, prefix string, visit func([]grid.Row) error) error {
	r := grid.Range{Prefix: prefix, Limit: keysPerBatch, MaxBytes: bytesPerBatch}
	for {
		view, err := s.grid.Read(ctx, partition, grid.Query{Ranges: []grid.Range{r}})
		if err != nil {
			return fmt.Errorf("read %s: %w", prefix, err)
		}
		found := view.Ranges[0]
		if len(found.Rows) == 0 {
			return nil
		}
		if err := visit(found.Rows); err != nil || !found.More {
			return err
		}
		r.After = found.Rows[len(found.Rows)-1].Key
	}
}
