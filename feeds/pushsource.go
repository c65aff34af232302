package feeds

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// The sizes in which a pushed body is read: those that suit a file.
const (
	pushChunkBytes = 128 << 10
	pushPageBytes  = 4 << 20
)

// PushSource declares the source whose records arrive by REST.
var PushSource = pipeline.DeclareSource(pipeline.PushSource, "Takes the records that are sent to POST /v1/pipelines/NAME/records.",
	func(*struct{}, pipeline.At) (pipeline.Source, error) { return &pushedSource{}, nil })

func (f *feed) pushed() bool { return f.def.SourceKind == pipeline.PushSource }

// pushedSource reads a feed's stored body. That of a definition has none.
type pushedSource struct {
	grid *grid.Grid
	id   feedID
	body bodyRecord
}

func (*pushedSource) ReadAhead() bool { return true }

func (*pushedSource) Fingerprint(context.Context, pipeline.Env) (string, error) { return "", nil }

func (s *pushedSource) Open(ctx context.Context, env pipeline.Env, cursor pipeline.Cursor) (pipeline.Reader, error) {
	if s.grid == nil {
		return nil, pipeline.Permanentf("a push source has no records until they are sent to POST /v1/pipelines/%s/records", env.Pipeline)
	}
	format, err := formats.Choose(s.body.Format, "")
	if err != nil {
		return nil, pipeline.Permanent(err)
	}
	at, err := decode[formats.Position](cursor)
	if err != nil {
		return nil, err
	}
	r := &bodyReader{pushedSource: s}
	r.ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, r.stop)()
	if r.records, err = format.Open(r, formats.Options{Fields: env.Fields}, at); err != nil {
		r.stop()
		return nil, r.classify(err)
	}
	return r, nil
}

// bodyReader is both the pipeline.Reader of a body and the formats.Input under that.
type bodyReader struct {
	*pushedSource
	records formats.Reader
	// ctx is for ReadAt, which takes none.
	ctx  context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	piece   []byte
	pieceAt int64
	outage  error // of the grid, which says nothing of the body
}

func (r *bodyReader) Size() int64 { return r.body.Bytes }

func (r *bodyReader) ReadAt(into []byte, offset int64) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for n < len(into) {
		at := offset + int64(n)
		if at >= r.body.Bytes {
			return n, io.EOF
		}
		if r.piece == nil || at/pieceBytes != r.pieceAt {
			r.pieceAt = at / pieceBytes
			view, err := r.grid.Read(r.ctx, r.id.partition(), grid.Query{Keys: []string{r.id.bodyPrefix() + seqText(uint64(r.pieceAt))}})
			if err != nil {
				r.piece, r.outage = nil, err
				return n, err
			}
			if r.piece, err = storedBlock(view.Values[0]).unpack(r.piece); err != nil {
				return n, err
			}
		}
		n += copy(into[n:], r.piece[at%pieceBytes:])
	}
	return n, nil
}

func (r *bodyReader) classify(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.outage != nil {
		return fmt.Errorf("read the pushed records: %w", r.outage)
	}
	return pipeline.Permanentf("the pushed records: %w", err)
}

func (r *bodyReader) Page(ctx context.Context, emit func(pipeline.Chunk) error) (pipeline.Page, error) {
	defer context.AfterFunc(ctx, r.stop)()
	for size := 0; size < pushPageBytes; {
		chunk, err := r.records.Next(pushChunkBytes)
		if errors.Is(err, io.EOF) {
			return pipeline.Page{Done: r.body.Bytes, Total: r.body.Bytes}, nil
		} else if err != nil {
			return pipeline.Page{}, r.classify(err)
		}
		parse := chunk.Parse
		chunk.Parse = func(b *record.Block) error { return pipeline.Permanent(parse(b)) }
		if err := emit(chunk); err != nil {
			return pipeline.Page{}, err
		}
		size += chunk.Bytes
	}
	at := r.records.Position()
	return pipeline.Page{Next: encode(at), More: true, Done: min(at.Offset, r.body.Bytes), Total: r.body.Bytes}, nil
}

func (r *bodyReader) Close() error {
	r.stop()
	return nil
}
