package pipeline

import (
	"slices"

	"github.com/gridnode/gridnode/pipeline/record"
)

// shared stands in for a target while a record is in the steps that all targets share.
const shared = -1

// trip is one record's way through the steps. A target gets all that the record
// explodes into or none of it, so that replaying a violation repeats nothing.
type trip struct {
	plan    *plan
	work    *workspace
	index   int // in work.in
	route   Route
	fate    fate
	targets []leg
	items   []listItem // that are in work
	bytes   int        // of what explode steps have made
}

// leg is what has become of a record in one target's steps.
type leg struct {
	filtered, added int
	fault           *fault
}

// fate counts a record, or those that the shared steps made of it.
type fate struct {
	kept, filtered int
	rejected       bool
}

// travel takes a record through the steps, into the blocks of the targets that keep it.
func (t *transformer) travel(w *workspace, pl *plan, index int, route Route, result *Result) fate {
	trip, r := &t.trip, &w.in.Records[index]
	trip.plan, trip.work, trip.index, trip.route, trip.fate, trip.bytes = pl, w, index, route, fate{}, 0
	clear(trip.targets)
	why := t.load(pl, r, w.in.DecimalMarks)
	if why == nil {
		why = t.walk(t.shared, shared)
	}
	if why != nil {
		result.violate(&w.in, r, route, why)
		trip.fate.rejected = true
	}
	for target := range trip.targets {
		switch leg, output := &trip.targets[target], &result.Outputs[target]; {
		case why != nil:
			w.takeBack(target, index)
		case leg.fault != nil:
			w.takeBack(target, index)
			result.violate(&w.in, r, Route{Target: target + 1}, leg.fault)
			output.Rejected, trip.fate.rejected = output.Rejected+1, true
		default:
			output.Filtered, output.Added = output.Filtered+leg.filtered, output.Added+leg.added
		}
	}
	for i := 0; i < len(pl.groups) && why == nil; i++ {
		t.noteGroup(&pl.groups[i])
	}
	return trip.fate
}

// takeStep runs any step but an explode on the record in the frame.
func (t *transformer) takeStep(s *step) (goesOn bool, why *fault) {
	switch s.action {
	case set:
		return true, t.set(s)
	case validate, filter:
		return t.test(s)
	case lookup:
		return t.lookUp(s)
	}
	return true, nil
}

// walk takes the record in the frame through steps, and then on to a target or to all.
func (t *transformer) walk(steps []step, target int) *fault {
	for i := range steps {
		s := &steps[i]
		if s.action == explode {
			return t.explode(s, steps[i+1:], target)
		}
		goesOn, why := t.takeStep(s)
		if why != nil {
			return why
		}
		if !goesOn {
			t.leaveOut(target)
			return nil
		}
	}
	if target != shared {
		return t.arrive(target)
	}
	t.distribute()
	return nil
}

func (t *transformer) leaveOut(target int) {
	if target == shared {
		t.trip.fate.filtered++
	} else {
		t.trip.targets[target].filtered++
	}
}

func (t *transformer) distribute() {
	trip, taken := &t.trip, false
	for target, steps := range t.targets {
		leg := &trip.targets[target]
		if leg.fault != nil || trip.route.Target != 0 && trip.route.Target != target+1 {
			continue
		}
		before := len(trip.work.origins[target])
		if why := t.walk(steps, target); why != nil {
			leg.fault = why.within(trip.items...)
		}
		taken = taken || len(trip.work.origins[target]) > before
	}
	if taken {
		trip.fate.kept++
	} else {
		trip.fate.filtered++
	}
}

func (t *transformer) arrive(target int) *fault {
	trip := &t.trip
	w, l := trip.work, &trip.plan.targets[target]
	if l.fault != nil {
		return l.fault
	}
	r := &w.in.Records[trip.index]
	values := w.add(target, trip.index, l.schema)
	for i, c := range l.columns {
		if c.source >= 0 {
			values[i] = t.frame.Slots[c.source]
		} else {
			values[i] = r.Values[^c.source]
		}
	}
	if len(trip.items) > 0 {
		for _, v := range values {
			trip.bytes += valueBytes + len(v.Str())
		}
	}
	return nil
}

// add appends to a target's block a record that stems from the one at index.
func (w *workspace) add(target, index int, schema *record.Schema) []record.Value {
	w.origins[target] = append(w.origins[target], index)
	return w.out[target].Add(schema, w.in.Records[index].Row)
}

// takeBack removes what the latest record, the one at index, has added to a target's block.
func (w *workspace) takeBack(target, index int) {
	n, _ := slices.BinarySearch(w.origins[target], index)
	w.origins[target], w.out[target].Records = w.origins[target][:n], w.out[target].Records[:n]
}

// encode fills a target's output. Where Encode refuses a part of an exploded record,
// the block is encoded again without the rest of it.
func (g *Gate) encode(w *workspace, target int, routes []Route, result *Result) {
	out, output := &w.out[target], &result.Outputs[target]
	for len(out.Records) > 0 {
		var refusals []Refusal
		w.encoded, refusals = g.definition.Targets[target].Target.Encode(w.encoded[:0], out)
		want := len(out.Records) - len(refusals)
		if len(refusals) > 0 {
			g.refuse(w, target, refusals, routes, result)
		}
		if len(out.Records) == want {
			break
		}
	}
	if output.Records = len(out.Records); output.Records == 0 {
		w.encoded = w.encoded[:0]
	}
	grouper, hasGroups := g.definition.Targets[target].Target.(Grouper)
	groups := w.placeGroups(target)
	if hasGroups = hasGroups && len(groups) > 0; hasGroups {
		w.encoded = grouper.AppendGroups(nil, w.encoded, groups)
	}
	switch {
	case output.Records == 0 && !hasGroups:
	case g.Pack != nil:
		output.Data = g.Pack(w.encoded)
	default:
		output.Data = slices.Clone(w.encoded)
	}
}

// refuse makes violations of the records that refusals stem from, and takes them out of the block.
func (g *Gate) refuse(w *workspace, target int, refusals []Refusal, routes []Route, result *Result) {
	origins, records, output := w.origins[target], w.out[target].Records, &result.Outputs[target]
	refused := map[int]bool{}
	for _, refusal := range refusals {
		index := origins[refusal.Index]
		if refused[index] {
			continue
		}
		refused[index], w.fates[index].rejected = true, true
		route := Route{Target: target + 1, Shaped: routes != nil && routes[index].Shaped}
		result.violate(&w.in, &w.in.Records[index], route, &fault{RuleTarget, refusal.Field, refusal.Message})
	}
	n := 0
	for i, index := range origins {
		if !refused[index] {
			origins[n], records[n] = index, records[i]
			n++
		}
	}
	output.Rejected += len(refused)
	output.Added = max(0, output.Added-(len(origins)-n-len(refused)))
	w.origins[target], w.out[target].Records = origins[:n], records[:n]
}
