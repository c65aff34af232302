package faults

import (
	"fmt"
	"slices"
)

// levelSlack allows for what grows in steps: log segments, the store's tables and its buffers.
const levelSlack = 32 << 20

// level returns the medians of the second and the last quarter of the samples,
// and an error if the later is more than half above the earlier.
func level(samples []int64) (early, late int64, err error) {
	quarter := len(samples) / 4
	if quarter == 0 {
		return 0, 0, fmt.Errorf("%d samples are too few", len(samples))
	}
	median := func(part []int64) int64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	early, late = median(samples[quarter:2*quarter]), median(samples[3*quarter:])
	if late > early+early/2+levelSlack {
		err = fmt.Errorf("it grew from %d MiB to %d MiB", early>>20, late>>20)
	}
	return early, late, err
}
