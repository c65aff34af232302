package engine

import (
	"slices"
	"strings"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/rows"
	"github.com/gridnode/gridnode/query/value"
)

// maxCombinations bounds the keys that several IN lists together are spelt out into.
const maxCombinations = 1 << 16

// Reach is where a statement runs.
type Reach struct {
	Partitions []int
	// Route is set if it is one partition, which follows from the text and the arguments.
	Route api.QueryRoute
}

// allowed returns constants, one of which a column must equal for a condition to
// hold. Pruning only saves work: the condition is still tested on every row that is read.
func allowed(n *node, slot int) (choices []*node, known bool) {
	switch {
	case n.constant:
	case n.op == "=":
		for side := range 2 {
			if other := n.operands[1-side]; n.operands[side].slot == slot && other.constant {
				return []*node{other}, true
			}
		}
	case n.op == "OR" || n.op == "AND":
		left, leftKnown := allowed(n.operands[0], slot)
		if leftKnown == (n.op == "AND") {
			return left, leftKnown
		}
		right, known := allowed(n.operands[1], slot)
		return append(slices.Clip(left), right...), known
	case n.choices != nil && n.operands[0].slot == slot:
		return n.choices, true
	}
	return nil, false
}

// equalColumns returns the columns that a condition says are equal to this one.
func equalColumns(conditions []*node, slot int) (others []*node) {
	for _, n := range conditions {
		for side := 0; side < 2 && n.op == "="; side++ {
			if other := n.operands[1-side]; n.operands[side].slot == slot && other.slot >= 0 {
				others = append(others, other)
			}
		}
	}
	return others
}

// choicesOf is allowed over all conditions, and through a column that must equal this one.
func choicesOf(conditions []*node, slot int) (fewest []*node, known bool) {
	slots := []int{slot}
	for _, other := range equalColumns(conditions, slot) {
		if !slices.Contains(slots, other.slot) {
			slots = append(slots, other.slot)
		}
	}
	for _, slot := range slots {
		for _, n := range conditions {
			if choices, ok := allowed(n, slot); ok && (!known || len(choices) < len(fewest)) {
				fewest, known = choices, true
			}
		}
	}
	return fewest, known
}

// combinations spells out the values that the first of some columns can have, as far as they are known.
func (s *Source) combinations(conditions []*node, columns []int) (all [][]*node, covered int) {
	all = [][]*node{nil}
	for _, column := range columns {
		choices, known := choicesOf(conditions, s.offset+column)
		if !known || covered > 0 && len(all)*len(choices) > maxCombinations {
			break
		}
		var longer [][]*node
		for _, start := range all {
			for _, choice := range choices {
				longer = append(longer, append(slices.Clip(start), choice))
			}
		}
		all, covered = longer, covered+1
	}
	return all, covered
}

func (s *Source) reach(conditions []*node, partitions int) (r Reach) {
	t := s.Table
	if t.Global {
		return Reach{[]int{t.PartitionOf(nil, partitions)}, api.QueryRoute{{Text: HomeCode(t.Name)}}}
	}
	all, covered := s.combinations(conditions, t.PartitionBy)
	if covered == 0 || covered < len(t.PartitionBy) {
		return Reach{Partitions: rows.All(partitions)}
	}
	row := make([]record.Value, len(t.Columns))
	for _, combination := range all {
		for i, choice := range combination {
			row[t.PartitionBy[i]] = choice.value
		}
		r.Partitions = append(r.Partitions, t.PartitionOf(row, partitions))
	}
	slices.Sort(r.Partitions)
	if r.Partitions = slices.Compact(r.Partitions); len(all) == 1 && t.Place == nil {
		r.Route = routeOf(all[0])
	}
	return r
}

func routeOf(key []*node) (route api.QueryRoute) {
	const longest = 256 // It goes into a header.
	for _, n := range key {
		part := api.RoutePart{Arg: n.argument}
		if part.Arg == 0 {
			if part.Text = string(value.AppendCode(nil, n.value)); !n.constant || n.op != "" || len(part.Text) > longest {
				return nil
			}
		}
		route = append(route, part)
	}
	return route
}

// narrow sets the ranges of keys: equalities on the first columns of the key, then bounds on the next.
func (s *Source) narrow(conditions []*node) {
	conditions = append(slices.Clip(conditions), s.on...)
	all, covered := s.combinations(conditions, s.Table.Key)
	from, to := "", value.Beyond
	if covered < len(s.Table.Key) {
		from, to = bounds(conditions, s.offset+s.Table.Key[covered])
	}
	s.Ranges = nil
	for _, combination := range all {
		var prefix []byte
		for _, choice := range combination {
			prefix = value.AppendKey(prefix, choice.value)
		}
		if from < to {
			s.Ranges = append(s.Ranges, rows.Range{From: string(prefix) + from, To: string(prefix) + to})
		}
	}
	slices.SortFunc(s.Ranges, func(a, b rows.Range) int { return strings.Compare(a.From, b.From) })
	s.Ranges = slices.Compact(s.Ranges)
}

var mirrored = map[string]string{"<": ">", "<=": ">=", ">": "<", ">=": "<="}

func bounds(conditions []*node, slot int) (from, to string) {
	to = value.Beyond
	for _, n := range conditions {
		if mirrored[n.op] == "" {
			continue
		}
		op, column, limit := n.op, n.operands[0], n.operands[1]
		if limit.slot == slot {
			op, column, limit = mirrored[op], limit, column
		}
		if column.slot != slot || !limit.constant {
			continue
		}
		switch key := string(value.AppendKey(nil, limit.value)); op {
		case ">":
			from = max(from, key+value.Beyond)
		case ">=":
			from = max(from, key)
		case "<":
			to = min(to, key)
		default:
			to = min(to, key+value.Beyond)
		}
	}
	return from, to
}
