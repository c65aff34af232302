package pipeline

import (
	"context"
	"slices"

	"github.com/gridnode/gridnode/pipeline/expr"
	"github.com/gridnode/gridnode/pipeline/record"
)

// LookupSource is where a lookup step finds its rows.
type LookupSource struct {
	// File is a file source. If it is nil, Table names a grid table.
	File  Source
	Table string
	// Key names the columns to match, and Fields those that are wanted: nil is all.
	Key, Fields []string
}

// OpenLookup returns the finder of a lookup step. A gate calls it once, before its first chunk.
type OpenLookup func(ctx context.Context, env Env, from LookupSource) (Finder, error)

// Finder finds rows by key. It is safe for concurrent use.
type Finder interface {
	// Find returns a record for each key: the zero one if no row has it. A key has a value,
	// never null, for each column of LookupSource.Key. The records must own their memory.
	Find(ctx context.Context, keys [][]record.Value) ([]record.Record, error)
}

type lookupKeys struct {
	File      At     `key:"file" doc:"The path of a file, or the keys of a file source."`
	Table     string `key:"table" doc:"The name of a grid table."`
	Key       At     `key:"key" required:"true" doc:"A map from columns to expressions, or the columns that have fields of the same name."`
	Fields    At     `key:"fields" doc:"The columns to add, or a map from new fields to columns."`
	As        string `key:"as" doc:"The field that gets the whole row, as an object."`
	OnMissing string `key:"on_missing" default:"reject" enum:"reject,keep,filter" doc:"What becomes of a record that no row matches."`
}

// lookupPlan is a compiled lookup step.
type lookupPlan struct {
	LookupSource
	number    int    // in program.lookups
	where     string // names the file or table in messages
	key       []keyPart
	onMissing string
}

// keyPart is an expression or, without one, the field in a slot.
type keyPart struct {
	program *expr.Program
	field   column
}

func (s *scope) lookup(at At) []step {
	var keys lookupKeys
	if !at.decode(&keys) {
		return nil
	}
	if keys.File.given() == (keys.Table != "") {
		at.failf("lookup needs either file or table")
	}
	if keys.Fields.given() == (keys.As != "") {
		at.failf("lookup needs either fields, the columns to add, or as, a field for the whole row")
	}
	l := &lookupPlan{number: len(s.program.lookups), where: "the table " + keys.Table, onMissing: keys.OnMissing}
	if l.Table = keys.Table; keys.File.given() {
		l.File, l.where = lookupFile(keys.File)
	}
	s.lookupKey(l, keys.Key)
	names := []string{keys.As}
	if keys.Fields.given() {
		names, l.Fields = lookupFields(keys.Fields)
	}
	compiled := step{action: lookup, lookup: l}
	for _, name := range names {
		added := column{name, s.program.newSlot()}
		s.names[name] = expr.Variable{Slot: added.source, Declared: true}
		compiled.columns = append(compiled.columns, added)
	}
	s.program.lookups = append(s.program.lookups, l)
	return []step{compiled}
}

// lookupFile makes a file source, so that a lookup reads whatever a feed can.
func lookupFile(at At) (source Source, path string) {
	if at.node.kind == scalarNode {
		keys := *at.node
		keys.kind, keys.keys, keys.items = mapNode, []*node{{kind: scalarNode, text: "path"}}, []*node{at.node}
		at = at.on(&keys)
	}
	sources := at.parsing.registry.Connectors(false)
	i := slices.IndexFunc(sources, func(c Connector) bool { return c.Name == "file" })
	if i < 0 {
		at.failf("this node reads no files")
		return nil, ""
	}
	source, _ = sources[i].build(at).(Source)
	return source, at.Key("path").node.text
}

func (s *scope) lookupKey(l *lookupPlan, at At) {
	if at.node.kind != mapNode {
		fields, _ := s.listed(at)
		for _, field := range fields {
			s.use(field.source, true)
			l.Key, l.key = append(l.Key, field.name), append(l.key, keyPart{field: field})
		}
		return
	}
	for key, value := range at.entries {
		part := keyPart{program: s.compile(value, expr.Compute)}
		if part.program != nil && len(part.program.Uses) > 0 {
			part.field.name = part.program.Uses[0].Name
		}
		l.Key, l.key = append(l.Key, key.name), append(l.key, part)
	}
	if len(l.Key) == 0 {
		at.failf("key needs at least one column")
	}
}

func lookupFields(at At) (names, columns []string) {
	if at.node.kind == mapNode {
		var renamed Map[string]
		at.decode(&renamed)
		for _, entry := range renamed {
			names, columns = append(names, entry.Key), append(columns, entry.Value)
		}
	} else {
		at.decode(&columns)
		names = columns
	}
	if len(names) == 0 {
		at.failf("fields needs at least one column")
	}
	return names, columns
}
