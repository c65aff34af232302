package main

import (
	"fmt"
	"time"

	"github.com/gridnode/gridnode/test/harness"
)

// The survey looks for work that costs more per item as it grows. It has no
// peer: each case is compared with itself at a tenth of the size.

const (
	// A call is repeated up to repeats times, but not once repeatBudget is spent: a slow one needs no median to show.
	repeats      = 5
	repeatBudget = 2 * time.Second
)

var callTime = measure{figure: took, unit: "ms", lowerIsBetter: true}

// surveySizes scales a case's full size by -survey, and returns a tenth of it and the whole.
func surveySizes(full int) (smaller, larger int) {
	smaller = max(1, int(float64(full)**surveyScale/10))
	return smaller, 10 * smaller
}

// atBothSizes runs a case once at each size, and adds its line. The work reports a rate.
func atBothSizes(s *scope, results *table, name, items string, full int, work func(s *scope, count int) figures) {
	at := func(count int) contender {
		return contender{name: fmt.Sprint(name, ", ", count), measure: func(s *scope) figures { return work(s, count) }}
	}
	smaller, larger := surveySizes(full)
	all := inTurn(s, 1, at(smaller), at(larger))
	results.compare(fmt.Sprintf("survey, %s, %s %s, one run", name, number(float64(larger)), items),
		measure{figure: rate, unit: items + "/s"}, all[1], series{"a tenth of the " + items, all[0].runs})
}

// repeatCall measures a short call a few times.
func repeatCall(s *scope, name string, call func() figures) series {
	calls := series{name: name}
	for start := time.Now(); len(calls.runs) < repeats && time.Since(start) < repeatBudget; {
		calls.runs = append(calls.runs, call())
	}
	s.Logf("  %s: %s ms", name, spread(calls, callTime))
	return calls
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func wantCount(s *scope, what string, got, want int) {
	if got != want {
		s.Fatalf("%s: got %d, want %d", what, got, want)
	}
}

// peakSince makes a node's peak memory count from now, and returns a function that reads it.
func peakSince(s *scope, node *harness.Node) func() float64 {
	harness.Must(s, node.Process().ResetPeakMemory())
	return func() float64 { return peakMiB(s, []*harness.Process{node.Process()}) }
}
