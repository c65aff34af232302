package record

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// maxShapes bounds the schemas that a block remembers, for input whose keys never repeat.
const maxShapes = 1024

// maxDepth is the nesting that JSON decoders allow.
const maxDepth = 10_000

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
	text := skipSpace(View(data))
	if !strings.HasPrefix(text, "{") {
		v, err := ParseJSON(data)
		if err == nil {
			b.Reject(row, "a record must be a JSON object, not "+v.Excerpt(), v.AppendJSON(nil))
		}
		return err
	}
	if !r.readMembers(b, text) {
		return cmp.Or(r.fault(View(data)), errors.New("the object cannot be read"))
	}
	// A member is decoded alone, so its depth is counted without the object's own.
	if slices.ContainsFunc(r.values, func(v Value) bool { return v.kind == KindJSON && len(v.text) >= 2*maxDepth }) {
		if err := r.fault(text); err != nil {
			return err
		}
	}
	schema, err := r.shape()
	if err != nil {
		b.Reject(row, err.Error(), String(string(data)).AppendJSON(nil))
		return nil
	}
	copy(b.Add(schema, row), r.values)
	return nil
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
