package sql

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// chunkBytes is about how much of a result one worker takes at once.
const chunkBytes = 128 << 10

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// shape is how the rows of one result become records.
type shape struct {
	schema   *record.Schema
	decoders []decoder
	nulls    []record.Value
}

func newShape(d *sqldb.Dialect, columns []*sqldb.Column) (*shape, error) {
	names := sqldb.Names(columns)
	s := &shape{schema: record.NewSchema(names...)}
	for i, c := range columns {
		if slices.Index(names, c.Name) < i {
			return nil, pipeline.Permanentf("two columns are named %q; give one another name with AS", c.Name)
		}
		s.decoders, s.nulls = append(s.decoders, decoderOf(d, c)), append(s.nulls, nullOf(c))
	}
	return s, nil
}

// chunk holds rows as they came: for each cell its form, its length and its bytes.
type chunk struct {
	*shape
	firstRow int64
	buffer   *[]byte
	data     []byte
}

func newChunk(s *shape, firstRow int64) *chunk {
	buffer := buffers.Get().(*[]byte)
	return &chunk{shape: s, firstRow: firstRow, buffer: buffer, data: (*buffer)[:0]}
}

func (c *chunk) add(cells []sqldb.Cell) {
	data := c.data
	for _, cell := range cells {
		data = append(binary.AppendUvarint(append(data, byte(cell.Form)), uint64(len(cell.Data))), cell.Data...)
	}
	c.data = data
}

func (c *chunk) full() bool { return len(c.data) >= chunkBytes }

func (c *chunk) asChunk() pipeline.Chunk {
	return pipeline.Chunk{Bytes: len(c.data), Parse: c.parse, Release: func() {
		*c.buffer = c.data
		buffers.Put(c.buffer)
	}}
}

func (c *chunk) parse(b *record.Block) error {
	b.Header = true
	for rest, row := c.data, c.firstRow; len(rest) > 0; row++ {
		values := b.Add(c.schema, row)
		var fault error
		for i := range values {
			size, width := binary.Uvarint(rest[1:])
			cell := sqldb.Cell{Form: sqldb.Class(rest[0]), Data: rest[1+width:][:size]}
			if rest = rest[1+width+int(size):]; cell.IsNull() {
				values[i] = c.nulls[i]
				continue
			}
			var err error
			if values[i], err = c.decoders[i](cell); err != nil {
				values[i] = record.String(strings.ToValidUTF8(string(cell.Data), "\uFFFD"))
				if fault == nil {
					fault = fmt.Errorf("%s: %w", c.schema.Names()[i], err)
				}
			}
		}
		if last := len(b.Records) - 1; fault != nil {
			b.Reject(row, fault.Error(), b.Records[last].AppendJSON(nil))
			b.Records = b.Records[:last]
		}
	}
	return nil
}
