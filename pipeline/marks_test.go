package pipeline_test

import (
	"testing"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

func TestAViolationKeepsTheDecimalMarkOfAnObject(t *testing.T) {
	const text = `{"item":{"price":"1.200"}}`
	for _, mark := range []byte{0, ',', record.EitherMark} {
		var b record.Block
		if err := b.AddJSON([]byte(text), 1); err != nil {
			t.Fatal(err)
		}
		read := b.Records[0]
		read.Values[0] = read.Values[0].Marked(mark)
		violation := pipeline.Violation{Record: []byte(text), Kinds: pipeline.KindsOf(read, nil)}
		if !violation.Restore(&b) || b.Records[1].Values[0].Mark() != mark {
			t.Errorf("the mark %q did not come back from %q", mark, violation.Kinds)
		}
	}
}
