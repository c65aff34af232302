package grid

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// sharedValueBytes is the size from which a value is kept in its log entry's
// memory. A smaller one is copied, lest it keep a large entry alive.
const sharedValueBytes = 16 << 10

// apply runs a command's operations, and returns the replies of those that have one.
func (l *ledger) apply(c *command, operations reader) (replies [][]byte) {
	l.now = c.now
	l.fireTimers()
	for len(operations) > 0 {
		if op := operations.byte(); op == opEnd {
			l.applyEnd(&operations)
		} else {
			replies = append(replies, l.applyRequest(op, &operations, c.bounds))
		}
	}
	if l.restoration.stage != stageWhole {
		l.claim(c.by, c.claim)
	}
	if c.pruneUpTo != 0 {
		l.prune(c.pruneUpTo)
	}
	return replies
}

func (l *ledger) applyEnd(r *reader) {
	seq, fence, next, until, note := r.uint(), r.uint(), step(r.byte()), r.instant(), r.bytes()
	var change *arrivedChange
	if r.bool() {
		change = r.change()
	}
	switch {
	case !l.holds(seq, fence):
	case change == nil:
		l.conclude(seq, next, until, note)
	case l.passes(change.If):
		l.applyChange(change, nil)
		l.conclude(seq, next, until, note)
	default:
		l.conclude(seq, stepRelease, 0, nil)
	}
}

func (l *ledger) applyRequest(op byte, r *reader, b bounds) []byte {
	if op > opRestore {
		must(fmt.Errorf("operation %d comes from a newer gridnode: upgrade this node", op))
	}
	t := ticket{r.fixed(), r.uint(), r.uint()}
	if op == opRestore {
		step, run, argument := restoreStep(r.byte()), r.uint(), r.bytes()
		return l.sessions.once(t, l.now, func() []byte { return l.applyRestore(step, run, argument) })
	}
	loading := l.restoration.stage == stageLoading
	if op == opSubmit {
		change := arrivedChange{arrivals: readList(r, r.arrival)}
		return l.sessions.once(t, l.now, func() []byte {
			if loading {
				return []byte{verdictRestoring}
			}
			return l.applyChange(&change, l.overflowing(change.arrivals, b))
		})
	}
	seq, fence, change := r.uint(), r.uint(), r.change()
	return l.sessions.once(t, l.now, func() []byte {
		switch {
		case loading:
			return []byte{verdictRestoring}
		case op != opCommit && !l.holds(seq, fence):
			return []byte{verdictFenced}
		case !l.passes(change.If):
			return []byte{verdictConflict}
		case op == opCommit && len(l.overflowing(change.arrivals, b)) > 0:
			return []byte{verdictFull}
		case op == opCheckpoint:
			s := l.edit(seq)
			s.attempts, s.crashes = 1, 0
			l.setNote(seq, s, nil)
		}
		return l.applyChange(change, nil)
	})
}

func (l *ledger) passes(checks []Check) bool {
	for _, check := range checks {
		if !bytes.Equal(l.get(prefixUser+check.Key), check.Value) {
			return false
		}
	}
	return true
}

// overflowing returns the codes whose arrivals do not all fit; zero stands for
// the jobs without a code.
func (l *ledger) overflowing(arrivals []arrival, b bounds) map[uint64]bool {
	backlog := l.backlog
	for i := range arrivals {
		backlog += arrivals[i].size()
	}
	if backlog <= min(b.code, b.partition) {
		return nil
	}
	added, full := map[uint64]int64{}, map[uint64]bool{}
	for i := range arrivals {
		a := &arrivals[i]
		added[a.code] += a.size()
		if !a.flags.has(flagUrgent) &&
			(backlog > b.partition || (a.code != 0 && l.queue(a.code).bytes+added[a.code] > b.code)) {
			full[a.code] = true
		}
	}
	return full
}

// applyChange applies all but the checks, and enqueues no job of a full code.
func (l *ledger) applyChange(c *arrivedChange, full map[uint64]bool) (reply []byte) {
	for _, op := range c.Ops {
		l.applyKeyOp(op)
	}
	affected := l.each(c.Cancel, l.cancel) + l.each(c.Retry, l.retry)
	w := make(writer, 0, 16+len(c.arrivals))
	w.byte(verdictApplied)
	w.count(affected)
	w.uint(l.lastSeq)
	for rest := c.arrivals; len(rest) > 0; {
		length := min(1+rest[0].followers, len(rest))
		l.enqueueRun(&w, rest[:length], full[rest[0].code])
		rest = rest[length:]
	}
	l.each(c.Wake, l.wake)
	return w
}

// enqueueRun enqueues a job and its followers, unless its key has been used, and
// writes their receipts. They take consecutive seqs, so one key finds them all.
func (l *ledger) enqueueRun(w *writer, run []arrival, full bool) {
	key, indexed := indexKey(run[0].flags, run[0].body)
	var used reader
	var first, followers uint64
	if indexed {
		used = l.get(key)
	}
	if len(used) > 0 {
		first, followers = used.uint(), used.uint()
	}
	for i := range run {
		switch {
		case first != 0 && followers != uint64(len(run)-1):
			w.byte(receiptMismatch)
		case first != 0:
			w.byte(receiptRepeat)
			w.uint(first + uint64(i))
		case full:
			w.byte(receiptFull)
		default:
			w.byte(receiptNew)
			if seq := l.enqueue(&run[i]); indexed && i == 0 {
				l.space.Put(key, binary.AppendUvarint(binary.AppendUvarint(nil, seq), uint64(len(run)-1)))
			}
		}
	}
}

func (l *ledger) each(refs []Ref, act func(seq uint64) bool) (affected int) {
	for _, ref := range refs {
		if seq := l.resolve(ref); seq != 0 && act(seq) {
			affected++
		}
	}
	return affected
}

func (l *ledger) applyKeyOp(op KeyOp) {
	switch key := prefixUser + op.key; op.verb {
	case verbPut:
		if len(op.value) < sharedValueBytes {
			op.value = bytes.Clone(op.value)
		}
		l.space.Put(key, op.value)
	case verbAdd:
		l.space.Put(key, counterValue(Counter(l.get(key))+Counter(op.value)))
	case verbExpire:
		l.expire(l.now, key)
	case verbPurge:
		l.expire(1, key)
	}
}
