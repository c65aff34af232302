package engine

import (
	"slices"
	"strings"
)

// Scans reports whether the result is made row by row of the first table, so
// that it can be read a range of that table at a time.
func (q *Select) Scans() bool {
	return len(q.Sources) > 0 && !q.aggregated && !q.sorts() && q.limit < 0 && q.offset == 0
}

// OrderForGood reports whether Final gives each row a key that no write can
// change, so that a later run can go on after one. To that end it may sort groups.
func (q *Select) OrderForGood() bool {
	all := func(holds func(term) bool) bool {
		return !slices.ContainsFunc(q.order, func(t term) bool { return !holds(t) })
	}
	switch {
	case len(q.Sources) == 0 || q.limit >= 0 || q.offset > 0 || q.aggregated && q.distinct:
		return false
	case q.distinct:
		return !slices.ContainsFunc(q.columns, drifts)
	case !q.aggregated:
		first := q.Sources[0]
		return len(q.order) > 0 && all(func(t term) bool { return slices.Contains(first.Table.Key, q.nodeOf(t).slot-first.offset) })
	}
	groups := q.groups[:q.written]
	if slices.ContainsFunc(groups, drifts) || !all(func(t term) bool {
		return slices.ContainsFunc(groups, func(group *node) bool { return group.id == q.nodeOf(t).id })
	}) {
		return false
	}
	for i := range groups {
		q.order = append(q.order, term{node: &node{eval: readSlot(q.width + i)}, column: -1})
	}
	return len(groups) > 0
}

func (q *Select) nodeOf(t term) *node {
	if t.column >= 0 {
		return q.columns[t.column]
	}
	return t.node
}

// drifts reports whether another run may compute another value for the same row.
func drifts(n *node) bool {
	return n.volatile || n.op == opSubquery || strings.HasPrefix(n.op, "IN ") ||
		n.constant && (n.call != nil || n.value.IsString() && strings.EqualFold(n.value.Str(), "now")) ||
		slices.ContainsFunc(n.operands, drifts)
}
