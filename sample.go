package gridnode

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// samplePages ends a sample of a source whose records are nearly all filtered or rejected.
const samplePages = 10

// Sample is the start of what a pipeline would deliver.
type Sample struct {
	Records    []json.RawMessage    `json:"records"`
	Violations []pipeline.Violation `json:"violations"`
	// Schema is one to start from, if the pipeline has none. It fits all the records that were read.
	Schema   []SampleField `json:"schema,omitzero"`
	Warnings []string      `json:"warnings,omitzero"`
}

// SampleRequest says what to sample, as `gridnode run` would read it.
type SampleRequest struct {
	// Size is how many records are wanted, and the most violations that are kept.
	Size   int
	Params api.Params
	// FilesRoot is where relative paths start.
	FilesRoot, SecretsDir string
}

// SamplePipeline takes the source's first records through the schema and the steps.
// It needs no node, tries each page once, and writes nothing.
func SamplePipeline(ctx context.Context, definition *pipeline.Definition, r SampleRequest) (sample Sample, err error) {
	given := map[string]record.Value{}
	for name, value := range r.Params {
		given[name] = record.Text(fmt.Sprint(value))
	}
	env := pipeline.Env{
		Pipeline: definition.Name, FeedID: "sample", Started: time.Now(), Fields: definition.Fields,
		Secret: secrets(r.SecretsDir), FilesRoot: r.FilesRoot, Lookup: lookups(nil),
		Permit: func(context.Context) error { return nil }, Logger: slog.New(slog.DiscardHandler),
	}
	if env.Params, err = definition.BindParams(given); err != nil {
		return sample, fmt.Errorf("%w: %w", ErrSettings, err)
	}
	if inc := definition.Incremental; inc != nil && !inc.ByFile() { // as the first feed would read
		env.Increment.Field, env.Watermark = inc.Field, inc.Render(inc.Start(pipeline.Mark{}))
	}
	reader, err := definition.Source.Open(ctx, env, nil)
	if err != nil {
		return sample, err
	}
	defer reader.Close()

	dry := *definition
	dry.Targets = make([]pipeline.TargetDefinition, len(definition.Targets))
	for i := range dry.Targets {
		dry.Targets[i].Target = jsonLines{}
	}
	gate := dry.NewGate(pipeline.NewPool(0), env)
	survey := schemaSurvey{fields: map[string]*surveyed{}}
	enough := errors.New("the sample is complete")
	take := func(result *pipeline.Result) error {
		sample.Violations = append(sample.Violations, result.Violations[:min(len(result.Violations), r.Size-len(sample.Violations))]...)
		for line := range bytes.Lines(result.Outputs[0].Data) {
			if sample.Records = append(sample.Records, bytes.TrimSpace(line)); len(sample.Records) == r.Size {
				return enough
			}
		}
		return nil
	}
	// A run of the gate for each page, so that no page is asked for in vain.
	for number, page := int64(1), (pipeline.Page{More: true}); page.More && number <= samplePages && err == nil; number++ {
		err = gate.Run(ctx, func(ctx context.Context, emit func(pipeline.Chunk) error) (err error) {
			page, err = reader.Page(ctx, func(chunk pipeline.Chunk) error {
				if chunk.Page = number; len(definition.Fields) == 0 {
					chunk.Parse = survey.watching(chunk.Parse, number)
				}
				return emit(chunk)
			})
			return err
		}, take)
	}
	if errors.Is(err, enough) {
		err = nil
	}
	sample.Schema, sample.Warnings = survey.schema(), gate.Warnings()
	return sample, err
}

// jsonLines stands in for a target in a gate, which only ever calls Encode.
type jsonLines struct{ pipeline.Target }

func (jsonLines) Encode(dst []byte, block *record.Block) ([]byte, []pipeline.Refusal) {
	for _, r := range block.Records {
		dst = append(r.AppendJSON(dst), '\n')
	}
	return dst, nil
}
