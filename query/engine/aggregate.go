package engine

import (
	"math"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/value"
)

// aggregate is one call of COUNT, SUM, TOTAL, AVG, MIN or MAX.
type aggregate struct {
	id   int
	text string
	name string
	// sign is how a value compares with the best so far if it replaces it: -1 for
	// MIN, 1 for MAX, and 0 for the others.
	sign     int
	sums     bool
	distinct bool
	argument *node
	filter   []*node
}

var extremeSigns = map[string]int{"min": -1, "max": 1}

func isAggregate(e *ast.FuncCall) bool {
	switch strings.ToLower(e.Name.Name) {
	case "count", "sum", "total", "avg":
		return true
	case "min", "max":
		return len(e.Args) < 2
	}
	return false
}

// hasAggregate does not look into subqueries.
func hasAggregate(e ast.Node) (found bool) {
	ast.Walk(e, func(n ast.Node) bool {
		if call, ok := n.(*ast.FuncCall); ok && isAggregate(call) {
			found = true
		}
		_, nested := n.(*ast.SelectStmt)
		return !found && !nested
	})
	return found
}

func (b *binder) aggregate(e *ast.FuncCall, name string) *node {
	q := b.grouping
	switch {
	case q == nil:
		b.fail(e, "the aggregate %s cannot be used here", b.source(e))
	case len(e.Args) > 1 || len(e.Args) == 0 && name != "count":
		b.fail(e, "%s takes one argument", name)
	}
	b.grouping = nil
	defer func() { b.grouping = q }()
	a := &aggregate{text: b.source(e), name: name, sign: extremeSigns[name], argument: b.constant(record.Int(1))}
	a.sums, a.distinct = a.sign == 0 && name != "count", e.Distinct && a.sign == 0
	if len(e.Args) == 1 {
		a.argument = b.expr(e.Args[0])
	}
	if e.Filter != nil {
		a.filter = []*node{b.expr(e.Filter)}
	}
	if a.distinct {
		name += " distinct"
	}
	a.id = b.identify("aggregate "+name, append([]*node{a.argument}, a.filter...)...)
	i := 0
	for i < len(q.aggregates) && q.aggregates[i].id != a.id {
		i++
	}
	if i == len(q.aggregates) {
		if q.aggregates = append(q.aggregates, a); i >= maxColumns {
			b.fail(e, "a query may have %d aggregates at most", maxColumns)
		}
	}
	// Groups may yet be added.
	return &node{eval: func(f *frame) record.Value { return f.row[q.width+len(q.groups)+i] }, id: a.id, kind: a.kind(), slot: -1, cost: 1}
}

func (a *aggregate) kind() record.Kind {
	switch kind := a.argument.kind; {
	case a.name == "count":
		return record.KindInt
	case a.sign != 0:
		return kind
	case !isNumeric(kind):
		return record.KindAbsent
	case a.name == "sum" || kind == record.KindDecimal:
		return kind
	}
	return record.KindFloat
}

// tally is the state of an aggregate in one group.
type tally struct {
	count int64
	// exact is the sum of the ints and decimals, or the best value so far.
	exact record.Value
	// sum is that of the floats, and lost what rounding has taken from it.
	sum, lost float64
	floats    bool
}

// tallyValues is how many values a tally travels as.
const tallyValues = 4

// add takes a value that is not null.
func (a *aggregate) add(f *frame, t *tally, v record.Value) {
	t.count++
	if a.sums {
		if v = f.number(v); v.Kind() == record.KindFloat {
			t.addFloat(v.Float())
			return
		}
	}
	a.fold(f, t, v)
}

func (a *aggregate) fold(f *frame, t *tally, v record.Value) {
	switch {
	case a.sums && !t.exact.IsNull():
		t.exact = add(&f.Calculator, t.exact, v)
	case a.sums, a.sign != 0 && (t.exact.IsNull() || value.Compare(v, t.exact) == a.sign):
		t.exact = v.Clone()
	}
}

// addFloat is Neumaier's summation, by which the order of the rows hardly matters.
func (t *tally) addFloat(x float64) {
	sum := t.sum + x
	if math.Abs(t.sum) >= math.Abs(x) {
		t.lost += t.sum - sum + x
	} else {
		t.lost += x - sum + t.sum
	}
	t.sum, t.floats = sum, true
}

func (t *tally) appendTo(dst []byte) []byte {
	sum := record.Null()
	if t.floats {
		sum = record.Float(t.sum)
	}
	return AppendValues(dst, []record.Value{record.Int(t.count), t.exact, sum, record.Float(t.lost)})
}

// merge takes in a tally from another node.
func (a *aggregate) merge(f *frame, t *tally, other []record.Value) {
	if t.count += other[0].Int(); !other[1].IsNull() {
		a.fold(f, t, other[1])
	}
	if !other[2].IsNull() {
		t.addFloat(other[2].Float())
		t.lost += other[3].Float()
	}
}

func (a *aggregate) result(f *frame, t *tally) record.Value {
	switch {
	case a.name == "count":
		return record.Int(t.count)
	case t.count == 0 && a.name != "total":
		return record.Null()
	case a.sign != 0, !t.floats && a.name == "sum":
		return t.exact
	case !t.floats && t.exact.Kind() == record.KindDecimal && a.argument.kind != record.KindInt:
		if a.name == "avg" {
			return divide(&f.Calculator, t.exact, record.Int(t.count))
		}
		return t.exact
	}
	if !t.exact.IsNull() {
		t.addFloat(value.Float(t.exact))
	}
	total := t.sum + t.lost
	if math.IsInf(total, 0) || math.IsNaN(total) {
		return f.Fail(Invalid("%s is too large for a float", a.text))
	}
	if a.name == "avg" {
		total /= float64(t.count)
	}
	return record.Float(total)
}
