package grid

import (
	"sync"
	"sync/atomic"
	"time"
)

// replica is this node's copy of one partition, and what its owner keeps beside it.
type replica struct {
	partition int
	durable   atomic.Uint64

	mu sync.Mutex
	// ledger is nil if the node holds no copy.
	ledger *ledger
	// memory is what the machine last counted for the ledger.
	memory int
	owner  bool
	// heard is when each running attempt, by fence, last had its lease renewed.
	heard map[uint64]time.Duration
	// watchers are closed when their job ends or the partition changes owner.
	watchers map[uint64][]chan struct{}

	// self is the node, and effects what the command being applied means for it.
	self    runner
	effects effects
	// wrote is set if this node proposed that command.
	wrote bool
}

// effects is what the scheduler learns from one applied command.
type effects struct {
	replies     [][]byte
	started     []*task
	interrupted []uint64
	outlook     outlook
	// ended are the jobs to give notice of.
	ended []*Status
}

// outlook is what a partition has for its owner to do.
type outlook struct {
	runnable, suspects, running int
	// needsWorker is set if the next job cannot be claimed ahead.
	needsWorker         bool
	nextDue, nextExpiry instant
}

func (l *ledger) outlook() outlook {
	if l.restoration.stage == stageWhole {
		return outlook{}
	}
	next := l.nextRunnable()
	return outlook{
		runnable: l.runnable(), suspects: l.lanes[laneSuspect].length, running: l.lanes[laneRunning].length,
		needsWorker: next != 0 && l.view(next).needsWorker(),
		nextDue:     l.nextDue, nextExpiry: l.nextExpiry,
	}
}

func (r *replica) started(seq uint64, s *slot, alone bool) {
	if s.runner != r.self {
		return
	}
	t := &task{
		id: ID{r.partition, seq}, fence: s.fence, term: r.ledger.position.Term, body: r.ledger.body(seq, s),
		attempts: s.attempts, maxAttempts: s.maxAttempts, flags: s.flags, followed: s.inCode.next != 0,
		alone: alone, termOffset: r.ledger.termOffset,
	}
	r.effects.started = append(r.effects.started, t)
}

func (r *replica) interrupted(s *slot) {
	if s.runner == r.self {
		r.effects.interrupted = append(r.effects.interrupted, s.fence)
	}
}

func (r *replica) ended(seq uint64) {
	if r.wrote {
		r.notice(seq)
	}
	r.releaseWatchers(seq)
}

func (r *replica) releaseWatchers(seq uint64) {
	if len(r.watchers) == 0 {
		return
	}
	for _, watcher := range r.watchers[seq] {
		close(watcher)
	}
	delete(r.watchers, seq)
}

func (r *replica) setOwner(owner bool) {
	for seq := range r.watchers {
		r.releaseWatchers(seq)
	}
	r.owner, r.heard = owner, nil
}

// asOwner runs f on the ledger if this node is the partition's owner.
func (r *replica) asOwner(f func(*ledger)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.owner {
		return errNotOwner
	}
	return guard(func() { f(r.ledger) })
}
