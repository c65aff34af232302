package engine

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/sqlc-dev/meyer/ast"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/expr"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// maxCost bounds the operations of one evaluation, between two looks at the clock.
	maxCost = 1 << 20
	// maxRowBytes keeps a row and its key within what nodes can send each other.
	maxRowBytes = 16 << 20
	// maxKnownBytes bounds Env.Known, which is sent to every node.
	maxKnownBytes = 16 << 20
)

// frame is what expressions are evaluated in, by one goroutine. It must be closed.
type frame struct {
	expr.Calculator
	ctx     context.Context
	runtime *Runtime
	// row has a slot for each column of each table, then for groups and aggregates.
	row     []record.Value
	scratch []byte
	sqlite  *interpreter
	// weight is the text of the values that are being put together into one row.
	weight int
}

var errHeavyRow = Invalid("the values of one row may have %d MiB at most", maxRowBytes>>20)

// weigh returns null for a value that makes the row too large.
func (f *frame) weigh(v record.Value) record.Value {
	if f.weight += len(v.Str()); f.weight > maxRowBytes {
		return f.Fail(errHeavyRow)
	}
	return v
}

// fault returns the first error of an evaluation.
func (f *frame) fault() error {
	err := f.Err()
	switch {
	case err == nil || errors.Is(err, grid.ErrInvalid):
		return err
	case f.ctx.Err() != nil:
		return context.Cause(f.ctx)
	}
	return Invalid("%v", err)
}

type evaluator func(f *frame) record.Value

// node is a compiled expression.
type node struct {
	eval evaluator
	// id is the same for expressions that are spelt the same.
	id       int
	op       string
	operands []*node
	// kind is that of its values, and absent if it may vary. An int may overflow into a decimal.
	kind record.Kind
	// affinity is the type of a column or cast, to which what it is compared with is converted.
	affinity record.Kind
	// slot is that of a bare column, and otherwise -1.
	slot int
	// level is the last table of the join that it needs.
	level int
	cost  int

	constant bool
	value    record.Value
	// argument is the number of a bare parameter.
	argument int
	// volatile is set if it may give another value for the same row.
	volatile bool
	// choices are the constants of an IN.
	choices []*node
	// loose is a column that is neither grouped nor aggregated.
	loose ast.Node
	// call is how SQLite computes it, if it does.
	call *call
}

// binder compiles the expressions of one statement.
type binder struct {
	*Script
	env   *Env
	frame *frame
	ids   map[string]int
	// knownBytes is what has been added to Env.Known.
	knownBytes int
	// cells counts the values of the rows to insert.
	cells int

	// sources are in the order of the text.
	sources []*Source
	width   int
	aliases []*ast.ResultColumn
	// nested is set in a subquery.
	nested bool
	// grouping is the query whose groups and aggregates the expression may use.
	grouping *Select
}

func (s *Script) binder(env *Env) *binder {
	return &binder{Script: s, env: env, frame: &frame{ctx: env.Context, runtime: env.Runtime}, ids: map[string]int{}}
}

func (b *binder) identify(spelling string, operands ...*node) int {
	key := binary.AppendUvarint(make([]byte, 0, 64), uint64(len(operands)))
	for _, o := range operands {
		key = binary.AppendUvarint(key, uint64(o.id))
	}
	key = append(key, spelling...)
	id, known := b.ids[string(key)]
	if !known {
		id = len(b.ids)
		b.ids[string(key)] = id
	}
	return id
}

func (b *binder) constant(v record.Value) *node {
	n := &node{id: b.identify(string(v.AppendStored(append(make([]byte, 0, 32), "constant"...)))), slot: -1, cost: 1}
	return n.fix(v)
}

func (n *node) fix(v record.Value) *node {
	n.constant, n.value, n.eval = true, v, func(*frame) record.Value { return v }
	if !v.IsNull() {
		n.kind = v.Kind()
	}
	return n
}

// apply makes the node of an operator.
func (b *binder) apply(op string, kind record.Kind, eval evaluator, operands ...*node) *node {
	return b.finish(&node{op: op, kind: kind, eval: eval, operands: operands})
}

// finish derives a node's properties from its operands', and computes it at once if it can.
func (b *binder) finish(n *node) *node {
	n.id, n.slot, n.cost = b.identify(n.op, n.operands...), -1, 1
	fixed := !n.volatile
	for _, o := range n.operands {
		n.level, n.cost = max(n.level, o.level), n.cost+o.cost
		n.volatile, fixed = n.volatile || o.volatile, fixed && o.constant
		if n.loose == nil {
			n.loose = o.loose
		}
	}
	if n.cost > maxCost {
		check(Invalid("an expression is too complex: it takes more than %d operations for a row", maxCost))
	}
	if !fixed {
		return b.grouped(n)
	}
	compute := func() ([]record.Value, error) {
		v, err := n.eval(b.frame), b.frame.fault()
		b.frame.Calculator = expr.Calculator{}
		return []record.Value{v}, err
	}
	var values []record.Value
	var err error
	if n.call == nil {
		values, err = compute()
	} else {
		values, err = b.once(n.id, compute)
	}
	if err != nil {
		check(context.Cause(b.env.Context))
		return n // It may be in a branch that no row takes.
	}
	return n.fix(values[0])
}

// once computes values on the node that leads the query, and recalls them on the others.
func (b *binder) once(id int, compute func() ([]record.Value, error)) (values []record.Value, err error) {
	if stored, known := b.env.Known[id]; known {
		return DecodeValues(nil, stored)
	}
	if values, err = compute(); err != nil {
		return nil, err
	}
	b.env.Known[id] = AppendValues(nil, values)
	if b.knownBytes += len(b.env.Known[id]); b.knownBytes > maxKnownBytes {
		check(errTooMuchKnown)
	}
	return values, nil
}

var errTooMuchKnown = Invalid("the constants and subqueries of a statement may give %d MiB at most", maxKnownBytes>>20)

// grouped replaces an expression of the GROUP BY by its group's value.
func (b *binder) grouped(n *node) *node {
	if b.grouping != nil {
		for i, group := range b.grouping.groups {
			if group.id == n.id {
				return &node{eval: readSlot(b.width + i), id: n.id, kind: n.kind, affinity: n.affinity, slot: -1, cost: 1}
			}
		}
	}
	return n
}

func readSlot(slot int) evaluator { return func(f *frame) record.Value { return f.row[slot] } }

// AppendValues appends values in the form that DecodeValues reads.
func AppendValues(dst []byte, values []record.Value) []byte {
	for _, v := range values {
		dst = v.AppendStored(dst)
	}
	return dst
}

// DecodeValues appends values that point into data.
func DecodeValues(dst []record.Value, data []byte) ([]record.Value, error) {
	d := record.NewDecoder(data)
	for d.More() {
		dst = append(dst, d.Next())
	}
	return dst, d.Err()
}
