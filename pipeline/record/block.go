package record

import "slices"

// Schema names the values of a record, in order. It never changes, and records
// of the same shape share one, so a pointer comparison tells shapes apart.
type Schema struct {
	names []string
	keys  []string // each name as JSON, with its colon
}

// NewSchema returns the schema of these distinct names. It keeps the slice.
func NewSchema(names ...string) *Schema {
	s := &Schema{names: names, keys: make([]string, len(names))}
	var buf []byte
	for i, name := range names {
		start := len(buf)
		buf = append(String(name).AppendJSON(buf), ':')
		s.keys[i] = View(buf[start:])
	}
	return s
}

// Names returns the field names. The caller must not change them.
func (s *Schema) Names() []string { return s.names }

// Len is the number of fields.
func (s *Schema) Len() int { return len(s.names) }

// Index is the position of a field, or -1.
func (s *Schema) Index(name string) int { return slices.Index(s.names, name) }

// Record is one row. Values has one element per field of Schema.
type Record struct {
	Schema *Schema
	Values []Value
	// Row is where the record begins, from 1: its line in a line-based file,
	// else its place in the file or page.
	Row int64
}

// Get returns the named field, which is absent if the record has none.
func (r Record) Get(name string) Value {
	if i := r.Schema.Index(name); i >= 0 {
		return r.Values[i]
	}
	return Value{}
}

// Malformed is something a source read that could not be made into a record.
type Malformed struct {
	Row      int64
	Message  string
	Original []byte // as JSON
}

// Block is a batch of records that one worker takes through the steps. The
// zero Block is empty. Reset makes its memory ready for the next batch.
type Block struct {
	File string // where the records were read, if in a file
	Page int64  // the page they belong to, from 1; the gate fills it in
	// Header says that the records come from a table: a field that their schema
	// lacks does not exist anywhere in the source.
	Header bool
	// DecimalMarks gives, per column of a table, '.' or ',' if that is known to be
	// its decimal mark, else 0. It settles cells such as 1.200.
	DecimalMarks []byte

	Records   []Record
	Malformed []Malformed

	values slab[Value]
	text   slab[byte]
	json   *objectReader
}

// Reset empties b. Values taken from it are no longer valid.
func (b *Block) Reset() {
	b.values.reset()
	b.text.reset()
	*b = Block{Records: b.Records[:0], values: b.values, text: b.text, json: b.json}
}

// Add appends a record and returns its values. The caller must set every one.
func (b *Block) Add(schema *Schema, row int64) []Value {
	values := b.values.take(schema.Len())
	b.Records = append(b.Records, Record{Schema: schema, Values: values, Row: row})
	return values
}

// Keep copies text into b's memory, for a caller that will reuse its buffer.
func (b *Block) Keep(text []byte) string {
	kept := b.text.take(len(text))
	copy(kept, text)
	return View(kept)
}

// Reject notes input that is no record, such as a row with too many cells. It
// becomes a violation. original is what was read, as JSON; b keeps the slice.
func (b *Block) Reject(row int64, message string, original []byte) {
	b.Malformed = append(b.Malformed, Malformed{Row: row, Message: message, Original: original})
}

// slab hands out pieces of one array, and starts a larger one when that is
// full: pieces never move, and a reused slab soon stops allocating.
type slab[T any] struct{ buf []T }

func (s *slab[T]) take(n int) []T {
	if cap(s.buf)-len(s.buf) < n {
		s.buf = make([]T, 0, max(2*cap(s.buf), n, 256))
	}
	start := len(s.buf)
	s.buf = s.buf[:start+n]
	return s.buf[start : start+n : start+n]
}

func (s *slab[T]) reset() { s.buf = s.buf[:0] }
