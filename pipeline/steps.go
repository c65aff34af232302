package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gridnode/gridnode/pipeline/expr"
)

type action int

const (
	validate action = iota
	filter
	set
	explode
	lookup
	rename
	keepOnly
	drop
)

var actionNames = [...]string{"validate", RuleFilter, RuleSet, RuleExplode, RuleLookup, RuleRename, "select", "drop"}

// step is one compiled action. The first five run for each record; the others
// only change which columns come out, and cost nothing per record.
type step struct {
	action    action
	program   *expr.Program
	rule      ruleKeys // validate
	columns   []column // the fields set; those selected or dropped; the new names of a rename
	from      []string // rename
	explosion explosion
	lookup    *lookupPlan
}

// column is a field that goes out, and where its value is: in a slot or, if
// source is negative, at ^source in the record as read.
type column struct {
	name   string
	source int
}

type ruleKeys struct {
	Rule    At     `key:"rule" required:"true" doc:"What must be true of each record."`
	Name    string `key:"name" doc:"Names the rule in violations. Without it, the rule's text."`
	Field   string `key:"field" doc:"The field that violations name. Without it, the first that the rule reads."`
	Message string `key:"message" doc:"The message of violations."`
}

var stepCompilers = map[string]func(*scope, At) []step{
	"validate": (*scope).validate,
	"filter":   func(s *scope, at At) []step { return []step{{action: filter, program: s.compile(at, expr.Filter)}} },
	"set":      (*scope).set,
	"explode":  (*scope).explode,
	"lookup":   (*scope).lookup,
	"rename":   (*scope).rename,
	"select":   (*scope).keepOnly,
	"drop":     (*scope).drop,
}

func (s *scope) compileSteps(list []At) []step {
	var steps []step
	for _, item := range list {
		if at, ok := item.oneOf("step", slices.Sorted(maps.Keys(stepCompilers))); ok {
			steps = append(steps, stepCompilers[at.name](s, at)...)
		}
	}
	return steps
}

func (s *scope) validate(at At) (steps []step) {
	for _, item := range at.items() {
		rule := ruleKeys{Rule: item}
		if item.node.kind == mapNode && !item.decode(&rule) {
			continue
		}
		compiled := s.compile(rule.Rule, expr.Rule)
		if compiled == nil {
			continue
		}
		rule.Name, rule.Rule = cmp.Or(rule.Name, compiled.Source), At{}
		steps = append(steps, step{action: validate, program: compiled, rule: rule})
	}
	return steps
}

func (s *scope) set(at At) (steps []step) {
	if !at.expect(mapNode, "a map from field names to expressions") {
		return nil
	}
	for key, value := range at.entries {
		compiled := s.compile(value, expr.Compute)
		slot := s.program.newSlot()
		s.names[key.name] = expr.Variable{Slot: slot, Declared: true}
		steps = append(steps, step{action: set, program: compiled, columns: []column{{key.name, slot}}})
	}
	return steps
}

// read finds a field that a step names outside an expression.
func (s *scope) read(at At, name string) (expr.Variable, bool) {
	err := s.checkTypo(name)
	var v expr.Variable
	if err == nil {
		v, err = s.field(name)
	}
	at.report(err)
	return v, err == nil
}

// rename moves all its fields at once, so that two can swap names.
func (s *scope) rename(at At) []step {
	var names Map[string]
	if !at.decode(&names) {
		return nil
	}
	renamed := step{action: rename}
	moved := map[string]expr.Variable{}
	for _, entry := range names {
		v, ok := s.read(at.Key(entry.Key), entry.Key)
		if !ok {
			return nil
		}
		_, taken := moved[entry.Value]
		if _, exists := s.names[entry.Value]; taken || exists && !at.Has(entry.Value) {
			at.Key(entry.Key).failf("there is already a field %q; drop it first", entry.Value)
		}
		if slices.Contains(s.exploded, v.Slot) {
			at.Key(entry.Key).failf("%q has been exploded, and is no longer in the record; to keep the list, use set", entry.Key)
		}
		s.use(v.Slot, true)
		moved[entry.Value] = v
		renamed.from, renamed.columns = append(renamed.from, entry.Key), append(renamed.columns, column{entry.Value, v.Slot})
	}
	for _, entry := range names {
		delete(s.names, entry.Key)
		s.gone[entry.Key] = fmt.Sprintf("it was renamed to %q", entry.Value)
	}
	maps.Copy(s.names, moved)
	return []step{renamed}
}

// listed reads the fields of a select or drop.
func (s *scope) listed(at At) (columns []column, variables map[string]expr.Variable) {
	variables = map[string]expr.Variable{}
	if at.node.kind == listNode && len(at.node.items) == 0 {
		at.failf("%s needs at least one field", at.name)
	}
	for _, item := range at.items() {
		if !item.expect(scalarNode, "a list of field names") {
			continue
		}
		name := item.node.text
		if _, twice := variables[name]; twice {
			item.failf("%q is listed twice", name)
		} else if v, ok := s.read(item, name); ok {
			columns, variables[name] = append(columns, column{name, v.Slot}), v
		}
	}
	return columns, variables
}

func (s *scope) keepOnly(at At) []step {
	columns, variables := s.listed(at)
	for _, c := range columns {
		s.use(c.source, true)
	}
	s.names, s.closed = variables, true
	return []step{{action: keepOnly, columns: columns}}
}

func (s *scope) drop(at At) []step {
	columns, _ := s.listed(at)
	for _, c := range columns {
		delete(s.names, c.name)
		s.gone[c.name] = "it was dropped"
	}
	return []step{{action: drop, columns: columns}}
}
