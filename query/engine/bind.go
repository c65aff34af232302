package engine

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

func (b *binder) expr(e ast.Expr) *node {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return b.expr(e.X)
	case *ast.Literal:
		return b.literal(e)
	case *ast.BindParam:
		n := b.constant(b.env.Args[b.arguments[e]-1])
		n.argument = b.arguments[e]
		return n
	case *ast.Ident:
		return b.name(e)
	case *ast.QualifiedRef:
		if len(e.Parts) == 2 {
			if n := b.column(e, e.Parts[0].Name, e.Parts[1].Name); n != nil {
				return n
			}
		}
		b.noColumn(e, e.Parts[len(e.Parts)-1].Name)
	case *ast.UnaryExpr:
		return b.unary(e)
	case *ast.BinaryExpr:
		return b.binary(e.Op, b.expr(e.X), b.expr(e.Y))
	case *ast.IsExpr:
		return b.negated(e.Not != e.Distinct, b.is(e))
	case *ast.NullCheckExpr:
		return b.negated(e.Test != ast.TestIsNull, b.same(b.expr(e.X), b.constant(record.Null())))
	case *ast.BetweenExpr:
		x := b.expr(e.X)
		return b.negated(e.Not, b.binary(ast.OpAnd, b.binary(ast.OpGe, x, b.expr(e.Lo)), b.binary(ast.OpLe, x, b.expr(e.Hi))))
	case *ast.InExpr:
		return b.negated(e.Not, b.in(e))
	case *ast.LikeExpr:
		return b.negated(e.Not, b.like(e))
	case *ast.CaseExpr:
		return b.caseExpr(e)
	case *ast.CastExpr:
		return b.cast(e)
	case *ast.FuncCall:
		return b.function(e)
	case *ast.SubqueryExpr:
		column, values := b.subquery(e.Select, 1, true)
		n := b.constant(append(values, record.Null())[0])
		n.op, n.affinity = opSubquery, column.affinity
		return n
	case *ast.ExistsExpr:
		_, values := b.subquery(e.Select, 1, false)
		n := b.constant(record.Int(int64(len(values))))
		n.op = opSubquery
		return n
	case *ast.CollateExpr:
		b.fail(e, "COLLATE is not supported: compare or sort by lower(...)")
	case *ast.VectorExpr:
		b.fail(e, "a row value is not supported: compare the columns one by one")
	}
	b.fail(e, "%s is not supported here", b.source(e))
	return nil
}

func (b *binder) exprs(list []ast.Expr) []*node {
	nodes := make([]*node, len(list))
	for i, e := range list {
		nodes[i] = b.expr(e)
	}
	return nodes
}

// literal takes a number with a point as a decimal, and one with an exponent as a float.
func (b *binder) literal(e *ast.Literal) *node {
	var v record.Value
	var err error
	switch spelt := strings.ToLower(e.Value); {
	case e.Kind == ast.LitNull:
		v = record.Null()
	case e.Kind == ast.LitString:
		v = record.String(e.Value)
	case e.Kind == ast.LitBlob:
		var data []byte
		data, err = hex.DecodeString(e.Raw[2 : len(e.Raw)-1])
		v = record.Bytes(data)
	case e.Kind > ast.LitBlob || strings.ContainsAny(spelt, "xe"):
		return b.delegate(e, record.KindAbsent, e.Raw)
	default:
		v, err = parseNumber(spelt)
	}
	if err != nil {
		b.fail(e, "%v", err)
	}
	return b.constant(v)
}

// name finds a column, else an alias of the result, else TRUE or FALSE.
func (b *binder) name(e *ast.Ident) *node {
	if n := b.column(e, "", e.Name); n != nil {
		return n
	}
	aliases := b.aliases
	for _, c := range aliases {
		if c.Alias != nil && strings.EqualFold(c.Alias.Name, e.Name) {
			b.aliases = nil
			defer func() { b.aliases = aliases }()
			return b.expr(c.Expr)
		}
	}
	if truth, ok := truthWord(e); ok {
		return b.constant(boolean(truth))
	}
	b.noColumn(e, e.Name)
	return nil
}

func truthWord(e ast.Expr) (truth, ok bool) {
	word, isName := unwrap(e).(*ast.Ident)
	if !isName || word.Quote != ast.QuoteNone {
		return false, false
	}
	truth = strings.EqualFold(word.Name, "true")
	return truth, truth || strings.EqualFold(word.Name, "false")
}

func unwrap(e ast.Expr) ast.Expr {
	for {
		inner, ok := e.(*ast.ParenExpr)
		if !ok {
			return e
		}
		e = inner.X
	}
}

func (b *binder) noColumn(at ast.Node, name string) {
	var names []string
	for _, s := range b.sources {
		for _, c := range s.Table.Columns {
			names = append(names, c.Name)
		}
	}
	hint := pipeline.Suggest(name, names)
	if word, ok := at.(*ast.Ident); ok && hint == "" && word.Quote == ast.QuoteDouble {
		hint = "; text goes in single quotes"
	}
	if b.nested {
		hint = "; a correlated subquery, which uses a column of the outer query, is not supported: write a join"
	}
	b.fail(at, "no such column: %s%s", b.source(at), hint)
}

// column returns nil if no table has it.
func (b *binder) column(at ast.Node, table, name string) *node {
	var found *node
	for _, s := range b.sources {
		i := s.Table.Index(name)
		switch {
		case i < 0, table == "" && s.merged[i], table != "" && !strings.EqualFold(table, s.alias):
		case found != nil:
			b.fail(at, "ambiguous column name: %s", b.source(at))
		default:
			found = b.columnOf(at, s, i)
		}
	}
	return found
}

func (b *binder) columnOf(at ast.Node, s *Source, index int) *node {
	s.use(index)
	slot, c := s.offset+index, s.Table.Columns[index]
	n := &node{eval: readSlot(slot), id: b.identify("column" + strconv.Itoa(slot)), slot: slot, level: s.level, cost: 1, loose: at}
	if c.Kind != record.KindJSON {
		n.kind, n.affinity = c.Kind, c.Kind
	}
	if c.Kind == record.KindDecimal {
		n.eval = func(f *frame) record.Value { return c.Read(f.row[slot]) }
	}
	if q := b.grouping; q != nil && q.determines(s) && !q.groupsBy(slot) {
		// To group by it as well changes no group.
		q.groups = append(q.groups, n)
	}
	return b.grouped(n)
}

// opSubquery marks a constant that does not follow from the text.
const opSubquery = "subquery"

// subquery runs an uncorrelated subquery, and returns its first column with up
// to limit of its values, or all of them for 0.
func (b *binder) subquery(e *ast.SelectStmt, limit int, oneColumn bool) (column *node, values []record.Value) {
	if b.Writes() {
		b.fail(e, "a subquery in INSERT, UPDATE or DELETE is not supported: it could not be part of the transaction")
	}
	number := 0
	for b.selects[number] != e {
		number++
	}
	// The kind and the affinity of the column travel in front of its values.
	const header = 2
	values, err := b.once(-number, func() (values []record.Value, _ error) {
		size := 0
		err := b.env.Run(number, func(q *Select) error {
			if oneColumn && len(q.columns) != 1 {
				return Invalid("a subquery gives %d columns where one is expected", len(q.columns))
			}
			if limit > 0 && (q.limit < 0 || q.limit > int64(limit)) {
				q.limit = int64(limit)
			}
			values = []record.Value{record.Int(int64(q.columns[0].kind)), record.Int(int64(q.columns[0].affinity))}
			return nil
		}, func(row []record.Value) error {
			if values, size = append(values, row[0].Clone()), size+16+len(row[0].Str()); size > maxKnownBytes {
				return errTooMuchKnown
			}
			return nil
		})
		return values, err
	})
	check(err)
	return &node{kind: record.Kind(values[0].Int()), affinity: record.Kind(values[1].Int())}, values[header:]
}
