package sql

import (
	"slices"
	"sync"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

var blocks = sync.Pool{New: func() any { return new(memory) }}

// batch is a delivery as records.
type batch struct {
	blocks  []block
	records int
	// fields are the names that any record has, in order of appearance.
	fields []string
}

type block struct {
	*memory
	seq    uint64
	groups []pipeline.Group
	// superseded are the indexes of rows whose source record comes again in the batch.
	superseded map[int]bool
}

// memory is reused from one delivery to the next.
type memory struct {
	record.Block
	converted []record.Value
}

// spare returns n absent values.
func (m *memory) spare(n int) []record.Value {
	m.converted = slices.Grow(m.converted[:0], n)[:n]
	clear(m.converted)
	return m.converted
}

// refusal is a record that was not written. Its JSON is kept in the ledger.
type refusal struct {
	Seq     uint64 `json:"s"`
	Index   int    `json:"i"`
	Field   string `json:"f,omitempty"`
	Message string `json:"m"`
}

func decodeBatch(delivery pipeline.Delivery) (*batch, error) {
	b := &batch{}
	named := map[string]bool{}
	for _, encoded := range delivery.Blocks {
		groups, data, err := decodeGroups(encoded.Data)
		if err != nil {
			return nil, pipeline.Permanent(err)
		}
		decoded := blocks.Get().(*memory)
		if err := decoded.Decode(data); err != nil {
			return nil, pipeline.Permanent(err)
		}
		b.blocks, b.records = append(b.blocks, block{decoded, encoded.Seq, groups, map[int]bool{}}), b.records+len(decoded.Records)
		var last *record.Schema
		for _, r := range decoded.Records {
			if r.Schema == last {
				continue
			}
			last = r.Schema
			for _, name := range last.Names() {
				if !named[name] {
					named[name], b.fields = true, append(b.fields, name)
				}
			}
		}
	}
	return b, nil
}

func (b *batch) release() {
	for _, used := range b.blocks {
		blocks.Put(used.memory)
	}
}

func (b *batch) last() uint64 { return b.blocks[len(b.blocks)-1].seq }

func (b *batch) after(seq uint64) []block {
	return slices.DeleteFunc(slices.Clone(b.blocks), func(b block) bool { return b.seq <= seq })
}

// values yields a field of each record that has it.
func (b *batch) values(field string) func(yield func(record.Value) bool) {
	return func(yield func(record.Value) bool) {
		var schema *record.Schema
		var index int
		for _, block := range b.blocks {
			for _, r := range block.Records {
				if r.Schema != schema {
					schema, index = r.Schema, r.Schema.Index(field)
				}
				if index >= 0 && !yield(r.Values[index]) {
					return
				}
			}
		}
	}
}

// violations leaves out refusals of blocks that a later delivery will bring again.
func (b *batch) violations(refused []refusal) []pipeline.Violation {
	bySeq := map[uint64]*record.Block{}
	for _, block := range b.blocks {
		bySeq[block.seq] = &block.Block
	}
	var violations []pipeline.Violation
	for _, r := range refused {
		if block := bySeq[r.Seq]; block != nil {
			rec := block.Records[r.Index]
			violations = append(violations, pipeline.Violation{
				Rule: pipeline.RuleTarget, Field: r.Field, Message: r.Message, Record: rec.AppendJSON(nil),
				Position: pipeline.Position{File: block.File, Page: block.Page, Row: rec.Row},
			})
		}
	}
	return violations
}
