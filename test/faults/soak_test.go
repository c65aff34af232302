//go:build soak

package faults

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"testing"
	"time"
)

const fullLength = 30 * time.Minute

var (
	duration = flag.Duration("duration", fullLength, "how long the faults last; the faults and jobs to reach are in proportion")
	longest  = flag.Duration("longest", 12*time.Second, "how long one fault may be held; less makes more of them")
)

func TestSoakUnderFaults(t *testing.T) {
	share := float64(*duration) / float64(fullLength)
	Run(t, Plan{
		Seed: cmp.Or(*seed, rand.Uint64N(1e9)), Duration: *duration, Overtime: *duration / 2, LongestFault: *longest,
		Faults: int(200 * share), Jobs: int(1_000_000 * share),
	})
}
