package grid

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// aheadBytes is the largest job that is claimed before a worker is free, which
// bounds the memory that such jobs take.
const aheadBytes = 16 << 10

func (l *ledger) setState(s *slot, to State) {
	if s.state != 0 {
		l.jobs[s.state]--
		l.kinds[s.kind].jobs[s.state]--
	}
	if to != 0 {
		l.jobs[to]++
		l.kinds[s.kind].jobs[to]++
	}
	s.state = to
}

func (l *ledger) setNote(seq uint64, s *slot, note []byte) {
	if len(note) > 0 || s.flags.has(flagNote) {
		l.space.Put(numberKey(prefixNote, seq), bytes.Clone(note))
		s.flags.set(flagNote, len(note) > 0)
	}
}

// seqAt returns the job that an index key points to, or zero.
func (l *ledger) seqAt(key string) uint64 {
	seq, _ := binary.Uvarint(l.get(key))
	return seq
}

// resolve returns the job that ref names, or zero.
func (l *ledger) resolve(ref Ref) uint64 {
	if ref.ID.Seq == 0 {
		return l.seqAt(prefixName + ref.Key)
	}
	if ref.ID.Seq > l.lastSeq || l.view(ref.ID.Seq).state == 0 {
		return 0
	}
	return ref.ID.Seq
}

func (l *ledger) enqueue(a *arrival) uint64 {
	seq := l.lastSeq + 1
	s := l.edit(seq)
	l.lastSeq, l.lastCreated = seq, max(l.lastCreated, l.now)
	*s = slot{
		flags: a.flags, kind: l.kindOf(a.body), code: a.code, at: a.due, maxAttempts: a.maxAttempts,
		size: uint32(a.size()), created: l.lastCreated, pack: l.addBody(seq, a.body),
	}
	l.setState(s, Queued)
	l.backlog += a.size()
	l.chain(seq, s)
	l.admit(seq, s, laneReady)
	return seq
}

// needsWorker reports whether a job may start only if a worker is free for it: a
// crash would otherwise fail a job that never ran its last attempt.
func (s *slot) needsWorker() bool { return s.onLastAttempt() || s.size > aheadBytes }

// claim starts jobs on a runner.
func (l *ledger) claim(by runner, c claim) {
	if seq := l.lanes[laneSuspect].first; c.alone && seq != 0 {
		l.start(seq, by)
	}
	for n := range c.firm + c.ahead {
		seq := l.nextRunnable()
		if seq == 0 || (n >= c.firm && l.view(seq).needsWorker()) {
			return
		}
		l.start(seq, by)
	}
}

func (l *ledger) start(seq uint64, by runner) {
	s := l.edit(seq)
	alone := s.lane == laneSuspect
	l.withdraw(s)
	l.link(seq, s, laneRunning)
	l.setState(s, Running)
	// Building on the term keeps fences growing even if a recovery lost the last ones.
	l.lastFence = max(l.lastFence+1, l.term()<<32)
	s.fence, s.runner = l.lastFence, by
	s.attempts++
	s.flags.set(flagWoken, false)
	l.observer.started(seq, s, alone)
}

// holds reports whether the attempt with that fence is the job's current one.
func (l *ledger) holds(seq, fence uint64) bool {
	if seq > l.lastSeq {
		return false
	}
	s := l.view(seq)
	return s.state == Running && s.fence == fence
}

// conclude ends the current attempt of a running job.
func (l *ledger) conclude(seq uint64, next step, until instant, note []byte) {
	s := l.edit(seq)
	l.withdraw(s)
	woken, cancelling := s.flags.has(flagWoken), s.flags.has(flagCancelling)
	s.flags.set(flagWoken|flagCancelling, false)
	s.fence = 0

	switch next {
	case stepCrash:
		s.crashes = min(s.crashes+1, 2)
		note = fmt.Appendf(nil, "node %s crashed or was cut off during attempt %d", s.runner.Value().Name, s.attempts)
	case stepRelease:
	default:
		s.crashes = 0
	}
	if next != stepRelease && (next == stepDone || !cancelling) {
		l.setNote(seq, s, note)
	}
	to := laneUrgent
	switch next {
	case stepContinue:
		s.attempts, to = 0, laneReady
	case stepWait, stepRelease:
		s.attempts--
	case stepRetry:
		to = laneReady
	}

	switch {
	case next == stepDone:
		l.end(seq, s, Succeeded)
	case cancelling:
		l.end(seq, s, Cancelled)
	case next == stepFail || s.attempts >= s.maxAttempts:
		l.end(seq, s, Failed)
	default:
		l.setState(s, Queued)
		waits := next == stepWait && !woken
		s.flags.set(flagWaiting, waits)
		if waits || next == stepRetry {
			s.at = until
		}
		if !waits || until != 0 {
			l.admit(seq, s, to)
		}
	}
}

// end takes a job that is in no lane to a final state.
func (l *ledger) end(seq uint64, s *slot, state State) {
	if !s.state.Ended() {
		l.backlog -= int64(s.size)
	}
	l.setState(s, state)
	s.at = l.now
	if state != Failed || !s.flags.has(flagHold) {
		l.unchain(s)
	}
	if state != Failed {
		l.expirePage(seq/pageSize, l.now)
	}
	if s.flags.has(flagNotify) {
		if waiter := l.resolve(Ref{Key: decodeBody(l.body(seq, s)).Notify}); waiter != 0 {
			l.wake(waiter)
		}
	}
	l.observer.ended(seq)
}

// wake, cancel and retry report whether the job was in a state for it.

func (l *ledger) wake(seq uint64) bool {
	switch s := l.edit(seq); {
	case s.state == Running:
		s.flags.set(flagWoken, true)
	case s.flags.has(flagWaiting):
		l.withdraw(s)
		l.admit(seq, s, laneUrgent)
	default:
		return false
	}
	return true
}

func (l *ledger) cancel(seq uint64) bool {
	switch s := l.edit(seq); s.state {
	case Running:
		// It keeps its code until the handler returns, so that the next job does not overlap it.
		s.flags.set(flagCancelling, true)
		l.observer.interrupted(s)
	case Queued, Failed:
		l.withdraw(s)
		l.end(seq, s, Cancelled)
	default:
		return false
	}
	return true
}

func (l *ledger) retry(seq uint64) bool {
	s := l.edit(seq)
	if s.state != Failed && s.state != Cancelled {
		return false
	}
	l.setState(s, Queued)
	l.backlog += int64(s.size)
	// Its crashes stand, so that a poison job still runs alone.
	s.attempts, s.at = 0, 0
	if !s.flags.has(flagChained) {
		l.chain(seq, s)
	}
	l.admit(seq, s, laneReady)
	return true
}
