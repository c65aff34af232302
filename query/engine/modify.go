package engine

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/gridnode/gridnode/pipeline/record"
)

// maxInsertedCells bounds the memory of a plan, which short rows of a wide table would multiply.
const maxInsertedCells = 1 << 20

// Transaction is the plan of statements that write. Its Reach is one partition,
// or none if any will do.
type Transaction struct {
	Reach
	Statements []*Modification
}

// Modification is one INSERT, UPDATE or DELETE.
type Modification struct {
	verb   string
	source *Source
	width  int
	// rows are those of an INSERT. conflict says what it does where a key exists,
	// unless there are assignments, which then update that row.
	rows        [][]record.Value
	conflict    ast.ConflictAction
	assignments []assignment
	where       []*node
}

type assignment struct {
	column int
	value  *node
}

// Transaction plans a script that writes.
func (s *Script) Transaction(env *Env) (tx *Transaction, err error) {
	b := s.binder(env)
	defer b.frame.close()
	defer catch(&err)
	tx = &Transaction{}
	for _, statement := range s.statements {
		b.sources, b.width = nil, 0
		m, reach := b.modification(statement)
		m.width = b.width
		if tx.Route == nil {
			tx.Route = reach.Route
		}
		tx.Statements, tx.Partitions = append(tx.Statements, m), append(tx.Partitions, reach.Partitions...)
		slices.Sort(tx.Partitions)
		if tx.Partitions = slices.Compact(tx.Partitions); len(tx.Partitions) > 1 {
			hint := "the table " + m.source.Table.Name + " has no partition_by"
			if by := m.source.Table.PartitionBy; len(by) > 0 {
				hint = "keep to one value of " + strings.Join(m.source.Table.Names(by), ", ") + " in a call"
			}
			b.fail(statement, "a transaction must stay within one partition, and this one spans %d: %s", len(tx.Partitions), hint)
		}
	}
	return tx, nil
}

// unsupported refuses the first of some clauses that a statement has.
func (b *binder) unsupported(at ast.Node, with *ast.With, returning []*ast.ResultColumn, or ast.ConflictAction) {
	switch {
	case with != nil:
		b.fail(at, "WITH is not supported")
	case returning != nil:
		b.fail(returning[0], "RETURNING is not supported")
	case or != ast.ConflictDefault && or != ast.ConflictAbort && or != ast.ConflictRollback:
		b.fail(at, "OR %v is not supported here", or)
	}
}

func (b *binder) target(name *ast.QualifiedName, alias *ast.Ident) *Source {
	s := b.addSource(name, alias)
	if s.Table.Placement != "" {
		b.fail(name, "the table %s is read-only", s.Table.Name)
	}
	return s
}

func (b *binder) modification(statement ast.Stmt) (m *Modification, reach Reach) {
	var where ast.Expr
	switch e := statement.(type) {
	case *ast.InsertStmt:
		return b.insert(e)
	case *ast.UpdateStmt:
		if b.unsupported(e, e.With, e.Returning, e.OrConflict); e.From != nil {
			b.fail(e.From[0], "UPDATE ... FROM is not supported")
		}
		m, where = &Modification{verb: "update", source: b.target(e.Table, e.Alias)}, e.Where
		m.assignments = b.assignments(m.source.Table, e.Set)
	case *ast.DeleteStmt:
		b.unsupported(e, e.With, e.Returning, ast.ConflictDefault)
		m, where = &Modification{verb: "delete", source: b.target(e.Table, e.Alias)}, e.Where
	}
	m.where = b.conditions(b.sources, where)
	m.source.narrow(m.where)
	return m, m.source.reach(m.where, b.env.Partitions)
}

func (b *binder) columnIndex(t *Table, name *ast.Ident) int {
	i := t.Index(name.Name)
	if i < 0 {
		b.noColumn(name, name.Name)
	}
	return i
}

func (b *binder) assignments(t *Table, pairs []*ast.SetPair) (all []assignment) {
	for _, pair := range pairs {
		if len(pair.Columns) != 1 {
			b.fail(pair, "a row value is not supported: set the columns one by one")
		}
		all = append(all, assignment{b.columnIndex(t, pair.Columns[0]), b.expr(pair.Value)})
	}
	return all
}

func (b *binder) insert(e *ast.InsertStmt) (m *Modification, reach Reach) {
	m = &Modification{verb: "insert", source: b.target(e.Table, e.Alias)}
	or := e.OrConflict
	if e.Replace {
		or = ast.ConflictReplace
	}
	if or == ast.ConflictReplace || or == ast.ConflictIgnore {
		m.conflict, or = or, ast.ConflictDefault
	}
	b.unsupported(e, e.With, e.Returning, or)
	t := m.source.Table
	columns := make([]int, len(e.Columns))
	for i, name := range e.Columns {
		if columns[i] = b.columnIndex(t, name); slices.Contains(columns[:i], columns[i]) {
			b.fail(name, "the column %s is named twice", name.Name)
		}
	}
	for i := 0; e.Columns == nil && i < len(t.Columns); i++ {
		columns = append(columns, i)
	}
	b.sources = nil
	for _, list := range b.valuesOf(e) {
		if len(list) != len(columns) {
			b.fail(list[0], "there are %d values for %d columns", len(list), len(columns))
		}
		if b.cells += len(t.Columns); b.cells > maxInsertedCells {
			b.fail(list[0], "one call may insert %d values at most, counting every column of the table", maxInsertedCells)
		}
		nodes := slices.Repeat([]*node{b.constant(record.Null())}, len(t.Columns))
		for i, n := range b.exprs(list) {
			nodes[columns[i]] = n
		}
		row := b.insertedRow(t, list[0], nodes)
		if p := t.PartitionOf(row, b.env.Partitions); p >= 0 {
			reach.Partitions = append(reach.Partitions, p)
		}
		if m.rows = append(m.rows, row); len(m.rows) == 1 {
			var key []*node
			for _, column := range t.PartitionBy {
				key = append(key, nodes[column])
			}
			reach.Route = routeOf(key)
		}
	}
	if t.Global {
		reach = m.source.reach(nil, b.env.Partitions)
	}
	b.upsert(m, e.Upserts)
	return m, reach
}

func (b *binder) valuesOf(e *ast.InsertStmt) [][]ast.Expr {
	if e.Select != nil && e.Select.With == nil && len(e.Select.Cores) == 1 {
		if values, ok := e.Select.Cores[0].(*ast.ValuesClause); ok {
			return values.Rows
		}
	}
	b.fail(e, "INSERT takes only VALUES: to copy rows, run a pipeline from a table source to a table target")
	return nil
}

func (b *binder) insertedRow(t *Table, at ast.Node, nodes []*node) []record.Value {
	compute := func() (row []record.Value, err error) {
		row = make([]record.Value, len(nodes))
		for i := 0; i < len(nodes) && err == nil; i++ {
			row[i], err = assign(&t.Columns[i], b.frame.weigh(nodes[i].eval(b.frame)))
		}
		if fault := b.frame.fault(); fault != nil {
			err = fault
		}
		return row, err
	}
	var row []record.Value
	var err error
	if slices.ContainsFunc(nodes, func(n *node) bool { return n.volatile }) {
		row, err = b.once(b.identify("row"+strconv.Itoa(at.Pos())), compute)
	} else {
		row, err = compute()
	}
	if err != nil {
		b.fail(at, "%v", err)
	}
	return row
}

// assign is Fit for a value of SQL, in which JSON is text.
func assign(c *Column, v record.Value) (record.Value, error) {
	if c.Kind == record.KindJSON && v.IsString() {
		if parsed, err := record.ParseJSON([]byte(v.Str())); err == nil && parsed.Kind() == record.KindJSON {
			return parsed, nil
		}
	}
	return c.Fit(v)
}

func (b *binder) upsert(m *Modification, clauses []*ast.Upsert) {
	if len(clauses) == 0 {
		return
	}
	clause, t := clauses[0], m.source.Table
	b.sources = []*Source{m.source}
	var target []int
	for _, term := range clause.Target {
		target = append(target, b.expr(term.Expr).slot)
	}
	slices.Sort(target)
	if len(clauses) > 1 || clause.TargetWhere != nil || target != nil && !slices.Equal(target, slices.Sorted(slices.Values(t.Key))) {
		b.fail(clause, "there can be one ON CONFLICT, on the key of %s: (%s)", t.Name, strings.Join(t.Names(t.Key), ", "))
	}
	excluded := &Source{Table: t, alias: "excluded", offset: b.width, merged: map[int]bool{}}
	for i := range t.Columns {
		excluded.merged[i] = true
	}
	b.sources, b.width = append(b.sources, excluded), 2*b.width
	m.conflict, m.assignments = ast.ConflictIgnore, b.assignments(t, clause.Set)
	if clause.Where != nil {
		m.where = []*node{b.expr(clause.Where)}
	}
}
