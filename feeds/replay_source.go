package feeds

import (
	"context"
	"fmt"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// replayPageBytes is a page of a replay, as stored.
const replayPageBytes = 256 << 10

// replaySource reads the copy of violations that a replay was given.
type replaySource struct {
	grid      *grid.Grid
	partition int
	prefix    string
	total     int64
}

// replayCursor is the last pack that was read, and how many records there were up to it.
type replayCursor struct {
	After string `json:"after"`
	Done  int64  `json:"done"`
}

func (f *feed) replaySource() replaySource {
	return replaySource{f.grid, f.id.partition(), f.spec.Replay.Of.replayPrefix(f.id), f.spec.Replay.Count}
}

func (replaySource) ReadAhead() bool { return true }

func (replaySource) Fingerprint(context.Context, pipeline.Env) (string, error) { return "", nil }

func (s replaySource) Open(_ context.Context, _ pipeline.Env, cursor pipeline.Cursor) (pipeline.Reader, error) {
	at, err := decode[replayCursor](cursor)
	return &replayReader{s, at}, pipeline.Permanent(err)
}

type replayReader struct {
	replaySource
	at replayCursor
}

func (*replayReader) Close() error { return nil }

// next returns the violations of the next few packs.
func (r *replayReader) next(ctx context.Context) (violations []storedViolation, more bool, err error) {
	const packsAtOnce = 8 // bounds a page however well its packs compress
	view, err := r.grid.Read(ctx, r.partition, grid.Query{
		Ranges: []grid.Range{{Prefix: r.prefix, After: r.at.After, Limit: packsAtOnce, MaxBytes: replayPageBytes}},
	})
	if err != nil {
		return nil, false, fmt.Errorf("read the violations to replay: %w", err)
	}
	for _, row := range view.Ranges[0].Rows {
		pack, err := unpackJSON[storedViolation](row.Value)
		if err != nil {
			return nil, false, pipeline.Permanent(err)
		}
		violations, r.at = append(violations, pack...), replayCursor{row.Key, r.at.Done + int64(len(pack))}
	}
	return violations, view.Ranges[0].More, nil
}

func (r *replayReader) Page(ctx context.Context, emit func(pipeline.Chunk) error) (pipeline.Page, error) {
	violations, more, err := r.next(ctx)
	for len(violations) > 0 && err == nil {
		n, first := 1, violations[0].Position
		for n < min(len(violations), replayPackSize) && violations[n].Position.File == first.File && violations[n].Position.Page == first.Page {
			n++
		}
		err, violations = emit(replayChunk(violations[:n])), violations[n:]
	}
	return pipeline.Page{Next: encode(r.at), More: more, Done: r.at.Done, Total: r.total}, err
}

// replayChunk makes a chunk of violations from one file and page. A malformed row stays
// so until it is corrected: its cells may be under the wrong names.
func replayChunk(violations []storedViolation) pipeline.Chunk {
	chunk := pipeline.Chunk{Routes: []pipeline.Route{}}
	for _, v := range violations {
		if chunk.Bytes += len(v.Record); !v.malformed() {
			chunk.Routes = append(chunk.Routes, pipeline.Route{Target: v.Target, Shaped: v.Shaped})
		}
	}
	chunk.Parse = func(b *record.Block) error {
		b.File, b.Page = violations[0].Position.File, violations[0].Position.Page
		for _, v := range violations {
			if v.malformed() {
				b.Reject(v.Position.Row, v.Message, v.Record)
			} else if !v.Restore(b) {
				return pipeline.Permanentf("violation %s holds no record", v.ID)
			}
		}
		return nil
	}
	return chunk
}

func (v *storedViolation) malformed() bool { return v.Rule == pipeline.RuleMalformed && !v.Corrected }
