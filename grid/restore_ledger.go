package grid

import (
	"bytes"
	"time"

	"github.com/gridnode/gridnode/ha"
)

// stage is how far a restore has come in a partition.
type stage byte

const (
	stageNone stage = iota
	// stageLoading takes keys, and refuses all other reads and writes.
	stageLoading
	// stageWhole is reached only once every partition has all its keys. It serves
	// reads and writes, and starts no job.
	stageWhole
	stageLive
)

// restoration is the part of a head that a restore keeps.
type restoration struct {
	stage stage
	// run numbers the restores that have begun. A later one shuts the earlier ones out.
	run    uint64
	backup string
	// head is the backup's, until it takes effect.
	head []byte
}

func (w *writer) restoration(r restoration) {
	w.byte(byte(r.stage))
	w.uint(r.run)
	w.string(r.backup)
	w.bytes(r.head)
}

func (r *reader) restoration() restoration {
	return restoration{stage(r.byte()), r.uint(), r.string(), bytes.Clone(r.bytes())}
}

// restoreStep is what an opRestore does.
type restoreStep byte

const (
	restoreInspect restoreStep = iota
	restoreBegin
	// restoreClear deletes some keys, and replies with the first that is left.
	restoreClear
	restoreLoad
	restoreAbandon
	restoreInstall
	restoreStart
)

// The cluster that a backup came from may have gone on since, and so may others
// that were restored from it. Terms, fences and seqs therefore resume from the
// clock, which outruns them: a partition has less than one owner, and fewer than
// 2^20 jobs, for each second since numberingEpoch.
const (
	numberingEpoch = instant(ha.TermEpoch * time.Second / time.Microsecond)
	seqsPerSecond  = 1 << 20
)

// term is the owner's term as handlers see it.
func (h *head) term() uint64 { return h.position.Term + h.termOffset }

// renumber follows a recovery into its term, so that no id or fence of the writes that it lost is given out again.
func (h *head) renumber(term uint64) {
	h.termOffset = max(h.term()+ha.RecoveryLeap, term) - term
	h.lastSeq = max(h.lastSeq, (term+h.termOffset)*seqsPerSecond)
}

// applyRestore replies with a verdict and, if that is verdictApplied, the step's result.
func (l *ledger) applyRestore(step restoreStep, run uint64, argument reader) []byte {
	state, reply := &l.restoration, writer{verdictApplied}
	switch {
	case step == restoreInspect:
		reply.bool(l.mayBeginRestore())
		reply.restoration(restoration{stage: state.stage, run: state.run, backup: state.backup})
	case step == restoreBegin && run > state.run && l.mayBeginRestore():
		*state = restoration{stageLoading, run, argument.string(), bytes.Clone(argument.bytes())}
	case step == restoreBegin || run != state.run || state.stage == stageNone:
		return []byte{verdictConflict}
	case step == restoreInstall:
		if state.stage == stageLoading {
			l.install()
		}
	case step == restoreStart && state.stage >= stageWhole:
		state.stage = stageLive
	case state.stage != stageLoading:
		return []byte{verdictConflict}
	case step == restoreClear:
		budget := purgesPerCommand
		reply = append(reply, l.purge("", string(argument), &budget)...)
	case step == restoreLoad:
		for len(argument) > 0 {
			l.space.Put(argument.string(), bytes.Clone(argument.bytes()))
		}
	case step == restoreAbandon:
		*state = restoration{run: run}
	default:
		return []byte{verdictConflict}
	}
	return reply
}

// mayBeginRestore reports whether the partition holds nothing that anyone was promised.
func (l *ledger) mayBeginRestore() bool {
	if l.restoration.stage != stageNone {
		return l.restoration.stage == stageLoading
	}
	empty := l.lastSeq == 0
	must(l.space.Scan("", "", false, func(string, []byte) bool {
		empty = false
		return false
	}))
	return empty
}

// install puts the backup's head over its keys, and queues the jobs that were
// running: their nodes are not of this cluster, and they are not at fault.
func (l *ledger) install() {
	h := decodeHead(l.restoration.head)
	seconds := uint64(max(l.now-numberingEpoch, 0) / instant(time.Second/time.Microsecond))
	term := max(seconds, h.position.Term+1, l.position.Term)
	h.position, h.lastCommand, h.sessions = l.position, l.lastCommand, l.sessions
	h.termOffset = term - l.position.Term
	h.lastSeq = max(seconds*seqsPerSecond, (h.lastSeq/pageSize+1)*pageSize)
	h.restoration = restoration{stage: stageWhole, run: l.restoration.run, backup: l.restoration.backup}
	l.head = h
	for l.lanes[laneRunning].first != 0 {
		l.conclude(l.lanes[laneRunning].first, stepRelease, 0, nil)
	}
}
