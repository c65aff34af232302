package grid

// codeMemory is roughly what a cached queue takes, with the write that it causes.
const codeMemory = 128

// codeQueue is the unfinished jobs of one code, linked through their slots. Only
// the first of them is ever in a lane.
type codeQueue struct {
	last  uint64
	bytes int64
	// stored is set if the space has the key. A queue that empties before it is
	// spilled costs no write at all.
	stored, dirty bool
}

func (l *ledger) queue(code uint64) codeQueue {
	q, cached := l.queues[code]
	if cached || l.cachedCodes == l.codes {
		return q
	}
	if r := reader(l.get(numberKey(prefixCode, code))); r != nil {
		q = codeQueue{last: r.uint(), bytes: r.int(), stored: true}
		l.queues[code] = q
		l.cachedCodes++
	}
	return q
}

// chain puts a job at the end of its code's queue.
func (l *ledger) chain(seq uint64, s *slot) {
	if s.code == 0 {
		return
	}
	q := l.queue(s.code)
	if q.last == 0 {
		l.codes++
		l.cachedCodes++
	} else {
		l.edit(q.last).inCode.next = seq
	}
	s.inCode = links{prev: q.last}
	s.flags.set(flagChained, true)
	q.last, q.bytes, q.dirty = seq, q.bytes+int64(s.size), true
	l.queues[s.code] = q
}

// unchain takes a job out of its code's queue, and lets the next one go.
func (l *ledger) unchain(s *slot) {
	if !s.flags.has(flagChained) {
		return
	}
	q, around := l.queue(s.code), s.inCode
	s.inCode = links{}
	s.flags.set(flagChained, false)
	if around.prev != 0 {
		l.edit(around.prev).inCode.next = around.next
	}
	if around.next == 0 {
		q.last = around.prev
	} else {
		next := l.edit(around.next)
		next.inCode.prev = around.prev
		l.admit(around.next, next, laneReady)
	}
	if q.last == 0 {
		l.codes--
		l.cachedCodes--
	}
	q.bytes, q.dirty = q.bytes-int64(s.size), true
	if q.last == 0 && !q.stored {
		delete(l.queues, s.code)
	} else {
		l.queues[s.code] = q
	}
}

func (l *ledger) spillCodes(forgetAll bool) {
	for code, q := range l.queues {
		if q.dirty {
			var w writer
			if q.last != 0 {
				w.uint(q.last)
				w.int(q.bytes)
			}
			l.space.Put(numberKey(prefixCode, code), w)
		}
		switch {
		case q.last == 0:
			delete(l.queues, code)
		case forgetAll || !q.dirty:
			delete(l.queues, code)
			l.cachedCodes--
		default:
			l.queues[code] = codeQueue{last: q.last, bytes: q.bytes, stored: true}
		}
	}
}
