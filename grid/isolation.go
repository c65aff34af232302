package grid

import "time"

const (
	// quietSpell is how long a node waits for its jobs to end before it starts a
	// suspect beside them, how long it then starts no other job, and how long
	// ordinary jobs have their turn before the next suspects.
	quietSpell = 5 * time.Second
	// suspectPatience is how long a running suspect keeps the next one waiting.
	suspectPatience = time.Minute
)

// isolation runs the jobs that may have crashed a node one at a time, on a node
// that is otherwise idle, so that the guilty one spends only its own attempts.
// Every wait in it is bounded, since any job may run for hours.
type isolation struct {
	// quiet is set while no ordinary job is claimed.
	quiet bool
	// since is when quiet last changed, and tried whether a suspect began since.
	since time.Duration
	tried bool
	// resting is set while ordinary jobs have their turn.
	resting bool
	suspect *task
}

// isolate returns the desk whose suspect is to start now, if any, and the
// longest that the scheduler may then sleep.
func (s *scheduler) isolate(at moment) (start *desk, nap time.Duration) {
	iso := &s.isolation
	if t := iso.suspect; t != nil && (!t.alone || at.clock-t.claimed > suspectPatience) {
		iso.suspect = nil
	}
	busy := iso.suspect != nil
	for _, d := range s.desks {
		if d.flight != nil && d.flight.command.claim.alone {
			busy = true
		}
		if d.outlook.suspects > 0 && start == nil && !s.leaving {
			start = d
		}
	}
	elapsed := at.clock - iso.since
	switch {
	case !iso.quiet && start != nil && !busy && (!iso.resting || elapsed >= quietSpell):
		*iso, elapsed = isolation{quiet: true, since: at.clock}, 0
	case !iso.quiet:
		return nil, longestNap
	case !busy && start == nil:
		*iso = isolation{}
		return nil, longestNap
	case elapsed >= 2*quietSpell, elapsed >= quietSpell && iso.tried && !busy:
		*iso = isolation{since: at.clock, resting: true, suspect: iso.suspect}
		return nil, longestNap
	}
	idle := s.pool.load() == 0 && s.claiming == 0
	if busy || start.flight != nil || (!idle && elapsed < quietSpell) {
		return nil, quietSpell / 50
	}
	iso.tried = true
	return start, quietSpell / 50
}
