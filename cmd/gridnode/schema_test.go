package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/gridnode/gridnode"
)

const schemaFile = "../../docs/pipeline.schema.json"

func TestSchemaFileIsCurrent(t *testing.T) {
	if kept, err := os.ReadFile(schemaFile); err != nil || !bytes.Equal(kept, gridnode.PipelineSchema()) {
		t.Fatalf("%s is out of date (%v): run `make schema`", schemaFile, err)
	}
}

func TestSchemaAgreesWithCheck(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(gridnode.PipelineSchema()))
	must(err)
	compiler := jsonschema.NewCompiler()
	must(compiler.AddResource("pipeline.json", document))
	schema, err := compiler.Compile("pipeline.json")
	must(err)
	judge := func(text string, valid bool) {
		t.Helper()
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		must(err)
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		must(err)
		_, checked := gridnode.ParsePipeline("p.yaml", []byte(text))
		if validated := schema.Validate(value); (checked == nil) != valid || (validated == nil) != valid {
			t.Errorf("valid is %v for\n%s\ncheck says: %v\nthe schema says: %v", valid, text, checked, validated)
		}
	}

	examples, err := filepath.Glob("../../examples/*.yaml")
	if err != nil || len(examples) == 0 {
		t.Fatalf("found no examples: %v", err)
	}
	for _, path := range examples {
		text, err := os.ReadFile(path)
		must(err)
		judge(string(text), true)
	}

	const name, source, targets = "name: p\n", "source: {file: {path: in.csv}}\n", "targets: [{file: {path: out.csv}}]\n"
	for valid, texts := range map[bool][]string{
		true: {
			name + "source: {push: }\ntargets: {table: {name: t, key: id, global: yes}}",
			name + "source: {http: {url: 'http://a.example', query: {a: [1, 2], b: x}, body: {a: [null]}, method: POST, timeout: 1d2h}}\n" + targets,
			name + source + "targets: [{file: {path: out.csv}, steps: {drop: a}}]",
		},
		false: {
			source + targets, name + targets, name + source, "name: a b\n" + source + targets,
			name + source + "targets: []",
			name + source + "targets: [{steps: []}]",
			name + source + "targets: [{file: {path: a.csv}, http: {url: 'http://a.example'}}]",
			name + source + "targets: [{sql: {url: 'sqlite:a', table: t, mode: merge}}]",
			name + "source: {file: {}}\n" + targets,
			name + "source: {file: {path: in.csv, delimeter: ','}}\n" + targets,
			name + "source: {ftp: {path: in.csv}}\n" + targets,
			name + "source: {http: {url: 'http://a.example', paginate: {param: p}}}\n" + targets,
		},
	} {
		for _, text := range texts {
			judge(text, valid)
		}
	}
	for valid, additions := range map[bool][]string{
		true: {
			"", "steps:\nschema:\nlimits:\nparams:", "concurrency: '8'", "limits: {max_requests: 1_000, timeout: 0}", "description: 7",
			"schema: {a: INT, b: {type: date, required: true}}", "params: {a: , b: {default: [1]}}",
			"steps: [{validate: a > 0}, {validate: [a > 1, {rule: a > 2, name: n}]}, {set: {b: null, c: 1}}, {rename: {a: d}}, {select: d}]",
			"steps: [{explode: a}, {explode: {field: b, keep_empty: true}}]",
			"steps: [{lookup: {file: l.csv, key: a, fields: [b]}}, {lookup: {file: {path: l.csv}, key: {k: a}, fields: {c: d}}}]",
			"schedule: {cron: '@daily', timezone: Europe/Paris}\non_failure: {http: {url: 'http://a.example'}}",
		},
		false: {
			"shedule: {cron: '@daily'}", "schedule: {timezone: UTC}", "concurrency: 0", "concurrency: many", "concurrency: 1.5",
			"limits: {timeout: 30}", "limits: {timeout: soon}", "limits: [1]", "description: {a: b}",
			"schema: {a: integer}", "schema: {a: {required: maybe}}", "schema: [a]", "params: {a: 1}", "params: {a-b: {}}",
			"steps: [{sort: a}]", "steps: [{filter: a > 0, drop: a}]", "steps: [{set: a}]", "steps: [{select: []}]", "steps: [{validate: {name: n}}]",
			"steps: [{lookup: {table: t, key: a, as: b, on_missing: ignore}}]", "on_success: [{file: {path: done.csv}}]",
		},
	} {
		for _, addition := range additions {
			judge(name+source+targets+addition, valid)
		}
	}
}
