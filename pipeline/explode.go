package pipeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gridnode/gridnode/pipeline/expr"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// maxExploded bounds the memory of what one record explodes into. Each item
	// repeats the record's other fields, so that can be the square of its size.
	maxExploded = 256 << 20
	// valueBytes is what a value takes in memory, beside its text.
	valueBytes = 32
)

type explodeKeys struct {
	Field     string `key:"field" required:"true" doc:"The field that holds the list."`
	As        string `key:"as" doc:"The field that gets each item. Default: the same."`
	KeepEmpty bool   `key:"keep_empty" doc:"Whether an empty or null list gives one record with a null item, and not none."`
}

// explosion is what an explode step reads.
type explosion struct {
	list      column
	keepEmpty bool
}

func (s *scope) explode(at At) []step {
	keys := explodeKeys{Field: at.node.text}
	if at.node.kind != scalarNode && !at.decode(&keys) {
		return nil
	}
	list, ok := s.read(at, keys.Field)
	if !ok {
		return nil
	}
	item := column{cmp.Or(keys.As, keys.Field), s.program.newSlot()}
	if _, exists := s.names[item.name]; exists && item.name != keys.Field {
		at.Key("as").failf("there is already a field %q; drop it first", item.name)
	}
	s.use(list.Slot, true)
	s.names[item.name] = expr.Variable{Slot: item.source, Declared: true}
	s.exploded = append(slices.Clip(s.exploded), list.Slot)
	return []step{{action: explode, columns: []column{item}, explosion: explosion{column{keys.Field, list.Slot}, keys.KeepEmpty}}}
}

// explode takes each item of a list through the steps that follow.
func (t *transformer) explode(s *step, rest []step, target int) *fault {
	name, list := s.explosion.list.name, t.frame.Slots[s.explosion.list.source]
	if list.Kind() == record.KindText {
		cell := record.TypeOf(record.KindJSON)
		if parsed, err := cell.Convert(list); err == nil {
			list = parsed
		}
	}
	items := list.Members
	if list.IsObject() { // how XML, and APIs that began with it, give a list of one
		items = func(yield func(string, record.Value) bool) { yield("", list) }
	} else if !list.IsArray() && !list.IsNull() {
		return &fault{RuleExplode, name, fmt.Sprintf("%s is %s, which is not a list", name, list.Excerpt())}
	}
	count := 0
	for _, item := range items {
		if count++; count > 1 && target != shared {
			t.trip.targets[target].added++
		}
		if t.trip.bytes += valueBytes; t.trip.bytes > maxExploded {
			return &fault{RuleExplode, name, fmt.Sprintf("%s explodes into more than the limit of %d MiB; drop large fields first", name, maxExploded>>20)}
		}
		t.frame.Slots[s.columns[0].source] = item
		t.trip.items = append(t.trip.items, listItem{name, count})
		why := t.walk(rest, target)
		if t.trip.items = t.trip.items[:len(t.trip.items)-1]; why != nil {
			return why.within(listItem{name, count})
		}
	}
	switch {
	case count > 0:
	case s.explosion.keepEmpty:
		t.frame.Slots[s.columns[0].source] = record.Null()
		return t.walk(rest, target)
	default:
		t.leaveOut(target)
	}
	return nil
}

// listItem is a place in a list, from 1.
type listItem struct {
	list   string
	number int
}

// within returns the fault with the items that it is in, outermost first, before its message.
func (f fault) within(items ...listItem) *fault {
	for _, item := range slices.Backward(items) {
		f.message = fmt.Sprintf("item %d of %s: %s", item.number, item.list, f.message)
	}
	return &f
}
