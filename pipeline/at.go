package pipeline

import (
	"errors"
	"fmt"

	"github.com/gridnode/gridnode/pipeline/internal/spelling"
)

// maxProblems bounds what one Parse reports.
const maxProblems = 50

// parsing is the state of one Parse.
type parsing struct {
	file     string
	registry *Registry
	params   []string
	reach    reach
	problems Problems
	faults   int // counts those past maxProblems too
	patterns int // see expr.Options
}

// At is a place in a definition. That of a key which is not given is the place of its parent.
type At struct {
	parsing *parsing
	node    *node
	name    string // of the key, for messages
	absent  bool
}

// Key is the place of a key below a, or of a path of keys.
func (a At) Key(path ...string) At {
	for _, key := range path {
		if a.name = key; a.absent {
			continue
		}
		if child := a.node.get(key); child != nil {
			a.node = child
		} else {
			a.absent = true
		}
	}
	return a
}

// Index is the place of an item of a list.
func (a At) Index(i int) At {
	if !a.absent && a.node.kind == listNode && i < len(a.node.items) {
		a.node = a.node.items[i]
	}
	return a
}

// Has reports whether the definition gives a value for that key.
func (a At) Has(path ...string) bool {
	a = a.Key(path...)
	return !a.absent && a.node.kind != nullNode
}

// Errorf returns a *Problem at this place.
func (a At) Errorf(format string, args ...any) error {
	return &Problem{File: a.parsing.file, Line: a.node.line, Column: a.node.column, Message: fmt.Sprintf(format, args...)}
}

// Suggest returns `; did you mean "x"?` for the valid name nearest to name, or nothing if none is near.
func Suggest(name string, valid []string) string { return spelling.Suggest(name, valid) }

func (a At) on(n *node) At {
	a.node = n
	return a
}

// entries yields the place of each key of a map and of its value.
func (a At) entries(yield func(key, value At) bool) {
	for i, key := range a.node.keys {
		if a.name = key.text; !yield(a.on(key), a.on(a.node.items[i])) {
			return
		}
	}
}

// within is the place of a rune of a scalar, as near as its quoting lets that be known.
func (a At) within(offset int) At {
	n := *a.node
	if !n.block {
		if n.column += offset; n.quoted {
			n.column++
		}
	}
	return a.on(&n)
}

func (a At) failf(format string, args ...any) { a.report(a.Errorf(format, args...)) }

// report records err, at its own place if it has one.
func (a At) report(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			a.report(each)
		}
	} else if problem, ok := errors.AsType[*Problem](err); ok {
		if a.parsing.faults++; len(a.parsing.problems) < maxProblems {
			a.parsing.problems = append(a.parsing.problems, problem)
		}
	} else if err != nil {
		a.failf("%v", err)
	}
}

// expect reports a value of the wrong shape.
func (a At) expect(kind nodeKind, what string) bool {
	if a.node.kind != kind {
		a.failf("%s must be %s, not %s", a.name, what, a.node.describe())
	}
	return a.node.kind == kind
}
