package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/query/rows"
)

// Steps describes what runs where the rows are, and what on the node that leads the query.
func (q *Select) Steps() (partial, final []string) {
	text := q.text
	for _, s := range q.Sources {
		partial = append(partial, s.describe())
	}
	if text.Where != nil {
		partial = append(partial, "filter: "+q.script.source(text.Where))
	}
	var shaping []string
	if q.distinct {
		shaping = append(shaping, "drop repeated rows")
	}
	if n := len(text.OrderBy); n > 0 {
		shaping = append(shaping, "sort by "+q.script.text[text.OrderBy[0].Pos():text.OrderBy[n-1].End()])
	}
	if q.aggregated {
		var calls []string
		for _, a := range q.aggregates {
			calls = append(calls, a.text)
		}
		step := strings.TrimSpace("aggregate " + strings.Join(calls, ", "))
		if n := len(text.GroupBy); n > 0 {
			step += " by " + q.script.text[text.GroupBy[0].Pos():text.GroupBy[n-1].End()]
		}
		partial, final = append(partial, step), []string{"merge the groups"}
		if text.Having != nil {
			final = append(final, "filter: "+q.script.source(text.Having))
		}
		final = append(final, shaping...)
	} else {
		if partial, final = append(partial, shaping...), []string{"merge the rows"}; q.limit >= 0 {
			partial = append(partial, fmt.Sprint("keep the first ", q.wanted()))
		}
		if q.distinct {
			final = append(final, shaping[0])
		}
	}
	if q.offset > 0 {
		final = append(final, fmt.Sprint("skip ", q.offset))
	}
	if q.limit >= 0 {
		final = append(final, fmt.Sprint("stop after ", q.limit))
	}
	return partial, final
}

func (s *Source) describe() string {
	what := s.Table.Name
	if s.Table.Global && s.level > 0 {
		what = "the node's copy of " + what
	} else if !slices.Equal(s.Ranges, rows.Everything) {
		what += fmt.Sprintf(" by key (ranges: %d)", len(s.Ranges))
	}
	if s.level == 0 {
		return "read " + what
	}
	if len(s.index) > 0 {
		what += " on " + strings.Join(s.Table.Names(s.index), ", ")
	}
	if s.left {
		return "left join " + what
	}
	return "join " + what
}

// Step describes a statement that writes.
func (m *Modification) Step() string {
	if m.verb == "insert" {
		return fmt.Sprintf("insert into %s (rows: %d)", m.source.Table.Name, len(m.rows))
	}
	return m.source.describe() + ", and " + m.verb + " the rows that match"
}
