package engine

import (
	"maps"
	"strconv"
	"strings"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/value"
)

func boolean(truth bool) record.Value {
	if truth {
		return record.Int(1)
	}
	return record.Int(0)
}

// holds says, for each operator, whether it is true of less, equal and greater.
var holds = map[ast.Operator][3]bool{
	ast.OpEq: {false, true, false}, ast.OpNe: {true, false, true},
	ast.OpLt: {true, false, false}, ast.OpLe: {true, true, false},
	ast.OpGt: {false, false, true}, ast.OpGe: {false, true, true},
}

func (b *binder) comparison(op ast.Operator, x, y *node) *node {
	x, y = b.coerce(x, conversionOf(x, y)), b.coerce(y, conversionOf(y, x))
	left, right, truth := numberBeside(x, y), numberBeside(y, x), holds[op]
	return b.apply(op.String(), record.KindInt, func(f *frame) record.Value {
		l, r := left(f), right(f)
		if l.IsNull() || r.IsNull() {
			return record.Null()
		}
		return boolean(truth[value.Compare(l, r)+1])
	}, x, y)
}

// same is IS: a comparison in which null equals null.
func (b *binder) same(x, y *node) *node {
	x, y = b.coerce(x, conversionOf(x, y)), b.coerce(y, conversionOf(y, x))
	left, right := numberBeside(x, y), numberBeside(y, x)
	return b.apply("IS", record.KindInt, func(f *frame) record.Value { return boolean(value.Compare(left(f), right(f)) == 0) }, x, y)
}

// spelledNumber returns the number that an argument of text spells. The command
// line and decimal libraries send numbers so.
func spelledNumber(n *node) (v record.Value, ok bool) {
	if n.argument == 0 || !n.value.IsString() {
		return v, false
	}
	v, err := parseNumber(n.value.Str())
	return v, err == nil
}

// numberBeside evaluates x, but such an argument as its number where other is one.
// Beside a column, affinity has seen to that.
func numberBeside(x, other *node) evaluator {
	number, spelt := spelledNumber(x)
	if !spelt || other.slot >= 0 {
		return x.eval
	}
	x.cost += other.cost
	return func(f *frame) record.Value {
		if isNumeric(other.kind) || other.eval(f).IsNumber() {
			return number
		}
		return x.value
	}
}

func (b *binder) is(e *ast.IsExpr) *node {
	x, y := b.expr(e.X), b.expr(e.Y)
	if _, isWord := truthWord(e.Y); isWord && y.constant {
		return b.same(b.negated(true, b.negated(true, x)), y)
	}
	return b.same(x, y)
}

// conversionOf returns the kind to which x is converted, where it can be, before
// it is compared with other. Beside times, these are SQLite's rules of affinity.
func conversionOf(x, other *node) record.Kind {
	class := value.ClassOf(x.kind)
	switch {
	case class == value.Time:
	case value.ClassOf(other.kind) == value.Time:
		return record.KindTimestamp
	case other.affinity == record.KindBool && class != value.Number:
		return record.KindBool
	case value.ClassOf(other.affinity) == value.Number && class != value.Number:
		return record.KindDecimal
	case other.affinity == record.KindString && x.affinity == record.KindAbsent && class != value.Text:
		return record.KindString
	}
	return record.KindAbsent
}

func (b *binder) coerce(x *node, to record.Kind) *node {
	if to == record.KindAbsent {
		return x
	}
	convert := func(f *frame) record.Value { return f.convert(x.eval(f), to) }
	if to == record.KindTimestamp && x.constant && x.value.IsString() && x.value.Str() == "" {
		convert = func(f *frame) record.Value {
			return f.Fail(Invalid("a time is never empty text: use IS NULL or IS NOT NULL"))
		}
	}
	n := b.apply("as "+to.String(), record.KindAbsent, convert, x)
	n.argument = x.argument
	return n
}

func (f *frame) convert(v record.Value, to record.Kind) record.Value {
	class := value.ClassOf(v.Kind())
	switch {
	case to == record.KindString && class == value.Number:
		if v.Kind() == record.KindDecimal {
			v = record.Float(value.Float(v)) // Equal numbers must give equal text, and SQLite's.
		}
		return f.compute("CAST(? AS TEXT)", v)
	case to == record.KindTimestamp && class == value.Number:
		return f.Fail(Invalid("a time cannot be compared with the number %s: use unixepoch() or julianday() of it", v.Excerpt()))
	case to == record.KindString || class != value.Text:
		return v
	case to == record.KindDate || to == record.KindTimestamp:
		t := record.TypeOf(to)
		when, err := t.Convert(v)
		if err != nil {
			return f.Fail(err)
		}
		return when
	}
	if n, err := parseNumber(strings.TrimSpace(v.Str())); err == nil {
		return n
	}
	if word := strings.ToLower(v.Str()); to == record.KindBool && (word == "true" || word == "false") {
		return record.Bool(word == "true")
	}
	return v
}

func (b *binder) in(e *ast.InExpr) *node {
	x := b.expr(e.X)
	var items []*node
	switch {
	case e.Table != nil:
		b.fail(e, "IN with a table's name is not supported: write IN (SELECT ...)")
	case e.Select != nil:
		column, values := b.subquery(e.Select, 0, true)
		to := conversionOf(column, x)
		x = b.coerce(x, conversionOf(x, column))
		for _, v := range values {
			items = append(items, (&node{op: opSubquery, slot: -1}).fix(b.frame.convertIf(v, to)))
		}
		check(b.frame.fault())
		spelling := b.source(e.Select)
		if strings.Contains(spelling, "?") {
			spelling = strconv.Itoa(e.Select.Pos()) // The same text may have other arguments.
		}
		return b.among("IN "+spelling, x, items, nil)
	}
	if len(e.List) > len(b.ids) { // Growing the map by steps would be a third of the work for a long list.
		ids := make(map[string]int, len(b.ids)+len(e.List))
		maps.Copy(ids, b.ids)
		b.ids = ids
	}
	items = b.exprs(e.List)
	for i, item := range items {
		plain := *item
		plain.affinity = record.KindAbsent
		items[i] = b.coerce(item, conversionOf(&plain, x))
	}
	return b.among("IN", x, items, items)
}

func (f *frame) convertIf(v record.Value, to record.Kind) record.Value {
	if to == record.KindAbsent {
		return v
	}
	return f.convert(v, to)
}

func (b *binder) among(op string, x *node, items, operands []*node) *node {
	set, miss := make(map[string]bool, len(items)), record.Int(0)
	var varying []*node
	for _, item := range items {
		switch {
		case !item.constant:
			varying = append(varying, item)
		case item.value.IsNull():
			miss = record.Null()
		default:
			set[string(value.AppendKey(nil, item.value))] = true
			if number, spelt := spelledNumber(item); spelt && x.slot < 0 {
				set[string(value.AppendKey(nil, number))] = true
			}
		}
	}
	n := &node{op: op, kind: record.KindInt, operands: append([]*node{x}, operands...)}
	if len(varying) == 0 {
		n.choices = items
	}
	n.eval = func(f *frame) record.Value {
		v, result := x.eval(f), miss
		if v.IsNull() && len(items) > 0 {
			return record.Null()
		}
		if f.scratch = value.AppendKey(f.scratch[:0], v); set[string(f.scratch)] {
			return record.Int(1)
		}
		for _, item := range varying {
			if other := item.eval(f); other.IsNull() {
				result = record.Null()
			} else if value.Compare(v, other) == 0 {
				return record.Int(1)
			}
		}
		return result
	}
	return b.finish(n)
}
