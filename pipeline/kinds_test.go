package pipeline_test

import (
	"testing"
	"time"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

func TestARestoredTimestampStillHasNoZone(t *testing.T) {
	when := time.Date(2027, 2, 3, 4, 5, 6, 0, time.UTC)
	r := record.Record{Schema: record.NewSchema("wall", "zoned"), Values: []record.Value{record.Wall(when), record.Timestamp(when)}}
	var b record.Block
	v := pipeline.Violation{Record: r.AppendJSON(nil), Kinds: pipeline.KindsOf(r, nil)}
	if !v.Restore(&b) {
		t.Fatalf("%s was not restored", v.Record)
	}
	if got := b.Records[0].Values; got[0] != r.Values[0] || got[1] != r.Values[1] {
		t.Errorf("got %#v", got)
	}
}
