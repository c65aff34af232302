package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline/expr"
	"github.com/gridnode/gridnode/pipeline/internal/spelling"
)

// program is the schema and steps, compiled once for records of any shape. Every
// field that they name has a slot; a plan ties slots to the columns of one shape.
type program struct {
	inputs  []input
	slots   int
	context map[expr.Name]int // the slots of params and meta
	watched []string          // the paths of nested members that expressions read
	lookups []*lookupPlan
	shared  []step
	targets [][]step

	groupings  []*grouping
	recordKeys [][]string // per target: the key by which it stores whole records, if any
}

// input is a slot that is filled from the record.
type input struct {
	Field
	slot     int
	declared bool
	// needed says that a step uses the field without testing for it, so a table that lacks it is the wrong table.
	needed bool
}

func (p *program) newSlot() int {
	p.slots++
	return p.slots - 1
}

// scope is what is known of a record's fields at one point in the steps.
type scope struct {
	program  *program
	names    map[string]expr.Variable
	gone     map[string]string // why a name no longer exists
	closed   bool              // after a select, names holds every field
	sources  map[string]int    // the slots of undeclared inputs, shared by all forks
	exploded []int             // the slots of lists that steps may still read, but that do not go out
}

var metaNames = []string{"file", "row", "page"}

func newScope(fields []Field) *scope {
	s := &scope{
		program: &program{context: map[expr.Name]int{}},
		names:   map[string]expr.Variable{}, gone: map[string]string{}, sources: map[string]int{},
	}
	for _, f := range fields {
		slot := s.program.newSlot()
		s.program.inputs = append(s.program.inputs, input{Field: f, slot: slot, declared: true})
		variable := expr.Variable{Slot: slot, Declared: true}
		if f.converter != nil {
			variable.Kind = f.converter.Kind()
		}
		s.names[f.Name] = variable
		if f.From != f.Name {
			s.gone[f.From] = fmt.Sprintf("the schema names it %q", f.Name)
		}
	}
	return s
}

func (s *scope) fork() *scope {
	forked := *s
	forked.names, forked.gone = maps.Clone(s.names), maps.Clone(s.gone)
	return &forked
}

func (s *scope) known() []string { return slices.Sorted(maps.Keys(s.names)) }

// field finds a name. One that nothing has mentioned yet is taken to come from the source.
func (s *scope) field(name string) (expr.Variable, error) {
	if v, ok := s.names[name]; ok {
		return v, nil
	}
	if why, ok := s.gone[name]; ok {
		return expr.Variable{}, fmt.Errorf("there is no field %q here: %s", name, why)
	}
	if s.closed {
		return expr.Variable{}, fmt.Errorf("there is no field %q after select%s", name, spelling.Choices(name, s.known()))
	}
	slot, ok := s.sources[name]
	if !ok {
		slot = s.program.newSlot()
		s.sources[name] = slot
		s.program.inputs = append(s.program.inputs, input{Field: Field{Name: name, From: name}, slot: slot})
	}
	s.names[name] = expr.Variable{Slot: slot}
	return s.names[name], nil
}

// use notes that a step reads the slot.
func (s *scope) use(slot int, needed bool) {
	if i, ok := slices.BinarySearchFunc(s.program.inputs, slot, func(in input, slot int) int { return in.slot - slot }); ok {
		in := &s.program.inputs[i]
		in.needed = in.needed || needed && !in.declared
	}
}

// checkTypo refuses a new name that is a declared one with a letter missing, added
// or swapped. Fields that differ in one letter or in their ending are too common to refuse.
func (s *scope) checkTypo(name string) error {
	const mostCompared = 1000 // the cost is quadratic, and the records are checked for typos as well
	if _, ok := s.names[name]; ok || len(s.names) > mostCompared {
		return nil
	}
	sorted := func(s string) string { return string(slices.Sorted(slices.Values([]byte(s)))) }
	var meant []string
	for other, v := range s.names {
		if !v.Declared || !spelling.IsTypo(name, other) || strings.HasPrefix(name, other) || strings.HasPrefix(other, name) {
			continue
		}
		if len(name) != len(other) || sorted(name) == sorted(other) {
			meant = append(meant, other)
		}
	}
	if len(meant) == 0 {
		return nil
	}
	return fmt.Errorf("unknown field %q; did you mean %q? If both exist, add %[1]s to the schema", name, slices.Min(meant))
}

func (s *scope) resolve(p *parsing, name expr.Name) (expr.Variable, error) {
	switch {
	case name.Space == "" && !name.Quoted:
		if err := s.checkTypo(name.Name); err != nil {
			return expr.Variable{}, err
		}
		fallthrough
	case name.Space == "":
		return s.field(name.Name)
	case name.Space == "params":
		if err := p.checkParam(name.Name); err != nil {
			return expr.Variable{}, err
		}
	case !slices.Contains(metaNames, name.Name):
		return expr.Variable{}, fmt.Errorf(`meta has only file, row and page; the record's own is field("meta").%s`, name.Name)
	}
	slot, ok := s.program.context[name]
	if !ok {
		slot = s.program.newSlot()
		s.program.context[name] = slot
	}
	return expr.Variable{Slot: slot, Declared: true}, nil
}

func (s *scope) compile(at At, mode expr.Mode) *expr.Program {
	compiled := at.compile(expr.Options{
		Mode:    mode,
		Resolve: func(name expr.Name) (expr.Variable, error) { return s.resolve(at.parsing, name) },
		Watch: func(path string) int {
			if i := slices.Index(s.program.watched, path); i >= 0 {
				return i
			}
			s.program.watched = append(s.program.watched, path)
			return len(s.program.watched) - 1
		},
	})
	if compiled != nil {
		for _, use := range compiled.Uses {
			s.use(use.Slot, !use.Tested)
		}
	}
	return compiled
}
