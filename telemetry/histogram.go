// Package telemetry is what the other packages use to measure and trace
// themselves: plain numbers, and spans that follow the one in their context.
//
// It promises that work outside a trace allocates nothing, and that a span holds
// no error text, path or query, since any of them may hold a secret.
package telemetry

import "time"

// Bounds are the upper ends of a Histogram's buckets.
var Bounds = [...]time.Duration{
	250 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond,
	250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2500 * time.Millisecond,
	10 * time.Second, time.Minute, 10 * time.Minute,
}

// Histogram counts durations. It has no lock, so that it can share one that its owner holds anyway.
type Histogram struct {
	// Buckets are not cumulative. The last is for what exceeds every bound.
	Buckets [len(Bounds) + 1]uint64
	Seconds float64
}

// Observe counts one duration.
func (h *Histogram) Observe(took time.Duration) {
	i := 0
	for i < len(Bounds) && took > Bounds[i] {
		i++
	}
	h.Buckets[i]++
	h.Seconds += float64(took) / float64(time.Second)
}
