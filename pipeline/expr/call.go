package expr

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/expr-lang/expr/ast"

	"github.com/gridnode/gridnode/pipeline/internal/spelling"
	"github.com/gridnode/gridnode/pipeline/record"
)

// form is a function that is compiled in a way of its own: it takes literals, or looks at nulls.
type form struct {
	least, most int
	compile     func(c *compiler, args []ast.Node) eval
}

const anyNumber = 1 << 30

func formOf(name string) (form, bool) {
	switch name {
	case "field":
		return form{1, 1, func(c *compiler, args []ast.Node) eval {
			return c.variable(args[0], Name{Name: c.quoted(args[0]), Quoted: true})
		}}, true
	case "has":
		return form{1, 1, (*compiler).has}, true
	case "coalesce":
		return form{2, anyNumber, (*compiler).coalesce}, true
	case "nullIf":
		return form{2, 2, (*compiler).nullIf}, true
	case "concat":
		return form{1, anyNumber, func(c *compiler, args []ast.Node) eval {
			parts := c.compileAll(args)
			return func(f *Frame) record.Value { return f.concat(f.evalAll(parts)...) }
		}}, true
	case "extract":
		return form{2, 2, (*compiler).extract}, true
	case "date":
		return form{1, 3, func(c *compiler, args []ast.Node) eval { return c.readTime(record.KindDate, args) }}, true
	case "timestamp":
		return form{1, 3, func(c *compiler, args []ast.Node) eval { return c.readTime(record.KindTimestamp, args) }}, true
	case "formatTime":
		return form{2, 3, (*compiler).formatTime}, true
	case "duration":
		return form{1, 1, (*compiler).duration}, true
	}
	return form{}, false
}

// Functions lists the name of every function.
func Functions() []string {
	names := []string{"field", "has", "coalesce", "nullIf", "concat", "extract", "date", "timestamp", "formatTime", "duration"}
	names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(functions)), maps.Keys(folds))
	slices.Sort(names)
	return names
}

func (c *compiler) call(at ast.Node, name string, args []ast.Node) eval {
	if folds[name] != nil { // the parser has counted these arguments
		return c.fold(name, args)
	}
	chosen, known := formOf(name)
	if fn, ok := functions[name]; ok {
		chosen, known = form{fn.least, len(fn.takes), fn.compile}, true
	}
	switch {
	case !known:
		return c.failf(at, "unknown function %q%s", name, spelling.Suggest(name, Functions()))
	case len(args) < chosen.least || len(args) > chosen.most:
		count := strconv.Itoa(chosen.least)
		if chosen.most == anyNumber {
			count += " or more"
		} else if chosen.most > chosen.least {
			count += " to " + strconv.Itoa(chosen.most)
		}
		return c.failf(at, "%s takes %s argument(s), not %d", name, count, len(args))
	}
	return chosen.compile(c, args)
}

func (c *compiler) quoted(node ast.Node) string {
	literal, ok := node.(*ast.StringNode)
	if !ok {
		c.failf(node, "this argument must be written out in quotes")
		return ""
	}
	return literal.Value
}

func (c *compiler) has(args []ast.Node) eval {
	if path(args[0]) == "" {
		return c.failf(args[0], "has takes a field, without quotes")
	}
	c.markTested(args[0])
	operand := c.compile(args[0])
	return func(f *Frame) record.Value { return record.Bool(operand(f).Kind() != record.KindAbsent) }
}

func (c *compiler) nullIf(args []ast.Node) eval {
	operand, marker := c.compile(args[0]), c.compile(args[1])
	return func(f *Frame) record.Value {
		if v := operand(f); !f.equal(v, marker(f), false).Bool() {
			return v
		}
		return record.Null()
	}
}

func (c *compiler) extract(args []ast.Node) eval {
	text, pattern := c.compile(args[0]), c.pattern(args[1])
	return func(f *Frame) record.Value {
		if v := f.convert(record.KindString, text(f)); !v.IsNull() {
			if match := pattern.FindStringSubmatch(v.Str()); match != nil {
				return record.String(match[min(1, len(match)-1)])
			}
		}
		return record.Null()
	}
}

func (c *compiler) zone(args []ast.Node) *time.Location {
	if len(args) < 3 {
		return time.UTC
	}
	zone, err := record.Zone(c.quoted(args[2]))
	if err != nil {
		c.failf(args[2], "%v", err)
	}
	return zone
}

func (c *compiler) readTime(kind record.Kind, args []ast.Node) eval {
	operand, format, zone := c.compile(args[0]), "", c.zone(args)
	if len(args) > 1 {
		format = c.quoted(args[1])
	}
	t, err := record.NewType(kind, format, zone)
	if err != nil {
		return c.failf(args[1], "%v", err)
	}
	if literal, ok := c.literal(args[0]); ok && c.err == nil {
		v, err := t.Convert(literal)
		if err != nil {
			return c.failf(args[0], "%v", err)
		}
		return constant(v)
	}
	return func(f *Frame) record.Value {
		v := operand(f)
		converted, err := t.Convert(v)
		if kind == record.KindDate && (err != nil || v.Kind() == record.KindTimestamp) { // asked for by name, the day of a timestamp is no loss
			if instant := f.convert(record.KindTimestamp, v); !instant.IsNull() {
				return record.Date(instant.Time().In(zone))
			}
		}
		return f.check(converted, err)
	}
}

func (c *compiler) formatTime(args []ast.Node) eval {
	operand, zone := c.compile(args[0]), c.zone(args)
	layout, err := record.Layout(c.quoted(args[1]), false)
	if err != nil {
		return c.failf(args[1], "%v", err)
	}
	return func(f *Frame) record.Value {
		v := operand(f)
		if v.Kind() == record.KindDate {
			return record.String(v.Time().Format(layout))
		}
		if v = f.convert(record.KindTimestamp, v); v.IsNull() {
			return v
		}
		return record.String(v.Time().In(zone).Format(layout))
	}
}

func (c *compiler) duration(args []ast.Node) eval {
	d, err := record.ParseDuration(c.quoted(args[0]))
	if err != nil {
		return c.failf(args[0], "%v", err)
	}
	if d%time.Second == 0 {
		return constant(record.Int(int64(d / time.Second)))
	}
	return constant(record.Decimal(int64(d), 9))
}
