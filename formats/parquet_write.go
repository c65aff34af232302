package formats

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"golang.org/x/sync/errgroup"

	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// A row group is held in memory until it has this many rows or bytes of values.
	groupRows, groupBytes = 128 << 10, 32 << 20
	// batchesAhead is how many batches are made ready while one is written.
	batchesAhead = 2
)

type parquetPacker struct{}

func (parquetPacker) refuse([]record.Value) (int, error) { return 0, nil }

func (parquetPacker) describe(header *columnSet, records []record.Record) []string {
	names := header.names
	columns := make([]parquetColumn, len(names))
	for run, places := range header.runs(records) {
		for field, place := range places {
			columns[place].see(run, field)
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

func (parquetPacker) pack(w io.Writer, notes []string, staged *stagedReader) (err error) {
	out := newParquetWriter(w, notes)
	var queue []*parquetBatch
	defer func() {
		for _, batch := range queue {
			err = firstOf(err, batch.filling.Wait())
		}
	}()
	for more := true; more || len(queue) > 0; {
		batch := new(parquetBatch)
		if !more || len(queue) > batchesAhead {
			batch, queue = queue[0], queue[1:]
			if err := out.write(batch); err != nil {
				return err
			}
		}
		if batch.frames, err = staged.next(batch.frames); errors.Is(err, io.EOF) {
			more = false
			continue
		} else if err != nil {
			return err
		}
		batch.filling.Go(recovering(func() error { return batch.fill(&out.header, out.setters) }))
		queue = append(queue, batch)
	}
	return out.close()
}

// orderedGroup keeps its fields in order, where a Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

// quickSnappy takes half the time of the library's encoder, for slightly larger pages.
type quickSnappy struct{ compress.Codec }

func (quickSnappy) Encode(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}

// parquetWriter encodes the columns of each batch side by side.
type parquetWriter struct {
	to      io.Writer
	header  columnSet
	nodes   []parquet.Node
	setters []setter

	file          *parquet.GenericWriter[any] // from the first batch on
	grouped, held int                         // rows and bytes in the row group
}

func newParquetWriter(w io.Writer, notes []string) *parquetWriter {
	if len(notes) == 0 { // readers refuse a file without a column
		notes = []string{parquetColumn{name: "column_1"}.String()}
	}
	out := &parquetWriter{to: w}
	for _, note := range notes {
		c := parseParquetColumn(note)
		node, set := c.layout()
		out.header.add([]string{c.name})
		out.nodes, out.setters = append(out.nodes, node), append(out.setters, set)
	}
	return out
}

// begin gives a dictionary to each column whose first texts repeat.
func (w *parquetWriter) begin(first []batchColumn) {
	root := orderedGroup{Group: parquet.Group{}}
	for i, node := range w.nodes {
		if first != nil && node.Type().Kind() == parquet.ByteArray && first[i].repeats() {
			node = parquet.Encoded(node, &parquet.RLEDictionary)
		}
		name := w.header.names[i]
		root.Group[name] = parquet.Optional(node)
		root.fields = append(root.fields, parquet.Group{name: root.Group[name]}.Fields()...)
	}
	w.file = parquet.NewGenericWriter[any](w.to, parquet.NewSchema("records", root), parquet.Compression(quickSnappy{&parquet.Snappy}),
		parquet.DataPageVersion(1), parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain))
}

func (w *parquetWriter) close() error {
	if w.file == nil {
		w.begin(nil)
	}
	return w.file.Close()
}

func (w *parquetWriter) write(batch *parquetBatch) error {
	if err := batch.filling.Wait(); err != nil {
		return err
	}
	if w.file == nil {
		w.begin(batch.columns)
	}
	columns := w.file.ColumnWriters()
	rowBytes := 8*len(columns) + len(batch.frames)/max(batch.rows, 1)
	for from := 0; from < batch.rows; {
		rows := min(batch.rows-from, groupRows-w.grouped, (groupBytes-w.held)/rowBytes+1)
		w.grouped, w.held = w.grouped+rows, w.held+rows*rowBytes
		full := w.grouped >= groupRows || w.held >= groupBytes
		err := inParallel(len(columns), func(i int) error {
			if err := batch.writeColumn(columns[i], i, from, from+rows); err != nil || !full {
				return err
			}
			return columns[i].Flush()
		})
		if err == nil && full {
			w.grouped, w.held, err = 0, 0, w.file.Flush()
		}
		if from += rows; err != nil {
			return err
		}
	}
	return nil
}

// inParallel calls do with each number below count, on all cores.
func inParallel(count int, do func(int) error) error {
	var taken atomic.Int64
	work := recovering(func() error {
		for i := int(taken.Add(1)); i <= count; i = int(taken.Add(1)) {
			if err := do(i - 1); err != nil {
				return err
			}
		}
		return nil
	})
	var others errgroup.Group
	for range min(count, runtime.GOMAXPROCS(0)) - 1 {
		others.Go(work)
	}
	return firstOf(work(), others.Wait())
}

// recovering keeps a panic from ending the node. A damaged body can cause one, since its checksum comes last.
func recovering(do func() error) func() error {
	return func() (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
		}()
		return do()
	}
}
