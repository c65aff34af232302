package formats

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

type csvReader struct {
	*window
	*table
	options Options
}

// csvOpener opens tables whose delimiter is the usual one unless the file shows another. The
// header is found anew on each opening, which keeps it out of the position.
func csvOpener(usual byte) opener {
	return func(in Input, options Options, at Position) (Reader, error) {
		w, err := openText(in, options.Encoding, Position{})
		if err != nil {
			return nil, err
		}
		t, err := readTable(w, usual, options)
		if err == nil && at.Offset > w.at.Offset {
			w, err = openText(in, options.Encoding, at)
		}
		if err != nil {
			return nil, err
		}
		return &csvReader{w, t, options}, nil
	}
}

func (r *csvReader) Next(size int) (pipeline.Chunk, error) {
	open := -1
	n, err := r.records(size, func(text []byte, ended bool) (end int, err error) {
		var broken bool
		if end, open, broken = r.lastRow(text, ended); broken && end == 0 {
			err = &Error{r.lineAt(open), errOpenQuote}
		}
		return end, err
	})
	if errors.Is(err, errRecordSize) && open >= 0 {
		err = errorf(r.lineAt(open), "a quote opens a cell and never closes it, or %w", errRecordSize)
	}
	if err != nil {
		return pipeline.Chunk{}, err
	}
	if n == 0 {
		return pipeline.Chunk{}, io.EOF
	}
	lines, t, code := r.at.Lines, r.table, r.options.Encoding
	text := r.take(n)
	return pipeline.Chunk{Bytes: n, Parse: func(b *record.Block) error {
		if err := checkText(text, lines, code); err != nil {
			return err
		}
		t.parse(b, text, lines)
		return nil
	}}, nil
}

func (r *csvReader) Skip(offset int64) error { return r.skip(r, offset) }
func (r *csvReader) StopAt(end Position)     { r.stopAt(end) }

func (t *table) parse(b *record.Block, text []byte, lines int64) {
	b.Header, b.DecimalMarks = true, t.marks
	s := splitter{dialect: t.dialect, text: text, lines: lines, cells: make([][]byte, 0, t.schema.Len()+1)}
	for s.next() {
		if s.blank() {
			continue
		}
		if fault := t.fault(&s); fault != "" {
			b.Reject(s.line, fault, t.original(s.cells))
			continue
		}
		values := b.Add(t.schema, s.line)
		for i := range values {
			values[i] = record.Text(unguard(record.View(s.cells[i])))
		}
	}
}

// fault says why a row is no record. Nothing shows which cell of a ragged row is missing or
// split, so its values cannot be trusted to be under the right names.
func (t *table) fault(s *splitter) string {
	width := t.schema.Len()
	switch {
	case s.misquoted:
		return `a quoted cell has a quote inside that is not doubled`
	case len(s.cells) > MaxColumns && !isBlank(s.cells[MaxColumns]):
		return errColumns.Error()
	case len(s.cells) < width:
		return fmt.Sprintf("the row has only %d of the header's %d cells", len(s.cells), width)
	case len(s.cells) > width && usedWidth(s.cells) > width:
		return fmt.Sprintf("the row has %d cells but the header has %d; a cell that holds %q must be in quotes",
			usedWidth(s.cells), width, t.delimiter)
	case width > 1 && t.isHeader(s.cells):
		return "the row repeats the header"
	}
	return ""
}

// isHeader allows for what differs between files that were joined: case, quotes and a byte order mark.
func (t *table) isHeader(cells [][]byte) bool {
	for i := len(t.header) - 1; i > 0; i-- {
		if !bytes.EqualFold(bytes.TrimSpace(cells[i]), t.header[i]) {
			return false
		}
	}
	return bytes.EqualFold(bytes.Trim(cells[0], "\ufeff\" "), t.header[0])
}

// original is a row that is no record as JSON, with every cell kept.
func (t *table) original(cells [][]byte) []byte {
	schema := t.schema
	if len(cells) > schema.Len() {
		names := make([]string, len(cells))
		copy(names, schema.Names())
		schema = record.NewSchema(distinctNames(names)...)
	}
	values := make([]record.Value, len(cells))
	for i, cell := range cells {
		values[i] = record.Text(unguard(record.View(cell)))
	}
	return record.Record{Schema: schema, Values: values}.AppendJSON(nil)
}

// usedWidth is the number of cells up to the last that holds something.
func usedWidth(cells [][]byte) int {
	n := len(cells)
	for n > 0 && isBlank(cells[n-1]) {
		n--
	}
	return n
}
