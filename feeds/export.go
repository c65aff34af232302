package feeds

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// A table of violations has these columns, and then the fields of their records.
const (
	ownColumn = "violation_"
	idColumn  = ownColumn + "id"
	// textColumn, the last, is there if the source had something that is no record.
	textColumn = ownColumn + "text"
	// fieldColumn goes before the name of a field that could be taken for one of the others.
	fieldColumn = "record."
)

var ownColumns = []string{idColumn, ownColumn + "file", ownColumn + "page", ownColumn + "row", ownColumn + "rule", ownColumn + "field", ownColumn + "reason"}

func columnOf(field string) string {
	if name := foldName(field); name == "" || strings.HasPrefix(name, ownColumn) || strings.HasPrefix(name, fieldColumn) {
		return fieldColumn + field
	}
	return field
}

func foldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// exportID names the feed too, so that no file is replayed into another.
func (id feedID) exportID(violation string) string { return string(id) + "-" + violation }

func exportFormat(name string) (*formats.Format, error) {
	if name != "csv" && name != "xlsx" && name != "jsonl" {
		return nil, refuse(grid.ErrInvalid, "violations go in and out as csv, xlsx or jsonl, not as %.20q", name)
	}
	return formats.Choose(name, "")
}

// Export checks that a feed's violations fit the format, which is csv, xlsx or jsonl,
// and returns the function that writes them. That holds a few packs in memory at a time.
func (s *Service) Export(ctx context.Context, id, format string) (write func(io.Writer) error, err error) {
	chosen, err := exportFormat(format)
	if err != nil {
		return nil, err
	}
	f, err := s.find(ctx, id)
	if err != nil {
		return nil, err
	}
	if format == "jsonl" {
		return func(w io.Writer) error { return f.exportLines(ctx, w) }, nil
	}
	t := &exportTable{feed: f, format: chosen, columns: slices.Clone(ownColumns), places: map[string]int{}}
	if err := t.survey(ctx); err != nil {
		return nil, err
	}
	return func(w io.Writer) error { return t.write(ctx, w) }, nil
}

func (f *feed) exportLines(ctx context.Context, w io.Writer) error {
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for v, err := range f.violations(ctx, "") {
		if err == nil {
			err = encoder.Encode(describeViolation(f.id.exportID(v.ID), v.Violation))
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

// exportTable reads the violations twice: the header must name every field of any of them.
type exportTable struct {
	*feed
	format  *formats.Format
	columns []string
	places  map[string]int // of each column after the own ones
	rows    int64
	block   record.Block
}

// cells yields the columns that a violation's record fills, and their text.
func (t *exportTable) cells(v *storedViolation) func(func(column, text string) bool) {
	return func(yield func(column, text string) bool) {
		if t.block.Reset(); !v.Restore(&t.block) {
			yield(textColumn, rawText(v))
			return
		}
		r := t.block.Records[0]
		for i, name := range r.Schema.Names() {
			if !yield(columnOf(name), r.Values[i].String()) {
				return
			}
		}
	}
}

// rawText is what the source had in the place of a record.
func rawText(v *storedViolation) string {
	value, _ := record.ParseJSON(v.Record) // it was stored as JSON
	return value.String()
}

func (t *exportTable) survey(ctx context.Context) error {
	for v, err := range t.violations(ctx, "") {
		if err != nil {
			return err
		}
		for column, text := range t.cells(&v) {
			if _, known := t.places[column]; !known {
				t.places[column], t.columns = len(t.columns), append(t.columns, column)
			}
			if t.format.Name == "xlsx" && !formats.FitsCell(record.Text(text)) {
				return refuse(grid.ErrInvalid, "%.100s of violation %s is longer than the %d characters of a spreadsheet's cell: export as csv or jsonl", column, v.ID, formats.MaxCellLength)
			}
		}
		if t.rows++; t.format.MaxRecords > 0 && t.rows > t.format.MaxRecords {
			return refuse(grid.ErrInvalid, "a sheet holds at most %d violations: export as csv or jsonl", t.format.MaxRecords)
		}
		if len(t.columns) > formats.MaxColumns {
			return refuse(grid.ErrInvalid, "the violations have more fields than a table's %d columns: export as jsonl", formats.MaxColumns)
		}
	}
	return nil
}

func (t *exportTable) write(ctx context.Context, w io.Writer) error {
	table, err := t.begin(w)
	if err != nil {
		return err
	}
	row, left := make([]record.Value, len(t.columns)), t.rows
	for v, err := range t.violations(ctx, "") {
		if err != nil {
			return err
		}
		if left--; left < 0 {
			break // it came after the survey
		}
		if err := t.fill(row, &v); err != nil {
			return err
		}
		if err := table.Add(row); err != nil {
			return err
		}
	}
	return table.Close()
}

// fill makes every cell of the record text, which a spreadsheet neither rounds nor respells.
func (t *exportTable) fill(row []record.Value, v *storedViolation) error {
	const longestNote = 2000
	note := func(text string) record.Value { return record.Text(fmt.Sprintf("%.*s", longestNote, text)) }
	clear(row)
	copy(row, []record.Value{
		record.Text(t.id.exportID(v.ID)), note(v.Position.File), record.Int(v.Position.Page), record.Int(v.Position.Row),
		note(v.Rule), note(v.Field), note(v.Message),
	})
	for column, text := range t.cells(v) {
		place, known := t.places[column]
		if !known {
			return fmt.Errorf("the violations of feed %s changed during the export", t.id)
		}
		row[place] = record.Text(text)
	}
	return nil
}

type rowWriter interface {
	Add([]record.Value) error
	Close() error
}

func (t *exportTable) begin(w io.Writer) (rowWriter, error) {
	if t.format.Name == "xlsx" {
		return formats.NewWorkbook(w, t.columns)
	}
	rows := &csvRows{format: t.format.Writer, out: bufio.NewWriterSize(w, 64<<10), schema: record.NewSchema(t.columns...)}
	// Without the mark, Excel reads UTF-8 as the computer's own code page.
	_, err := rows.out.Write(append([]byte("\uFEFF"), rows.format.Head(t.columns)...))
	return rows, err
}

type csvRows struct {
	format  formats.Writer
	out     *bufio.Writer
	schema  *record.Schema
	block   record.Block
	encoded []byte
}

func (c *csvRows) Add(values []record.Value) error {
	c.block.Reset()
	copy(c.block.Add(c.schema, 0), values)
	var refused []pipeline.Refusal
	if c.encoded, refused = c.format.Encode(c.encoded[:0], &c.block); len(refused) > 0 {
		return fmt.Errorf("write a row: %s", refused[0].Message)
	}
	return c.format.Body(c.out, c.schema.Names(), c.encoded, false)
}

func (c *csvRows) Close() error { return c.out.Flush() }
