package engine

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Select is the plan of a query.
type Select struct {
	Reach
	// Sources are in the order of the join. The first is read by partition.
	Sources []*Source
	// Names are those of the result's columns.
	Names []string

	script *Script
	text   *ast.SelectQuery
	width  int
	// filter is the WHERE of a query without tables.
	filter []*node

	aggregated bool
	// groups are the GROUP BY, which has written terms, and then the columns that those determine.
	groups     []*node
	written    int
	aggregates []*aggregate
	having     []*node

	columns  []*node
	distinct bool
	order    []term
	// limit is -1 if there is none.
	limit, offset int64
}

// term is one of an ORDER BY. If it is a column of the result, column is its place, and otherwise -1.
type term struct {
	*node
	column                int
	descending, nullsLast bool
}

// output is a column of the result, which bind compiles anew each time.
type output struct {
	at    ast.Node
	alias string
	bind  func() *node
}

// Select plans the query, which is number 0, or a subquery.
func (s *Script) Select(env *Env, number int) (q *Select, err error) {
	b := s.binder(env)
	defer b.frame.close()
	defer catch(&err)
	b.nested = number > 0
	text := b.simpleSelect(s.selects[number])
	q = &Select{script: s, text: text, Sources: b.from(text.From), distinct: text.Distinct == ast.DistinctDistinct}
	q.width = b.width
	outputs := b.outputs(q)
	b.aliases = text.Columns
	conditions := b.conditions(q.Sources, text.Where)
	if len(q.Sources) == 0 {
		q.filter = conditions
	} else {
		q.Reach = q.Sources[0].reach(conditions, env.Partitions)
	}
	for _, source := range q.Sources {
		source.narrow(conditions)
	}
	b.planGroups(q, outputs)
	for _, o := range outputs {
		q.columns = append(q.columns, b.settled(o.bind()))
	}
	b.planOrder(q, outputs)
	b.planLimit(q)
	return q, nil
}

func (b *binder) simpleSelect(e *ast.SelectStmt) *ast.SelectQuery {
	text, isSelect := e.Cores[0].(*ast.SelectQuery)
	switch {
	case e.With != nil:
		b.fail(e, "WITH is not supported")
	case len(e.Cores) > 1:
		b.fail(e.Cores[1], "%s is not supported", e.Ops[0].Op)
	case !isSelect:
		b.fail(e, "VALUES is supported only in INSERT")
	case len(text.Windows) > 0:
		b.fail(text.Windows[0], "a window function (WINDOW) is not supported")
	}
	return text
}

// outputs names the columns of the result, and spells out each star.
func (b *binder) outputs(q *Select) (outputs []output) {
	for _, c := range q.text.Columns {
		if len(outputs) > maxColumns {
			break
		}
		star, isStar := c.Expr.(*ast.Star)
		if !isStar {
			o := output{at: c, bind: func() *node {
				defer func(aliases []*ast.ResultColumn) { b.aliases = aliases }(b.aliases)
				b.aliases = nil
				return b.expr(c.Expr)
			}}
			name := b.source(c.Expr)
			switch e := c.Expr.(type) {
			case *ast.Ident:
				name = e.Name
			case *ast.QualifiedRef:
				name = e.Parts[len(e.Parts)-1].Name
			}
			if c.Alias != nil {
				name, o.alias = c.Alias.Name, c.Alias.Name
			}
			outputs, q.Names = append(outputs, o), append(q.Names, name)
			continue
		}
		before := len(outputs)
		for _, s := range b.sources {
			for i, column := range s.Table.Columns {
				if star.Table == nil && !s.merged[i] || star.Table != nil && strings.EqualFold(star.Table.Name, s.alias) {
					outputs = append(outputs, output{star, column.Name, func() *node { return b.columnOf(star, s, i) }})
					q.Names = append(q.Names, column.Name)
				}
			}
		}
		if len(outputs) == before {
			b.fail(star, "%s names no table of the query", b.source(star))
		}
	}
	if max(len(outputs), len(q.text.GroupBy), len(q.text.OrderBy)) > maxColumns {
		b.fail(q.text, "a result, a GROUP BY and an ORDER BY may each have %d columns at most", maxColumns)
	}
	return outputs
}

// position returns the column of the result that a whole number stands for, or -1.
func (b *binder) position(e ast.Expr, outputs []output) int {
	literal, ok := unwrap(e).(*ast.Literal)
	if !ok || literal.Kind != ast.LitInteger {
		return -1
	}
	n, err := strconv.Atoi(literal.Value)
	if err != nil || n < 1 || n > len(outputs) {
		b.fail(e, "%s is not the number of a column: the result has %d", literal.Value, len(outputs))
	}
	return n - 1
}

func (b *binder) planGroups(q *Select, outputs []output) {
	for _, e := range q.text.GroupBy {
		if i := b.position(e, outputs); i >= 0 {
			q.groups = append(q.groups, outputs[i].bind())
		} else {
			q.groups = append(q.groups, b.expr(e))
		}
	}
	q.written = len(q.groups)
	q.aggregated = len(q.groups) > 0 || slices.ContainsFunc(outputs, func(o output) bool { return hasAggregate(o.at) })
	if q.aggregated {
		b.grouping = q
	}
	if having := q.text.Having; having != nil {
		if !q.aggregated {
			b.fail(having, "HAVING needs a GROUP BY or an aggregate in the result")
		}
		q.having = []*node{b.settled(b.expr(having))}
	}
}

func (q *Select) groupsBy(slot int) bool {
	return slices.ContainsFunc(q.groups, func(group *node) bool { return group.slot == slot })
}

// determines reports whether a group has only one row of a table, since it is grouped by the key.
func (q *Select) determines(s *Source) bool {
	return len(s.Table.Key) > 0 && !slices.ContainsFunc(s.Table.Key, func(column int) bool { return !q.groupsBy(s.offset + column) })
}

// settled refuses an expression that has no one value in a group.
func (b *binder) settled(n *node) *node {
	if b.grouping != nil && n.loose != nil {
		b.fail(n.loose, "%s must be in the GROUP BY or inside an aggregate", b.source(n.loose))
	}
	return n
}

func (b *binder) planOrder(q *Select, outputs []output) {
	for _, o := range q.text.OrderBy {
		t := term{column: b.position(o.Expr, outputs), descending: o.Order == ast.SortDesc}
		t.nullsLast = o.Nulls == ast.NullsLast || o.Nulls == ast.NullsDefault && t.descending
		if name, ok := unwrap(o.Expr).(*ast.Ident); ok {
			t.column = slices.IndexFunc(outputs, func(o output) bool { return o.alias != "" && strings.EqualFold(o.alias, name.Name) })
		}
		if t.column < 0 {
			t.node = b.settled(b.expr(o.Expr))
			t.column = slices.IndexFunc(q.columns, func(c *node) bool { return c.id == t.id })
		}
		if q.distinct && t.column < 0 {
			b.fail(o, "with DISTINCT, ORDER BY may use only the columns of the result")
		}
		q.order = append(q.order, t)
	}
}

func (b *binder) planLimit(q *Select) {
	b.sources, b.aliases, b.grouping = nil, nil, nil
	whole := func(e ast.Expr) int64 {
		n := b.expr(e)
		v, err := (&Column{Kind: record.KindInt}).Fit(n.value)
		if err != nil || v.IsNull() {
			b.fail(e, "LIMIT and OFFSET take a whole number")
		}
		return min(v.Int(), math.MaxInt64/2)
	}
	q.limit = -1
	if limit := q.text.Limit; limit != nil {
		if q.limit = max(whole(limit.Count), -1); limit.Offset != nil {
			q.offset = max(whole(limit.Offset), 0)
		}
	}
}

// wanted is how many rows at most are needed for the result, or 0 for all.
func (q *Select) wanted() int64 {
	if q.limit < 0 {
		return 0
	}
	return max(q.limit+q.offset, 1)
}

// Types returns the type of each column of the result, or "" where it may vary.
func (q *Select) Types() []string {
	types := make([]string, len(q.columns))
	for i, c := range q.columns {
		if c.kind != record.KindAbsent {
			types[i] = c.kind.String()
		}
	}
	return types
}
