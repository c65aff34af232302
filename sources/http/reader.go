package httpsource

import (
	"context"

	"github.com/gridnode/gridnode/connect/httpcall"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// A large page is cut into blocks, so that several workers share it.
const (
	blockRecords = 2048
	blockBytes   = 256 << 10
)

type reader struct {
	*source
	env     pipeline.Env
	at      position
	visited visited
}

// Page emits nothing until the reply and the way on from it are known to be good.
func (r *reader) Page(ctx context.Context, emit func(pipeline.Chunk) error) (pipeline.Page, error) {
	req, err := r.request(r.env, r.at)
	if err != nil {
		return pipeline.Page{}, err
	}
	r.RateLimit.hold(r.env, &req)
	resp, err := r.Call(ctx, r.client, r.env, req)
	if err != nil {
		return pipeline.Page{}, err
	}
	p := &page{Response: resp, asked: req}
	next, more, err := r.read(p)
	if err != nil {
		return pipeline.Page{}, httpcall.Classify(err)
	}
	next.Signs = r.at.Signs.After(r.env.Fields, p.records...)
	if err := emitRecords(p.records, next.Signs.Cells(r.env.Fields, 0), emit); err != nil {
		return pipeline.Page{}, err
	}
	r.at = next
	end := pipeline.Page{More: more, Done: next.Records}
	if total := p.count(r.Paginate.Total); total >= next.Records {
		end.Total = total
	}
	end.Next, err = next.encode()
	return end, err
}

func (r *reader) read(p *page) (next position, more bool, err error) {
	if err = r.readRecords(p); err == nil {
		next, more, err = r.advance(p)
	}
	if p.body.tooLong {
		err = p.fail("the reply has a list of more than %d items: ask for smaller pages", maxItems)
	}
	if err == nil {
		err = p.redactRecords()
	}
	return next, more, err
}

// Close has nothing to do: the connections belong to the client.
func (*reader) Close() error { return nil }

func emitRecords(records []record.Value, cells formats.NumberCells, emit func(pipeline.Chunk) error) error {
	for first := 0; first < len(records); {
		end, size := first, 0
		for ; end < len(records) && end-first < blockRecords && size < blockBytes; end++ {
			size += len(records[end].Str())
		}
		if err := emit(chunkOf(records[first:end], cells, int64(first)+1, size)); err != nil {
			return err
		}
		first = end
	}
	return nil
}

func chunkOf(records []record.Value, cells formats.NumberCells, firstRow int64, size int) pipeline.Chunk {
	return pipeline.Chunk{Bytes: size, Parse: func(block *record.Block) error {
		text := make([]byte, 0, size)
		for i, item := range records {
			start := len(text)
			text = item.AppendJSON(text)
			if err := block.AddJSON(text[start:], firstRow+int64(i)); err != nil {
				return err
			}
		}
		cells.Apply(block)
		return nil
	}}
}
