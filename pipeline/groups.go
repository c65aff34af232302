package pipeline

import (
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline/expr"
	"github.com/gridnode/gridnode/pipeline/record"
)

// Grouper is a target that replaces rows by groups, and so must know what each record has exploded into.
type Grouper interface {
	// Keys returns the fields of a group, and those by which a record takes the place of an earlier one.
	Keys() (group, row []string)
	// AppendGroups appends a block that Encode wrote, which is empty if it has no records, with its groups.
	AppendGroups(dst, encoded []byte, groups []Group) []byte
}

// Group is what one source record has exploded into, where all of that is in one group.
type Group struct {
	Key         []record.Value
	First, Rows int // in Block.Records
	// Whole says that the key identifies the source record, so that no other shares the group.
	Whole bool

	origin int // in the block as read
}

// grouping is what the steps tell of a target that has groups and an explode.
type grouping struct {
	target int
	fields []string
	list   int          // the slot of the first list
	ofItem map[int]bool // the slots whose values depend on an item
	steps  []step       // those that read none of them
}

// groupLayout finds a group's key in records of one shape.
type groupLayout struct {
	*grouping
	sources []int
	whole   bool
}

// addTarget notes a target's steps and keys.
func (p *program) addTarget(target Target, steps []step) {
	var group, row []string
	if grouper, ok := target.(Grouper); ok {
		group, row = grouper.Keys()
	}
	all := slices.Concat(p.shared, steps)
	first := slices.IndexFunc(all, func(s step) bool { return s.action == explode })
	if first >= 0 && len(group) > 0 {
		g := &grouping{target: len(p.targets), fields: group, list: all[first].explosion.list.source, ofItem: map[int]bool{}}
		for _, s := range all {
			g.follow(s)
		}
		p.groupings = append(p.groupings, g)
	}
	if first >= 0 || slices.ContainsFunc(steps, func(s step) bool { return s.action == keepOnly }) {
		row = nil // that of a part of the record, such as an order's customer
	}
	p.targets, p.recordKeys = append(p.targets, steps), append(p.recordKeys, row)
}

func (g *grouping) follow(s step) {
	reads := func(p *expr.Program) bool {
		return p != nil && slices.ContainsFunc(p.Uses, func(use *expr.Use) bool { return g.ofItem[use.Slot] })
	}
	ofItem := s.action == explode || reads(s.program) || s.action == lookup && slices.ContainsFunc(s.lookup.key, func(part keyPart) bool {
		return reads(part.program) || part.program == nil && g.ofItem[part.field.source]
	})
	if !ofItem {
		g.steps = append(g.steps, s)
		return
	}
	for _, c := range s.columns {
		g.ofItem[c.source] = true
	}
}

// sourcesOf returns where fields are, or nil if one is missing.
func (l *layout) sourcesOf(fields []string) (sources []int) {
	for _, name := range fields {
		i := l.schema.Index(name)
		if i < 0 {
			return nil
		}
		sources = append(sources, l.columns[i].source)
	}
	return sources
}

// planGroups leaves out a target whose groups depend on items: a record then says nothing of a whole group.
func (p *program) planGroups(pl *plan, schema *record.Schema) {
	for _, g := range p.groupings {
		l := &pl.targets[g.target]
		sources := l.sourcesOf(g.fields)
		if l.fault == nil && sources != nil && !slices.ContainsFunc(sources, func(slot int) bool { return g.ofItem[slot] }) {
			pl.groups = append(pl.groups, groupLayout{g, sources, p.identifies(pl, schema, p.originals(sources))})
		}
	}
}

// identifies reports whether fields tell one source record from all others. They must hold
// the key of each target that stores records by one or, without any such, the record's id.
func (p *program) identifies(pl *plan, schema *record.Schema, sources []int) bool {
	keyed := false
	for target, fields := range p.recordKeys {
		for _, source := range p.originals(pl.targets[target].sourcesOf(fields)) {
			if keyed = true; !slices.Contains(sources, source) {
				return false
			}
		}
	}
	return keyed || slices.ContainsFunc(sources, func(source int) bool {
		if source < 0 {
			return foldName(schema.Names()[^source]) == "id"
		}
		return slices.ContainsFunc(p.inputs, func(in input) bool {
			return in.slot == source && (foldName(in.From) == "id" || foldName(in.Name) == "id")
		})
	})
}

// originals follows each source back through the steps that only copy a field.
func (p *program) originals(sources []int) []int {
	sources = slices.Clone(sources)
	for _, s := range slices.Backward(slices.Concat(p.shared, slices.Concat(p.targets...))) {
		if s.action != set || len(s.program.Uses) != 1 || s.program.Uses[0].Name != strings.TrimSpace(s.program.Source) {
			continue
		}
		for i := range sources {
			if sources[i] == s.columns[0].source {
				sources[i] = s.program.Uses[0].Slot
			}
		}
	}
	return sources
}

// noteGroup follows a record's trip. One that gave no rows empties its group, unless it lacks
// the list altogether or a step leaves it out whatever its items are.
func (t *transformer) noteGroup(l *groupLayout) {
	trip, w := &t.trip, t.trip.work
	origins := w.origins[l.target]
	hasRows := len(origins) > 0 && origins[len(origins)-1] == trip.index
	elsewhere := trip.route.Target != 0 && trip.route.Target != l.target+1
	if elsewhere || trip.targets[l.target].fault != nil || hasRows && !l.whole {
		return
	}
	g := Group{Whole: l.whole, origin: trip.index}
	if hasRows {
		g.Rows = 1 // counted once Encode has had its say
	} else if !t.passes(l.steps) || t.frame.Slots[l.list].Kind() == record.KindAbsent {
		return
	}
	for _, source := range l.sources {
		if source < 0 {
			g.Key = append(g.Key, w.in.Records[trip.index].Values[^source])
		} else {
			g.Key = append(g.Key, t.frame.Slots[source])
		}
	}
	if !slices.ContainsFunc(g.Key, record.Value.IsNull) {
		w.groups[l.target] = append(w.groups[l.target], g)
	}
}

// passes runs steps without an explode, and counts nothing.
func (t *transformer) passes(steps []step) bool {
	for i := range steps {
		if goesOn, why := t.takeStep(&steps[i]); !goesOn || why != nil {
			return false
		}
	}
	return true
}

// placeGroups returns a target's groups with the places of their rows, but for those that Encode refused.
func (w *workspace) placeGroups(target int) []Group {
	placed := w.groups[target][:0]
	for _, g := range w.groups[target] {
		first, _ := slices.BinarySearch(w.origins[target], g.origin)
		end, _ := slices.BinarySearch(w.origins[target], g.origin+1)
		if g.Rows == 0 || end > first {
			g.First, g.Rows = first, end-first
			placed = append(placed, g)
		}
	}
	return placed
}
