package feeds

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// MaxCorrectionBytes bounds a corrected export, which is held in memory.
	MaxCorrectionBytes = 128 << 20
	// maxCorrectionMemory bounds what that unpacks to, at cellBytes a cell beside its text.
	maxCorrectionMemory = 512 << 20
	cellBytes           = 32
)

// Corrections is an export of violations that has come back, edited or not.
type Corrections struct {
	feed  feedID // that the ids name, if they do
	lines bool   // JSON Lines, and not a table
	rows  map[string]record.Record
	bytes int
	block record.Block
}

// ReadCorrections reads a file in one of the formats of Export. encoding may be empty.
func ReadCorrections(data []byte, format, encoding string) (*Corrections, error) {
	chosen, err := exportFormat(format)
	if err != nil {
		return nil, err
	}
	c := &Corrections{lines: format == "jsonl", rows: map[string]record.Record{}}
	options := formats.Options{Fields: []pipeline.Field{{Name: idColumn, From: idColumn, Required: true}}}
	if encoding != "" {
		code, err := htmlindex.Get(encoding)
		if err != nil {
			return nil, refuse(grid.ErrInvalid, "unknown encoding %.40q; a common one is windows-1252", encoding)
		}
		if code != unicode.UTF8 { // whose decoder would hide bad bytes
			options.Encoding = code
		}
	}
	if err := c.read(chosen, data, options); err != nil {
		return nil, refuse(grid.ErrInvalid, "the corrected file: %w", err)
	}
	if len(c.rows) == 0 {
		return nil, refuse(grid.ErrInvalid, "the corrected file has no rows")
	}
	return c, nil
}

func (c *Corrections) read(format *formats.Format, data []byte, options formats.Options) error {
	reader, err := format.Open(bytes.NewReader(data), options, formats.Position{})
	for err == nil {
		var chunk pipeline.Chunk
		if chunk, err = reader.Next(128 << 10); err == nil {
			err = c.addChunk(chunk)
		} else if errors.Is(err, io.EOF) {
			return nil
		}
	}
	return err
}

func (c *Corrections) addChunk(chunk pipeline.Chunk) error {
	if chunk.Release != nil {
		defer chunk.Release()
	}
	var b record.Block
	if err := chunk.Parse(&b); err != nil {
		return err
	}
	if len(b.Malformed) > 0 {
		return fmt.Errorf("row %d: %s", b.Malformed[0].Row, b.Malformed[0].Message)
	}
	for _, r := range b.Records {
		for i, v := range r.Values {
			if i < len(b.DecimalMarks) {
				v = v.Marked(b.DecimalMarks[i])
			}
			r.Values[i], c.bytes = v.Clone(), c.bytes+cellBytes+len(v.Str())
		}
		if err := c.add(r); err != nil {
			return fmt.Errorf("row %d: %w", r.Row, err)
		}
	}
	if c.bytes > maxCorrectionMemory {
		return fmt.Errorf("its first %d rows take more than the limit of %d MiB of memory: replay it in parts", len(c.rows), maxCorrectionMemory>>20)
	}
	return nil
}

func (c *Corrections) add(r record.Record) error {
	name := idColumn
	if c.lines {
		name = "id"
	}
	column := pipeline.FindColumn(r.Schema, name)
	if column < 0 || c.lines && r.Schema.Index("record") < 0 {
		return fmt.Errorf("it is not from an export of violations, which has %s and the record", name)
	}
	id := strings.TrimSpace(r.Values[column].String())
	if feed, rest, _ := strings.Cut(id, "-"); feedIDPattern.MatchString(feed) {
		if c.feed != "" && c.feed != feedID(feed) {
			return fmt.Errorf("it is from feed %s, and earlier rows are from feed %s", feed, c.feed)
		}
		c.feed, id = feedID(feed), rest
	}
	if _, _, ok := parseViolationID(id); !ok {
		return fmt.Errorf("%s is %s, which is not the id of a violation; a replay cannot add records", name, r.Values[column].Excerpt())
	}
	if first, twice := c.rows[id]; twice {
		return fmt.Errorf("it has the same %s as row %d; each violation is replayed once", name, first.Row)
	}
	c.rows[id] = r
	return nil
}

func (c *Corrections) checkFeed(id feedID) error {
	if c != nil && c.feed != "" && c.feed != id {
		return refuse(grid.ErrInvalid, "the corrected file holds violations of feed %s, not of feed %s", c.feed, id)
	}
	return nil
}

// apply puts v's correction into it, and reports whether v is to be replayed.
func (c *Corrections) apply(v *storedViolation) (named bool, err error) {
	if c == nil {
		return true, nil
	}
	row, named := c.rows[v.ID]
	if !named {
		return false, nil
	}
	c.block.Reset()
	original := record.Record{Schema: record.NewSchema()}
	if v.Restore(&c.block) {
		original = c.block.Records[0]
	}
	var corrected record.Record
	if c.lines {
		corrected, err = c.fromJSON(v, original, row.Get("record"))
	} else if text := row.Get(textColumn).String(); len(c.block.Records) == 0 && text != "" && !sameText(text, rawText(v)) {
		corrected, err = c.fromJSON(v, original, record.Text(text))
	} else {
		corrected = fromCells(original, row, v.Rule == pipeline.RuleMalformed)
	}
	if err != nil {
		return false, refuse(grid.ErrInvalid, "the corrected file: row %d: %w", row.Row, err)
	}
	if corrected.Schema != nil {
		v.Record, v.Kinds, v.Corrected = corrected.AppendJSON(nil), pipeline.KindsOf(corrected, nil), true
	}
	return true, nil
}

// fromJSON returns the record that takes the place of the original, or the zero one if it is the same.
func (c *Corrections) fromJSON(v *storedViolation, original record.Record, given record.Value) (record.Record, error) {
	if given.String() == rawText(v) {
		return record.Record{}, nil
	}
	if object := (pipeline.Violation{Record: []byte(given.String())}); !object.Restore(&c.block) {
		return record.Record{}, fmt.Errorf("the record must be a JSON object with each name once, not %s", given.Excerpt())
	}
	r := c.block.Records[len(c.block.Records)-1]
	for i, name := range r.Schema.Names() {
		switch was, is := original.Get(name), r.Values[i]; {
		case bytes.Equal(was.AppendJSON(nil), is.AppendJSON(nil)) && !was.IsNull():
			r.Values[i] = was
		case was.Kind() == record.KindText && is.IsString():
			r.Values[i] = record.Text(is.Str()).Marked(was.Mark())
		case is.IsObject():
			r.Values[i] = is.Marked(was.Mark())
		}
	}
	return r, nil
}

// fromCells returns the original with the cells that were edited, or the zero record if none was.
// A column that the file lacks is unchanged. Emptying a malformed row's cell removes it.
func fromCells(original, row record.Record, malformed bool) record.Record {
	names, values, edited := append([]string(nil), original.Schema.Names()...), append([]record.Value(nil), original.Values...), false
	for i, column := range row.Schema.Names() {
		cell := row.Values[i]
		if strings.HasPrefix(foldName(column), ownColumn) {
			continue
		}
		name := strings.TrimPrefix(column, fieldColumn)
		place := original.Schema.Index(name)
		if place < 0 {
			// Readers trim a header, and people retype one. Another record's field may differ only so, too.
			if place = pipeline.FindColumn(original.Schema, name); place >= 0 && row.Schema.Index(columnOf(names[place])) >= 0 {
				place = -1
			}
		}
		if place < 0 {
			if cell.String() != "" {
				names, values, edited = append(names, name), append(values, editedValue(record.Text(""), cell)), true
			}
			continue
		}
		was := original.Values[place]
		if malformed && was.IsString() {
			was = record.Text(was.Str()).Marked(was.Mark())
			values[place] = was
		}
		if sameText(cell.String(), was.String()) || was.Kind() == record.KindBool && strings.EqualFold(cell.String(), was.String()) {
			continue
		}
		if values[place], edited = editedValue(was, cell), true; malformed && cell.String() == "" {
			values[place] = record.Value{}
		} else if values[place].IsObject() {
			values[place] = values[place].Marked(was.Mark())
		}
	}
	if !edited {
		return record.Record{}
	}
	return record.Record{Schema: record.NewSchema(names...), Values: values}
}

// sameText overlooks line ends, which a spreadsheet or an editor may have changed throughout.
func sameText(a, b string) bool {
	return strings.ReplaceAll(a, "\r\n", "\n") == strings.ReplaceAll(b, "\r\n", "\n")
}

// asCell is a cell as text. A number that a spreadsheet has typed has a decimal point.
func asCell(cell record.Value) record.Value {
	if cell.Kind() == record.KindText {
		return cell
	}
	return record.Text(cell.String()).Marked('.')
}

// editedValue gives a cell the type of the value that it replaces, if it can have that.
func editedValue(was, cell record.Value) record.Value {
	kind := was.Kind()
	if kind == record.KindText && cell.Kind() == record.KindText && cell.Mark() != was.Mark() {
		return record.Text(cell.Str()) // unless the export and the source agree, 1.200 has two readings
	}
	cell = asCell(cell)
	switch kind {
	case record.KindText, record.KindNull:
		return cell
	case record.KindString:
		return record.String(cell.Str())
	case record.KindNumber:
		kind = record.KindDecimal
	}
	to := record.TypeOf(kind)
	if typed, err := to.Convert(cell); err == nil {
		return typed
	}
	return cell
}
