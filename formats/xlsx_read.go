package formats

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2/xml"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// sheetReader cuts a sheet's XML between rows. Its position counts the rows that it has passed in Records.
type sheetReader struct {
	*window
	book     *book
	rowStart []byte
	top      *sample

	schema    *record.Schema
	marks     []byte
	headerRow int64
	margin    int // empty columns before the table
}

func openXLSX(in Input, options Options, at Position) (Reader, error) {
	b, err := openBook(&watched{Input: in})
	if err != nil {
		return nil, err
	}
	r, err := b.chooseSheet(options)
	if err == nil {
		err = r.readHeader(options)
	}
	for err == nil && r.at.Offset < at.Offset {
		n := int(min(at.Offset-r.at.Offset, sampleBytes))
		if err = r.fill(n); err == nil && len(r.text) < n {
			err = errorAt(0, "the sheet ends before the place where reading stopped")
		} else if err == nil {
			r.take(n)
		}
	}
	if err != nil {
		return nil, err
	}
	r.at = at
	return r, nil
}

// chooseSheet takes the named sheet, or else the one visible sheet that has cells or has far more fields of the schema than any other.
func (b *book) chooseSheet(options Options) (*sheetReader, error) {
	var best *sheetReader
	var names, tied []string
	tops := map[string]*sample{}
	for _, s := range b.sheets {
		names = append(names, s.Name)
		if options.Sheet != "" && foldName(s.Name) == foldName(options.Sheet) {
			return b.openSheet(s, options)
		}
		if options.Sheet != "" || s.State != "" && s.State != "visible" {
			continue
		}
		r, err := b.openSheet(s, options)
		if err != nil {
			return nil, err
		}
		if tops[s.Name] = r.top; best == nil || len(best.top.rows) == 0 || r.top.known > best.top.known {
			best = r
		}
	}
	for _, name := range names {
		if top := tops[name]; top != nil && slices.ContainsFunc(top.rows, func(r row) bool {
			return top.known == best.top.known || rivals(r.names, best.top.known, options.Fields)
		}) {
			tied = append(tied, name)
		}
	}
	if best == nil {
		return nil, errorf(0, "there is no sheet %q: set `sheet` to one of %q", options.Sheet, names)
	}
	if len(tied) > 1 {
		return nil, errorf(0, "the records could be on any of the sheets %q: set `sheet`", tied)
	}
	return best, nil
}

// openSheet samples the first rows as a spreadsheet would save them in CSV: as text, and all of one length.
func (b *book) openSheet(s sheet, options Options) (*sheetReader, error) {
	w, err := b.open(s.part)
	if err != nil {
		return nil, err
	}
	r := &sheetReader{window: w, book: b, top: &sample{}}
	if r.rowStart, err = startOf(w, "row"); err != nil {
		return nil, err
	}
	top := r.top
	for size, ended := 64<<10, false; len(top.rows) < sampleRows && !ended && size <= MaxRecordBytes; size *= 4 {
		n, err := w.records(size, beforeLast(r.rowStart))
		if err != nil {
			return nil, err
		}
		top.rows, ended = nil, w.ended && n == len(w.text)
		if err := b.eachRow(w.text[:n], 0, func(number int64, values []record.Value, _ string) { top.addCells(number, values, options) }); err != nil {
			return nil, err
		}
	}
	fields := foldedNames(options.Fields)
	for i := range top.rows {
		row := &top.rows[i]
		row.cells = append(row.cells, make([][]byte, top.width-len(row.cells))...)
		if row.count(fields); i == 0 || options.SkipRows == nil {
			top.known = max(top.known, row.known)
		}
	}
	return r, nil
}

func (s *sample) addCells(number int64, values []record.Value, options Options) {
	if len(s.rows) == sampleRows || options.SkipRows != nil && number <= int64(*options.SkipRows) {
		return
	}
	r := row{line: number, afterGap: len(s.rows) > 0 && s.rows[len(s.rows)-1].line < number-1}
	for _, v := range values {
		var mark byte
		if v.IsString() {
			mark = record.DecimalMark(v.Str())
		}
		r.cells, r.marks = append(r.cells, v.AppendText(nil)), append(r.marks, mark)
	}
	r.raw = bytes.Join(r.cells, []byte(","))
	s.rows, s.width = append(s.rows, r), max(s.width, len(values))
}

func (r *sheetReader) readHeader(options Options) (err error) {
	top := r.top
	if r.top, r.schema = nil, record.NewSchema(); len(top.rows) == 0 {
		return checkEmptyTable(nil, options.Fields)
	}
	if options.SkipRows == nil {
		if top.header, err = top.findHeader(); err != nil {
			return err
		}
	}
	header, below := top.rows[top.header], top.rows[top.header+1:]
	// A table need not begin in column A. Columns that hold nothing at all are left out.
	names := columnNames(header, below)
	r.headerRow, r.margin = header.line, len(names)
	for _, row := range top.rows[top.header:] {
		if first := slices.IndexFunc(row.cells, func(cell []byte) bool { return !isBlank(cell) }); first >= 0 {
			r.margin = min(r.margin, first)
		}
	}
	names = names[r.margin:]
	r.schema, r.marks = record.NewSchema(names...), make([]byte, len(names))
	for i := range r.marks {
		r.marks[i] = cmp.Or(options.Decimal, provenMark(below, r.margin+i))
	}
	if len(below) == 0 {
		return checkEmptyTable(names, options.Fields)
	}
	return nil
}

// provenMark is the decimal mark that a column's text cells agree on, or 0.
func provenMark(rows []row, column int) (mark byte) {
	for _, r := range rows {
		if column >= len(r.marks) || r.marks[column] == 0 {
			continue
		}
		if mark != 0 && mark != r.marks[column] {
			return 0
		}
		mark = r.marks[column]
	}
	return mark
}

func (r *sheetReader) Progress() int64 { return r.book.in.reached }

func (r *sheetReader) Next(size int) (pipeline.Chunk, error) {
	n, err := r.records(size, beforeLast(r.rowStart))
	if err != nil {
		return pipeline.Chunk{}, err
	}
	if n == 0 {
		return pipeline.Chunk{}, io.EOF
	}
	text, before := r.take(n), r.at.Records
	r.at.Records += countStarts(text, r.rowStart)
	return pipeline.Chunk{Bytes: n, Parse: func(b *record.Block) error {
		b.Header, b.DecimalMarks = true, r.marks
		return r.book.eachRow(text, before, func(number int64, values []record.Value, fault string) {
			if number > r.headerRow {
				r.add(b, number, values, fault)
			}
		})
	}}, nil
}

func (r *sheetReader) add(b *record.Block, number int64, values []record.Value, fault string) {
	names, margin := r.schema.Names(), min(r.margin, len(values))
	if len(values) > r.margin+len(names) || slices.ContainsFunc(values[:margin], hasContent) {
		fault = "the row has a cell in a column that has no header"
	} else if len(names) > 1 && slices.EqualFunc(values[margin:], names, func(v record.Value, name string) bool { return strings.EqualFold(strings.TrimSpace(v.Str()), name) }) {
		fault = "the row repeats the header"
	}
	if fault != "" {
		all := make([]string, max(len(values), r.margin+len(names)))
		copy(all[r.margin:], names)
		b.Reject(number, fault, record.Record{Schema: record.NewSchema(distinctNames(all)[:len(values)]...), Values: values}.AppendJSON(nil))
		return
	}
	cells := b.Add(r.schema, number)
	for i := copy(cells, values[margin:]); i < len(cells); i++ {
		cells[i] = record.Text("")
	}
}

func hasContent(v record.Value) bool {
	return v.Kind() != record.KindText || strings.TrimSpace(v.Str()) != ""
}

// eachRow yields the rows that hold something, without the empty cells at their ends.
func (b *book) eachRow(text []byte, number int64, yield func(number int64, values []record.Value, fault string)) error {
	if err := checkText(text, 0, nil); err != nil {
		return errorAt(0, "the file is damaged: a sheet is not valid UTF-8")
	}
	var values []record.Value
	var fault string
	for m, inRowTag := newMarkup(text), false; ; {
		var err error
		switch kind, _ := m.Next(); {
		case kind == xml.ErrorToken:
			return m.stopped()
		case kind == xml.StartTagToken && string(m.name()) == "c":
			if values, err = b.appendCell(values, m); errors.Is(err, errUncalculated) {
				fault = err.Error()
			} else if err != nil {
				return &Error{number, err}
			}
		case kind == xml.StartTagToken:
			if inRowTag = string(m.name()) == "row"; inRowTag {
				number, values, fault = number+1, values[:0], ""
			}
		case kind == xml.AttributeToken && inRowTag && string(m.Text()) == "r":
			if number, err = strconv.ParseInt(record.View(m.value()), 10, 64); err != nil {
				return errorAt(0, "the file is damaged: a row's number is no number")
			}
		case kind == xml.EndTagToken && string(m.name()) == "row":
			for len(values) > 0 && values[len(values)-1] == record.Text("") {
				values = values[:len(values)-1]
			}
			if fault != "" || slices.ContainsFunc(values, hasContent) {
				yield(number, values, fault)
			}
		}
	}
}

var errUncalculated = errors.New("a formula has no stored result; open the workbook in a spreadsheet and save it")

// appendCell reads the cell whose start tag has just begun, and puts it in its column.
func (b *book) appendCell(values []record.Value, m markup) ([]record.Value, error) {
	var cellType []byte
	column, styleIndex := len(values), uint64(0)
	kind, _ := m.Next()
	for ; kind == xml.AttributeToken; kind, _ = m.Next() {
		switch string(m.Text()) {
		case "r":
			column = columnOf(m.value())
		case "t":
			cellType = m.value()
		case "s":
			styleIndex, _ = strconv.ParseUint(record.View(m.value()), 10, 31) // the default style if it is no number
		}
	}
	if kind == xml.StartTagCloseVoidToken && column > len(values) {
		return values, nil // styled empty cells often run to the sheet's edge
	}
	if column < 0 || column >= MaxColumns {
		return values, fmt.Errorf("the file is damaged, or %w", errColumns)
	}
	for len(values) <= column {
		values = append(values, record.Text(""))
	}
	if kind == xml.StartTagCloseVoidToken {
		return values, nil
	}
	content, uncalculated, err := contentOf(m, "c", string(cellType) == "str")
	if err == nil && uncalculated {
		err = errUncalculated
	}
	if err == nil {
		values[column], err = b.cell(cellType, int(styleIndex), content)
	}
	return values, err
}

// columnOf returns 1 for B7.
func columnOf(reference []byte) int {
	column := 0
	for _, c := range reference[:min(len(reference), 4)] {
		if c < 'A' || c > 'Z' {
			break
		}
		column = column*26 + int(c-'A') + 1
	}
	return column - 1
}

// countStarts looks for a start tag by its last letter. bytes.Count would stop at every bracket.
func countStarts(text, start []byte) (count int64) {
	for end := 0; ; {
		next := bytes.IndexByte(text[end:], start[len(start)-1])
		if next < 0 {
			return count
		}
		if end += next + 1; bytes.HasSuffix(text[:end], start) {
			count++
		}
	}
}
