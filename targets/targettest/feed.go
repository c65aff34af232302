package targettest

import (
	"slices"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// Define parses a pipeline around the YAML of one target, such as `file: {path: a.csv}`.
func Define(connector pipeline.Connector, target string) (*pipeline.Definition, error) {
	nothing := pipeline.DeclareSource("nothing", "", func(*struct{}, pipeline.At) (pipeline.Source, error) {
		return struct{ pipeline.Source }{}, nil
	})
	text := "name: test\nsource: {nothing: {}}\ntargets:\n  - " + strings.ReplaceAll(target, "\n", "\n    ")
	return pipeline.Parse("test.yaml", []byte(text), pipeline.NewRegistry(connector, nothing))
}

// Target is the target of a definition that must be valid.
func Target(t testing.TB, connector pipeline.Connector, target string) pipeline.Target {
	t.Helper()
	definition, err := Define(connector, target)
	if err != nil {
		t.Fatal(err)
	}
	return definition.Targets[0].Target
}

// Encode turns JSON objects into one block as a target commits it. A refusal fails the test.
func Encode(t testing.TB, target pipeline.Target, seq uint64, objects ...string) pipeline.Encoded {
	t.Helper()
	var b record.Block
	for i, object := range objects {
		if err := b.AddJSON([]byte(object), int64(i+1)); err != nil {
			t.Fatalf("%s: %v", object, err)
		}
	}
	data, refused := target.Encode(nil, &b)
	if len(refused) > 0 {
		t.Fatalf("the target refused records: %+v", refused)
	}
	return pipeline.Encoded{Seq: seq, Records: len(b.Records), Data: data}
}

// Feed drives a target as a distribution does. A copy of it is an owner that has been paused.
type Feed struct {
	Target pipeline.Target
	Env    pipeline.Env
	Blocks []pipeline.Encoded // not yet delivered
	Batch  int                // blocks in a delivery; 0 is 1

	State    pipeline.State
	Sealed   bool
	Finished bool
}

// Call makes the next call to the target, and returns the feed as it is once that is committed.
func (f Feed) Call(t testing.TB) (Feed, error) {
	t.Helper()
	var err error
	switch state := slices.Clone(f.State); {
	case len(f.Blocks) > 0:
		n := min(max(f.Batch, 1), len(f.Blocks))
		var refused []pipeline.Violation
		f.State, refused, err = f.Target.Write(t.Context(), f.Env, pipeline.Delivery{Blocks: f.Blocks[:n]}, state)
		if f.Blocks = f.Blocks[n:]; len(refused) > 0 {
			t.Fatalf("the destination refused records: %+v", refused)
		}
	case !f.Sealed:
		f.State, err = f.Target.Seal(t.Context(), f.Env, state)
		f.Sealed = true
	default:
		err = f.Target.Finish(t.Context(), f.Env, state)
		f.Finished = true
	}
	return f, err
}

// Advance commits up to n calls, or with n < 0 all that are left. An error fails the test.
func (f Feed) Advance(t testing.TB, n int) Feed {
	t.Helper()
	for ; n != 0 && !f.Finished; n-- {
		var err error
		if f, err = f.Call(t); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

// Moved returns the feed under its next owner.
func (f Feed) Moved() Feed {
	f.Env.Term++
	return f
}
