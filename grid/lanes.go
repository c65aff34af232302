package grid

// lane is a first-in, first-out list of jobs, linked through their slots.
type lane uint8

const (
	laneNone lane = iota
	// laneUrgent is served before laneReady. It takes work that was begun before.
	laneUrgent
	laneReady
	// laneSuspect takes jobs that may have crashed their runner; each runs alone.
	laneSuspect
	laneRunning
	laneCount
)

type laneEnds struct {
	first, last uint64
	length      int
}

// timersPerCommand bounds the pages that one command visits when many jobs fall due at once.
const timersPerCommand = 64

func (l *ledger) link(seq uint64, s *slot, to lane) {
	ends := &l.lanes[to]
	if ends.last == 0 {
		ends.first = seq
	} else {
		l.edit(ends.last).inLane.next = seq
	}
	s.lane, s.inLane = to, links{prev: ends.last}
	ends.last = seq
	ends.length++
}

// withdraw takes a job out of its lane, and has its page's timer pass over it.
func (l *ledger) withdraw(s *slot) {
	s.flags.set(flagTimer|flagWaiting, false)
	s.at = 0
	if s.lane == laneNone {
		return
	}
	ends, around := &l.lanes[s.lane], s.inLane
	if around.prev == 0 {
		ends.first = around.next
	} else {
		l.edit(around.prev).inLane.next = around.next
	}
	if around.next == 0 {
		ends.last = around.prev
	} else {
		l.edit(around.next).inLane.prev = around.prev
	}
	ends.length--
	s.lane, s.inLane = laneNone, links{}
}

// admit makes a queued job runnable, now or when it is due, unless it is behind
// another of its code.
func (l *ledger) admit(seq uint64, s *slot, to lane) {
	switch {
	case s.inCode.prev != 0:
		return
	case s.at > l.now:
		s.flags.set(flagTimer, true)
		l.setTimer(seq/pageSize, s.at)
		return
	case s.suspect():
		to = laneSuspect
	case s.flags.has(flagUrgent):
		to = laneUrgent
	}
	s.at = 0
	s.flags.set(flagWaiting, false)
	l.link(seq, s, to)
}

// setTimer has a page visited no later than due. A page has one timer, so a
// batch of delayed jobs costs few keys.
func (l *ledger) setTimer(number uint64, due instant) {
	p := l.page(number)
	if p.timer != 0 && p.timer <= due {
		return
	}
	if p.timer != 0 {
		l.space.Put(timerKey(p.timer, number), nil)
	}
	p.timer, p.dirty = due, true
	l.space.Put(timerKey(due, number), present)
	l.nextDue = earlier(l.nextDue, due)
}

// fireTimers admits the jobs that have fallen due.
func (l *ledger) fireTimers() {
	if l.nextDue == 0 || l.nextDue > l.now {
		return
	}
	var due []string
	due, l.nextDue = l.keysUpTo(prefixTimer, l.nextDue, l.now, timersPerCommand)
	for _, key := range due {
		l.space.Put(key, nil)
		l.fireTimer(numberAt(key, len(prefixTimer)+8))
	}
}

func (l *ledger) fireTimer(number uint64) {
	p := l.page(number)
	p.timer, p.dirty = 0, true
	var next instant
	for i := range p.slots {
		switch s := &p.slots[i]; {
		case !s.flags.has(flagTimer):
		case s.at > l.now:
			next = earlier(next, s.at)
		default:
			to := laneReady
			if s.flags.has(flagWaiting) {
				to = laneUrgent
			}
			l.withdraw(s)
			l.admit(number*pageSize+uint64(i), s, to)
		}
	}
	if next != 0 {
		l.setTimer(number, next)
	}
}

// keysUpTo returns the first keys of an index by time, and the instant of the
// one after them. Starting at from skips the tombstones of earlier ones.
func (l *ledger) keysUpTo(prefix string, from, to instant, limit int) (keys []string, next instant) {
	must(l.space.Scan(prefix, numberKey(prefix, uint64(from)), false, func(key string, _ []byte) bool {
		if at := instant(numberAt(key, len(prefix))); at > to || len(keys) == limit {
			next = at
			return false
		}
		keys = append(keys, key)
		return true
	}))
	return keys, next
}

// nextRunnable returns the job that a claim would start, or zero.
func (l *ledger) nextRunnable() uint64 {
	if seq := l.lanes[laneUrgent].first; seq != 0 {
		return seq
	}
	return l.lanes[laneReady].first
}

func (l *ledger) runnable() int { return l.lanes[laneUrgent].length + l.lanes[laneReady].length }
