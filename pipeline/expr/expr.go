// Package expr compiles expressions into closures over record values.
//
// It promises exact results: integers never wrap, decimals never pass through
// floats, and an operation that has no single right answer is an error.
package expr

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/gridnode/gridnode/pipeline/internal/spelling"
	"github.com/gridnode/gridnode/pipeline/record"
)

const (
	// MaxLength bounds the text of an expression; a list of a few thousand codes fits.
	MaxLength = 64 << 10
	// maxDepth bounds nesting, far above what anyone writes.
	maxDepth = 500
	// maxText bounds the text that one record's expressions may build.
	maxText = 256 << 20
	// maxPatternSize bounds regular expressions with their repeats written out, as they are once compiled.
	maxPatternSize = 100_000
)

// Mode is what an expression is for, which decides how it treats what is not there.
type Mode int

const (
	// Compute gives any value. A missing field is null, unless the record has one that it is a typo of.
	Compute Mode = iota
	// Rule is a condition in which any comparison with null is unknown, equality too.
	Rule
	// Filter is a condition in which a missing field is an error, since a wrong name would drop everything.
	Filter
	// Probe looks into data of any shape. Whatever is missing is null.
	Probe
)

// Name is a name in an expression.
type Name struct {
	Space  string // "params", "meta", or empty for a field
	Name   string
	Quoted bool // written as field("name")
}

// Variable is where a name's value is found.
type Variable struct {
	Slot int // in Frame.Slots
	// Declared says that the name is known to be right, so its absence is no sign of a typo.
	Declared bool
	// Kind is the type that the schema gives it, if any.
	Kind record.Kind
	// LowerKeys says that the value is an object whose keys were put in lower case.
	LowerKeys bool
}

// Options tie an expression to its surroundings.
type Options struct {
	Mode    Mode
	Resolve func(Name) (Variable, error)
	// Watch, if set, gives a path such as customer.name a place in Frame.Found.
	Watch func(path string) int
	// Patterns, if set, sums the size of the regular expressions of several programs, which then share one limit.
	Patterns *int
}

// Error is a fault in the text of an expression.
type Error struct {
	Offset  int // in runes
	Message string
}

func (e *Error) Error() string { return e.Message }

// Use is a field that an expression reads.
type Use struct {
	Name string
	Variable
	// Tested says that the expression checks the field for null.
	Tested bool
}

// Program is a compiled expression. It may run on many frames at once.
type Program struct {
	Source string
	Uses   []*Use
	run    eval
}

type eval func(*Frame) record.Value

// Compile parses and checks source. Its error is an *Error.
func Compile(source string, options Options) (*Program, error) {
	switch {
	case strings.TrimSpace(source) == "":
		return nil, &Error{Message: "the expression is empty"}
	case len(source) > MaxLength:
		return nil, &Error{Message: fmt.Sprintf("an expression may be at most %d KiB long", MaxLength>>10)}
	}
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, syntaxError(source, err)
	}
	if options.Patterns == nil {
		options.Patterns = new(int)
	}
	c := &compiler{Options: options, source: []rune(source), program: &Program{Source: source}, tested: map[string]*bool{}}
	if options.Mode == Rule || options.Mode == Filter {
		c.checkCondition(tree.Node)
	}
	c.program.run = c.compile(tree.Node)
	if c.err != nil {
		return nil, c.err
	}
	for _, use := range c.program.Uses {
		use.Tested = *c.isTested(use.Name)
	}
	return c.program, nil
}

func syntaxError(source string, err error) *Error {
	located, ok := errors.AsType[*file.Error](err)
	if !ok {
		return &Error{Message: err.Error()}
	}
	message := located.Message
	switch {
	case strings.Contains(source, "${"):
		message = "an expression takes no ${...}: write params.name"
	case strings.Contains(message, `Operator("=")`):
		message = `unexpected "="; to compare, write ==`
	case strings.Contains(message, "EOF"):
		message = "the expression ends too soon"
	case strings.Contains(message, `Identifier("`):
		message += `; operators are in lower case, null is tested with == null, and a name with spaces is written field("unit price")`
	}
	return &Error{Offset: min(located.From, utf8.RuneCountInString(source)), Message: message}
}

// Frame holds what expressions read, and the memory of the text that they build.
type Frame struct {
	Slots []record.Value
	// Found has an element for each watched path, set once a record has it.
	Found []bool
	// Others names the fields of the record that are in no slot.
	Others []string
	Now    time.Time

	item  record.Value // the # of a predicate
	text  []byte
	built int
	err   error
}

// Reset reclaims the text of all earlier results.
func (f *Frame) Reset() { f.text = f.text[:0] }

// Eval runs p. The result is valid until f is reset.
func (p *Program) Eval(f *Frame) (record.Value, error) {
	f.err, f.built = nil, 0
	v := p.run(f)
	return v, f.err
}

// Test runs a condition, and returns a bool or, if a null left it undecided, null.
func (p *Program) Test(f *Frame) (record.Value, error) {
	f.err, f.built = nil, 0
	v := f.truth(p.run(f))
	return v, f.err
}

// fail keeps the first error. Evaluation goes on with null, and its result is discarded.
func (f *Frame) fail(err error) record.Value {
	if f.err == nil {
		f.err = err
	}
	return record.Null()
}

func (f *Frame) failf(format string, args ...any) record.Value {
	return f.fail(fmt.Errorf(format, args...))
}

func (f *Frame) check(v record.Value, err error) record.Value {
	if err != nil {
		return f.fail(err)
	}
	return v
}

// afford accounts for n bytes about to be built.
func (f *Frame) afford(n int) bool {
	if f.built += n; f.built > maxText {
		f.failf("the expression builds more than %d MiB of text", maxText>>20)
	}
	return f.err == nil
}

// keep returns what was appended to f.text since start.
func (f *Frame) keep(start int) record.Value { return record.String(record.View(f.text[start:])) }

func (f *Frame) convert(kind record.Kind, v record.Value) record.Value {
	if kind == record.KindString && v.IsString() {
		return record.String(v.Str()) // only a schema trims a cell
	}
	t := record.TypeOf(kind)
	return f.check(t.Convert(v))
}

func (f *Frame) truth(v record.Value) record.Value {
	if v.Kind() == record.KindBool {
		return v
	}
	return f.convert(record.KindBool, v)
}

// missing is the value of a field or member that is absent and not tested for.
func (f *Frame) missing(mode Mode, path, name string, present []string) record.Value {
	for _, other := range present {
		if spelling.IsTypo(name, other) {
			return f.failf("the record has no %s; did you mean %q? If not, write (%[1]s ?? null)", path, other)
		}
	}
	if mode == Filter {
		return f.failf("the record has no %s; if it is optional, write (%[1]s ?? null)%s", path, spelling.Suggest(name, present))
	}
	return record.Value{}
}
