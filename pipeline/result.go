package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Result is what became of one chunk. Each record read is counted once: as
// rejected if the pipeline or any target rejects it, else as kept if any target
// gets it, else as filtered.
type Result struct {
	Mark                           any
	Read, Filtered, Rejected, Kept int
	Outputs                        []Output // one per target; none if the chunk was only a mark
	Violations                     []Violation
	Sifted                         Sifted // zero unless the gate has a Window
}

// Output is one target's share of a Result. Filtered and Rejected count what its own steps and its Encode left out.
type Output struct {
	Data                        []byte // nil if Records is 0
	Records, Filtered, Rejected int
}

func (r *Result) reject(b *record.Block, original *record.Record, target int, why *fault) {
	if target > 0 {
		r.Outputs[target-1].Rejected++
	}
	r.Violations = append(r.Violations, Violation{
		Rule: why.rule, Field: why.field, Message: why.message, Target: target,
		Position: Position{File: b.File, Page: b.Page, Row: original.Row}, Record: original.AppendJSON(nil),
	})
}

// tally counts the records of a finished block, and puts its violations in source order.
func (r *Result) tally(w *workspace) {
	var counts [rejected + 1]int
	for _, f := range w.fates {
		counts[f]++
	}
	for _, m := range w.in.Malformed {
		r.Violations = append(r.Violations, Violation{
			Rule: RuleMalformed, Message: strings.Clone(m.Message),
			Position: Position{File: w.in.File, Page: w.in.Page, Row: m.Row}, Record: slices.Clone(m.Original),
		})
	}
	r.Filtered, r.Kept, r.Rejected = counts[filtered], counts[kept], counts[rejected]+len(w.in.Malformed)
	r.Read = r.Filtered + r.Kept + r.Rejected
	slices.SortStableFunc(r.Violations, func(a, b Violation) int { return cmp.Compare(a.Position.Row, b.Position.Row) })
}
