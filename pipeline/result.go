package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Result is what became of one chunk. Each record read is counted once: as
// rejected if the pipeline or any target rejects it, else as kept if any target
// gets it, else as filtered. So is each that a shared explode has Added.
type Result struct {
	Mark                           any
	Read, Filtered, Rejected, Kept int
	Added                          int
	Outputs                        []Output // one per target; none if the chunk was only a mark
	Violations                     []Violation
	Sifted                         Sifted // zero unless the gate has a Window
}

// Output is one target's share of a Result. Filtered and Rejected count what its own steps and its Encode left out.
type Output struct {
	Data                        []byte // nil if Records is 0, unless it empties a group
	Records, Filtered, Rejected int
	Added                       int // by its own explode steps
}

func (r *Result) violate(b *record.Block, original *record.Record, route Route, why *fault) {
	r.Violations = append(r.Violations, Violation{
		Rule: why.rule, Field: why.field, Message: why.message, Target: route.Target, Shaped: route.Shaped,
		Position: Position{File: b.File, Page: b.Page, Row: original.Row}, Record: original.AppendJSON(nil),
		Kinds: KindsOf(*original, b.DecimalMarks),
	})
}

// tally counts the records of a finished block, and puts its violations in source order.
func (r *Result) tally(w *workspace) {
	r.Read, r.Rejected = len(w.fates)+len(w.in.Malformed), len(w.in.Malformed)
	for _, f := range w.fates {
		if f.rejected {
			r.Rejected++
		} else {
			r.Kept, r.Filtered = r.Kept+f.kept, r.Filtered+f.filtered
		}
	}
	r.Added = r.Filtered + r.Kept + r.Rejected - r.Read
	for _, m := range w.in.Malformed {
		r.Violations = append(r.Violations, Violation{
			Rule: RuleMalformed, Message: strings.Clone(m.Message),
			Position: Position{File: w.in.File, Page: w.in.Page, Row: m.Row}, Record: slices.Clone(m.Original),
			Kinds: kindsOfColumns(w.in.DecimalMarks),
		})
	}
	slices.SortStableFunc(r.Violations, func(a, b Violation) int { return cmp.Compare(a.Position.Row, b.Position.Row) })
}
