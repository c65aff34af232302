// Package formats turns files into blocks and blocks into files, as streams. It knows nothing of
// where the bytes are kept.
//
// A reader only cuts its file at record boundaries; each chunk is parsed later, by whoever works on
// it. Memory does not grow with the file, and nothing is allocated for a row or a cell. A file is
// read in the one way that fits it, or refused with the line and the key that would settle it.
package formats

import (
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
	errColumns    = fmt.Errorf("there are more columns than the limit of %d", MaxColumns)
)

// Format is one way to lay records out in a file.
type Format struct {
	Name       string
	Extensions []string
	Table      bool // it has a header and cells
	// Open reads a file from a position that an earlier Reader of it gave, or from the zero one.
	Open   func(in Input, options Options, at Position) (Reader, error)
	Writer Writer
}

var all = []*Format{
	{"csv", []string{".csv"}, true, csvOpener(','), csvWriter{','}},
	{"tsv", []string{".tsv", ".tab"}, true, csvOpener('\t'), csvWriter{'\t'}},
	{"json", []string{".json"}, false, openJSON, jsonWriter{array: true}},
	{"jsonl", []string{".jsonl", ".ndjson"}, false, openJSONLines, jsonWriter{}},
}

// Choose returns the format with that name or, if name is empty, the one that a file's extension stands for.
func Choose(name, file string) (*Format, error) {
	extension := strings.ToLower(path.Ext(file))
	var names []string
	for _, format := range all {
		if name == format.Name || name == "" && slices.Contains(format.Extensions, extension) {
			return format, nil
		}
		names = append(names, format.Name)
	}
	return nil, fmt.Errorf("the format of %s is not known: set `format` to one of %s", file, strings.Join(names, ", "))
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
}

// Writer lays records out in a file: a head, the blocks in order, and a tail.
type Writer interface {
	// Encode appends a block in a form that needs no knowledge of the other blocks.
	Encode(dst []byte, b *record.Block) ([]byte, []pipeline.Refusal)
	// Widen adds to columns those that an encoded block brings. A format without a header has none.
	Widen(columns []string, block []byte) ([]string, error)
	Head(columns []string) []byte
	// Body writes an encoded block under columns that have been widened for it.
	Body(w io.Writer, columns []string, block []byte, first bool) error
	// Refit copies what Body wrote under fewer columns.
	Refit(w io.Writer, columns []string, body io.Reader) error
	Tail() []byte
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
