package formats

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// stagedWriter is the Writer of a format that cannot be appended to. Its body is a series of
// blocks in their stored form, from which Join makes the file once all columns are known.
type stagedWriter struct{ packer }

type packer interface {
	// refuse says why the format cannot hold a value, if it cannot.
	refuse(record.Value) error
	// describe returns the columns of the rows, which have those names.
	describe(names []string, rows func(yield func([]record.Value) bool)) []string
	Merge(columns, more []string) ([]string, error)
	// begin returns the columns' names, and what writes the rows.
	begin(w io.Writer, columns []string) ([]string, rowWriter, error)
}

type rowWriter interface {
	Add([]record.Value) error
	Close() error
}

// Encode writes two frames: the block's columns, and its records.
func (s stagedWriter) Encode(dst []byte, b *record.Block) ([]byte, []pipeline.Refusal) {
	var header columnSet
	var refused []pipeline.Refusal
	var last *record.Schema
	kept := record.Block{Records: make([]record.Record, 0, len(b.Records))}
	for i, r := range b.Records {
		field := slices.IndexFunc(r.Values, func(v record.Value) bool { return s.refuse(v) != nil })
		switch {
		case field >= 0:
			refused = append(refused, pipeline.Refusal{Index: i, Field: r.Schema.Names()[field], Message: s.refuse(r.Values[field]).Error()})
		case r.Schema.Len() == 0:
			refused = append(refused, pipeline.Refusal{Index: i, Message: errNoFields.Error()})
		case r.Schema != last && header.add(r.Schema.Names()) == nil:
			refused = append(refused, pipeline.Refusal{Index: i, Message: errColumns.Error()})
		default:
			kept.Records, last = append(kept.Records, r), r.Schema
		}
	}
	columns, _ := json.Marshal(s.describe(header.names, header.rows(kept.Records))) // strings cannot fail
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
	names, out, err := s.begin(w, columns)
	if err != nil {
		return err
	}
	var header columnSet
	header.add(names)
	var b record.Block
	var frame []byte
	for _, body := range bodies {
		for in := bufio.NewReaderSize(body, 64<<10); ; {
			var length uint32
			if err := binary.Read(in, binary.BigEndian, &length); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
			frame = slices.Grow(frame[:0], int(length))[:length]
			if _, err := io.ReadFull(in, frame); err != nil {
				return err
			}
			if err := b.Decode(frame); err != nil {
				return err
			}
			for row := range header.rows(b.Records) {
				if err := out.Add(row); err != nil {
					return err
				}
			}
		}
	}
	return out.Close()
}

// rows yields the values of records, whose fields are all among the columns, each in its column.
func (c *columnSet) rows(records []record.Record) func(yield func([]record.Value) bool) {
	return func(yield func([]record.Value) bool) {
		var last *record.Schema
		var places []int
		row := make([]record.Value, len(c.names))
		for _, r := range records {
			if r.Schema != last {
				last, places = r.Schema, c.add(r.Schema.Names())
				clear(row)
			}
			for i, column := range places {
				row[column] = r.Values[i]
			}
			if !yield(row) {
				return
			}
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

type xlsxPacker struct{ byName }

func (xlsxPacker) refuse(v record.Value) error {
	if !FitsCell(v) {
		return errCellLength
	}
	return nil
}

func (xlsxPacker) describe(names []string, _ func(func([]record.Value) bool)) []string { return names }

func (xlsxPacker) begin(w io.Writer, columns []string) ([]string, rowWriter, error) {
	book, err := NewWorkbook(w, columns)
	return columns, book, err
}
