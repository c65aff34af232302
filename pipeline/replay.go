package pipeline

import (
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Route says where a replayed record goes. The zero Route is that of any other record.
type Route struct {
	// Target is the only one that gets it, from 1. With 0, all do.
	Target int
	// Shaped says that it has been through the schema and the steps already.
	Shaped bool
}

// Supplementer is a Replacer that, under Env.Replay, adds to what is there instead.
type Supplementer interface {
	Supplements() bool
}

// WouldWipe returns the key by which a replay would put its few records in the
// place of the target's others, or "".
func (t TargetDefinition) WouldWipe() string {
	if s, ok := t.Target.(Supplementer); ok && s.Supplements() {
		return ""
	}
	if t.at.Has("replace_by") { // a replayed row may be one of a group whose others are in
		return "replace_by"
	}
	if r, ok := t.Target.(Replacer); ok {
		return r.Replaces(func(reference string) bool { return reference == "feed.id" })
	}
	return ""
}

// Reshapes reports whether a target, counted from 1, may get records that
// differ from the source's by more than the types of the schema.
func (d *Definition) Reshapes(target int) bool {
	changes := func(s step) bool { return s.action != validate && s.action != filter }
	respells := func(f Field) bool { return f.From != f.Name || f.Format != "" }
	return slices.ContainsFunc(d.program.shared, changes) || slices.ContainsFunc(d.program.targets[target-1], changes) ||
		slices.ContainsFunc(d.Fields, respells)
}

// Successor returns the target of a newer version that stands for one of d's, both
// counted from 1, or 0 if there is no telling. That is the one with the same keys,
// or else the one in its place, if its keys are all that has changed among them.
func (d *Definition) Successor(target int, newer *Definition) int {
	spelt := func(of *Definition) (keys []string) {
		for _, t := range of.Targets {
			keys = append(keys, t.Kind+t.at.node.value().String())
		}
		return keys
	}
	was, is, i := spelt(d), spelt(newer), target-1
	if i < len(is) && is[i] == was[i] {
		return target
	}
	if moved := slices.Index(is, was[i]); moved >= 0 {
		if slices.Contains(is[moved+1:], was[i]) || slices.Contains(slices.Concat(was[:i], was[target:]), was[i]) {
			return 0
		}
		return moved + 1
	}
	if len(is) == len(was) && newer.Targets[i].Kind == d.Targets[i].Kind &&
		slices.Equal(is[:i], was[:i]) && slices.Equal(is[target:], was[target:]) {
		return target
	}
	return 0
}

// A violation's Kinds has a letter for each field: that of its kind or, for a cell
// whose decimal mark is known, the mark.
const (
	firstKind = 'a'
	wallKind  = 'z' // a timestamp that named no zone
)

// KindsOf notes what r's JSON does not tell of its values. marks are the block's.
// It is empty if the JSON tells all.
func KindsOf(r record.Record, marks []byte) string {
	kinds, telling := make([]byte, 0, len(r.Values)), false
	for i, v := range r.Values {
		letter := firstKind + byte(v.Kind())
		switch v.Kind() {
		case record.KindAbsent:
			continue
		case record.KindNull, record.KindNumber, record.KindString, record.KindBool, record.KindJSON:
		default:
			telling = true
		}
		if i < len(marks) {
			v = v.Marked(marks[i])
		}
		if v.Mark() != 0 {
			letter, telling = v.Mark(), true
		} else if v.Zoneless() && !v.IsNull() {
			letter = wallKind
		}
		kinds = append(kinds, letter)
	}
	if !telling {
		return ""
	}
	return string(kinds)
}

// kindsOfColumns is the Kinds of a malformed row, whose cells are under the right marks once it is corrected.
func kindsOfColumns(marks []byte) string {
	return strings.ReplaceAll(string(marks), "\x00", string(firstKind+rune(record.KindString)))
}

// Restore adds the violation's record to b, with its values as they were read. It
// returns false, and adds nothing, if that is no JSON object.
func (v *Violation) Restore(b *record.Block) bool {
	before, malformed := len(b.Records), len(b.Malformed)
	if err := b.AddJSON(v.Record, v.Position.Row); err != nil || len(b.Records) == before {
		b.Malformed = b.Malformed[:malformed]
		return false
	}
	values := b.Records[before].Values
	for i := range min(len(values), len(v.Kinds)) {
		values[i] = restored(values[i], v.Kinds[i])
	}
	return true
}

func restored(v record.Value, letter byte) record.Value {
	if letter < firstKind && v.IsString() {
		return record.Text(v.Str()).Marked(letter)
	}
	if letter < firstKind {
		return v.Marked(letter)
	}
	if letter == wallKind {
		return record.Wall(restored(v, firstKind+byte(record.KindTimestamp)).Time())
	}
	switch kind := record.Kind(letter - firstKind); kind {
	case record.KindText:
		return record.Text(v.Str())
	case record.KindInt, record.KindDecimal, record.KindFloat, record.KindDate, record.KindTimestamp, record.KindBytes:
		to := record.TypeOf(kind)
		if typed, err := to.Convert(v); err == nil {
			return typed
		}
	}
	return v
}
