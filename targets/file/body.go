package file

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/formats"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// summer is a CRC-32C that can go on from a stored value.
type summer struct{ value uint32 }

func (s *summer) add(p []byte) { s.value = crc32.Update(s.value, castagnoli, p) }

func (s *summer) Write(p []byte) (int, error) {
	s.add(p)
	return len(p), nil
}

// verify reads a part that is to be published as it is.
func (o *output) verify(ctx context.Context, p part) error {
	body := &bodyReader{ctx: ctx, output: o, part: p, left: p.Length}
	defer body.Close()
	for buffer := make([]byte, 256<<10); body.left > 0; {
		if _, err := body.read(buffer); err != nil {
			return err
		}
	}
	return nil
}

// bodies returns what each term has committed.
func (o *output) bodies(ctx context.Context) (bodies []formats.Body) {
	for _, p := range o.Parts {
		body := &bodyReader{ctx: ctx, output: o, part: p, left: p.Length}
		bodies = append(bodies, formats.Body{Reader: body, Columns: o.Columns, Widened: p.Columns < len(o.Columns)})
	}
	return bodies
}

// bodyReader reads a part's pieces, with one open at a time. It fails unless they are what was committed.
type bodyReader struct {
	ctx    context.Context
	output *output
	part   part
	left   int64
	sum    summer

	opened int // pieces
	file   files.File
	offset int64
}

// Read passes over the part's head, which counts only toward its checksum.
func (r *bodyReader) Read(p []byte) (int, error) {
	for len(p) > 0 {
		head := r.part.Head - (r.part.Length - r.left)
		if head <= 0 {
			break
		}
		if _, err := r.read(p[:min(int64(len(p)), head)]); err != nil {
			return 0, err
		}
	}
	return r.read(p)
}

func (r *bodyReader) read(p []byte) (n int, err error) {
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
	if r.sum.add(p[:n]); r.left == 0 && r.sum.value != r.part.Sum {
		return 0, fmt.Errorf("records already written have changed: the hidden file %s has a wrong checksum; start a new feed", r.output.hidden(pieceOf(r.part.Term, 0)))
	}
	if errors.Is(err, io.EOF) || r.left == 0 {
		return n, r.Close()
	}
	return n, err
}

func (r *bodyReader) open() error {
	if r.opened > r.part.Added {
		return fmt.Errorf("%s: %w", r.output.hidden(pieceOf(r.part.Term, 0)), io.ErrUnexpectedEOF)
	}
	file, err := r.output.store.Open(r.ctx, r.output.hidden(pieceOf(r.part.Term, r.opened)))
	if err != nil {
		return err
	}
	r.file, r.offset = file, 0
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
