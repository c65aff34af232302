package grid

import (
	"math"

	"github.com/gridnode/gridnode/telemetry"
)

// Vitals are the jobs of some of this node's partitions, and what its workers have done since it started.
type Vitals struct {
	Kinds map[string]*KindVitals
	// Runnable are the queued jobs that wait only for a worker, and BacklogBytes the size of all that have not ended.
	Runnable, BacklogBytes int64
	Workers, Busy          int
}

// KindVitals are the Vitals of one kind of job.
type KindVitals struct {
	// Jobs is indexed by State.
	Jobs [Cancelled + 1]int64
	// Attempts is indexed like Outcomes.
	Attempts  [len(Outcomes)]uint64
	Durations telemetry.Histogram
	// Failures counts the jobs that failed for good.
	Failures uint64
}

// Outcomes names the ways in which a handler ends an attempt.
var Outcomes = [...]string{stepDone: "succeeded", stepContinue: "yielded", stepWait: "waiting", stepRetry: "error", stepFail: "permanent_error"}

// kind is a kind of job that this node can run.
type kind struct {
	handler Handler
	onEnd   func(Status)
	// vitals lacks the Jobs. The scheduler's lock guards it.
	vitals KindVitals
}

// kindTally is a partition's jobs of one kind, by state.
type kindTally struct {
	name string
	jobs [Cancelled + 1]int64
}

// kindOf returns the place in the head's tallies of a body's kind.
func (h *head) kindOf(body reader) uint16 {
	name := body.bytes()
	for i := range h.kinds {
		if h.kinds[i].name == string(name) || i == math.MaxUint16 {
			return uint16(i)
		}
	}
	h.kinds = append(h.kinds, kindTally{name: string(name)})
	return uint16(len(h.kinds) - 1)
}

// Vitals counts the jobs of those among the partitions that this node owns. It asks no other node.
func (g *Grid) Vitals(partitions []int) Vitals {
	v := Vitals{Kinds: map[string]*KindVitals{}, Workers: g.config.Workers}
	g.scheduler.mu.Lock()
	v.Busy = g.scheduler.pool.running
	for name, k := range g.kinds {
		v.Kinds[name] = new(k.vitals)
	}
	g.scheduler.mu.Unlock()
	for _, p := range partitions {
		_ = g.machine.replicas[p].asOwner(v.add) // Else the new owner counts it.
	}
	return v
}

func (v *Vitals) add(l *ledger) {
	v.Runnable += int64(l.runnable() + l.lanes[laneSuspect].length)
	v.BacklogBytes += l.backlog
	for _, tally := range l.kinds {
		sum := v.Kinds[tally.name]
		if sum == nil {
			sum = new(KindVitals)
			v.Kinds[tally.name] = sum
		}
		for state, n := range tally.jobs {
			sum.Jobs[state] += n
		}
	}
}

// Peek reads a partition if this node takes itself for the owner, and asks no
// other node. Unlike Read it may miss what a newer owner has acknowledged.
func (g *Grid) Peek(partition int, q Query) (view View, owned bool) {
	err := g.machine.replicas[partition].asOwner(func(l *ledger) { view = decodeView(partition, reader(l.answerQuery(q.encode()))) })
	return view, err == nil
}
