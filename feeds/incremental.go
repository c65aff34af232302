package feeds

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

// windowRecord is what an incremental feed reads, fixed before its first page.
type windowRecord struct {
	From  pipeline.Mark `json:"from,omitzero"`
	Until pipeline.Mark `json:"until,omitzero"`
	// Backfill says that a user chose the bounds. Such a feed ignores the watermark.
	Backfill bool `json:"backfill,omitzero"`

	// These are the watermark's, as the feed found it.
	Epoch int           `json:"epoch,omitzero"`
	Mark  pipeline.Mark `json:"mark,omitzero"`
	Seen  seenSet       `json:"seen,omitzero"`

	Began   time.Time     `json:"began,omitzero"`
	Horizon pipeline.Mark `json:"horizon,omitzero"`
}

// reached is the watermark after a feed that has read everything.
func (f *feed) reached() pipeline.Mark {
	w := f.cascade.Window
	return w.Mark.Later(f.def.Incremental.Bounded(f.cascade.Highest, w.Began, f.cascade.HighestAt.Sub(w.Began), w.Horizon))
}

// noteHighest takes in a mark that had been read by the given time.
func (c *cascadeRecord) noteHighest(m pipeline.Mark, at time.Time) {
	if m.Compare(c.Highest) > 0 {
		c.Highest, c.HighestAt = m, at
	}
}

// planBackfill gives a draft the window that its request asks for, if any.
func (f *feed) planBackfill(req api.FeedRequest) (err error) {
	inc := f.def.Incremental
	if req.From == "" && req.To == "" {
		return nil
	}
	if inc == nil || inc.ByFile() {
		return refuse(grid.ErrInvalid, "a backfill needs a pipeline with an incremental field, and %s has none", f.spec.Pipeline)
	}
	w := &windowRecord{From: inc.Start(pipeline.Mark{}), Backfill: true}
	if req.From != "" {
		if w.From, err = inc.ParseMark(req.From); err != nil {
			return refuse(grid.ErrInvalid, "from: %w", err)
		}
	}
	if req.To != "" {
		if w.Until, err = inc.ParseMark(req.To); err != nil {
			return refuse(grid.ErrInvalid, "to: %w", err)
		}
		if w.Until.Compare(w.From) <= 0 {
			return refuse(grid.ErrInvalid, "a backfill from %s to %s is empty: it stops before its end", w.From, w.Until)
		}
	}
	f.cascade.Window = w
	return nil
}

// openWindow reads the watermark. The feed holds its code by now, so the feed before it has ended.
func (f *feed) openWindow(ctx context.Context, a *grid.Attempt) error {
	inc := f.def.Incremental
	w, err := f.readWatermark(ctx)
	if err != nil {
		return err
	}
	window := &windowRecord{From: inc.Start(w.Mark), Epoch: w.Epoch, Mark: w.Mark, Seen: w.Seen, Began: f.grid.Now().UTC()}
	if source, ok := f.source().(pipeline.Horizon); ok && !inc.ByFile() {
		env := f.env
		env.Watermark = inc.Render(window.From)
		horizon, err := source.Horizon(ctx, env)
		if err != nil {
			return fmt.Errorf("find the highest %s: %w", inc.Field, err)
		}
		window.Horizon, _ = inc.MarkOf(horizon) // a value that is no mark becomes a violation when it is read
	}
	f.cascade.Window = window
	return a.Commit(ctx, grid.Change{Ops: []grid.KeyOp{put(f.id.cascadeKey(), f.cascade)}})
}

// showWindow fills in ${watermark} and ${until}.
func (f *feed) showWindow() {
	if w := f.cascade.Window; w != nil && f.def != nil && f.incremental() {
		f.env.Watermark, f.env.Until = f.def.Incremental.Render(w.From), f.def.Incremental.Render(w.Until)
	}
}

func (f *feed) backfills() bool { return f.cascade.Window != nil && f.cascade.Window.Backfill }

// tracks reports whether what the feed reads moves a watermark.
func (f *feed) tracks() bool { return f.cascade.Window != nil && !f.cascade.Window.Backfill }

// recall lets the source and the gate ask what earlier feeds have read. ctx bounds those questions.
func (f *feed) recall(ctx context.Context, env *pipeline.Env) (*pipeline.Window, error) {
	window := f.cascade.Window
	if window == nil {
		return nil, nil
	}
	w, err := f.locateWatermark(ctx)
	if err != nil {
		return nil, err
	}
	if f.def.Incremental.ByFile() {
		env.Increment.Seen = func(ctx context.Context, file pipeline.FileVersion) (bool, error) {
			view, err := f.grid.Read(ctx, w.home, grid.Query{Keys: []string{w.filesPrefix(window.Epoch) + digest(file.Name)}})
			return err == nil && string(view.Values[0]) == digest(file.Version), err
		}
		return nil, nil
	}
	bounds := &pipeline.Window{From: window.From, Until: window.Until}
	if window.Seen.Buckets > 0 {
		reader := &seenReader{watermark: w, set: window.Seen}
		bounds.Known = func(sightings []pipeline.Sighting) ([]bool, error) { return reader.known(ctx, sightings) }
	}
	return bounds, nil
}

// moveWatermark is the last step before success, when every target has all the records. It may be repeated.
func (f *feed) moveWatermark(ctx context.Context) error {
	if !f.tracks() || f.spec.Part > 0 {
		return nil
	}
	window := f.cascade.Window
	return untilAgreed(func() error {
		w, err := f.readWatermark(ctx)
		if err != nil || w.Feed == f.id {
			return err
		}
		next := w.watermarkRecord
		next.Feed, next.Mark = f.id, f.reached()
		switch {
		case w.Epoch != window.Epoch, next.Mark.Compare(w.Mark) < 0:
			return w.write(ctx, []grid.KeyOp{grid.Purge(w.seenPrefix(f.id))})
		case f.def.Incremental.ByFile():
			err = f.rememberFiles(ctx, w)
		case f.cascade.Fresh > 0:
			next.Seen, err = f.buildSeen(ctx, w, f.def.Incremental.Start(next.Mark).Rank())
		case next.Mark.Compare(w.Mark) == 0:
			return nil
		}
		if err != nil {
			return fmt.Errorf("note what the feed has read: %w", err)
		}
		return w.replace(ctx, next)
	})
}

// dropSeen removes what a cancelled feed had stored of a watermark that it never moved.
func (f *feed) dropSeen(ctx context.Context) error {
	if !f.tracks() || !f.finished() {
		return nil
	}
	w, err := f.readWatermark(ctx)
	if err != nil || w.Seen.Of == f.id {
		return err
	}
	return w.write(ctx, []grid.KeyOp{grid.Purge(w.seenPrefix(f.id))})
}

// fileNote is a file that a page has read to its end, as digests: a name need not be UTF-8.
type fileNote struct{ Name, Version string }

func noteFiles(files []pipeline.FileVersion) (notes []fileNote) {
	for _, file := range files {
		notes = append(notes, fileNote{digest(file.Name), digest(file.Version)})
	}
	return notes
}

func (f *feed) rememberFiles(ctx context.Context, w *watermark) error {
	return f.eachSighted(ctx, func(pack []byte) error {
		notes, err := decode[[]fileNote](pack)
		var ops []grid.KeyOp
		for _, note := range notes {
			ops = append(ops, grid.Put(w.filesPrefix(w.Epoch)+note.Name, []byte(note.Version)))
		}
		if err != nil {
			return err
		}
		return w.write(ctx, ops)
	})
}

// eachSighted visits what the feed, or each of its parts, has noted of its reading.
func (f *feed) eachSighted(ctx context.Context, visit func(pack []byte) error) error {
	for _, id := range slices.Concat([]feedID{f.id}, f.cascade.Parts) {
		err := f.eachBatch(ctx, id.partition(), id.sightedPrefix(), func(rows []grid.Row) error {
			for _, row := range rows {
				if err := visit(row.Value); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// markWarnings names an incremental field that no record of a first feed had.
func (f *feed) markWarnings() []string {
	if !f.tracks() || f.spec.Part > 0 || f.def.Incremental.ByFile() || f.cascade.Fresh == 0 || !f.reached().IsZero() {
		return nil
	}
	return []string{fmt.Sprintf("no record had a value for %q, which incremental follows; check its spelling", f.def.Incremental.Field)}
}
