package formats

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// csvWriter encodes a block as a small CSV file with a header of its own. Where that header is
// the file's, as it nearly always is, the rows go out as they are.
//
// encoding/csv would need each value as a string first, and knows no guard against formulas.
type csvWriter struct {
	byName
	delimiter byte
}

func (c csvWriter) Encode(dst []byte, b *record.Block) ([]byte, []pipeline.Refusal) {
	var header columnSet
	var refused []pipeline.Refusal
	places := map[*record.Schema][]int{} // where each field of a schema goes
	var last *record.Schema
	for i, r := range b.Records {
		if r.Schema == last {
			continue
		}
		if places[r.Schema] != nil {
			last = r.Schema
			continue
		}
		if r.Schema.Len() == 0 {
			refused = append(refused, pipeline.Refusal{Index: i, Message: errNoFields.Error()})
		} else if places[r.Schema] = header.add(r.Schema.Names()); places[r.Schema] == nil {
			refused = append(refused, pipeline.Refusal{Index: i, Message: errColumns.Error()})
		}
	}
	dst = c.appendHeader(dst, header.names)
	spread := make([]record.Value, len(header.names))
	var place []int
	last = nil
	for _, r := range b.Records {
		if r.Schema != last {
			last, place = r.Schema, places[r.Schema]
			clear(spread)
		}
		if place != nil {
			for i, column := range place {
				spread[column] = r.Values[i]
			}
			dst = c.appendRow(dst, spread)
		}
	}
	return dst, refused
}

func (c csvWriter) appendHeader(dst []byte, names []string) []byte {
	if len(names) == 0 {
		return dst
	}
	values := make([]record.Value, len(names))
	for i, name := range names {
		values[i] = record.String(name)
	}
	return c.appendRow(dst, values)
}

func (c csvWriter) appendRow(dst []byte, values []record.Value) []byte {
	start := len(dst)
	for i := range values {
		switch v := &values[i]; v.Kind() {
		case record.KindText, record.KindString, record.KindJSON:
			dst = c.appendCell(dst, v.Str(), len(values) == 1)
		case record.KindBytes: // base64 can begin with a plus
			dst = c.appendCell(dst, v.String(), false)
		default:
			dst = v.AppendText(dst)
		}
		dst = append(dst, c.delimiter)
	}
	if len(dst)-start == len(values) { // readers skip a row of bare delimiters
		dst = slices.Insert(dst, start, '"', '"')
	}
	dst[len(dst)-1] = '\n'
	return dst
}

// appendCell quotes any delimiter that a reader could take for the file's own if the cell is alone in its row.
func (c csvWriter) appendCell(dst []byte, text string, alone bool) []byte {
	quote := len(strings.TrimSpace(text)) < len(text) || alone && strings.ContainsAny(text, delimiters) ||
		indexOfThree(record.String(text).Data(), c.delimiter, '\n', '\r') < len(text) || strings.IndexByte(text, '"') >= 0
	if quote {
		dst = append(dst, '"')
	}
	if needsGuard(text) {
		dst = append(dst, guard)
	}
	if !quote {
		return append(dst, text...)
	}
	for i := strings.IndexByte(text, '"'); i >= 0; i = strings.IndexByte(text, '"') {
		dst, text = append(append(dst, text[:i+1]...), '"'), text[i+1:]
	}
	return append(append(dst, text...), '"')
}

// cut splits an encoded block into its own columns and its rows.
func (c csvWriter) cut(block []byte) (columns []string, rows []byte) {
	s := splitter{dialect: dialect{delimiter: c.delimiter}, text: block}
	s.next()
	for _, cell := range s.cells {
		columns = append(columns, unguard(string(cell)))
	}
	return columns, s.text
}

func (c csvWriter) Widen(columns []string, block []byte) ([]string, error) {
	own, _ := c.cut(block)
	return c.Merge(columns, own)
}

func (c csvWriter) Head(columns []string) []byte { return c.appendHeader(nil, columns) }
func (csvWriter) Tail() []byte                   { return nil }

func (c csvWriter) Body(w io.Writer, columns []string, block []byte, _ bool) error {
	own, rows := c.cut(block)
	if slices.Equal(own, columns) {
		_, err := w.Write(rows)
		return err
	}
	return c.refit(w, columns, own, rows)
}

// refit writes rows, which have the first of their own columns or all of them, under other columns.
func (c csvWriter) refit(w io.Writer, columns, own []string, rows []byte) error {
	var all columnSet
	all.add(columns)
	place, spread := all.add(own), make([]record.Value, len(columns))
	out := bufio.NewWriterSize(w, 64<<10)
	for s := (splitter{dialect: dialect{delimiter: c.delimiter}, text: rows}); s.next(); {
		clear(spread)
		for i, cell := range s.cells[:min(len(s.cells), len(place))] {
			spread[place[i]] = record.Text(unguard(record.View(cell)))
		}
		if _, err := out.Write(c.appendRow(out.AvailableBuffer(), spread)); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (c csvWriter) Join(w io.Writer, columns []string, bodies []Body) error {
	_, err := w.Write(c.Head(columns))
	for _, body := range bodies {
		if err != nil {
			break
		}
		if !body.Widened && slices.Equal(body.Columns, columns) {
			_, err = io.Copy(w, body)
		} else {
			err = c.refitBody(w, columns, body)
		}
	}
	return err
}

func (c csvWriter) refitBody(w io.Writer, columns []string, body Body) error {
	for text, size := (&window{source: body, size: MaxRecordBytes}), sampleBytes; ; {
		if err := text.fill(size); err != nil || len(text.text) == 0 {
			return err
		}
		n, _, _ := dialect{delimiter: c.delimiter}.lastRow(text.text, text.ended)
		if n == 0 && text.ended {
			return io.ErrUnexpectedEOF
		}
		if n == 0 {
			size *= 2
		}
		if err := c.refit(w, columns, body.Columns, text.take(n)); err != nil {
			return err
		}
	}
}

// columnSet is a header that grows.
type columnSet struct {
	names []string
	index map[string]int
}

// add returns the column of each name, or nil and adds none if they would be too many.
func (c *columnSet) add(names []string) []int {
	if c.index == nil {
		c.index = make(map[string]int, len(names))
	}
	places, width := make([]int, len(names)), len(c.names)
	for i, name := range names {
		place, known := c.index[name]
		if !known {
			place, width = width, width+1
		}
		places[i] = place
	}
	if width > MaxColumns {
		return nil
	}
	for i, name := range names {
		if places[i] == len(c.names) {
			c.index[name], c.names = places[i], append(c.names, name)
		}
	}
	return places
}
