package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/parser"

	"github.com/gridnode/gridnode/pipeline/record"
)

// Bounds on a script. The depth is SQLite's.
const (
	maxScriptBytes = 1 << 20
	maxDepth       = 1000
	maxSubqueries  = 32
	maxColumns     = 2000
	maxTables      = 16
)

// Script is parsed SQL: one SELECT, or statements that write.
type Script struct {
	// Explain is set if the one statement is to be described, and not run.
	Explain bool
	// Args is how many arguments it takes, and Named lists its :name parameters,
	// whose values come after those.
	Args  int
	Named []string

	text       string
	statements []ast.Stmt
	arguments  map[*ast.BindParam]int
	// selects holds the query and its subqueries, in the order of the text.
	selects []*ast.SelectStmt
}

// Parse checks the syntax.
func Parse(sql string) (s *Script, err error) {
	if len(sql) > maxScriptBytes {
		return nil, Invalid("the SQL has %d bytes, and the limit is %d", len(sql), maxScriptBytes)
	}
	s = &Script{text: sql, arguments: map[*ast.BindParam]int{}}
	if s.statements, err = parser.ParseString(sql); err != nil {
		return nil, Invalid("%.300v", err)
	}
	if len(s.statements) == 0 {
		return nil, Invalid("there is no statement")
	}
	if explained, ok := s.statements[0].(*ast.ExplainStmt); ok && len(s.statements) == 1 {
		s.Explain, s.statements[0] = true, explained.Stmt
	}
	defer catch(&err)
	var parameters []*ast.BindParam
	for _, statement := range s.statements {
		s.admit(statement)
		s.survey(statement, 0, &parameters)
	}
	s.number(parameters)
	return s, nil
}

func (s *Script) admit(statement ast.Stmt) {
	switch statement.(type) {
	case *ast.InsertStmt, *ast.UpdateStmt, *ast.DeleteStmt:
	case *ast.SelectStmt, *ast.ExplainStmt:
		if len(s.statements) > 1 {
			s.fail(statement, "a SELECT or EXPLAIN must be the only statement of its call")
		}
	case *ast.CreateTableStmt:
		s.fail(statement, "CREATE TABLE is not supported: make a table with PUT /v1/tables/NAME, or with a pipeline's table target")
	default:
		s.fail(statement, "only SELECT, INSERT, UPDATE, DELETE and EXPLAIN are supported; the statements of one call are one transaction already")
	}
}

func (s *Script) survey(node ast.Node, depth int, parameters *[]*ast.BindParam) {
	if depth > maxDepth {
		s.fail(node, "the statement is nested more than %d deep; for a long chain of ORs, use IN", maxDepth)
	}
	switch n := node.(type) {
	case *ast.BindParam:
		*parameters = append(*parameters, n)
	case *ast.SelectStmt:
		if s.Writes() {
			break
		}
		if s.selects = append(s.selects, n); len(s.selects) > maxSubqueries+1 {
			s.fail(n, "a query may have %d subqueries at most", maxSubqueries)
		}
	}
	for _, child := range node.Children() {
		s.survey(child, depth+1, parameters)
	}
}

// number counts the parameters across statements, where the parser starts anew for each.
func (s *Script) number(parameters []*ast.BindParam) {
	slices.SortFunc(parameters, func(a, b *ast.BindParam) int { return cmp.Compare(a.Pos(), b.Pos()) })
	for _, p := range parameters {
		switch p.Kind {
		case ast.ParamAnon:
			s.Args++
			s.arguments[p] = s.Args
		case ast.ParamNumber:
			if p.Number < 1 {
				s.fail(p, "parameters count from ?1")
			}
			s.Args, s.arguments[p] = max(s.Args, p.Number), p.Number
		}
	}
	named := map[string]int{}
	for _, p := range parameters {
		if s.arguments[p] == 0 {
			if named[p.Raw] == 0 {
				s.Named = append(s.Named, p.Raw)
				named[p.Raw] = s.Args + len(s.Named)
			}
			s.arguments[p] = named[p.Raw]
		}
	}
}

// Writes reports whether the script is of INSERT, UPDATE and DELETE statements.
func (s *Script) Writes() bool {
	_, reads := s.statements[0].(*ast.SelectStmt)
	return !reads
}

// Env is what a plan is made for. Nodes that have the same make the same plan.
type Env struct {
	Context    context.Context
	Runtime    *Runtime
	Args       []record.Value
	Partitions int
	Table      func(name string) (*Table, error)
	// Known holds what must be computed only once for all nodes: constant calls
	// such as date('now'), subqueries, and the rows of an INSERT. Planning adds to it.
	Known map[int][]byte
	// Run runs a subquery, which Script.Select plans under that number.
	Run func(number int, begin func(*Select) error, row func([]record.Value) error) error
}

// planningFault is the panic by which planning gives up. It never leaves the package.
type planningFault struct{ err error }

func check(err error) {
	if err != nil {
		panic(planningFault{err})
	}
}

func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case planningFault:
		*err = cause.err
	default:
		panic(cause)
	}
}

// fail refuses the script, at a line and column.
func (s *Script) fail(at ast.Node, format string, args ...any) {
	line, column := parser.LineCol(s.text, at.Pos())
	check(Invalid("%d:%d: %.500v", line, column, Invalid(format, args...)))
}

func (s *Script) source(n ast.Node) string { return s.text[n.Pos():n.End()] }
