// Package formats turns files into blocks and blocks into files, as streams. It knows nothing of
// where the bytes are kept.
//
// A reader only cuts its file at record boundaries; each chunk is parsed later, by whoever works on
// it, and may be parsed again. Memory does not grow with the file. A file is read in the one way
// that fits it, or refused with the line and the key that would settle it.
package formats

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// MaxRecordBytes bounds the text of one record, which must fit in memory and in one commit.
	MaxRecordBytes = 16 << 20
	// MaxColumns bounds the fields of a record. It is the width of a spreadsheet.
	MaxColumns = 16384
)

var (
	errRecordSize = fmt.Errorf("a record is larger than the limit of %d MiB", MaxRecordBytes>>20)
	errNoFields   = errors.New("the record has no fields, and a row needs one")
	errColumns    = fmt.Errorf("there are more columns than the limit of %d", MaxColumns)
)

// Format is one way to lay records out in a file, and to compress it.
type Format struct {
	Name       string
	Extensions []string
	// Keys are those of a source's keys about content that apply to it.
	Keys []string
	// Writer is nil for a format that is only read.
	Writer Writer
	// MaxRecords is the most that a file holds, or 0.
	MaxRecords int64

	open        opener
	divisible   bool
	archive     bool // it compresses itself, and is read in any order
	compression *compression
}

type opener func(Input, Options, Position) (Reader, error)

var (
	csvKeys  = []string{"delimiter", "decimal", "skip_rows", "encoding"}
	jsonKeys = []string{"records", "encoding", "decimal"}
)

var all = []Format{
	{Name: "csv", Extensions: []string{".csv"}, Keys: csvKeys, open: csvOpener(','), divisible: true, Writer: csvWriter{delimiter: ','}},
	{Name: "tsv", Extensions: []string{".tsv", ".tab"}, Keys: csvKeys, open: csvOpener('\t'), divisible: true, Writer: csvWriter{delimiter: '\t'}},
	{Name: "json", Extensions: []string{".json"}, Keys: jsonKeys, open: withNumberCells(openJSON), Writer: jsonWriter{array: true}},
	{Name: "jsonl", Extensions: []string{".jsonl", ".ndjson"}, Keys: jsonKeys, open: withNumberCells(openJSONLines), divisible: true, Writer: jsonWriter{}},
	{Name: "xml", Extensions: []string{".xml"}, Keys: []string{"records", "encoding", "decimal"}, open: openXML},
	{Name: "parquet", Extensions: []string{".parquet"}, open: openParquet, divisible: true, Writer: stagedWriter{parquetPacker{}}, archive: true},
	{
		Name: "xlsx", Extensions: []string{".xlsx", ".xlsm"}, Keys: []string{"sheet", "skip_rows", "decimal"},
		open: openXLSX, Writer: stagedWriter{xlsxPacker{}}, MaxRecords: MaxSheetRecords, archive: true,
	},
}

// Choose returns the format with that name or, if name is empty, the one that a file's extension
// stands for. Either may end in the extension of a compression, as csv.gz does.
func Choose(name, file string) (*Format, error) {
	name, named := cutCompression(name)
	base, implied := cutCompression(strings.ToLower(file))
	var names []string
	for _, format := range all {
		names = append(names, format.Name)
		if name != format.Name && (name != "" || !slices.Contains(format.Extensions, path.Ext(base))) {
			continue
		}
		if format.compression = cmp.Or(named, implied); !format.archive || format.compression == nil {
			return &format, nil
		}
		if name == "" || named != nil {
			return nil, fmt.Errorf("%s compresses itself, and is not read or written inside %s: unpack the file, or set `format: %[1]s` if it is not packed",
				format.Name, format.compression.name)
		}
		format.compression = nil
		return &format, nil
	}
	return nil, fmt.Errorf("the format of %s is not known: set `format` to one of %s", file, strings.Join(names, ", "))
}

func cutCompression(name string) (string, *compression) {
	for _, c := range compressions {
		if extension := path.Ext(name); slices.Contains(c.extensions, extension) {
			return strings.TrimSuffix(name, extension), c
		}
	}
	return name, nil
}

// Open reads a file from a position that an earlier Reader of it gave, or from the zero one.
func (f *Format) Open(in Input, options Options, at Position) (Reader, error) {
	if options.Records != nil && slices.Contains(f.Keys, "records") {
		if err := options.Records.Check(f.Name); err != nil {
			return nil, errorf(0, "records: %w", err)
		}
	}
	if f.compression == nil {
		return f.open(in, options, at)
	}
	packed := &watched{Input: in}
	r, err := f.open(f.compression.unpack(packed), options, at)
	if err != nil {
		return nil, err
	}
	return unpackingReader{r, packed}, nil
}

// Plain reports whether a file is no more than its Writer's head, body and tail, in which a
// Position's Offset can be found without reading what is before it.
func (f *Format) Plain() bool { return !f.archive && f.compression == nil }

// Divisible reports whether the Reader of a file may be Divisible.
func (f *Format) Divisible() bool { return f.divisible && f.compression == nil }

// Join writes a whole file from bodies. columns are theirs, merged.
func (f *Format) Join(w io.Writer, columns []string, bodies []Body) (err error) {
	if f.compression == nil {
		return f.Writer.Join(w, columns, bodies)
	}
	packed, err := f.compression.writer(w)
	if err != nil {
		return err
	}
	defer func() { err = firstOf(err, packed.Close()) }()
	return f.Writer.Join(packed, columns, bodies)
}

// Input is the bytes of one file.
type Input interface {
	io.ReaderAt
	Size() int64
}

// Options settle what a file cannot say of itself. The zero value leaves all to the file.
type Options struct {
	Fields    []pipeline.Field  // the schema, by which the header is found
	Encoding  encoding.Encoding // nil: UTF-8. A byte order mark overrides it
	Delimiter byte
	Decimal   byte
	SkipRows  *int // lines above the header
	Records   *Path
	Sheet     string
	// MayBeEmpty says that the feed has its records elsewhere, as when one of many parts has none.
	MayBeEmpty bool

	cells NumberCells
}

// Position is a record boundary in a file.
type Position struct {
	Offset  int64  `json:"offset"` // in the decoded text
	Lines   int64  `json:"lines"`
	Records int64  `json:"records,omitempty"` // counted only where a record's place is not its line
	Within  string `json:"within,omitempty"`  // JSON that opens what is open here
}

// Reader cuts one file into chunks.
type Reader interface {
	// Next returns about size bytes of whole records, at least one, or io.EOF.
	Next(size int) (pipeline.Chunk, error)
	// Position is where the last chunk ended.
	Position() Position
	// Progress is about how many of the file's bytes are behind that.
	Progress() int64
}

// Divisible is a Reader whose file can be read in parts.
type Divisible interface {
	Reader
	// Skip passes over records until Progress is at least offset. It returns io.EOF if none is left after that.
	Skip(offset int64) error
	// StopAt makes the file end at a position that Skip reached.
	StopAt(Position)
}

// Writer lays records out in a file: a head, the blocks in order, and a tail.
type Writer interface {
	// Encode appends a block in a form that needs no knowledge of the other blocks.
	Encode(dst []byte, b *record.Block) ([]byte, []pipeline.Refusal)
	// Widen adds to columns those that an encoded block brings, and Merge those of another file.
	// Columns are the writer's own notes: names, with types if the format has them, or none.
	Widen(columns []string, block []byte) ([]string, error)
	Merge(columns, more []string) ([]string, error)
	Head(columns []string) []byte
	// Body writes an encoded block under columns that have been widened for it.
	Body(w io.Writer, columns []string, block []byte, first bool) error
	Tail() []byte
	// Join writes a whole file from bodies. Format.Join adds the compression.
	Join(w io.Writer, columns []string, bodies []Body) error
}

// Body is what calls of Writer.Body wrote.
type Body struct {
	io.Reader
	Columns []string // as they were after the last call, or later
	Widened bool     // there were fewer at the first
}

// Error is a fault in a file's content, which reading it again cannot cure.
type Error struct {
	Line  int64 // 0 if it has no one place
	Cause error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Cause.Error()
	}
	return fmt.Sprintf("line %d: %v", e.Line, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }

func errorAt(line int64, message string) error { return &Error{line, errors.New(message)} }

func errorf(line int64, format string, args ...any) error {
	return &Error{line, fmt.Errorf(format, args...)}
}
