package formats

import (
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/gridnode/gridnode/pipeline/record"
)

// A row group is held in memory until it has this many rows or bytes of values.
const groupRows, groupBytes = 128 << 10, 32 << 20

type parquetPacker struct{}

func (parquetPacker) refuse(record.Value) error { return nil }

func (parquetPacker) describe(names []string, rows func(func([]record.Value) bool)) []string {
	columns := make([]parquetColumn, len(names))
	for row := range rows {
		for i, v := range row {
			columns[i].see(v)
		}
	}
	notes := make([]string, len(names))
	for i, c := range columns {
		c.name = names[i]
		notes[i] = c.String()
	}
	return notes
}

func (parquetPacker) Merge(columns, more []string) ([]string, error) {
	var merged []parquetColumn
	var names columnSet
	for _, note := range slices.Concat(columns, more) {
		c := parseParquetColumn(note)
		place := names.add([]string{c.name})
		if place == nil {
			return nil, errColumns
		}
		if place[0] == len(merged) {
			merged = append(merged, c)
		}
		m := &merged[place[0]]
		m.traits, m.whole, m.scale = m.traits|c.traits, max(m.whole, c.whole), max(m.scale, c.scale)
	}
	notes := make([]string, len(merged))
	for i, c := range merged {
		notes[i] = c.String()
	}
	return notes, nil
}

func (parquetPacker) begin(w io.Writer, notes []string) ([]string, rowWriter, error) {
	if len(notes) == 0 { // readers refuse a file without a column
		notes = []string{parquetColumn{name: "column_1"}.String()}
	}
	var names []string
	out, root := &parquetWriter{columns: make([][]parquet.Value, len(notes))}, orderedGroup{Group: parquet.Group{}}
	for _, note := range notes {
		c := parseParquetColumn(note)
		node, convert := c.layout()
		names, out.converters = append(names, c.name), append(out.converters, convert)
		root.Group[c.name] = parquet.Optional(node)
		root.fields = append(root.fields, parquet.Group{c.name: root.Group[c.name]}.Fields()...)
	}
	out.Writer = parquet.NewWriter(w, parquet.NewSchema("records", root), parquet.Compression(&parquet.Snappy),
		parquet.DataPageVersion(1), parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain))
	return names, out, nil
}

// orderedGroup keeps its fields in order, where a Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

// parquetWriter hands each column a batch of its values at a time.
type parquetWriter struct {
	*parquet.Writer
	converters []func(record.Value) parquet.Value
	columns    [][]parquet.Value
	texts      record.Block // holds those of the batch, which outlasts the rows that it was given

	batched, grouped, held int // rows in the batch, and rows and bytes in the row group
}

func (w *parquetWriter) Add(values []record.Value) error {
	for i, v := range values {
		if v.IsNull() {
			w.columns[i] = append(w.columns[i], parquet.NullValue().Level(0, 0, i))
		} else {
			w.columns[i] = append(w.columns[i], w.converters[i](w.texts.KeepValue(v)).Level(0, 1, i))
		}
		w.held += 8 + len(v.Str())
	}
	if w.batched++; w.batched < parquetBatch && w.held < groupBytes {
		return nil
	}
	return w.writeBatch()
}

func (w *parquetWriter) writeBatch() error {
	if w.batched == 0 {
		return nil
	}
	for i, column := range w.ColumnWriters() {
		if _, err := column.WriteRowValues(w.columns[i]); err != nil {
			return err
		}
		w.columns[i] = w.columns[i][:0]
	}
	w.texts.Reset()
	if w.grouped, w.batched = w.grouped+w.batched, 0; w.held < groupBytes && w.grouped < groupRows {
		return nil
	}
	w.held, w.grouped = 0, 0
	return w.Flush()
}

func (w *parquetWriter) Close() error {
	if err := w.writeBatch(); err != nil {
		return err
	}
	return w.Writer.Close()
}
