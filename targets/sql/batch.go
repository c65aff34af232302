package sql

import (
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// mostKeptValues is 128 MiB of them. A null takes a byte in a block, and 32 once it is decoded.
const mostKeptValues = 4 << 20

var memories = sync.Pool{New: func() any { return new(memory) }}

// batch is a delivery that has been looked through. Records take several times the
// memory of their blocks, so they are decoded again as they are needed.
type batch struct {
	blocks  []block
	records int
	// fields are the names that any record has, in order of appearance.
	fields []string
	// decoded holds the records of the first blocks, once a column's type has depended on them.
	decoded []*memory
}

type block struct {
	seq     uint64
	data    []byte
	records int
	fields  []string
	groups  []pipeline.Group
	// superseded are the indexes of rows whose source record comes again in the batch.
	superseded map[int]bool
}

// memory is reused from one block to the next.
type memory struct {
	record.Block
	converted []record.Value
}

func release(used ...*memory) {
	for _, m := range used {
		memories.Put(m)
	}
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

func surveyBatch(delivery pipeline.Delivery) (*batch, error) {
	b := &batch{blocks: make([]block, len(delivery.Blocks))}
	// The database waits meanwhile.
	var surveys errgroup.Group
	surveys.SetLimit(runtime.GOMAXPROCS(0))
	for i, encoded := range delivery.Blocks {
		surveys.Go(func() error { return b.blocks[i].survey(encoded) })
	}
	if err := surveys.Wait(); err != nil {
		return nil, pipeline.Permanent(err)
	}
	named := map[string]bool{}
	for _, block := range b.blocks {
		b.records, b.fields = b.records+block.records, appendNew(b.fields, block.fields, named)
	}
	return b, nil
}

func (b *block) survey(encoded pipeline.Encoded) (err error) {
	if b.groups, b.data, err = decodeGroups(encoded.Data); err != nil {
		return err
	}
	m := memories.Get().(*memory)
	defer release(m)
	if err := m.Decode(b.data); err != nil {
		return err
	}
	b.seq, b.records, b.superseded = encoded.Seq, len(m.Records), map[int]bool{}
	named := map[string]bool{}
	var last *record.Schema
	for _, r := range m.Records {
		if r.Schema != last {
			last, b.fields = r.Schema, appendNew(b.fields, r.Schema.Names(), named)
		}
	}
	return nil
}

func appendNew(fields, names []string, named map[string]bool) []string {
	for _, name := range names {
		if !named[name] {
			named[name], fields = true, append(fields, name)
		}
	}
	return fields
}

// decode returns the block's records, which the caller releases.
func (b *block) decode() *memory {
	m := memories.Get().(*memory)
	_ = m.Decode(b.data) // it passed its survey
	return m
}

func (b *batch) release() { release(b.decoded...) }

func (b *batch) last() uint64 { return b.blocks[len(b.blocks)-1].seq }

func (b *batch) after(seq uint64) []block {
	return slices.DeleteFunc(slices.Clone(b.blocks), func(b block) bool { return b.seq <= seq })
}

// values yields a field of each record that has it.
func (b *batch) values(field string) func(yield func(record.Value) bool) {
	if b.decoded == nil {
		room := mostKeptValues
		for _, block := range b.blocks {
			if room -= block.records * len(block.fields); room >= 0 {
				b.decoded = append(b.decoded, block.decode())
			}
		}
	}
	return func(yield func(record.Value) bool) {
		more := !slices.ContainsFunc(b.decoded, func(m *memory) bool { return !m.yieldField(field, yield) })
		for i := len(b.decoded); more && i < len(b.blocks); i++ {
			m := b.blocks[i].decode()
			more = m.yieldField(field, yield)
			release(m)
		}
	}
}

func (m *memory) yieldField(field string, yield func(record.Value) bool) (more bool) {
	var schema *record.Schema
	var index int
	for _, r := range m.Records {
		if r.Schema != schema {
			schema, index = r.Schema, r.Schema.Index(field)
		}
		if index >= 0 && !yield(r.Values[index]) {
			return false
		}
	}
	return true
}

// violations leaves out refusals of blocks that a later delivery will bring again.
func (b *batch) violations(refused []refusal) []pipeline.Violation {
	bySeq := map[uint64][]refusal{}
	for _, r := range refused {
		bySeq[r.Seq] = append(bySeq[r.Seq], r)
	}
	var violations []pipeline.Violation
	for _, block := range b.blocks {
		if bySeq[block.seq] == nil {
			continue
		}
		m := block.decode()
		for _, r := range bySeq[block.seq] {
			rec := m.Records[r.Index]
			violations = append(violations, pipeline.Violation{
				Rule: pipeline.RuleTarget, Field: r.Field, Message: r.Message, Record: rec.AppendJSON(nil),
				Position: pipeline.Position{File: m.File, Page: m.Page, Row: rec.Row},
			})
		}
		release(m)
	}
	return violations
}
