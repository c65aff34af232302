package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gridnode/gridnode/pipeline/internal/spelling"
	"github.com/gridnode/gridnode/pipeline/record"
)

// plan ties a program to records of one shape.
type plan struct {
	bindings []binding // one per input
	others   []string  // the fields that no input takes
	targets  []layout
	groups   []groupLayout
}

// binding is where an input is found in the record.
type binding struct {
	column int      // -1 if the shape lacks it
	path   []string // members below that column
}

// layout is the fields that come out of a list of steps.
type layout struct {
	columns []column
	schema  *record.Schema
	fault   *fault // why a record of this shape cannot come out
}

func foldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func (p *program) newPlan(schema *record.Schema) *plan {
	pl := &plan{bindings: p.bind(schema)}
	taken := make([][]column, schema.Len())
	var nested []column
	for i, b := range pl.bindings {
		if c := (column{p.inputs[i].Name, p.inputs[i].slot}); b.path != nil {
			nested = append(nested, c)
		} else if b.column >= 0 {
			taken[b.column] = append(taken[b.column], c)
		}
	}
	var read layout
	for i, name := range schema.Names() {
		if taken[i] == nil {
			pl.others, taken[i] = append(pl.others, name), []column{{name, ^i}}
		}
		read.columns = append(read.columns, taken[i]...)
	}
	read.columns = append(read.columns, nested...)
	read.findClash()
	typos := p.findTypos(pl)
	shared := read.after(p.shared, typos)
	for _, steps := range p.targets {
		l := shared.after(steps, typos)
		names := make([]string, len(l.columns))
		for i, c := range l.columns {
			names[i] = c.name
		}
		l.schema = record.NewSchema(names...)
		pl.targets = append(pl.targets, l)
	}
	p.planGroups(pl, schema)
	return pl
}

// bind finds each input by its exact name, else by its name in another case or
// with spaces around it, else as a path into a nested field.
func (p *program) bind(schema *record.Schema) []binding {
	exact := make(map[string]int, schema.Len())
	for i, name := range schema.Names() {
		exact[name] = i
	}
	bindings, claimed := make([]binding, len(p.inputs)), make([]bool, schema.Len())
	for i, in := range p.inputs {
		if column, ok := exact[in.From]; ok {
			bindings[i].column, claimed[column] = column, true
		} else {
			bindings[i].column = -1
		}
	}
	var folded map[string]int
	for i, in := range p.inputs {
		if bindings[i].column >= 0 {
			continue
		}
		if folded == nil {
			folded = map[string]int{}
			for column, name := range slices.Backward(schema.Names()) {
				if !claimed[column] {
					folded[foldName(name)] = column
				}
			}
		}
		if column, ok := folded[foldName(in.From)]; ok {
			bindings[i].column = column
		} else if path := strings.Split(strings.TrimPrefix(in.From, "$."), "."); in.From != in.Name {
			if column, ok := exact[path[0]]; ok {
				bindings[i] = binding{column: column, path: path[1:]}
			}
		}
	}
	return bindings
}

// findTypos maps the slot of each undeclared input that the shape lacks to the field that it may be a typo of.
func (p *program) findTypos(pl *plan) map[int]string {
	typos := map[int]string{}
	for i, in := range p.inputs {
		if in.declared || pl.bindings[i].column >= 0 {
			continue
		}
		if meant := pl.typoOf(in.From); meant != "" {
			typos[in.slot] = meant
		}
	}
	return typos
}

// typoOf returns a field that the pipeline does not name and that is spelt almost like name, if there is one.
func (pl *plan) typoOf(name string) string {
	if i := slices.IndexFunc(pl.others, func(other string) bool { return spelling.IsTypo(name, other) }); i >= 0 {
		return pl.others[i]
	}
	return ""
}

func (l layout) after(steps []step, typos map[int]string) layout {
	l.columns = slices.Clone(l.columns)
	find := func(columns []column, name string) int {
		return slices.IndexFunc(columns, func(c column) bool { return c.name == name })
	}
	for _, s := range steps {
		named := s.columns
		if s.action == explode {
			named = []column{s.explosion.list}
		}
		for i, c := range named {
			if meant, ok := typos[c.source]; ok {
				if s.action == rename {
					c.name = s.from[i]
				}
				l.fault = &fault{actionNames[s.action], c.name,
					fmt.Sprintf("the record has no %s; did you mean %q? If both exist, add %[1]s to the schema", c.name, meant)}
			}
		}
		switch s.action {
		case set, lookup:
			for _, c := range s.columns {
				if i := find(l.columns, c.name); i >= 0 {
					l.columns[i] = c
				} else {
					l.columns = append(l.columns, c)
				}
			}
		case explode:
			if i := find(l.columns, s.explosion.list.name); i >= 0 {
				l.columns[i] = s.columns[0]
			} else {
				l.columns = append(l.columns, s.columns[0])
			}
			l.findClash()
		case rename:
			for i, c := range l.columns {
				if j := slices.Index(s.from, c.name); j >= 0 {
					l.columns[i].name = s.columns[j].name
				}
			}
			l.findClash()
		case keepOnly:
			l.columns = slices.Clone(s.columns)
		case drop:
			l.columns = slices.DeleteFunc(l.columns, func(c column) bool { return find(s.columns, c.name) >= 0 })
		}
	}
	return l
}

func (l *layout) findClash() {
	seen := make(map[string]bool, len(l.columns))
	for _, c := range l.columns {
		if seen[c.name] {
			l.fault = &fault{RuleRename, c.name, fmt.Sprintf("two fields would be named %q; drop one, or choose another name", c.name)}
		}
		seen[c.name] = true
	}
}

// checkHeader refuses a table that lacks a field which the pipeline cannot do without.
func (p *program) checkHeader(pl *plan, b *record.Block, header []string) error {
	for i, in := range p.inputs {
		if pl.bindings[i].column >= 0 || !in.Required && !in.needed && pl.typoOf(in.From) == "" {
			continue
		}
		why := "which a step uses"
		if in.Required {
			why = "which the schema requires"
		} else if in.declared {
			why = "which the schema names"
		}
		source := "the source"
		if b.File != "" {
			source = b.File
		}
		return Permanent(fmt.Errorf("%s has no column %q, %s (it has %s)%s", source, in.From, why, spelling.List(header), Suggest(in.From, header)))
	}
	return nil
}
