package pipeline

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline/internal/spelling"
	"github.com/gridnode/gridnode/pipeline/record"
)

// keptAnswerBytes bounds what a transformer remembers of one lookup from block to block.
const keptAnswerBytes = 1 << 20

// answers is what a transformer knows of one lookup. A record whose key is new adds
// that to wanted and goes no further. The block is taken through the steps again
// once all its keys have been asked for, in one call.
type answers struct {
	rows   map[string][]record.Value // the values of the step's columns; nil if no row has the key
	bytes  int
	wanted [][]record.Value

	key  []record.Value // of the record in work
	text []byte
}

func appendKeyText(dst []byte, key []record.Value) []byte {
	for _, v := range key {
		start := len(dst)
		dst = v.AppendText(append(dst, byte(v.Kind())))
		dst = binary.LittleEndian.AppendUint32(dst, uint32(len(dst)-start))
	}
	return dst
}

// openLookups readies the finders before any worker needs them: reading a file takes long.
func (g *Gate) openLookups(ctx context.Context) error {
	for _, l := range g.definition.program.lookups[len(g.finders):] {
		if g.env.Lookup == nil {
			return Permanentf("lookup in %s: this node cannot look rows up", l.where)
		}
		finder, err := g.env.Lookup(ctx, g.env, l.LookupSource)
		if err != nil {
			return fmt.Errorf("lookup in %s: %w", l.where, err)
		}
		g.finders = append(g.finders, finder)
	}
	return nil
}

// lookUp fills the step's slots, and reports whether the record goes on.
func (t *transformer) lookUp(s *step) (goesOn bool, why *fault) {
	l, a := s.lookup, &t.answers[s.lookup.number]
	a.key = a.key[:0]
	for _, part := range l.key {
		v := t.frame.Slots[part.field.source]
		if part.program != nil {
			var err error
			if v, err = part.program.Eval(&t.frame); err != nil {
				return false, &fault{RuleLookup, part.field.name, fmt.Sprintf("%s: %v", part.program.Source, err)}
			}
		}
		a.key = append(a.key, v)
	}
	var row []record.Value
	if !slices.ContainsFunc(a.key, record.Value.IsNull) {
		var asked bool
		a.text = appendKeyText(a.text[:0], a.key)
		if row, asked = a.rows[string(a.text)]; !asked {
			a.want()
		}
		if row == nil && len(a.wanted) > 0 {
			return false, nil
		}
	}
	switch {
	case row == nil && l.onMissing == "filter":
		return false, nil
	case row == nil && l.onMissing == "reject":
		return false, l.missing(a.key)
	}
	for i, c := range s.columns {
		if t.frame.Slots[c.source] = record.Null(); row != nil {
			t.frame.Slots[c.source] = row[i]
		}
	}
	return true, nil
}

func (a *answers) want() {
	if a.rows == nil {
		a.rows = map[string][]record.Value{}
	}
	key := make([]record.Value, len(a.key))
	for i, v := range a.key {
		key[i] = v.Clone()
	}
	a.rows[string(a.text)], a.wanted = nil, append(a.wanted, key)
	a.bytes += len(a.text) + valueBytes
}

func (l *lookupPlan) missing(key []record.Value) *fault {
	parts := make([]string, len(key))
	for i, v := range key {
		parts[i] = l.Key[i] + " " + v.Excerpt()
	}
	return &fault{RuleLookup, l.key[0].field.name, fmt.Sprintf("%s has no row with %s", l.where, strings.Join(parts, " and "))}
}

// ask finds the keys that are wanted, and reports whether there were any.
func (t *transformer) ask(ctx context.Context, finders []Finder) (asked bool, err error) {
	for i, l := range t.lookups {
		a := &t.answers[i]
		if len(a.wanted) == 0 {
			continue
		}
		if err := a.find(ctx, l, finders[i]); err != nil {
			return false, fmt.Errorf("lookup in %s: %w", l.where, err)
		}
		asked = true
	}
	return asked, nil
}

func (a *answers) find(ctx context.Context, l *lookupPlan, finder Finder) error {
	found, err := finder.Find(ctx, a.wanted)
	if err != nil {
		return err
	}
	for i, r := range found {
		if r.Schema == nil {
			continue
		}
		row, err := l.pick(r)
		if err != nil {
			return err
		}
		a.rows[string(appendKeyText(a.text[:0], a.wanted[i]))] = row
		for _, v := range row {
			a.bytes += valueBytes + len(v.Str())
		}
	}
	a.wanted = nil
	return nil
}

// pick returns the values of the step's columns.
func (l *lookupPlan) pick(r record.Record) ([]record.Value, error) {
	if l.Fields == nil {
		return []record.Value{record.Object(r)}, nil
	}
	row := make([]record.Value, len(l.Fields))
	for i, name := range l.Fields {
		column := FindColumn(r.Schema, name)
		if column < 0 {
			return nil, Permanentf("there is no column %q%s", name, spelling.Choices(name, r.Schema.Names()))
		}
		if row[i] = r.Values[column]; row[i].Kind() == record.KindAbsent {
			row[i] = record.Null()
		}
	}
	return row, nil
}

// FindColumn returns the place of a name in a schema, else that of the name in
// another case or with spaces around it, else -1.
func FindColumn(schema *record.Schema, name string) int {
	if i := schema.Index(name); i >= 0 {
		return i
	}
	name = foldName(name)
	return slices.IndexFunc(schema.Names(), func(other string) bool { return foldName(other) == name })
}

// forget drops answers that have grown large, or that a failed block left half known.
func (t *transformer) forget() {
	for i, a := range t.answers {
		if a.bytes > keptAnswerBytes || len(a.wanted) > 0 {
			t.answers[i] = answers{}
		}
	}
}
