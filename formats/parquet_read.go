package formats

import (
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gridnode/gridnode/pipeline"
)

const (
	// parquetStep is how many rows are read at a time, of a size that is not known before.
	parquetStep = 64
	// parquetValueBytes is about what a value takes in its page's memory, apart from its text.
	parquetValueBytes = 16
	// parquetBuffers is shared among the columns, each of which is read from its own place in the file.
	parquetBuffers = 8 << 20
)

// parquetReader unpacks pages in Next, since they do not end where rows do. Its position is a count of Records.
type parquetReader struct {
	in    *watched
	guard *pageGuard
	file  *parquet.File
	root  *parquetNode
	at    Position
	end   int64

	leaves []leafReader // of the row group that the position is in
	left   int64        // rows in that group
}

func openParquet(in Input, options Options, at Position) (_ Reader, err error) {
	guard := newPageGuard(in)
	r := &parquetReader{in: &watched{Input: guard}, guard: guard, at: at}
	defer r.in.explainParquet(&err)
	open := func(buffer int) (err error) {
		r.file, err = parquet.OpenFile(r.in, in.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(buffer))
		return err
	}
	if err := open(4 << 10); err != nil {
		return nil, errorf(0, "the file is truncated, or is not Parquet: %v", err)
	}
	if len(r.file.Metadata().Schema) > 2*MaxColumns || len(r.file.Root().Columns()) > MaxColumns {
		return nil, &Error{Cause: errColumns}
	}
	if err := guard.checkTotal(r.file.Metadata().RowGroups); err != nil {
		return nil, err
	}
	leaves := len(r.file.Schema().Columns())
	if err := open(min(max(parquetBuffers/max(leaves, 1), 4<<10), 256<<10)); err != nil {
		return nil, err
	}
	elements := []format.SchemaElement(r.file.Metadata().Schema)
	if r.root, err = newParquetNode(r.file.Root(), &elements, nil); err != nil {
		return nil, err
	}
	r.end, r.leaves = r.file.NumRows(), appendLeaves(nil, r.root)
	if r.end == 0 {
		err = checkEmptyTable(r.root.schema.Names(), options.Fields)
	}
	return r, err
}

// explainParquet also turns into an error the panic with which the library meets some damaged files.
func (w *watched) explainParquet(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if *err != nil {
		*err = w.explain("Parquet", *err)
	}
}

func (r *parquetReader) Position() Position { return r.at }

func (r *parquetReader) Progress() int64 {
	return int64(float64(r.in.Size()) * float64(r.at.Records) / float64(max(r.file.NumRows(), 1)))
}

// Skip goes by whole row groups.
func (r *parquetReader) Skip(offset int64) error {
	var end int64
	for _, group := range r.file.RowGroups() {
		if end += group.NumRows(); end > r.at.Records && r.Progress() < offset {
			r.at.Records, r.left = end, 0
		}
	}
	if r.at.Records >= r.end {
		return io.EOF
	}
	return nil
}

func (r *parquetReader) StopAt(end Position) { r.end = end.Records }

func (r *parquetReader) Next(size int) (_ pipeline.Chunk, err error) {
	if r.at.Records >= r.end {
		return pipeline.Chunk{}, io.EOF
	}
	defer r.in.explainParquet(&err)
	c, bytes := &parquetChunk{root: r.root, before: r.at.Records, leaves: make([][]pagePart, len(r.leaves))}, 0
	for bytes < size && r.at.Records < r.end {
		if r.left == 0 {
			if err := r.enterGroup(); err != nil {
				return pipeline.Chunk{}, err
			}
		}
		rows := min(parquetStep, r.left, r.end-r.at.Records)
		for i := range r.leaves {
			n, err := r.leaves[i].read(&c.leaves[i], int(rows))
			if bytes += n; err != nil {
				return pipeline.Chunk{}, err
			}
		}
		c.rows, r.at.Records, r.left = c.rows+int(rows), r.at.Records+rows, r.left-rows
	}
	return pipeline.Chunk{Bytes: bytes, Parse: c.parse}, nil
}

func (r *parquetReader) enterGroup() error {
	skip := r.at.Records
	for i, group := range r.file.RowGroups() {
		if skip >= group.NumRows() {
			skip -= group.NumRows()
			continue
		}
		r.guard.enter(&r.file.Metadata().RowGroups[i], &r.file.Metadata().RowGroups[0])
		r.left = group.NumRows() - skip
		columns := group.ColumnChunks()
		for j := range r.leaves {
			if err := r.leaves[j].open(columns[j], skip); err != nil {
				return err
			}
		}
		return nil
	}
	return io.ErrUnexpectedEOF
}
