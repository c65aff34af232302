package engine

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/sqlc-dev/meyer/ast"

	"github.com/gridnode/gridnode/pipeline/expr"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/value"
)

// function compiles a call. Those that return one of their arguments, or round
// one, are computed here, so that a decimal or a time keeps its type.
func (b *binder) function(e *ast.FuncCall) *node {
	name := strings.ToLower(e.Name.Name)
	if e.Over != nil {
		b.fail(e, "a window function (OVER) is not supported")
	}
	if isAggregate(e) {
		return b.aggregate(e, name)
	}
	if e.Star || e.Distinct || e.Filter != nil || e.OrderBy != nil || e.Name.Quote != ast.QuoteNone {
		b.fail(e, "%s is not supported: the aggregates are COUNT, SUM, TOTAL, AVG, MIN and MAX", b.source(e))
	}
	args := b.exprs(e.Args)
	switch n := len(args); {
	case name == "coalesce" && n >= 2, name == "ifnull" && n == 2:
		return b.apply("coalesce", b.unify(args), func(f *frame) (v record.Value) {
			for _, arg := range args {
				if v = arg.eval(f); !v.IsNull() {
					break
				}
			}
			return v
		}, args...)
	case (name == "iif" || name == "if") && n >= 2:
		var conditions, results []*node
		for ; len(args) >= 2; args = args[2:] {
			conditions, results = append(conditions, args[0]), append(results, args[1])
		}
		return b.choose(conditions, append(results, append(args, b.constant(record.Null()))[0]))
	case (name == "likely" || name == "unlikely") && n == 1, name == "likelihood" && n == 2:
		return b.apply("plus", args[0].kind, args[0].eval, args[0])
	case name == "nullif" && n == 2:
		b.amongNumbers(args)
		b.unify(args)
		return b.apply(name, args[0].kind, func(f *frame) record.Value {
			if v := args[0].eval(f); value.Compare(v, args[1].eval(f)) != 0 {
				return v
			}
			return record.Null()
		}, args...)
	case (name == "min" || name == "max") && n >= 2:
		return b.extreme(name, args)
	}
	sql := name + "(" + strings.TrimPrefix(strings.Repeat(", ?", len(args)), ", ") + ")"
	if exact := exactFunctions[name]; exact != nil && len(args) > 0 && args[0].kind != record.KindFloat {
		return b.exactly(e, sql, exact, args)
	}
	var kind record.Kind
	if slices.Contains(bytesFunctions, name) || strings.HasPrefix(name, "substr") && len(args) > 0 && args[0].kind == record.KindBytes {
		kind = record.KindBytes
	}
	return b.delegate(e, kind, sql, args...)
}

// bytesFunctions must declare their type: in an answer, bytes look like text.
var bytesFunctions = []string{
	"unhex", "zeroblob", "randomblob", "jsonb", "jsonb_array", "jsonb_object", "jsonb_insert", "jsonb_patch", "jsonb_remove", "jsonb_replace", "jsonb_set",
}

// amongNumbers replaces each argument of text by the number that it spells, if it is to be compared with one.
func (b *binder) amongNumbers(args []*node) {
	if !slices.ContainsFunc(args, func(n *node) bool { return isNumeric(n.kind) }) {
		return
	}
	for i, arg := range args {
		if number, spelt := spelledNumber(arg); spelt {
			args[i] = b.constant(number)
		}
	}
}

func (b *binder) extreme(name string, args []*node) *node {
	sign := extremeSigns[name]
	b.amongNumbers(args)
	return b.apply(name, b.unify(args), func(f *frame) (best record.Value) {
		for i, arg := range args {
			v := arg.eval(f)
			if v.IsNull() {
				return record.Null()
			}
			// Of equal values, SQLite's min takes the last and its max the first.
			if order := value.Compare(v, best); i == 0 || order == sign || order == 0 && sign < 0 {
				best = v
			}
		}
		return best
	}, args...)
}

// exactFunction computes a function of a decimal, which is its first argument.
type exactFunction func(f *frame, args []record.Value) record.Value

var subtract = expr.Operator("-")

var exactFunctions = map[string]exactFunction{
	"abs": func(f *frame, args []record.Value) record.Value {
		if value.Compare(args[0], record.Int(0)) < 0 {
			return subtract(&f.Calculator, record.Int(0), args[0])
		}
		return args[0]
	},
	"round": rounding(apd.RoundHalfUp), "trunc": rounding(apd.RoundDown), "floor": rounding(apd.RoundFloor),
	"ceil": rounding(apd.RoundCeiling), "ceiling": rounding(apd.RoundCeiling),
	"typeof": func(*frame, []record.Value) record.Value { return record.String("decimal") },
}

func rounding(mode apd.Rounder) exactFunction {
	return func(f *frame, args []record.Value) record.Value {
		places := int64(0)
		if len(args) > 1 {
			n := f.number(args[1])
			if n.IsNull() {
				return n
			}
			places = int64(min(max(value.Float(n), 0), 30)) // SQLite's bounds.
		}
		decimal := Column{Kind: record.KindDecimal}
		return decimal.Read(f.Round(args[0], places, mode))
	}
}

func (b *binder) exactly(at ast.Node, sql string, exact exactFunction, args []*node) *node {
	b.prepare(at, sql)
	var kind record.Kind
	if args[0].kind == record.KindDecimal && !strings.HasPrefix(sql, "typeof") {
		kind = record.KindDecimal
	}
	return b.apply(sql, kind, func(f *frame) record.Value {
		var room [2]record.Value
		values := room[:0]
		for _, arg := range args {
			values = append(values, arg.eval(f))
		}
		if values[0].Kind() == record.KindDecimal {
			return exact(f, values)
		}
		return f.compute(sql, values...)
	}, args...)
}

// cast adds DECIMAL, DATE and TIMESTAMP to SQLite's types, which it tells by parts of their names.
func (b *binder) cast(e *ast.CastExpr) *node {
	if e.Type == nil {
		b.fail(e, "CAST needs a type")
	}
	x, name := b.expr(e.X), strings.ToUpper(e.Type.Name)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	var n *node
	var kind record.Kind
	switch {
	case has("INT"):
		kind, name = record.KindInt, "INTEGER"
	case has("CHAR", "CLOB", "TEXT", "STRING"):
		kind, name = record.KindString, "TEXT"
	case has("BLOB", "BYTES"):
		kind, name = record.KindBytes, "BLOB"
	case has("REAL", "FLOAT", "DOUBLE"):
		kind, name = record.KindFloat, "REAL"
	case has("DECIMAL", "NUMERIC"):
		kind, n = record.KindDecimal, b.toDecimal(e, x)
	case has("TIMESTAMP", "DATETIME"):
		kind, n = record.KindTimestamp, b.toTime(x, record.KindTimestamp)
	case name == "DATE":
		kind, n = record.KindDate, b.toTime(x, record.KindDate)
	default:
		b.fail(e.Type, "CAST takes INTEGER, REAL, DECIMAL, TEXT, BLOB, DATE or TIMESTAMP")
	}
	if n == nil {
		n = b.delegate(e, kind, "CAST(? AS "+name+")", x)
	}
	n.affinity = kind
	return n
}

func (b *binder) toDecimal(e *ast.CastExpr, x *node) *node {
	places := int64(-1)
	if len(e.Type.Args) == 2 {
		places, _ = strconv.ParseInt(e.Type.Args[1], 10, 32)
	}
	return b.apply("cast as decimal "+strconv.FormatInt(places, 10), record.KindDecimal, func(f *frame) record.Value {
		v := f.number(x.eval(f))
		if places >= 0 {
			v = f.Round(v, places, apd.RoundHalfUp)
		}
		v, err := (&Column{Kind: record.KindDecimal}).Fit(v)
		if err != nil {
			return f.Fail(err)
		}
		return v
	}, x)
}

func (b *binder) toTime(x *node, kind record.Kind) *node {
	return b.apply("cast as "+kind.String(), kind, func(f *frame) record.Value {
		t := record.TypeOf(record.KindTimestamp)
		v, err := t.Convert(x.eval(f))
		switch {
		case err != nil:
			return f.Fail(err)
		case kind == record.KindDate && !v.IsNull():
			return record.Date(v.Time())
		}
		return v
	}, x)
}
