package expr

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/gridnode/gridnode/pipeline/record"
)

func (c *compiler) member(n *ast.MemberNode) eval {
	key, isNamed := n.Property.(*ast.StringNode)
	root, isRoot := n.Node.(*ast.IdentifierNode)
	if isRoot && isNamed && (root.Value == "params" || root.Value == "meta") {
		return c.variable(key, Name{Space: root.Value, Name: key.Value})
	}
	if n.Optional {
		c.markTested(n)
	}
	parent := c.compile(n.Node)
	if !isNamed {
		index := c.compile(n.Property)
		return func(f *Frame) record.Value { return f.index(parent(f), index(f)) }
	}
	name, full, mode, watched := key.Value, path(n), c.Mode, -1
	if isRoot && slices.ContainsFunc(c.program.Uses, func(u *Use) bool { return u.Name == root.Value && u.LowerKeys }) {
		name = strings.ToLower(name)
	}
	if full == "" {
		full = name
	} else if c.Watch != nil {
		watched = c.Watch(full)
	}
	tested := c.isTested(full)
	return func(f *Frame) record.Value {
		object := parent(f)
		if object.Kind() == record.KindText {
			object = f.convert(record.KindJSON, object)
		}
		v := object.Member(name)
		switch {
		case v.Kind() != record.KindAbsent:
			if watched >= 0 {
				f.Found[watched] = true
			}
			return v
		case object.IsNull() || *tested:
			return v
		case !object.IsObject():
			return f.failf("%s is not an object, so it has no %s", object.Excerpt(), name)
		}
		var present []string
		for other := range object.Members {
			present = append(present, other)
		}
		return f.missing(mode, full, name, present)
	}
}

// index is container[key]. A negative position counts from the end.
func (f *Frame) index(container, key record.Value) record.Value {
	if container.IsNull() || key.IsNull() {
		return record.Value{}
	}
	if container.IsObject() {
		return container.Member(key.String())
	}
	items, position := f.items(container), f.convert(record.KindInt, key).Int()
	if position < 0 {
		position += int64(len(items))
	}
	if position < 0 || position >= int64(len(items)) {
		return record.Value{}
	}
	return items[position]
}

func (f *Frame) items(array record.Value) []record.Value {
	if array.Kind() == record.KindText {
		array = f.convert(record.KindJSON, array)
	}
	if !array.IsArray() && !array.IsNull() {
		f.failf("%s is not an array", array.Excerpt())
	}
	if !f.afford(len(array.Str())) {
		return nil
	}
	var items []record.Value
	for _, item := range array.Members {
		items = append(items, item)
	}
	return items
}

func (f *Frame) evalAll(evals []eval) []record.Value {
	values := make([]record.Value, len(evals))
	for i, e := range evals {
		values[i] = e(f)
		f.afford(len(values[i].Str()))
	}
	if f.err != nil {
		clear(values)
	}
	return values
}

func (c *compiler) array(n *ast.ArrayNode) eval {
	items := c.compileAll(n.Nodes)
	return func(f *Frame) record.Value { return record.Array(f.evalAll(items)...) }
}

func (c *compiler) object(n *ast.MapNode) eval {
	var names []string
	var members []eval
	for _, node := range n.Pairs {
		pair := node.(*ast.PairNode)
		key, ok := pair.Key.(*ast.StringNode)
		if !ok || slices.Contains(names, key.Value) {
			return c.failf(pair.Key, "the keys of an object must be distinct names")
		}
		names, members = append(names, key.Value), append(members, c.compile(pair.Value))
	}
	schema := record.NewSchema(names...)
	return func(f *Frame) record.Value {
		return record.Object(record.Record{Schema: schema, Values: f.evalAll(members)})
	}
}

// folds combine what a predicate gave for each item of an array.
var folds = map[string]func(f *Frame, items, results []record.Value) record.Value{
	"map": func(_ *Frame, _, results []record.Value) record.Value { return record.Array(results...) },
	"any": func(f *Frame, _, results []record.Value) record.Value { return f.settle(results, true) },
	"all": func(f *Frame, _, results []record.Value) record.Value { return f.settle(results, false) },
	"filter": func(f *Frame, items, results []record.Value) record.Value {
		return record.Array(f.chosen(items, results)...)
	},
	"count": func(f *Frame, items, results []record.Value) record.Value {
		return record.Int(int64(len(f.chosen(items, results))))
	},
	"sum": func(f *Frame, _, results []record.Value) record.Value {
		total := record.Int(0)
		for _, v := range results {
			total = f.calculate(&addition, total, v)
		}
		return total
	},
}

func (f *Frame) chosen(items, results []record.Value) (kept []record.Value) {
	for i, item := range items {
		if f.truth(results[i]).Bool() {
			kept = append(kept, item)
		}
	}
	return kept
}

// settle is decisive if any result is, else null if any is null, else the opposite.
func (f *Frame) settle(results []record.Value, decisive bool) record.Value {
	outcome := record.Bool(!decisive)
	for _, v := range results {
		if v = f.truth(v); v.IsNull() {
			outcome = v
		} else if v.Bool() == decisive {
			return v
		}
	}
	return outcome
}

func (c *compiler) fold(name string, args []ast.Node) eval {
	array, combine := c.compile(args[0]), folds[name]
	predicate := func(f *Frame) record.Value { return f.item }
	if len(args) > 1 {
		predicate = c.compile(args[1])
	}
	return func(f *Frame) record.Value {
		v := array(f)
		if v.IsNull() {
			return record.Null()
		}
		items, outer := f.items(v), f.item
		results := make([]record.Value, len(items))
		for i := range items {
			f.item = items[i]
			const overhead = 32 // so that nested loops over tiny items are bounded too
			if results[i] = predicate(f); !f.afford(overhead + len(results[i].Str())) {
				return record.Null()
			}
		}
		f.item = outer
		return combine(f, items, results)
	}
}
