package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/gridnode/gridnode/pipeline/expr"
	"github.com/gridnode/gridnode/pipeline/record"
)

// maxPlans bounds the shapes that a transformer remembers, for input whose keys never repeat.
const maxPlans = 1024

// transformer takes the blocks of one feed through its program, one at a time.
type transformer struct {
	*program
	frame   expr.Frame
	plans   map[*record.Schema]*plan
	bound   []bool // per input: some record had it
	trip    trip
	answers []answers // per lookup
	// The slots of meta, or -1.
	fileSlot, rowSlot, pageSlot int
}

// workspace is the memory in which any feed's block is transformed.
type workspace struct {
	in      record.Block
	out     []record.Block // per target
	origins [][]int        // per target: the index in `in` of each record of `out`
	groups  [][]Group      // per target
	fates   []fate         // per record of `in`
	encoded []byte
}

// fault is a violation without its record.
type fault struct{ rule, field, message string }

func newTransformer(p *program, env *Env) *transformer {
	t := &transformer{program: p, plans: map[*record.Schema]*plan{}, bound: make([]bool, len(p.inputs))}
	t.frame = expr.Frame{Slots: make([]record.Value, p.slots), Found: make([]bool, len(p.watched)), Now: env.Started}
	t.trip.targets, t.answers = make([]leg, len(p.targets)), make([]answers, len(p.lookups))
	meta := func(name string) int {
		if slot, ok := p.context[expr.Name{Space: "meta", Name: name}]; ok {
			return slot
		}
		return -1
	}
	t.fileSlot, t.rowSlot, t.pageSlot = meta("file"), meta("row"), meta("page")
	for name, slot := range p.context {
		if name.Space == "params" {
			t.frame.Slots[slot] = env.Params[name.Name]
		}
	}
	return t
}

func (t *transformer) planFor(b *record.Block, schema *record.Schema) (*plan, error) {
	pl := t.plans[schema]
	if pl == nil {
		if pl = t.newPlan(schema); b.Header {
			if err := t.checkHeader(pl, b, schema.Names()); err != nil {
				return nil, err
			}
		}
		for i, binding := range pl.bindings {
			t.bound[i] = t.bound[i] || binding.column >= 0 && binding.path == nil
		}
		if len(t.plans) >= maxPlans {
			clear(t.plans)
		}
		t.plans[schema] = pl
	}
	t.frame.Others = pl.others
	return pl, nil
}

// transform fills w.out and w.fates from w.in, again each time that lookups have had to ask for keys.
func (t *transformer) transform(ctx context.Context, w *workspace, routes []Route, finders []Finder, result *Result) error {
	defer t.forget()
	for earlier := len(result.Violations); ; result.Violations = result.Violations[:earlier] {
		clear(result.Outputs)
		if err := t.pass(w, routes, result); err != nil {
			return err
		}
		if asked, err := t.ask(ctx, finders); !asked {
			return err
		}
	}
}

func (t *transformer) pass(w *workspace, routes []Route, result *Result) error {
	t.startBlock(w)
	var schema *record.Schema
	var pl *plan
	for i := range w.in.Records {
		r, route := &w.in.Records[i], Route{}
		if routes != nil {
			route = routes[i]
		}
		if route.Shaped {
			copy(w.add(route.Target-1, i, r.Schema), r.Values)
			w.fates = append(w.fates, fate{kept: 1})
			continue
		}
		if r.Schema != schema {
			var err error
			if pl, err = t.planFor(&w.in, r.Schema); err != nil {
				return err
			}
			schema = r.Schema
		}
		w.fates = append(w.fates, t.travel(w, pl, i, route, result))
	}
	return nil
}

func (t *transformer) startBlock(w *workspace) {
	t.frame.Reset()
	for len(w.out) < len(t.targets) {
		w.out, w.origins, w.groups = append(w.out, record.Block{}), append(w.origins, nil), append(w.groups, nil)
	}
	for i := range t.targets {
		w.out[i].Reset()
		w.groups[i] = w.groups[i][:0]
		w.out[i].File, w.out[i].Page, w.origins[i] = w.in.File, w.in.Page, w.origins[i][:0]
	}
	w.fates = w.fates[:0]
	if t.fileSlot >= 0 {
		if t.frame.Slots[t.fileSlot] = record.String(w.in.File); w.in.File == "" {
			t.frame.Slots[t.fileSlot] = record.Null()
		}
	}
	if t.pageSlot >= 0 {
		t.frame.Slots[t.pageSlot] = record.Int(w.in.Page)
	}
}

// load fills the input slots from r and applies the schema.
func (t *transformer) load(pl *plan, r *record.Record, marks []byte) *fault {
	slots := t.frame.Slots
	for i := range t.inputs {
		in, b := &t.inputs[i], &pl.bindings[i]
		var v record.Value
		if b.column >= 0 {
			if v = r.Values[b.column]; b.column < len(marks) {
				v = v.Marked(marks[b.column])
			}
		}
		if b.path != nil {
			mark := v.Mark()
			for _, name := range b.path {
				v = v.Member(name)
			}
			if mark != 0 && v.IsString() && in.converter != nil && in.converter.IsNumber() {
				v = record.Text(v.Str()).Marked(mark)
			}
			t.bound[i] = t.bound[i] || v.Kind() != record.KindAbsent
		}
		blank := in.Required && v.Kind() == record.KindText && strings.TrimSpace(v.Str()) == ""
		if in.converter != nil {
			var err error
			if v, err = in.converter.Convert(v); err != nil {
				return &fault{RuleType, in.Name, fmt.Sprintf("%s: %v", in.Name, err)}
			}
		}
		if blank || in.Required && v.IsNull() {
			if v.Kind() == record.KindAbsent {
				return &fault{RuleRequired, in.Name, in.Name + " is required, and is missing" + Suggest(in.From, pl.others)}
			}
			return &fault{RuleRequired, in.Name, in.Name + " is required, and is empty"}
		}
		slots[in.slot] = v
	}
	if t.rowSlot >= 0 {
		slots[t.rowSlot] = record.Int(r.Row)
	}
	return nil
}

func (t *transformer) set(s *step) *fault {
	v, err := s.program.Eval(&t.frame)
	if err != nil {
		return &fault{RuleSet, s.columns[0].name, fmt.Sprintf("%s: %v", s.program.Source, err)}
	}
	if v.Kind() == record.KindAbsent {
		v = record.Null()
	}
	t.frame.Slots[s.columns[0].source] = v
	return nil
}

// test runs a rule or a filter.
func (t *transformer) test(s *step) (goesOn bool, why *fault) {
	switch v, err := s.program.Test(&t.frame); {
	case err == nil && v.Bool():
		return true, nil
	case err == nil && !v.IsNull() && s.action == filter:
		return false, nil
	default:
		return false, t.explain(s, v, err)
	}
}

// explain says why a condition was not true, with the values that it read.
func (t *transformer) explain(s *step, outcome record.Value, err error) *fault {
	var field string
	var values []string
	for _, use := range s.program.Uses {
		v := t.frame.Slots[use.Slot]
		if field == "" || outcome.IsNull() && v.IsNull() && !use.Tested {
			field = use.Name
		}
		if v.Kind() == record.KindAbsent {
			values = append(values, use.Name+" is missing")
		} else {
			values = append(values, use.Name+" is "+v.Excerpt())
		}
	}
	message := s.program.Source + " is false"
	if outcome.IsNull() {
		message = s.program.Source + " met a null that it does not test for"
	}
	if len(values) > 0 {
		message += ": " + strings.Join(values, ", ")
	}
	if message = cmp.Or(s.rule.Message, message); err != nil {
		message = fmt.Sprintf("%s: %v", s.program.Source, err)
	}
	return &fault{cmp.Or(s.rule.Name, RuleFilter), cmp.Or(s.rule.Field, field), message}
}
