package formats

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// stagedWriter is the Writer of a format that cannot be appended to. Its body is a series of
// blocks in their stored form, from which Join makes the file once all columns are known.
type stagedWriter struct{ packer }

type packer interface {
	// refuse says which of a record's values the format cannot hold, if any, and why.
	refuse([]record.Value) (int, error)
	// describe returns the columns of records whose fields are all in the header.
	describe(header *columnSet, records []record.Record) []string
	Merge(columns, more []string) ([]string, error)
	pack(w io.Writer, columns []string, staged *stagedReader) error
}

// Encode writes two frames: the block's columns, and its records.
func (s stagedWriter) Encode(dst []byte, b *record.Block) ([]byte, []pipeline.Refusal) {
	var header columnSet
	var refused []pipeline.Refusal
	var last *record.Schema
	var kept record.Block
	for i, r := range b.Records {
		field, err := s.refuse(r.Values)
		switch {
		case err != nil:
			refused = append(refused, pipeline.Refusal{Index: i, Field: r.Schema.Names()[field], Message: err.Error()})
		case r.Schema.Len() == 0:
			refused = append(refused, pipeline.Refusal{Index: i, Message: errNoFields.Error()})
		case r.Schema != last && header.add(r.Schema.Names()) == nil:
			refused = append(refused, pipeline.Refusal{Index: i, Message: errColumns.Error()})
		case refused == nil:
			kept.Records, last = b.Records[:i+1:i+1], r.Schema
		default:
			kept.Records, last = append(kept.Records, r), r.Schema
		}
	}
	columns, _ := json.Marshal(s.describe(&header, kept.Records)) // strings cannot fail
	dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(columns))), columns...)
	start := len(dst)
	dst = kept.Encode(append(dst, 0, 0, 0, 0))
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst, refused
}

func cutFrame(data []byte) (frame, rest []byte) {
	end := 4 + binary.BigEndian.Uint32(data)
	return data[4:end], data[end:]
}

func (s stagedWriter) Widen(columns []string, block []byte) ([]string, error) {
	var own []string
	frame, _ := cutFrame(block)
	if err := json.Unmarshal(frame, &own); err != nil {
		return nil, err
	}
	return s.Merge(columns, own)
}

func (stagedWriter) Head([]string) []byte { return nil }
func (stagedWriter) Tail() []byte         { return nil }

func (stagedWriter) Body(w io.Writer, _ []string, block []byte, _ bool) error {
	_, records := cutFrame(block)
	_, err := w.Write(records)
	return err
}

func (s stagedWriter) Join(w io.Writer, columns []string, bodies []Body) error {
	readers := make([]io.Reader, len(bodies))
	for i, body := range bodies {
		readers[i] = body
	}
	return s.pack(w, columns, &stagedReader{in: io.MultiReader(readers...)})
}

// stagedBytes is how much of the bodies is read at a time.
const stagedBytes = 512 << 10

// stagedReader cuts bodies between their frames.
type stagedReader struct {
	in   io.Reader
	rest []byte // the start of the next frame
}

// next returns whole frames in buffer's memory, or io.EOF.
func (r *stagedReader) next(buffer []byte) ([]byte, error) {
	buffer = append(buffer[:0], r.rest...)
	for whole := 0; ; {
		buffer = slices.Grow(buffer, stagedBytes)
		n, err := r.in.Read(buffer[len(buffer) : len(buffer)+stagedBytes])
		if buffer = buffer[:len(buffer)+n]; err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		for rest := buffer; len(rest) >= 4 && int64(len(rest)-4) >= int64(binary.BigEndian.Uint32(rest)); whole = len(buffer) - len(rest) {
			_, rest = cutFrame(rest)
		}
		switch {
		case whole > 0:
			r.rest = append(r.rest[:0], buffer[whole:]...)
			return buffer[:whole], nil
		case err != nil && len(buffer) > 0:
			return nil, io.ErrUnexpectedEOF
		case err != nil:
			return nil, io.EOF
		}
	}
}

// eachRun decodes frames into b, one after another, and calls take with each run of their records.
func (c *columnSet) eachRun(frames []byte, b *record.Block, take func(run []record.Record, places []int) error) error {
	for len(frames) > 0 {
		var frame []byte
		frame, frames = cutFrame(frames)
		if err := b.Decode(frame); err != nil {
			return err
		}
		for run, places := range c.runs(b.Records) {
			if slices.Contains(places, -1) {
				return record.ErrDamaged
			}
			if err := take(run, places); err != nil {
				return err
			}
		}
	}
	return nil
}

// runs yields records that follow each other with one schema, and the column of each of its fields, or -1.
func (c *columnSet) runs(records []record.Record) iter.Seq2[[]record.Record, []int] {
	return func(yield func([]record.Record, []int) bool) {
		var places []int
		for len(records) > 0 {
			schema, end := records[0].Schema, 1
			for end < len(records) && records[end].Schema == schema {
				end++
			}
			places = places[:0]
			for _, name := range schema.Names() {
				place, known := c.index[name]
				if !known {
					place = -1
				}
				places = append(places, place)
			}
			if !yield(records[:end], places) {
				return
			}
			records = records[end:]
		}
	}
}

// byName is the part of a Writer whose columns are only names.
type byName struct{}

func (byName) Merge(columns, more []string) ([]string, error) {
	var all columnSet
	if all.add(columns); all.add(more) == nil {
		return nil, errColumns
	}
	return all.names, nil
}
