package engine

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/gridnode/gridnode/query/rows"
)

// Source is one table of a FROM.
type Source struct {
	Table *Table
	// Columns are those that the statement uses, and Ranges the keys that can
	// pass its conditions, both in ascending order.
	Columns []int
	Ranges  []rows.Range

	ref   *ast.TableRef
	alias string
	// offset is the slot of its first column, and level its place in the join.
	offset, level int
	left          bool
	// merged are the columns that a bare name does not find here: those of USING.
	merged map[int]bool
	// on decides which rows a LEFT JOIN matches, and where which joined rows go on.
	on, where []*node
	// Rows are found by the values of probes, in the columns of index.
	index  []int
	probes []*node
}

func (s *Source) use(column int) {
	if i, used := slices.BinarySearch(s.Columns, column); !used {
		s.Columns = slices.Insert(s.Columns, i, column)
	}
}

func (s *Source) has(slot int) bool { return slot >= s.offset && slot < s.offset+len(s.Table.Columns) }

func (b *binder) addSource(name *ast.QualifiedName, alias *ast.Ident) *Source {
	if name.Schema != nil {
		b.fail(name, "no such table: %s", b.source(name))
	}
	t, err := b.env.Table(name.Name.Name)
	check(err)
	s := &Source{Table: t, Ranges: rows.Everything, alias: t.Name, offset: b.width, merged: map[int]bool{}}
	if alias != nil {
		s.alias = alias.Name
	}
	b.sources, b.width = append(b.sources, s), b.width+len(t.Columns)
	return s
}

// from returns the tables in the order of the join. The first partitioned one
// drives it, so that each partition gives its own share of the result.
func (b *binder) from(refs []*ast.TableRef) []*Source {
	for _, ref := range refs {
		var join ast.JoinType
		if ref.Join != nil {
			join = ref.Join.Type
		}
		switch {
		case len(b.sources) == maxTables:
			b.fail(ref, "a query may join %d tables at most", maxTables)
		case ref.Select != nil:
			b.fail(ref, "a subquery in FROM is not supported")
		case ref.Name == nil:
			b.fail(ref, "a join in parentheses is not supported")
		case ref.HasArgs:
			b.fail(ref, "a table-valued function is not supported")
		case join&ast.JoinRight != 0:
			b.fail(ref, "RIGHT JOIN and FULL JOIN are not supported: put the partitioned table first, with LEFT JOIN")
		case join&ast.JoinNatural != 0:
			b.fail(ref, "NATURAL JOIN is not supported: name the columns with USING")
		case ref.Join == nil && (ref.On != nil || ref.Using != nil):
			b.fail(ref, "ON and USING need a JOIN before them")
		}
		s := b.addSource(ref.Name, ref.Alias)
		s.ref, s.left = ref, join&ast.JoinLeft != 0
		for _, name := range ref.Using {
			s.merged[s.Table.Index(name.Name)] = true
		}
	}
	order := slices.Clone(b.sources)
	if i := slices.IndexFunc(order, func(s *Source) bool { return !s.Table.Global }); i > 0 {
		driver := order[i]
		if driver.left {
			b.fail(driver.ref, "a LEFT JOIN from a global table to the partitioned table %s is not supported: no one partition can tell that a row has no match", driver.Table.Name)
		}
		order = slices.Insert(slices.Delete(order, i, i+1), 0, driver)
	}
	for level, s := range order {
		s.level = level
	}
	return order
}

func conjuncts(n *node) []*node {
	if n.op == "AND" && !n.constant {
		return append(conjuncts(n.operands[0]), conjuncts(n.operands[1])...)
	}
	return []*node{n}
}

// conditions compiles the ON clauses and the WHERE, and has each part of them
// tested as early as it can be. It returns those that every row of the result meets.
func (b *binder) conditions(order []*Source, where ast.Expr) (all []*node) {
	for i, s := range b.sources {
		on := b.using(s, b.sources[:i])
		if s.ref != nil && s.ref.On != nil {
			on = conjuncts(b.expr(s.ref.On))
		}
		if !s.left {
			all = append(all, on...)
			continue
		}
		if s.on = on; slices.ContainsFunc(on, func(n *node) bool { return n.level > s.level }) {
			b.fail(s.ref, "the ON of a LEFT JOIN uses a table to its right")
		}
	}
	if where != nil {
		all = append(all, conjuncts(b.expr(where))...)
	}
	if len(order) == 0 {
		return all
	}
	for _, n := range all {
		s := order[n.level]
		if n.volatile {
			s = order[len(order)-1]
		}
		s.where = append(s.where, n)
	}
	for _, s := range order[1:] {
		b.planJoin(s, order[:s.level], all)
	}
	return all
}

func (b *binder) using(s *Source, before []*Source) (on []*node) {
	if s.ref == nil {
		return nil
	}
	for _, name := range s.ref.Using {
		first := slices.IndexFunc(before, func(other *Source) bool { return other.Table.Index(name.Name) >= 0 })
		if first < 0 || s.Table.Index(name.Name) < 0 {
			b.fail(name, "USING names %s, which is not a column on both sides", name.Name)
		}
		column := func(s *Source) *node { return b.columnOf(name, s, s.Table.Index(name.Name)) }
		on = append(on, b.comparison(ast.OpEq, column(before[first]), column(s)))
	}
	return on
}

// planJoin finds the equalities by which rows are looked up, and checks that
// the rows which match are sure to be on this node.
func (b *binder) planJoin(s *Source, before []*Source, all []*node) {
	matching := s.where
	if s.left {
		matching = s.on
	}
	for _, n := range matching {
		for side := 0; side < 2 && n.op == "=" && !n.volatile; side++ {
			if column, probe := n.operands[side], n.operands[1-side]; s.has(column.slot) && probe.level < s.level {
				s.index, s.probes = append(s.index, column.slot-s.offset), append(s.probes, probe)
			}
		}
	}
	if s.Table.Global || slices.ContainsFunc(before, s.isBeside) {
		return
	}
	if s.probeThrough(all); slices.ContainsFunc(before, s.isBeside) {
		return
	}
	describe := func(s *Source) string {
		if len(s.Table.PartitionBy) == 0 {
			return s.Table.Name + " (which has none)"
		}
		return s.Table.Name + " (" + strings.Join(s.Table.Names(s.Table.PartitionBy), ", ") + ")"
	}
	b.fail(s.ref, "a join of partitioned tables is supported only on equal partition keys of the same type, here those of %s and %s; or make one of them global",
		describe(before[0]), describe(s))
}

// probeThrough adds the earlier columns that the partition key equals by way of
// others, under conditions that every row of the result meets.
func (s *Source) probeThrough(all []*node) {
	for _, column := range s.Table.PartitionBy {
		var starts []int
		if !s.left {
			starts = []int{s.offset + column}
		}
		for i, probe := range s.probes {
			if s.index[i] == column && probe.slot >= 0 {
				starts = append(starts, probe.slot)
			}
		}
		for i := 0; i < len(starts); i++ {
			for _, other := range equalColumns(all, starts[i]) {
				if slices.Contains(starts, other.slot) {
					continue
				}
				if starts = append(starts, other.slot); other.level < s.level {
					s.index, s.probes = append(s.index, column), append(s.probes, other)
				}
			}
		}
	}
}

// isBeside reports whether s is joined on all of its partition key to that of other.
func (s *Source) isBeside(other *Source) bool {
	own, theirs := s.Table.PartitionBy, other.Table.PartitionBy
	if other.Table.Global || len(own) == 0 || len(own) != len(theirs) || s.Table.Placement != other.Table.Placement {
		return false
	}
	for i := range own {
		joined := false
		for j, probe := range s.probes {
			joined = joined || s.index[j] == own[i] && probe.slot == other.offset+theirs[i]
		}
		if !joined {
			return false
		}
	}
	return true
}
