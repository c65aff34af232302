package pipeline

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gridnode/gridnode/pipeline/internal/spelling"
)

// Definition is a valid pipeline, ready to run. It never changes, and any number of feeds may share it.
type Definition struct {
	Name        string
	Description string
	Params      []Param
	Fields      []Field
	SourceKind  string
	Source      Source
	Targets     []TargetDefinition
	Limits      Limits
	Concurrency int
	// Incremental and Schedule are nil if the definition has none.
	Incremental          *Incremental
	Schedule             *Schedule
	OnSuccess, OnFailure []TargetDefinition

	partitionCode Template
	program       *program
}

// TargetDefinition is one of a pipeline's targets.
type TargetDefinition struct {
	Kind   string
	Target Target

	at At
}

// Limits bound one feed.
type Limits struct {
	MaxAttempts int   `key:"max_attempts" default:"5" min:"1" max:"1000000" doc:"How many times one page is tried."`
	MaxRequests int64 `key:"max_requests" default:"100000" min:"1" doc:"How many HTTP source requests the whole feed may make."`
	// MaxViolations is -1 for no limit, and Timeout 0.
	MaxViolations int64         `key:"max_violations" min:"0" doc:"The feed fails when it has more violations than this."`
	Timeout       time.Duration `key:"timeout" doc:"How long the feed may take."`
}

// document declares the keys of a pipeline file.
type document struct {
	Name          string       `key:"name" required:"true" doc:"Names the pipeline in commands and URLs."`
	Description   string       `key:"description" doc:"What the pipeline is for."`
	Params        At           `key:"params" doc:"The values that each feed is given."`
	PartitionCode Template     `key:"partition_code" doc:"Feeds with the same code run one at a time, in order; none lifts that."`
	Source        At           `key:"source" required:"true" doc:"Where records are read."`
	Incremental   *Incremental `key:"incremental" doc:"Has each feed read only what is new or changed."`
	Schema        At           `key:"schema" doc:"The types of fields."`
	Steps         []At         `key:"steps" doc:"What is done to each record, in order."`
	Targets       []At         `key:"targets" required:"true" doc:"Where records are written."`
	Schedule      *Schedule    `key:"schedule" doc:"When feeds start by themselves."`
	OnSuccess     []At         `key:"on_success" doc:"The http and feed targets that get the summary of a feed that has succeeded."`
	OnFailure     []At         `key:"on_failure" doc:"The same for a feed that has failed."`
	Limits        Limits       `key:"limits" doc:"Bounds on one feed."`
	Concurrency   int          `key:"concurrency" default:"50" min:"1" max:"10000" doc:"How many blocks of one feed are in the gate at once."`
}

// Keys describes the top-level keys of a pipeline file.
func Keys() []Key { return keysOf(reflect.TypeFor[document]()) }

// maxTargets bounds the copies of each block that one feed makes.
const maxTargets = 64

var pipelineName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)

// Parse reads a definition. file is only named in messages. The error is Problems.
func Parse(file string, text []byte, registry *Registry) (*Definition, error) {
	root, problem := readYAML(file, text)
	if problem != nil {
		return nil, Problems{problem}
	}
	p := &parsing{file: file, registry: registry}
	d := decodeDefinition(At{parsing: p, node: root, name: "the pipeline"}, registry)
	if len(p.problems) == 0 {
		if registry.pinServers {
			p.reach.pin(d.Params)
		}
		return d, nil
	}
	slices.SortStableFunc(p.problems, func(a, b *Problem) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	return nil, slices.CompactFunc(p.problems, func(a, b *Problem) bool { return *a == *b }) // an alias repeats its anchor's faults
}

func decodeDefinition(at At, registry *Registry) *Definition {
	if at.Has("params") {
		at.parsing.params = at.Key("params").node.schema().Names()
	}
	doc := document{Limits: Limits{MaxViolations: -1}}
	at.decode(&doc)
	d := &Definition{
		Name: doc.Name, Description: doc.Description, Limits: doc.Limits, Concurrency: doc.Concurrency, partitionCode: doc.PartitionCode,
	}
	if name := at.Key("name"); at.Has("name") && name.node.kind == scalarNode && !pipelineName.MatchString(d.Name) {
		name.failf("a name is up to 128 letters, digits, dots, dashes and underscores, and starts with a letter or digit")
	}
	if slices.ContainsFunc(d.partitionCode.parts, func(p part) bool { return p.reference && !strings.HasPrefix(p.text, "params.") }) {
		at.Key("partition_code").failf("partition_code may refer only to params")
	}
	if doc.Params.given() {
		d.Params = decodeParams(doc.Params)
	}
	if doc.Schema.given() {
		d.Fields = decodeSchema(doc.Schema)
	}
	if doc.Source.given() {
		var built any
		d.SourceKind, built = decodeConnector(doc.Source, "source", registry.Connectors(false))
		d.Source, _ = built.(Source)
	}
	shared := newScope(d.Fields)
	d.program = shared.program
	d.program.shared = shared.compileSteps(doc.Steps)
	if at.Has("targets") && (len(doc.Targets) == 0 || len(doc.Targets) > maxTargets) {
		at.Key("targets").failf("a pipeline needs from 1 to %d targets", maxTargets)
		return d
	}
	for _, target := range doc.Targets {
		kind, built := decodeConnector(target, "target", registry.Connectors(true), "steps")
		var steps []At
		if target.Has("steps") {
			steps = target.Key("steps").items()
		}
		connector, _ := built.(Target)
		if wary, ok := d.Source.(Wary); ok {
			wary.Notice(connector)
		}
		d.Targets = append(d.Targets, TargetDefinition{Kind: kind, Target: connector, at: target.Key(kind)})
		d.program.addTarget(connector, shared.fork().compileSteps(steps))
	}
	d.checkDestinations()
	d.decodeFlow(at, &doc, registry)
	return d
}

func (d *Definition) checkDestinations() {
	first := map[string]int{}
	for i, t := range d.Targets {
		exclusive, ok := t.Target.(Exclusive)
		if !ok {
			continue
		}
		where := exclusive.Destination()
		if other, taken := first[where]; taken {
			t.at.failf("targets %d and %d both write to %s, so one would overwrite the other", other+1, i+1, where)
		} else {
			first[where] = i
		}
	}
}

func decodeConnector(at At, role string, connectors []Connector, beside ...string) (kind string, built any) {
	names := make([]string, len(connectors))
	for i, c := range connectors {
		names[i] = c.Name
	}
	config, ok := at.oneOf(role, names, beside...)
	if !ok {
		return "", nil
	}
	return config.name, connectors[slices.Index(names, config.name)].build(config)
}

// oneOf reads a map that has exactly one of kinds as a key, and maybe the keys beside.
func (a At) oneOf(role string, kinds []string, beside ...string) (chosen At, ok bool) {
	if a.name = "a " + role; !a.expect(mapNode, "a map with one of the keys "+spelling.List(kinds)) {
		return chosen, false
	}
	before := a.parsing.faults
	for key, value := range a.entries {
		switch isKind := slices.Contains(kinds, key.name); {
		case slices.Contains(beside, key.name):
		case isKind && ok:
			key.failf("one %s cannot be both %s and %s; a list has a - before each", role, chosen.name, key.name)
		case isKind:
			chosen, ok = value, true
		case ok && Suggest(key.name, beside) == "":
			key.failf("unknown key %q beside %s; if it is a key of %[2]s, indent it further", key.name, chosen.name)
		default:
			key.failf("unknown %s %q%s", role, key.name, spelling.Choices(key.name, slices.Concat(kinds, beside)))
		}
	}
	if !ok && a.parsing.faults == before {
		a.failf("a %s needs one of the keys %s", role, spelling.List(kinds))
	}
	return chosen, ok && a.parsing.faults == before
}
