package query_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query"
	"github.com/gridnode/gridnode/targets/targettest"
)

func TestALookupReadsOnlyWhereItsKeysAre(t *testing.T) {
	const size, wanted = 40_000, 200
	c := start(t, 1, query.Config{})
	target, objects := c.target("name: t, key: [a, b]"), make([]string, size)
	for i := range objects {
		objects[i] = fmt.Sprintf(`{"a":%d,"b":%d,"v":"%01000d"}`, i%wanted, -i/wanted, i)
	}
	_, _, err := target.Write(t.Context(), targettest.Env(t), pipeline.Delivery{Blocks: []pipeline.Encoded{targettest.Encode(t, target, 1, objects...)}}, nil)
	must(t, err)
	finder, err := c.on(0).OpenLookup(t.Context(), pipeline.Env{}, pipeline.LookupSource{Table: "t", Key: []string{"b", "a"}, Fields: []string{"v"}})
	must(t, err)
	var keys [][]record.Value
	for i := range int64(wanted) {
		keys = append(keys, []record.Value{record.Int(-i), record.Int(i)})
	}
	// The store is at work in the background too, so the best of a few tries counts.
	least := uint64(1 << 60)
	for range 5 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		found, err := finder.Find(t.Context(), keys)
		runtime.ReadMemStats(&after)
		must(t, err)
		for i, r := range found {
			if r.Schema == nil || r.Get("v").Str() != fmt.Sprintf("%01000d", i*wanted+i) {
				t.Fatalf("key %d finds %v", i, r)
			}
		}
		least = min(least, after.TotalAlloc-before.TotalAlloc)
	}
	if t.Logf("allocated %d bytes", least); least > size*1000/2 {
		t.Errorf("finding %d of %d rows takes as much memory as reading the table", wanted, size)
	}
}
