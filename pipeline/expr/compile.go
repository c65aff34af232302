package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/gridnode/gridnode/pipeline/record"
)

type compiler struct {
	Options
	source  []rune
	program *Program
	// tested holds, per field or path, whether the expression checks it for null
	// anywhere. That is known only at the end, so closures keep the pointer.
	tested map[string]*bool
	depth  int
	nodes  int
	err    *Error
}

// maxNodes bounds the work of compiling: the parser shares the middle of a < b < c, so nested chains double.
const maxNodes = 100_000

func (c *compiler) failf(at ast.Node, format string, args ...any) eval {
	if c.err == nil {
		c.err = &Error{Offset: at.Location().From, Message: fmt.Sprintf(format, args...)}
	}
	return constant(record.Null())
}

func constant(v record.Value) eval { return func(*Frame) record.Value { return v } }

func (c *compiler) compile(node ast.Node) eval {
	c.depth, c.nodes = c.depth+1, c.nodes+1
	defer func() { c.depth-- }()
	if c.err != nil || c.depth > maxDepth || c.nodes > maxNodes {
		return c.failf(node, "the expression is nested too deeply")
	}
	if v, ok := c.literal(node); ok {
		return constant(v)
	}
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return c.variable(n, Name{Name: n.Value})
	case *ast.ChainNode:
		return c.compile(n.Node)
	case *ast.MemberNode:
		return c.member(n)
	case *ast.PredicateNode:
		return c.compile(n.Node)
	case *ast.PointerNode:
		if n.Name == "" {
			return func(f *Frame) record.Value { return f.item }
		}
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.ConditionalNode:
		return c.conditional(n)
	case *ast.ArrayNode:
		return c.array(n)
	case *ast.MapNode:
		return c.object(n)
	case *ast.BuiltinNode:
		return c.call(n, n.Name, n.Arguments)
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			return c.call(n, callee.Value, n.Arguments)
		}
		return c.failf(n, "values have no methods: write lower(name), not name.lower()")
	case *ast.SliceNode:
		return c.failf(n, "there are no slices: use substring(text, start, length)")
	}
	return c.failf(node, "%s is not supported in an expression", node)
}

func (c *compiler) compileAll(nodes []ast.Node) []eval {
	evals := make([]eval, len(nodes))
	for i, n := range nodes {
		evals[i] = c.compile(n)
	}
	return evals
}

func (c *compiler) literal(node ast.Node) (record.Value, bool) {
	switch n := node.(type) {
	case *ast.NilNode:
		return record.Null(), true
	case *ast.IdentifierNode:
		return record.Null(), n.Value == "null"
	case *ast.BoolNode:
		return record.Bool(n.Value), true
	case *ast.StringNode:
		return record.String(n.Value), true
	case *ast.IntegerNode:
		return record.Int(int64(n.Value)), true
	case *ast.FloatNode: // already rounded by the parser, so read its digits again
		at := n.Location()
		v, err := record.ParseDecimal(strings.ReplaceAll(string(c.source[at.From:at.To]), "_", ""))
		if err != nil {
			c.failf(n, "%v", err)
		}
		return v, true
	}
	return record.Value{}, false
}

func (c *compiler) isNull(node ast.Node) bool {
	v, ok := c.literal(node)
	return ok && v.IsNull()
}

// checkCondition refuses what is plainly never true or false.
func (c *compiler) checkCondition(node ast.Node) {
	v, isLiteral := c.literal(node)
	n, isBinary := node.(*ast.BinaryNode)
	if isLiteral && v.Kind() != record.KindBool || isBinary && arithmetic[n.Operator] != nil {
		c.failf(node, "a condition must be true or false, such as quantity > 0")
	}
}

// path names a field or a chain of members, and is empty for anything else.
func path(node ast.Node) string {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return n.Value
	case *ast.PointerNode:
		return "#"
	case *ast.ChainNode:
		return path(n.Node)
	case *ast.MemberNode:
		if parent := path(n.Node); parent != "" {
			if name, ok := n.Property.(*ast.StringNode); ok {
				return parent + "." + name.Value
			}
			return parent + "[]"
		}
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok && callee.Value == "field" && len(n.Arguments) == 1 {
			if name, ok := n.Arguments[0].(*ast.StringNode); ok {
				return name.Value
			}
		}
	}
	return ""
}

func (c *compiler) isTested(path string) *bool {
	if c.tested[path] == nil {
		c.tested[path] = new(c.Mode == Probe)
	}
	return c.tested[path]
}

// markTested notes that node, and whatever it is a member of, may be missing.
func (c *compiler) markTested(node ast.Node) {
	*c.isTested(path(node)) = true
	switch n := node.(type) {
	case *ast.ChainNode:
		c.markTested(n.Node)
	case *ast.MemberNode:
		c.markTested(n.Node)
	}
}

func (c *compiler) variable(at ast.Node, name Name) eval {
	if name.Space == "" && !name.Quoted && (name.Name == "params" || name.Name == "meta") {
		return c.failf(at, `write %s.name; a field of the record with this name is field(%[1]q)`, name.Name)
	}
	variable, err := c.Resolve(name)
	if err != nil {
		return c.failf(at, "%v", err)
	}
	if name.Space == "" && !slices.ContainsFunc(c.program.Uses, func(u *Use) bool { return u.Name == name.Name }) {
		c.program.Uses = append(c.program.Uses, &Use{Name: name.Name, Variable: variable})
	}
	slot := variable.Slot
	if variable.Declared {
		return func(f *Frame) record.Value { return f.Slots[slot] }
	}
	tested, mode := c.isTested(name.Name), c.Mode
	return func(f *Frame) record.Value {
		if f.Slots[slot].Kind() == record.KindAbsent && !*tested {
			return f.missing(mode, name.Name, name.Name, f.Others)
		}
		return f.Slots[slot]
	}
}

func (c *compiler) conditional(n *ast.ConditionalNode) eval {
	if n.Cond == n.Exp1 {
		return c.failf(n, "for a default, write a ?? b")
	}
	condition, then, otherwise := c.compile(n.Cond), c.compile(n.Exp1), c.compile(n.Exp2)
	strict := c.Mode == Rule
	return func(f *Frame) record.Value {
		switch v := f.truth(condition(f)); {
		case v.IsNull() && strict:
			return v
		case v.Bool():
			return then(f)
		}
		return otherwise(f)
	}
}
