package expr

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/gridnode/gridnode/pipeline/record"
)

func (c *compiler) unary(n *ast.UnaryNode) eval {
	operand := c.compile(n.Node)
	switch n.Operator {
	case "-":
		return func(f *Frame) record.Value { return f.calculate(&subtraction, record.Int(0), operand(f)) }
	case "+":
		return func(f *Frame) record.Value { return f.number(operand(f)) }
	}
	return func(f *Frame) record.Value { return not(f.truth(operand(f))) }
}

func not(v record.Value) record.Value {
	if v.IsNull() {
		return v
	}
	return record.Bool(!v.Bool())
}

// orderings says which results of a comparison (below, equal, above) make each operator true.
var orderings = map[string][3]bool{
	"<": {true, false, false}, "<=": {true, true, false}, ">": {false, false, true}, ">=": {false, true, true},
}

var textTests = map[string]func(s, part string) bool{
	"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix,
}

func (c *compiler) binary(n *ast.BinaryNode) eval {
	switch n.Operator {
	case "and", "&&":
		return c.logical(n, false)
	case "or", "||":
		return c.logical(n, true)
	case "??":
		return c.coalesce([]ast.Node{n.Left, n.Right})
	}
	if negated, ok := n.Left.(*ast.UnaryNode); ok && (negated.Operator == "not" || negated.Operator == "!") {
		// The parser binds not tighter than a comparison, which is never what is meant.
		return c.failf(negated, "put what follows %s in brackets: %[1]s (a %s b)", negated.Operator, n.Operator)
	}
	switch n.Operator {
	case "==":
		return c.equality(n)
	case "!=":
		equal := c.equality(n)
		return func(f *Frame) record.Value { return not(equal(f)) }
	case "in":
		return c.membership(n)
	case "matches":
		text, pattern := c.compile(n.Left), c.pattern(n.Right)
		return func(f *Frame) record.Value {
			if v := f.convert(record.KindString, text(f)); !v.IsNull() {
				return record.Bool(pattern.MatchString(v.Str()))
			}
			return record.Null()
		}
	}
	if wanted, ok := orderings[n.Operator]; ok {
		left, right := c.comparands(n)
		return func(f *Frame) record.Value {
			if order, known := f.compare(left(f), right(f)); known {
				return record.Bool(wanted[order+1])
			}
			return record.Null()
		}
	}
	left, right := c.compile(n.Left), c.compile(n.Right)
	if test := textTests[n.Operator]; test != nil {
		return func(f *Frame) record.Value {
			a, b := f.convert(record.KindString, left(f)), f.convert(record.KindString, right(f))
			if a.IsNull() || b.IsNull() {
				return record.Null()
			}
			return record.Bool(test(a.Str(), b.Str()))
		}
	}
	switch op := arithmetic[n.Operator]; op {
	case nil:
		return c.failf(n, "the operator %s is not supported here", n.Operator)
	case &addition:
		return func(f *Frame) record.Value { return f.add(left(f), right(f)) }
	case &subtraction:
		return func(f *Frame) record.Value { return f.subtract(left(f), right(f)) }
	default:
		return func(f *Frame) record.Value { return f.calculate(op, left(f), right(f)) }
	}
}

// logical is three-valued: null stands for unknown, and matters only if the other side does not decide.
func (c *compiler) logical(n *ast.BinaryNode, decisive bool) eval {
	c.checkCondition(n.Left)
	c.checkCondition(n.Right)
	left, right := c.compile(n.Left), c.compile(n.Right)
	return func(f *Frame) record.Value {
		a := f.truth(left(f))
		if !a.IsNull() && a.Bool() == decisive {
			return a
		}
		b := f.truth(right(f))
		if a.IsNull() && b.Bool() != decisive {
			return a
		}
		return b
	}
}

func (c *compiler) coalesce(nodes []ast.Node) eval {
	for _, n := range nodes[:len(nodes)-1] {
		c.markTested(n)
	}
	choices := c.compileAll(nodes)
	return func(f *Frame) record.Value {
		for _, choice := range choices[:len(choices)-1] {
			if v := choice(f); !isEmpty(v) {
				return v
			}
		}
		return choices[len(choices)-1](f)
	}
}

// isEmpty is what a test for null finds. A blank cell is a table's only way to say null.
func isEmpty(v record.Value) bool { return v.IsNull() || v.Kind() == record.KindText && v.Str() == "" }

func (c *compiler) equality(n *ast.BinaryNode) eval {
	if c.isNull(n.Left) || c.isNull(n.Right) {
		subject := n.Left
		if c.isNull(subject) {
			subject = n.Right
		}
		c.markTested(subject)
		operand := c.compile(subject)
		return func(f *Frame) record.Value { return record.Bool(isEmpty(operand(f))) }
	}
	left, right := c.comparands(n)
	strict := c.Mode == Rule
	return func(f *Frame) record.Value { return f.equal(left(f), right(f), strict) }
}

// comparands compiles both sides of a comparison. A literal that could never be
// compared with the typed field on its left is refused now, not in every record.
func (c *compiler) comparands(n *ast.BinaryNode) (left, right eval) {
	left, right = c.compile(n.Left), c.compile(n.Right)
	literal, isLiteral := c.literal(n.Right)
	name := path(n.Left)
	i := slices.IndexFunc(c.program.Uses, func(u *Use) bool { return u.Name == name })
	if !isLiteral || i < 0 {
		return left, right
	}
	var f Frame
	kind := c.program.Uses[i].Kind
	switch kind {
	case record.KindInt, record.KindDecimal, record.KindFloat:
		literal = f.number(literal)
	case record.KindDate, record.KindTimestamp:
		literal = f.convert(record.KindTimestamp, literal)
	case record.KindBool:
		literal = f.truth(literal)
	}
	if f.err != nil {
		c.failf(n.Right, "%s is of type %s, and %v", name, kind, f.err)
	}
	return left, constant(literal)
}

func (c *compiler) membership(n *ast.BinaryNode) eval {
	needle, strict := c.compile(n.Left), c.Mode == Rule
	switch right := n.Right.(type) {
	case *ast.BinaryNode:
		if right.Operator == ".." {
			low, high := c.compile(right.Left), c.compile(right.Right)
			return func(f *Frame) record.Value {
				v := needle(f)
				above, lowKnown := f.compare(v, low(f))
				below, highKnown := f.compare(v, high(f))
				if !lowKnown || !highKnown {
					return record.Null()
				}
				return record.Bool(above >= 0 && below <= 0)
			}
		}
	case *ast.ArrayNode:
		items, listsNull := c.compileAll(right.Nodes), false
		for _, item := range right.Nodes {
			if c.isNull(item) {
				listsNull = true
				c.markTested(n.Left)
			}
		}
		return func(f *Frame) record.Value {
			v, outcome := needle(f), record.Bool(false)
			if listsNull && isEmpty(v) {
				return record.Bool(true)
			}
			for _, item := range items {
				if outcome = f.equal(v, item(f), strict && !listsNull); outcome.Bool() {
					break
				}
			}
			return outcome
		}
	}
	haystack := c.compile(n.Right)
	return func(f *Frame) record.Value {
		v, container := needle(f), haystack(f)
		switch {
		case container.IsNull() || v.IsNull() && strict:
			return record.Null()
		case container.IsObject():
			return record.Bool(container.Member(v.String()).Kind() != record.KindAbsent)
		}
		for _, item := range f.items(container) {
			if f.equal(v, item, false).Bool() {
				return record.Bool(true)
			}
		}
		return record.Bool(false)
	}
}

// pattern compiles a regular expression, which must be a literal so that it is checked now.
func (c *compiler) pattern(node ast.Node) *regexp.Regexp {
	literal, ok := node.(*ast.StringNode)
	if !ok {
		c.failf(node, "a pattern must be written out in quotes")
		return nil
	}
	if parsed, err := syntax.Parse(literal.Value, syntax.Perl); err == nil {
		if *c.Patterns += patternSize(parsed); *c.Patterns > maxPatternSize {
			c.failf(node, "the patterns of a definition may have %d parts in all, counting x{9} as nine", maxPatternSize)
			return nil
		}
	}
	pattern, err := regexp.Compile(literal.Value)
	if err != nil {
		c.failf(node, "%v", err)
	}
	return pattern
}

func patternSize(pattern *syntax.Regexp) (size int) {
	if pattern.Op == syntax.OpLiteral {
		return len(pattern.Rune)
	}
	for _, part := range pattern.Sub {
		size += patternSize(part)
	}
	return max(size, 1) * max(pattern.Min, pattern.Max, 1)
}
