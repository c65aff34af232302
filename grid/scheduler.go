package grid

import (
	"math"
	"sync"
	"time"
)

const (
	// pruneEvery gathers a partition's expired jobs into fewer commands.
	pruneEvery = 200 * time.Millisecond
	// On a node that ends busyPace attempts in a paceWindow, ends that start no other job
	// wait endingsPatience for a command that goes anyway. That spares up to half of all commands.
	busyPace        = 1000
	endingsPatience = 20 * time.Millisecond
	// longestNap bounds a sleep until a date, since the wall clock may jump.
	longestNap = time.Second
)

// scheduler writes the commands of the partitions that this node owns, and runs
// the jobs that they claim. Each partition has one command in flight, and all
// that arrives meanwhile shares the next: requests, ended attempts and a claim.
type scheduler struct {
	grid *Grid
	wake chan struct{}
	// sweepSoon asks for a look at the leases, after a takeover.
	sweepSoon chan struct{}

	mu    sync.Mutex
	desks []*desk
	// serial numbers the commands.
	serial uint64
	// turn is the desk that is served first when workers are shared out.
	turn int
	// claiming is how many jobs the commands in flight may start.
	claiming  int
	pool      pool
	isolation isolation
	leaving   bool
	// progress is closed when an attempt's end is committed, if someone waits for that.
	progress chan struct{}
}

// desk is the scheduler's work for one partition.
type desk struct {
	partition int
	// term is zero unless this node is the owner.
	term    uint64
	outlook outlook

	requests []*request
	endings  endings
	// starts is how many jobs the requests and endings may make runnable.
	starts int
	// grant is the desk's share of the workers, for its next command.
	grant int
	// quick is set if the last attempt ended within paceWindow.
	quick bool

	flight *flight
	// These are on the grid's clock. endedAt is when the first of the endings came.
	notBefore, heldUntil, pruneAfter, endedAt time.Duration
	// forwarding is set while endings are on their way to another owner.
	forwarding bool
	// tasks are the attempts that this node holds, by fence, until their end is committed.
	tasks map[uint64]*task
}

// request is operations that wait for their commit.
type request struct {
	operations []byte
	starts     int
	// hasReply is false for operations that only end attempts.
	hasReply bool
	// done is called once, with the scheduler locked.
	done func(reply []byte, err error)
}

func newScheduler(g *Grid) *scheduler {
	return &scheduler{grid: g, wake: make(chan struct{}, 1), sweepSoon: make(chan struct{}, 1)}
}

func (s *scheduler) desk(partition int) *desk {
	for len(s.desks) <= partition {
		s.desks = append(s.desks, &desk{partition: len(s.desks), tasks: map[uint64]*task{}})
	}
	return s.desks[partition]
}

func (s *scheduler) run() {
	timer := time.NewTimer(longestNap)
	defer timer.Stop()
	for {
		select {
		case <-s.grid.life.Done():
			return
		case <-s.wake:
		case <-timer.C:
		}
		timer.Reset(s.runOnce())
	}
}

// runOnce proposes a command for each partition that has a use for one, and
// returns how long there is nothing more to do.
func (s *scheduler) runOnce() time.Duration {
	type departure struct {
		partition int
		flight    *flight
	}
	var departures []departure
	s.mu.Lock()
	at := moment{instantOf(s.grid.Now()), s.grid.clock()}
	alone, nap := s.isolate(at)
	s.shareWorkers(at)
	for _, d := range s.desks {
		if d.term == 0 {
			s.forwardEndings(d)
			continue
		}
		if d.flight != nil {
			continue
		}
		if wait := s.idleFor(d, at, d == alone); wait > 0 {
			nap = min(nap, wait)
			continue
		}
		departures = append(departures, departure{d.partition, s.board(d, at, d == alone)})
	}
	s.mu.Unlock()

	for _, d := range departures {
		s.grid.node.Propose(d.partition, d.flight.term, d.flight.encode(), func() { s.dropped(d.partition, d.flight) })
	}
	return nap
}

// moment is one time on the wall clock and on the grid's.
type moment struct {
	wall  instant
	clock time.Duration
}

func (m moment) until(i instant) time.Duration {
	if i == 0 {
		return math.MaxInt64
	}
	return time.Duration(min(i-m.wall, math.MaxInt64/1000)) * time.Microsecond
}

// idleFor returns how long it is until the desk needs a command.
func (s *scheduler) idleFor(d *desk, at moment, alone bool) time.Duration {
	if from := max(d.notBefore, d.heldUntil); at.clock < from {
		return from - at.clock
	}
	if len(d.requests) > 0 || d.grant > 0 || alone {
		return 0
	}
	return min(at.until(d.outlook.nextDue), s.untilPrune(d, at), s.untilEndings(d, at))
}

func (s *scheduler) untilEndings(d *desk, at moment) time.Duration {
	switch {
	case len(d.endings.tasks) == 0:
		return math.MaxInt64
	case s.pool.pace.previous < busyPace || s.leaving:
		return 0
	}
	return d.endedAt + endingsPatience - at.clock
}

func (s *scheduler) untilPrune(d *desk, at moment) time.Duration {
	if d.outlook.nextExpiry == 0 {
		return math.MaxInt64
	}
	return max(at.until(d.outlook.nextExpiry+s.retention()), d.pruneAfter-at.clock)
}

func (s *scheduler) retention() instant { return instant(s.grid.config.Retention.Microseconds()) }

// propose queues a request for a partition's next command.
func (s *scheduler) propose(partition int, r *request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d := s.desk(partition); d.term == 0 {
		r.done(nil, errNotOwner)
	} else {
		d.requests = append(d.requests, r)
		d.starts += r.starts
	}
}

func (s *scheduler) lead(partition int, term uint64, owner bool, o outlook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.desk(partition)
	s.dismiss(d)
	if owner {
		d.term, d.outlook = term, o
		signal(s.sweepSoon)
	}
	signal(s.wake)
}

// dismiss ends a desk's term. Its requests may yet be committed; their senders
// find out by repeating them at the next owner.
func (s *scheduler) dismiss(d *desk) {
	s.recall(d)
	for _, r := range d.requests {
		r.done(nil, errNotOwner)
	}
	d.term, d.outlook, d.requests, d.starts, d.grant = 0, outlook{}, nil, 0, 0
}
