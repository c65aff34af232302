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

// shareWorkers grants the free workers to the partitions that have jobs, evenly
// and in turn. A partition whose command is in flight keeps its share for the next.
func (s *scheduler) shareWorkers(at moment) {
	s.pool.pace.advance(at.clock)
	ahead := min(max(s.pool.pace.current, s.pool.pace.previous), maxAhead)
	free := s.grid.config.Workers - s.pool.load() - s.claiming
	hungry := 0
	for _, d := range s.desks {
		if d.outlook.needsWorker {
			// Were the others to keep claiming ahead, no worker would ever be free for it.
			ahead = 0
		}
	}
	if s.leaving || s.isolation.quiet {
		free, ahead = 0, 0
	}
	// Earlier grants stand as far as they are still wanted and there is still room.
	free = max(free+ahead, 0)
	for _, d := range s.desks {
		wants := d.wants(at)
		d.grant = min(d.grant, wants, free)
		free -= d.grant
		if wants > d.grant {
			hungry++
		}
	}
	for i, first := 0, s.turn; i < len(s.desks) && free > 0 && hungry > 0; i++ {
		d := s.desks[(first+i)%len(s.desks)]
		if more := d.wants(at) - d.grant; more > 0 {
			more = min(more, (free+hungry-1)/hungry)
			d.grant += more
			free, hungry, s.turn = free-more, hungry-1, d.partition+1
		}
	}
}
