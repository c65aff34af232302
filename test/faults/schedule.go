package faults

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
)

// instant is the time since the process began, on the monotonic clock.
type instant = time.Duration

// never is the end of what has not ended.
const never instant = math.MaxInt64

var epoch = time.Now()

func now() instant { return time.Since(epoch) }

// severity says what a fault may cost.
type severity int

const (
	// gentle faults are joins, graceful exits and a target's outages, which may repeat no request.
	gentle severity = iota
	harsh
	// stall is a time in which the machine was starved. Nobody planned it, but
	// to the nodes it is a pause.
	stall
)

type fault struct {
	severity
	what       string
	began, end instant
}

// schedule is the faults so far. Any goroutine may use it.
type schedule struct {
	mu     sync.Mutex
	faults []fault
	// misses are when the calls began that got no answer, or a 503.
	misses []instant
}

// begin records a fault, and returns the function that ends it.
func (s *schedule) begin(kind severity, format string, args ...any) (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := len(s.faults)
	s.faults = append(s.faults, fault{kind, fmt.Sprintf(format, args...), now(), never})
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.faults[i].end = now()
	}
}

// starved records a stall, or lengthens the last one if that is recent.
func (s *schedule) starved(from, to instant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.faults, func(f fault) bool { return f.severity == stall && f.end+lease >= from }); i >= 0 {
		s.faults[i].end = to
		return
	}
	s.faults = append(s.faults, fault{stall, "(the machine is starved)", from, to})
}

func (s *schedule) starvation() (total time.Duration) {
	for _, f := range s.all() {
		if f.severity == stall {
			total += f.end - f.began
		}
	}
	return total
}

func (s *schedule) missed(sent instant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.misses = append(s.misses, sent)
}

func (s *schedule) all() []fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.faults)
}

// planned counts the faults that the nemesis caused.
func (s *schedule) planned() int {
	return len(slices.DeleteFunc(s.all(), func(f fault) bool { return f.severity == stall }))
}

func (s *schedule) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text strings.Builder
	text.WriteString("clock             at  length  calls missed until the next\n")
	for i, f := range s.faults {
		missed := 0
		for _, at := range s.misses {
			if at >= f.began && (i+1 == len(s.faults) || at < s.faults[i+1].began) {
				missed++
			}
		}
		fmt.Fprintf(&text, "%s %6.1fs %6.2fs %4d  %s\n",
			epoch.Add(f.began).Format("15:04:05.000"), f.began.Seconds(), (min(f.end, now()) - f.began).Seconds(), missed, f.what)
	}
	return text.String()
}
