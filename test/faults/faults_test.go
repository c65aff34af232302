package faults

import (
	"cmp"
	"flag"
	"testing"
	"time"
)

var seed = flag.Uint64("seed", 0, "picks the faults; by default the short run has a fixed seed, and the soak a new one")

func TestPromisesHoldUnderFaults(t *testing.T) {
	Run(t, Plan{Seed: cmp.Or(*seed, 1), Duration: 10 * time.Second, LongestFault: 3 * time.Second, Faults: 6, Jobs: 3000, Overtime: 5 * time.Minute})
}
