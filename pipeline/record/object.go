package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// maxShapes bounds the schemas that a block remembers, for input whose keys never repeat.
const maxShapes = 1024

// scanner reads JSON values as substrings of its input.
type scanner struct {
	jsontext.Decoder
	buffer bytes.Buffer // the one reader that jsontext does not copy from
	input  string
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// Repeated names are found once per shape, which is cheaper than once per record.
var repeatsAllowed = jsontext.AllowDuplicateNames(true)

func (s *scanner) reset(input string) {
	s.input, s.buffer = input, *bytes.NewBuffer(bytesOf(input))
	s.Reset(&s.buffer, repeatsAllowed)
}

func (s *scanner) next() (string, error) {
	raw, err := s.ReadValue()
	end := int(s.InputOffset())
	return s.input[end-len(raw) : end], err
}

// objectReader turns JSON objects into records.
type objectReader struct {
	scanner
	names   []string
	values  []Value
	scratch []byte
	last    *Schema
	shapes  map[string]*Schema
}

// AddJSON appends the JSON object in data as a record, whose values point into
// data. Valid JSON that is no record (not an object, or one with a name twice) is
// rejected. Invalid JSON adds nothing and is returned as an error.
func (b *Block) AddJSON(data []byte, row int64) error {
	if b.json == nil {
		b.json = &objectReader{shapes: map[string]*Schema{}}
	}
	r := b.json
	r.reset(View(data))
	if r.PeekKind() != '{' {
		v, err := ParseJSON(data)
		if err == nil {
			b.Reject(row, "a record must be a JSON object, not "+v.Excerpt(), v.AppendJSON(nil))
		}
		return err
	}
	if err := r.readMembers(b); err != nil {
		return err
	}
	schema, err := r.shape()
	if err != nil {
		b.Reject(row, err.Error(), String(string(data)).AppendJSON(nil))
		return nil
	}
	copy(b.Add(schema, row), r.values)
	return nil
}

func (r *objectReader) readMembers(b *Block) error {
	r.names, r.values = r.names[:0], r.values[:0]
	if _, err := r.ReadToken(); err != nil {
		return err
	}
	for r.PeekKind() != '}' {
		name, err := r.next()
		if err != nil {
			return err
		}
		raw, err := r.next()
		if err != nil {
			return err
		}
		r.names, r.values = append(r.names, r.value(b, name).text), append(r.values, r.value(b, raw))
	}
	if _, err := r.ReadToken(); err != nil {
		return err
	}
	if r.InputOffset() < int64(len(r.input)) {
		if _, err := r.ReadToken(); !errors.Is(err, io.EOF) {
			return errors.New("text follows the end of the JSON object")
		}
	}
	return nil
}

// value is fromJSON for text that may not be compact, with any copy made in b's memory.
func (r *objectReader) value(b *Block, raw string) Value {
	switch raw[0] {
	case '"':
		if strings.IndexByte(raw, '\\') < 0 {
			return String(raw[1 : len(raw)-1])
		}
		r.scratch, _ = jsontext.AppendUnquote(r.scratch[:0], raw) // raw is valid
		return String(b.Keep(r.scratch))
	case '{', '[':
		if strings.ContainsAny(raw, " \t\r\n") {
			r.scratch = append(r.scratch[:0], raw...)
			_ = (*jsontext.Value)(&r.scratch).Compact() // raw is valid
			raw = b.Keep(r.scratch)
		}
	}
	return fromJSON(raw)
}

// shape returns the shared schema of the names just read.
func (r *objectReader) shape() (*Schema, error) {
	if r.last != nil && slices.Equal(r.last.names, r.names) {
		return r.last, nil
	}
	key := r.scratch[:0]
	for _, name := range r.names {
		key = append(binary.AppendUvarint(key, uint64(len(name))), name...)
	}
	r.scratch = key
	schema := r.shapes[string(key)]
	if schema == nil {
		names, seen := make([]string, len(r.names)), make(map[string]bool, len(r.names))
		for i, name := range r.names {
			if seen[name] {
				return nil, fmt.Errorf("the field %q appears twice", name)
			}
			names[i], seen[name] = strings.Clone(name), true
		}
		if len(r.shapes) >= maxShapes {
			clear(r.shapes)
		}
		schema = NewSchema(names...)
		r.shapes[string(key)] = schema
	}
	r.last = schema
	return schema, nil
}
