package file

import (
	"context"
	"errors"
	"io"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/formats"
)

// bodies returns what each term has committed.
func (o *output) bodies(ctx context.Context) (bodies []formats.Body) {
	for _, p := range o.Parts {
		body := &bodyReader{ctx: ctx, output: o, part: p, left: p.Length - p.Head}
		bodies = append(bodies, formats.Body{Reader: body, Columns: o.Columns, Widened: p.Columns < len(o.Columns)})
	}
	return bodies
}

// bodyReader reads a part's pieces, with one open at a time. It fails unless they are as long as was committed.
type bodyReader struct {
	ctx    context.Context
	output *output
	part   part
	left   int64

	opened int // pieces
	file   files.File
	offset int64
}

func (r *bodyReader) Read(p []byte) (n int, err error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if r.file == nil {
		if err := r.open(); err != nil {
			return 0, err
		}
	}
	n, err = r.file.ReadAt(p[:min(int64(len(p)), r.left)], r.offset)
	r.offset, r.left = r.offset+int64(n), r.left-int64(n)
	if errors.Is(err, io.EOF) || r.left == 0 {
		return n, r.Close()
	}
	return n, err
}

func (r *bodyReader) open() error {
	if r.opened > r.part.Added {
		return io.ErrUnexpectedEOF
	}
	file, err := r.output.store.Open(r.ctx, r.output.hidden(pieceOf(r.part.Term, r.opened)))
	if err != nil {
		return err
	}
	if r.file, r.offset = file, 0; r.opened == 0 {
		r.offset = r.part.Head
	}
	r.opened++
	// Only a file that is appended to can hold more than was committed.
	if version, err := file.Version(); err != nil || r.part.Added > 0 && version.Size-r.offset > r.left {
		return errors.Join(err, io.ErrUnexpectedEOF)
	}
	return nil
}

func (r *bodyReader) Close() error {
	if r.file != nil {
		r.file.Close()
		r.file = nil
	}
	return nil
}
