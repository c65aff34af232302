package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/gridnode/gridnode/test/harness"
)

// figures are what one run measured, by name.
type figures map[string]float64

const (
	rate   = "per second"
	memory = "peak MiB"
	mib    = 1 << 20
)

type contender struct {
	name    string
	isPeer  bool
	measure func(*scope) figures
}

// series is all the runs of one contender.
type series struct {
	name string
	runs []figures
}

// inTurn runs the contenders one after the other, round after round, so that
// they share the machine's moods. It returns a series for each that took part.
func inTurn(s *scope, rounds int, contenders ...contender) []series {
	contenders = slices.DeleteFunc(contenders, func(c contender) bool { return c.isPeer && !*withPeers })
	results := make([]series, len(contenders))
	for round := range rounds {
		for i, c := range contenders {
			// What the run before left unwritten must not slow this one's syncs.
			syscall.Sync()
			var measured figures
			if s.ctx.Err() != nil || !inScope(s.ctx, func(s *scope) { measured = c.measure(s) }) {
				s.Fatalf("run %d of %s", round+1, c.name)
			}
			s.Logf("  %d/%d %s: %s", round+1, rounds, c.name, measured)
			results[i] = series{c.name, append(results[i].runs, measured)}
		}
	}
	return results
}

func (f figures) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, number(f[name])+" "+name)
	}
	return strings.Join(parts, ", ")
}

func (s series) values(figure string) []float64 {
	var values []float64
	for _, run := range s.runs {
		values = append(values, run[figure])
	}
	return values
}

func (s series) median(figure string) float64 { return quantile(s.values(figure), 0.5) }

// quantile interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	position := q * float64(len(sorted)-1)
	below := int(position)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (sorted[above]-sorted[below])*(position-float64(below))
}

func number(value float64) string {
	switch {
	case value >= 10_000:
		return fmt.Sprintf("%.0fk", value/1000)
	case value >= 100 || value == float64(int(value)):
		return fmt.Sprintf("%.0f", value)
	default:
		return fmt.Sprintf("%.3g", value)
	}
}

// totalUsage adds up what running processes have consumed.
func totalUsage(s *scope, processes []*harness.Process) (total harness.Usage) {
	for _, p := range processes {
		usage, err := p.Usage()
		harness.Must(s, err)
		total.Memory += usage.Memory
		total.Private += usage.Private
		total.PeakMemory += usage.PeakMemory
		total.CPU += usage.CPU
	}
	return total
}

func peakMiB(s *scope, processes []*harness.Process) float64 {
	return float64(totalUsage(s, processes).PeakMemory) / mib
}

func residentMiB(s *scope, processes []*harness.Process) float64 {
	return float64(totalUsage(s, processes).Memory) / mib
}
