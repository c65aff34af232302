package formats

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

type linesReader struct {
	*window
	options Options
}

// openJSONLines leaves to the JSON reader a file that does not have a record on each line: an
// array, indented objects, or values with their records inside.
func openJSONLines(in Input, options Options, at Position) (Reader, error) {
	w, err := openText(in, options.Encoding, Position{})
	if err == nil {
		err = w.fill(4 << 10)
	}
	if err != nil {
		return nil, err
	}
	required := slices.IndexFunc(options.Fields, func(f pipeline.Field) bool { return f.Required })
	if w.ended && isBlank(w.text) && required >= 0 && !options.MayBeEmpty {
		return nil, errorf(0, "the file is empty: it has no record with the field %q, which the schema requires", options.Fields[required].From)
	}
	first, _ := cutLine(bytes.TrimSpace(w.text))
	if options.Records != nil || bytes.HasPrefix(first, []byte("[")) || string(bytes.TrimSpace(first)) == "{" {
		return openJSON(in, options, at)
	}
	if at.Offset > 0 {
		if w, err = openText(in, options.Encoding, at); err != nil {
			return nil, err
		}
	}
	return &linesReader{w, options}, nil
}

func (r *linesReader) Next(size int) (pipeline.Chunk, error) {
	n, err := r.records(size, lastLine)
	if err != nil {
		return pipeline.Chunk{}, err
	}
	if n == 0 {
		return pipeline.Chunk{}, io.EOF
	}
	lines, code, cells := r.at.Lines, r.options.Encoding, r.options.cells
	text := r.take(n)
	return pipeline.Chunk{Bytes: n, Parse: func(b *record.Block) error {
		if err := checkText(text, lines, code); err != nil {
			return err
		}
		for row, rest := lines+1, text; len(rest) > 0; row++ {
			var line []byte
			line, rest = cutLine(rest)
			// Files that were joined keep their byte order marks.
			if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
				addJSON(b, line, row)
			}
		}
		cells.Apply(b)
		return nil
	}}, nil
}

func (r *linesReader) Skip(offset int64) error { return r.skip(r, offset) }
func (r *linesReader) StopAt(end Position)     { r.stopAt(end) }

// addJSON adds one record's text to a block, as a record or as malformed.
func addJSON(b *record.Block, text []byte, row int64) {
	before := len(b.Records)
	err := b.AddJSON(text, row)
	if err != nil {
		err = notJSON(err)
	} else if len(b.Records) > before && len(b.Records[before].Values) > MaxColumns {
		b.Records, err = b.Records[:before], errColumns
	}
	if err != nil {
		b.Reject(row, err.Error(), record.String(record.View(text)).AppendJSON(nil))
	}
}

// notJSON words a syntax error without the library's name and offsets.
func notJSON(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("not valid JSON: it ends in the middle of a value, as if cut short")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && syntax.Err != nil {
		err = syntax.Err
	}
	return errors.New("not valid JSON: " + err.Error())
}
