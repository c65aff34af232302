package grid

import "time"

const (
	// A node claims as many jobs ahead of its workers as they finished in the last
	// paceWindow, which hides the commit from quick jobs and leaves slow ones unclaimed.
	paceWindow = 50 * time.Millisecond
	maxAhead   = 8192
)

// pace counts the attempts that ended lately.
type pace struct {
	window            time.Duration
	current, previous int
}

func (p *pace) advance(clock time.Duration) {
	window := clock / paceWindow
	switch window - p.window {
	case 0:
	case 1:
		*p = pace{window: window, previous: p.current}
	default:
		*p = pace{window: window}
	}
}

// wants is how many jobs the desk's next command could start.
func (d *desk) wants(at moment) int {
	if d.term == 0 {
		return 0
	}
	wants := d.outlook.runnable + d.starts
	if d.flight != nil {
		return max(wants-d.flight.claimed, 0)
	}
	if at.until(d.outlook.nextDue) <= 0 {
		wants += timersPerCommand * pageSize
	}
	return wants
}

// holding is how many workers the desk's jobs have, or are about to take.
func (d *desk) holding() int {
	held := len(d.tasks) - len(d.endings.tasks)
	if d.flight != nil {
		held += d.flight.claimed - len(d.flight.endings.tasks)
	}
	return held
}

// shareWorkers grants the free workers to the partitions that have jobs, evenly
// and in turn. A partition whose command is in flight keeps its share for the next.
func (s *scheduler) shareWorkers(at moment) {
	s.pool.pace.advance(at.clock)
	ahead := min(max(s.pool.pace.current, s.pool.pace.previous), maxAhead)
	free := s.grid.config.Workers - s.pool.load() - s.claiming
	hungry, rivals, quickWaits := 0, 0, false
	for _, d := range s.desks {
		if d.wants(at) > 0 {
			rivals, quickWaits = rivals+1, quickWaits || d.quick
		}
		if d.outlook.needsWorker {
			// Were the others to keep claiming ahead, no worker would ever be free for it.
			ahead = 0
		}
	}
	if s.leaving || s.isolation.quiet {
		free, ahead = 0, 0
	}
	// By turns alone, slow jobs would end up on every worker, and quick ones go at their pace.
	allowed := func(d *desk) int {
		if d.quick || !quickWaits {
			return d.wants(at)
		}
		return min(d.wants(at), max((s.grid.config.Workers+rivals-1)/rivals-d.holding(), 0))
	}
	// Earlier grants stand as far as they are still wanted and there is still room.
	free = max(free+ahead, 0)
	for _, d := range s.desks {
		wants := allowed(d)
		d.grant = min(d.grant, wants, free)
		free -= d.grant
		if wants > d.grant {
			hungry++
		}
	}
	for i, first := 0, s.turn; i < len(s.desks) && free > 0 && hungry > 0; i++ {
		d := s.desks[(first+i)%len(s.desks)]
		if more := allowed(d) - d.grant; more > 0 {
			more = min(more, (free+hungry-1)/hungry)
			d.grant += more
			free, hungry, s.turn = free-more, hungry-1, d.partition+1
		}
	}
}
