package formats

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// parquetBatch is how many rows are decoded at a time, of a size that is not known before.
	parquetBatch = 64
	// parquetBuffers is shared among the columns, each of which is read from its own place in the file.
	parquetBuffers = 8 << 20
)

// decodedBlocks spares the collector most of a read's garbage, each round of which may set a new peak of memory.
var decodedBlocks = sync.Pool{New: func() any { return new(record.Block) }}

// parquetReader decodes in Next, since a column's pages do not end where rows do. Its position is a count of Records.
type parquetReader struct {
	in     *watched
	guard  *pageGuard
	file   *parquet.File
	root   *parquetNode
	schema *record.Schema
	at     Position
	end    int64

	rows  parquet.Rows // of the row group that the position is in, or nil
	left  int64        // in that group
	batch []parquet.Row
	cells cells

	lastRows int // in the last chunk
}

func openParquet(in Input, options Options, at Position) (_ Reader, err error) {
	guard := newPageGuard(in)
	r := &parquetReader{in: &watched{Input: guard}, guard: guard, at: at, batch: make([]parquet.Row, parquetBatch)}
	defer r.explain(&err)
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
	r.schema, r.end, r.cells.columns = r.root.schema, r.file.NumRows(), make([][]parquet.Value, leaves)
	if r.end == 0 {
		err = checkEmptyTable(r.schema.Names(), options.Fields)
	}
	return r, err
}

// explain also turns into an error the panic with which the library meets some damaged files.
func (r *parquetReader) explain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if *err != nil {
		*err = r.in.explain("Parquet", *err)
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
			r.at.Records, r.rows = end, nil
		}
	}
	if r.at.Records >= r.end {
		return io.EOF
	}
	return nil
}

func (r *parquetReader) StopAt(end Position) { r.end = end.Records }

func (r *parquetReader) Next(size int) (pipeline.Chunk, error) {
	if r.at.Records >= r.end {
		return pipeline.Chunk{}, io.EOF
	}
	decoded := decodedBlocks.Get().(*record.Block)
	bytes, err := r.decode(decoded, size)
	return pipeline.Chunk{Bytes: bytes, Parse: func(b *record.Block) error {
		b.Header, b.Malformed = true, append(b.Malformed, decoded.Malformed...)
		for _, row := range decoded.Records {
			copy(b.Add(row.Schema, row.Row), row.Values)
		}
		return nil
	}, Release: func() {
		decoded.Reset()
		decodedBlocks.Put(decoded)
	}}, err
}

func (r *parquetReader) decode(b *record.Block, size int) (bytes int, err error) {
	defer r.explain(&err)
	const valueBytes = 32
	r.cells.block = new(record.Block) // for the texts, which Parse does not copy
	// Whole batches are read, and a chunk of short rows has about as many as the last.
	b.Reserve(r.lastRows, r.lastRows*r.schema.Len())
	defer func() { r.lastRows = len(b.Records) }()
	for bytes < size && r.at.Records < r.end {
		if r.rows == nil {
			if err := r.enterGroup(); err != nil {
				return 0, err
			}
		}
		batch := r.batch[:min(parquetBatch, r.left, r.end-r.at.Records)]
		if n, err := r.rows.ReadRows(batch); n < len(batch) || err != nil && !errors.Is(err, io.EOF) {
			return 0, firstOf(err, io.ErrUnexpectedEOF)
		}
		for _, row := range batch {
			r.at.Records++
			length := r.add(b, row)
			if length > MaxRecordBytes {
				return 0, errorf(0, "record %d: %w", r.at.Records, errRecordSize)
			}
			bytes += length + valueBytes*r.schema.Len()
		}
		if r.left -= int64(len(batch)); r.left == 0 {
			r.rows.Close()
			r.rows = nil
		}
	}
	return bytes, nil
}

func (r *parquetReader) enterGroup() error {
	skip := r.at.Records
	for i, group := range r.file.RowGroups() {
		if skip < group.NumRows() {
			r.guard.enter(&r.file.Metadata().RowGroups[i], &r.file.Metadata().RowGroups[0])
			r.rows, r.left = group.Rows(), group.NumRows()-skip
			return r.rows.SeekToRow(skip)
		}
		skip -= group.NumRows()
	}
	return io.ErrUnexpectedEOF
}

// add returns the length of the row's text.
func (r *parquetReader) add(b *record.Block, row parquet.Row) (length int) {
	r.cells.fault = nil
	row.Range(func(column int, values []parquet.Value) bool {
		r.cells.columns[column] = values
		return true
	})
	values := b.Add(r.schema, r.at.Records)
	for i, field := range r.root.children {
		values[i] = r.cells.value(field)
		length += len(values[i].Str())
	}
	if last := len(b.Records) - 1; r.cells.fault != nil {
		b.Reject(r.at.Records, r.cells.fault.Error(), b.Records[last].AppendJSON(nil))
		b.Records = b.Records[:last]
	}
	return length
}
