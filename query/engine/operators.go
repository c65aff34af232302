package engine

import (
	"math"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/gridnode/gridnode/pipeline/expr"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/value"
)

var (
	add    = expr.Operator("+")
	divide = expr.Operator("/")
)

// number reads any value as an int, a decimal, a float or null. Text that is a
// number stays exact; SQLite says what other text counts as.
func (f *frame) number(v record.Value) record.Value {
	switch kind := v.Kind(); {
	case kind >= record.KindInt && kind <= record.KindFloat, v.IsNull():
		return v
	case kind == record.KindBool:
		return record.Int(v.Int())
	case v.IsTime():
		return f.Fail(Invalid("%s is not a number: use unixepoch(), julianday() or date()", v.Excerpt()))
	}
	if n := f.convert(v, record.KindDecimal); n.IsNumber() {
		return n
	}
	return f.compute("? + 0", v)
}

func isZero(v record.Value) bool {
	if coefficient, _, small := v.Small(); small {
		return coefficient == 0
	}
	return v.Kind() == record.KindFloat && v.Float() == 0
}

// isTrue is false for null.
func (f *frame) isTrue(v record.Value) bool {
	if v.Kind() == record.KindInt {
		return v.Int() != 0
	}
	v = f.number(v)
	return !v.IsNull() && !isZero(v)
}

func (f *frame) passes(conditions []*node) bool {
	for _, c := range conditions {
		if !f.isTrue(c.eval(f)) {
			return false
		}
	}
	return true
}

func (b *binder) negated(negate bool, x *node) *node {
	if !negate {
		return x
	}
	return b.apply("NOT", record.KindInt, func(f *frame) record.Value {
		if v := x.eval(f); !v.IsNull() {
			return boolean(!f.isTrue(v))
		}
		return record.Null()
	}, x)
}

func (b *binder) unary(e *ast.UnaryExpr) *node {
	x := b.expr(e.X)
	switch e.Op {
	case ast.OpNot:
		return b.negated(true, x)
	case ast.OpMinus:
		return b.arithmetic(ast.OpSub, b.constant(record.Int(0)), x)
	case ast.OpPlus:
		return b.apply("plus", x.kind, x.eval, x)
	}
	return b.delegate(e, record.KindInt, "~?", x)
}

func (b *binder) binary(op ast.Operator, x, y *node) *node {
	switch op {
	case ast.OpAnd, ast.OpOr:
		return b.logical(op, x, y)
	case ast.OpEq, ast.OpNe, ast.OpLt, ast.OpLe, ast.OpGt, ast.OpGe:
		return b.comparison(op, x, y)
	case ast.OpAdd, ast.OpSub, ast.OpMul, ast.OpDiv, ast.OpMod:
		return b.arithmetic(op, x, y)
	case ast.OpConcat:
		return b.delegate(nil, record.KindString, "? || ?", x, y)
	}
	return b.delegate(nil, record.KindAbsent, "? "+op.String()+" ?", x, y)
}

func (b *binder) logical(op ast.Operator, x, y *node) *node {
	decisive := op == ast.OpOr
	return b.apply(op.String(), record.KindInt, func(f *frame) record.Value {
		l := x.eval(f)
		if !l.IsNull() && f.isTrue(l) == decisive {
			return boolean(decisive)
		}
		r := y.eval(f)
		switch {
		case !r.IsNull() && f.isTrue(r) == decisive:
			return boolean(decisive)
		case l.IsNull() || r.IsNull():
			return record.Null()
		}
		return boolean(!decisive)
	}, x, y)
}

// arithmetic is exact unless a float takes part. As in SQLite, ints divide to an
// int, a remainder is one of whole numbers, and a division by zero is null.
func (b *binder) arithmetic(op ast.Operator, x, y *node) *node {
	calculate, divides := expr.Operator(op.String()), op == ast.OpDiv || op == ast.OpMod
	var kind record.Kind
	if isNumeric(x.kind) && isNumeric(y.kind) && (op != ast.OpMod || max(x.kind, y.kind) == record.KindInt) {
		kind = max(x.kind, y.kind)
	}
	return b.apply(op.String(), kind, func(f *frame) record.Value {
		l, r := f.number(x.eval(f)), f.number(y.eval(f))
		ints := l.Kind() == record.KindInt && r.Kind() == record.KindInt
		switch {
		case l.IsNull() || r.IsNull() || divides && isZero(r):
			return record.Null()
		case op == ast.OpDiv && ints && (l.Int() != math.MinInt64 || r.Int() != -1):
			return record.Int(l.Int() / r.Int())
		case op == ast.OpMod && !ints:
			return f.compute("? % ?", l, r)
		case l.Kind() == record.KindFloat || r.Kind() == record.KindFloat:
			l, r = record.Float(value.Float(l)), record.Float(value.Float(r))
		}
		return calculate(&f.Calculator, l, r)
	}, x, y)
}

func isNumeric(kind record.Kind) bool { return kind >= record.KindInt && kind <= record.KindFloat }

func (b *binder) like(e *ast.LikeExpr) *node {
	op := strings.ToUpper(e.Op.Name)
	if op != "LIKE" && op != "GLOB" {
		b.fail(e, "%s is not supported: use LIKE or GLOB", op)
	}
	if e.Escape != nil {
		return b.delegate(e, record.KindInt, "? "+op+" ? ESCAPE ?", b.expr(e.X), b.expr(e.Y), b.expr(e.Escape))
	}
	return b.delegate(e, record.KindInt, "? "+op+" ?", b.expr(e.X), b.expr(e.Y))
}

func (b *binder) caseExpr(e *ast.CaseExpr) *node {
	var subject *node
	if e.Operand != nil {
		subject = b.expr(e.Operand)
	}
	var conditions, results []*node
	for _, branch := range e.Whens {
		condition := b.expr(branch.When)
		if subject != nil {
			condition = b.comparison(ast.OpEq, subject, condition)
		}
		conditions, results = append(conditions, condition), append(results, b.expr(branch.Then))
	}
	if e.Else != nil {
		return b.choose(conditions, append(results, b.expr(e.Else)))
	}
	return b.choose(conditions, append(results, b.constant(record.Null())))
}

// choose gives the result of the first condition that is true, or else the last.
func (b *binder) choose(conditions, results []*node) *node {
	kind := b.unify(results)
	return b.apply("CASE", kind, func(f *frame) record.Value {
		for i, condition := range conditions {
			if f.isTrue(condition.eval(f)) {
				return results[i].eval(f)
			}
		}
		return results[len(conditions)].eval(f)
	}, append(conditions, results...)...)
}

// unify returns the kind that alternatives share, if any. Text beside a time becomes one.
func (b *binder) unify(alternatives []*node) (kind record.Kind) {
	var timeKind record.Kind
	mixed, exact := false, true
	for _, n := range alternatives {
		if value.ClassOf(n.kind) == value.Time {
			timeKind = max(timeKind, n.kind)
		}
		if !n.constant || !n.value.IsNull() {
			mixed, kind = mixed || n.kind == record.KindAbsent || kind != record.KindAbsent && kind != n.kind, n.kind
			exact = exact && (kind == record.KindInt || kind == record.KindDecimal)
		}
	}
	if timeKind != record.KindAbsent {
		for i, n := range alternatives {
			if value.ClassOf(n.kind) != value.Time {
				alternatives[i] = b.apply("as "+timeKind.String()+" if it is one", record.KindAbsent, func(f *frame) record.Value {
					v, t := n.eval(f), record.TypeOf(timeKind)
					if when, err := t.Convert(v); err == nil && !when.IsNull() {
						return when
					}
					return v
				}, n)
				if c := alternatives[i]; !c.constant || c.value.IsNull() || c.value.IsTime() {
					continue
				}
				return record.KindAbsent
			}
		}
		return timeKind
	}
	if mixed && exact {
		return record.KindDecimal
	}
	if mixed {
		return record.KindAbsent
	}
	return kind
}
