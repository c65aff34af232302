package formats

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// sampleBytes holds the header of the widest table, and is where decimal marks are looked for.
	sampleBytes = 1 << 20
	// sampleRows is how far down a header is looked for.
	sampleRows = 100
	// delimiters are those that are found without being named.
	delimiters = ",;\t|"
)

// table is the layout of one CSV file.
type table struct {
	dialect
	schema *record.Schema
	marks  []byte   // each column's decimal mark, or 0
	header [][]byte // its cells
}

// readTable finds the layout of the file that w begins, and takes all up to its first record.
func readTable(w *window, usual byte, options Options) (*table, error) {
	if err := skipPreamble(w, &options); err != nil {
		return nil, err
	}
	n, err := w.records(sampleBytes, lastLine)
	if err != nil {
		return nil, err
	}
	text := w.text[:n]
	found, err := chooseSample(text, w.at.Lines, usual, options)
	if err != nil {
		return nil, firstOf(checkText(text, w.at.Lines, options.Encoding), err)
	}
	if len(found.rows) == 0 {
		return &table{dialect: found.dialect, schema: record.NewSchema()}, checkEmptyTable(nil, options.Fields)
	}
	header := found.rows[found.header]
	if err := checkText(text[:header.end], w.at.Lines, options.Encoding); err != nil {
		return nil, err
	}
	if bytes.IndexByte(header.raw, 0) >= 0 {
		return nil, errorAt(header.line, "the header holds a zero byte, so the file is not text; an archive such as tar must be unpacked first")
	}
	if _, open, broken := found.lastRow(text[:header.end], true); broken {
		return nil, &Error{w.lineAt(open), errOpenQuote}
	}
	names := columnNames(header, found.rows[found.header+1:])
	if len(names) > MaxColumns {
		return nil, &Error{header.line, errColumns}
	}
	t := &table{dialect: found.dialect, schema: record.NewSchema(names...)}
	for _, cell := range header.cells[:len(names)] {
		t.header = append(t.header, bytes.Clone(bytes.TrimSpace(cell)))
	}
	t.padded = len(header.cells) > 1 && bytes.Count(header.raw, []byte{t.delimiter, ' '}) == bytes.Count(header.raw, []byte{t.delimiter})
	t.marks = t.decimalMarks(text[header.end:], options)
	w.take(header.end)
	if !slices.ContainsFunc(found.rows[found.header+1:], func(r row) bool { return len(r.cells) == len(header.cells) }) {
		err = checkEmptyTable(names, options.Fields)
	}
	return t, err
}

func firstOf(err, otherwise error) error {
	if err != nil {
		return err
	}
	return otherwise
}

// skipPreamble takes the lines that skip_rows names, or the line by which a file tells Excel its delimiter.
func skipPreamble(w *window, options *Options) error {
	for line := 0; options.SkipRows == nil && line == 0 || options.SkipRows != nil && line < max(*options.SkipRows, 1); line++ {
		n, err := w.records(4<<10, lastLine)
		if n == 0 {
			return err
		}
		text, rest := cutLine(w.text[:n])
		declared, ok := bytes.CutPrefix(bytes.Trim(text, `"`), []byte("sep="))
		if ok = ok && line == 0 && len(declared) == 1 && declared[0] < 0x80; ok && options.Delimiter == 0 {
			options.Delimiter = declared[0]
		}
		if ok || options.SkipRows != nil && line < *options.SkipRows {
			w.take(n - len(rest))
		}
	}
	return nil
}

// columnNames names the header's columns. Unnamed ones at its end, which a trailing delimiter
// makes, count only if rows have values there.
func columnNames(header row, below []row) []string {
	width := usedWidth(header.cells)
	for _, r := range below {
		width = max(width, min(usedWidth(r.cells), len(header.cells)))
	}
	names := make([]string, width)
	for i := range names {
		names[i] = unguard(strings.TrimSpace(string(header.cells[i])))
	}
	return distinctNames(names)
}

// distinctNames names the unnamed and numbers repeats, without taking a name that another column has.
func distinctNames(names []string) []string {
	taken := make(map[string]bool, len(names))
	for _, name := range names {
		taken[name] = true
	}
	kept, repeats := map[string]bool{}, map[string]int{}
	for i, name := range names {
		if name == "" {
			name = fmt.Sprint("column_", i+1)
		} else if !kept[name] {
			kept[name] = true
			continue
		}
		for names[i] = name; taken[names[i]]; repeats[name]++ {
			names[i] = fmt.Sprint(name, "_", repeats[name]+2)
		}
		taken[names[i]] = true
	}
	return names
}

// checkEmptyTable stands in for the gate, which finds a missing column in the first record. An
// export that failed must not pass for one that had nothing to say.
func checkEmptyTable(names []string, fields []pipeline.Field) error {
	for _, field := range fields {
		if !field.Required || slices.ContainsFunc(names, func(name string) bool { return foldName(name) == foldName(field.From) }) {
			continue
		}
		if len(names) == 0 {
			return errorf(0, "the file is empty: it has no header with the column %q, which the schema requires", field.From)
		}
		return errorf(0, "there is no column %q, which the schema requires (the columns are %q)", field.From, names[:min(len(names), 40)])
	}
	return nil
}

// rivals reports whether a sheet or an element, which has the folded names for which has is true, could
// hold records too, beside one that has most of the schema's fields.
func rivals(has func(name string) bool, most int, fields []pipeline.Field) bool {
	known := 0
	for _, field := range fields {
		if has(foldName(field.From)) {
			known++
		} else if field.Required {
			return false
		}
	}
	return 2*known >= most
}

func foldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func foldedNames(fields []pipeline.Field) map[string]bool {
	names := make(map[string]bool, len(fields))
	for _, field := range fields {
		names[foldName(field.From)] = true
	}
	return names
}
