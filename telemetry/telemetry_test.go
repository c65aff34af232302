package telemetry

import (
	"strings"
	"testing"
	"time"
)

func TestABucketIncludesItsBound(t *testing.T) {
	var h Histogram
	for _, took := range []time.Duration{0, Bounds[0], Bounds[0] + 1, time.Hour} {
		h.Observe(took)
	}
	if want := [len(Bounds) + 1]uint64{0: 2, 1: 1, len(Bounds): 1}; h.Buckets != want || int(h.Seconds) != 3600 {
		t.Errorf("the histogram is %+v, want %v", h, want)
	}
}

func TestAnOriginIsCheckedAndBounded(t *testing.T) {
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	long := strings.Repeat("v", 200)
	for given, want := range map[Origin]Origin{
		"": "", "nonsense": "", parent: parent, parent + " a=1,b=2": parent + " a=1,b=2", parent + " \n": parent,
		Origin(parent + " a=" + long + ",b=" + long + ",c=" + long): parent,
	} {
		if got := OriginOf(given.Resume(t.Context())); got != want {
			t.Errorf("%q is stored as %q, want %q", given, got, want)
		}
	}
}

func TestWorkOutsideATraceAllocatesNothing(t *testing.T) {
	ctx := t.Context()
	if allocations := testing.AllocsPerRun(100, func() {
		ctx, span := Start(ctx, "work")
		OriginOf(ctx).LogAttr()
		End(span, nil)
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
