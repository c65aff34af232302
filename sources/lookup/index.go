package lookup

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// What a row takes in memory beside its text: its entry in the map, and each value.
const (
	rowBytes   = 80
	valueBytes = 32
)

// index is the rows of one file by key. It does not change once it is read.
type index struct {
	version
	rows            map[string]record.Record
	bytes, maxBytes int

	names  []string       // the key's columns, then the wanted ones
	keys   int            // how many of names are the key's
	wanted *record.Schema // nil for whole rows
	seen   []bool         // per name: some row had it
	header []string       // of the latest row
}

func newIndex(v version, from pipeline.LookupSource, maxBytes int) *index {
	x := &index{version: v, rows: map[string]record.Record{}, maxBytes: maxBytes, keys: len(from.Key)}
	x.names = slices.Clone(from.Key)
	if from.Fields != nil {
		x.wanted = record.NewSchema(slices.Compact(slices.Sorted(slices.Values(from.Fields)))...)
		x.names = append(x.names, x.wanted.Names()...)
	}
	x.seen = make([]bool, len(x.names))
	return x
}

// keyText is the same for values that are written alike, such as 7 and the cell " 7".
// It is empty if a value is.
func keyText(key []record.Value) string {
	var text []byte
	for _, v := range key {
		part := strings.TrimSpace(v.String())
		if part == "" {
			return ""
		}
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	return string(text)
}

func (x *index) Find(_ context.Context, keys [][]record.Value) ([]record.Record, error) {
	found := make([]record.Record, len(keys))
	for i, key := range keys {
		found[i] = x.rows[keyText(key)]
	}
	return found, nil
}

func (x *index) read(ctx context.Context, env pipeline.Env) error {
	reader, err := x.source.Open(ctx, env, nil)
	if err != nil {
		return err
	}
	defer reader.Close()
	var block record.Block
	take := func(c pipeline.Chunk) error {
		if c.Release != nil {
			defer c.Release()
		}
		block.Reset()
		if err := c.Parse(&block); err != nil {
			return err
		}
		return x.add(&block)
	}
	for page := (pipeline.Page{More: true}); page.More; {
		if page, err = reader.Page(ctx, take); err != nil {
			return err
		}
	}
	if i := slices.Index(x.seen, false); i >= 0 && x.header != nil {
		return pipeline.Permanentf("it has no column %q (it has %.500s)%s", x.names[i], strings.Join(x.header, ", "), pipeline.Suggest(x.names[i], x.header))
	}
	return nil
}

func (x *index) add(b *record.Block) error {
	if len(b.Malformed) > 0 {
		return pipeline.Permanentf("%s: %s", pipeline.Position{File: b.File, Row: b.Malformed[0].Row}, b.Malformed[0].Message)
	}
	var schema *record.Schema
	columns, values := make([]int, len(x.names)), make([]record.Value, len(x.names))
	for _, r := range b.Records {
		if r.Schema != schema {
			schema, x.header = r.Schema, r.Schema.Names()
			for i, name := range x.names {
				columns[i] = pipeline.FindColumn(schema, name)
				x.seen[i] = x.seen[i] || columns[i] >= 0
			}
		}
		for i, column := range columns {
			if values[i] = record.Null(); column >= 0 {
				values[i] = r.Values[column]
			}
		}
		if x.wanted != nil {
			r.Schema, r.Values = x.wanted, values[x.keys:]
		}
		if err := x.put(values[:x.keys], r, b.File); err != nil {
			return err
		}
	}
	return nil
}

func (x *index) put(key []record.Value, r record.Record, file string) error {
	text := keyText(key)
	if text == "" {
		return nil
	}
	if first, twice := x.rows[text]; twice {
		if record.Object(first).Str() == record.Object(r).Str() {
			return nil
		}
		return pipeline.Permanentf("%s has the key %s, as row %d does with other values; add a column to the key, or remove one of the rows",
			pipeline.Position{File: file, Row: r.Row}, record.Array(key...).Excerpt(), first.Row)
	}
	r.Values = slices.Clone(r.Values)
	x.bytes += rowBytes + len(text)
	for i, v := range r.Values {
		r.Values[i] = v.Clone()
		x.bytes += valueBytes + len(v.Str())
	}
	if x.rows[text] = r; x.bytes > x.maxBytes {
		return pipeline.Permanentf("its first %d rows take more than the limit of %d MiB of memory; name fewer fields, or load it into a grid table",
			len(x.rows), x.maxBytes>>20)
	}
	return nil
}
