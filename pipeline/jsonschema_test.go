package pipeline

import (
	"maps"
	"slices"
	"testing"
)

func TestEveryStepHasAShape(t *testing.T) {
	got, want := slices.Sorted(maps.Keys(stepShapes(shape{}))), slices.Sorted(maps.Keys(stepCompilers))
	if !slices.Equal(got, want) {
		t.Fatalf("the schema has the steps %v, and the parser %v", got, want)
	}
}
