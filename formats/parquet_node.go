package formats

import (
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gridnode/gridnode/pipeline/record"
)

// parquetNode is a field of a Parquet schema.
type parquetNode struct {
	name               string
	optional, repeated bool
	// The definition level from which the field is there, and the repetition level at which it repeats.
	defined, repeats int
	leaves           []int
	children         []*parquetNode
	schema           *record.Schema
	wrapper, isMap   bool // a wrapper stands for its one child
	convert          converter
}

type converter func(*parquet.Value) (record.Value, error)

// newParquetNode takes the elements that describe a column and its children. Only they have the
// older annotations of lists and maps.
func newParquetNode(column *parquet.Column, elements *[]format.SchemaElement, parent *parquetNode) (*parquetNode, error) {
	element := (*elements)[0]
	*elements = (*elements)[1:]
	n := &parquetNode{name: column.Name()}
	if parent != nil {
		n.optional, n.repeated, n.defined, n.repeats = column.Optional(), column.Repeated(), parent.defined, parent.repeats
		if n.optional || n.repeated {
			n.defined++
		}
		if n.repeated {
			n.repeats++
		}
	}
	is := func(t deprecated.ConvertedType) bool {
		return element.ConvertedType.Valid && element.ConvertedType.V == t
	}
	switch element.LogicalType.Value.(type) {
	case *format.VariantType, *format.Float16Type:
		return nil, errorf(0, "the column %q has the type %s, which is not supported", n.name, element.LogicalType.String())
	}
	if parent != nil && column.Leaf() {
		n.leaves, n.convert = []int{column.Index()}, converterOf(column.Type())
		if is(deprecated.Interval) {
			n.convert = intervalValue
		}
		return n, nil
	}
	var names []string
	for _, c := range column.Columns() {
		child, err := newParquetNode(c, elements, n)
		if err != nil {
			return nil, err
		}
		n.children, n.leaves, names = append(n.children, child), append(n.leaves, child.leaves...), append(names, strings.ToValidUTF8(child.name, "?"))
	}
	n.schema = record.NewSchema(distinctNames(names)...)
	if len(n.children) == 1 && n.children[0].repeated {
		_, isList := element.LogicalType.Value.(*format.ListType)
		_, isMap := element.LogicalType.Value.(*format.MapType)
		item := n.children[0]
		n.isMap = (isMap || is(deprecated.Map) || is(deprecated.MapKeyValue)) && len(item.children) == 2
		n.wrapper = isList || is(deprecated.List)
		// The exceptions are the format's rules for lists that older writers made.
		item.wrapper = item.wrapper || n.wrapper && len(item.children) == 1 && item.name != "array" && item.name != n.name+"_tuple"
	}
	return n, nil
}

// cells puts values together, taking them from their columns in order.
type cells struct {
	values []parquet.Value
	leaves []span // what each column has left of them
	fault  error
}

func (c *cells) value(n *parquetNode) record.Value {
	if n.repeated {
		return c.list(n)
	}
	return c.item(n)
}

func (c *cells) list(n *parquetNode) record.Value {
	var items []record.Value
	c.each(n, func() { items = append(items, c.item(n)) })
	return record.Array(items...)
}

// item takes a field that does not repeat, or one repetition.
func (c *cells) item(n *parquetNode) record.Value {
	if n.optional && c.isAbsent(n) {
		c.skip(n)
		return record.Null()
	}
	if n.convert == nil {
		return c.group(n)
	}
	next := c.next(n)
	c.leaves[n.leaves[0]].start++
	v, err := n.convert(next)
	if err != nil {
		c.fault = fmt.Errorf("%s: %w", n.name, err)
	}
	return v
}

func (c *cells) next(n *parquetNode) *parquet.Value {
	left := c.leaves[n.leaves[0]]
	return &c.values[:left.end][left.start]
}

func (c *cells) isAbsent(n *parquetNode) bool { return c.next(n).DefinitionLevel() < n.defined }

func (c *cells) skip(n *parquetNode) {
	for _, leaf := range n.leaves {
		c.leaves[leaf].start++
	}
}

func (c *cells) each(n *parquetNode, take func()) {
	if c.isAbsent(n) {
		c.skip(n)
		return
	}
	for left, more := &c.leaves[n.leaves[0]], true; more; {
		take()
		more = left.start < left.end && c.next(n).RepetitionLevel() == n.repeats
	}
}

func (c *cells) group(n *parquetNode) record.Value {
	var values []record.Value
	switch {
	case n.wrapper:
		return c.value(n.children[0])
	case n.isMap:
		var keys []string
		pair := n.children[0]
		c.each(pair, func() {
			keys = append(keys, c.value(pair.children[0]).String())
			values = append(values, c.value(pair.children[1]))
		})
		return record.Object(record.Record{Schema: record.NewSchema(keys...), Values: values})
	}
	for _, child := range n.children {
		values = append(values, c.value(child))
	}
	return record.Object(record.Record{Schema: n.schema, Values: values})
}
