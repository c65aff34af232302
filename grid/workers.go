package grid

import (
	"context"
	"time"
)

// workerRest is how long a spare worker stays, with its grown stack, for the next job.
const workerRest = 10 * time.Second

// task is an attempt that this node holds. The scheduler's lock guards what changes.
type task struct {
	id                    ID
	fence, term           uint64
	body                  []byte
	attempts, maxAttempts uint32
	flags                 flags
	// followed is set if another job of its code waited for it at its start.
	followed bool
	// kind is set by the worker, and stays nil if this node has no handler.
	kind *kind
	// alone is set while the job is a suspect.
	alone bool
	// termOffset is added to the term that the handler sees.
	termOffset uint64

	// claimed is when the task arrived, renewed when its lease last began, and asked
	// when a renewal was last sent. confirmed is set once one has been granted.
	claimed, renewed, asked time.Duration
	confirmed               bool
	// cancel is set while the handler runs, and cause once the task is interrupted.
	cancel context.CancelCauseFunc
	cause  error
	// endBytes is the size of its opEnd, once it has ended.
	endBytes int
}

func (t *task) interrupt(cause error) {
	if t.cause == nil {
		t.cause = cause
	}
	if t.cancel != nil {
		t.cancel(cause)
	}
}

// pool is the node's workers, which come and go with the load.
type pool struct {
	// queue holds the tasks that wait for a worker, and unleased those that wait for a renewal.
	queue, unleased []*task
	running         int
	// workers counts the goroutines. idle holds those that sleep, the longest first,
	// and waking is set while one has been called and has not yet looked at the queue.
	workers int
	idle    []idleWorker
	waking  bool
	pace    pace
	// gone is closed when the last worker exits from a closed pool.
	gone chan struct{}
}

type idleWorker struct {
	// call gets true for work, and false to exit.
	call  chan bool
	since time.Duration
}

func (p *pool) load() int { return len(p.queue) + len(p.unleased) + p.running }

func (s *scheduler) accept(t *task) {
	t.claimed = s.grid.clock()
	if t.alone {
		s.isolation.suspect = t
	}
	if s.leaving {
		s.release(t)
		return
	}
	s.pool.queue = append(s.pool.queue, t)
	s.callWorker()
}

// callWorker has one more worker look at the queue. Each calls the next as it
// takes a task, so quick jobs are run by few goroutines and slow ones by many.
func (s *scheduler) callWorker() {
	p := &s.pool
	switch last := len(p.idle) - 1; {
	case p.waking || len(p.queue) == 0:
	case last >= 0:
		p.idle[last].call <- true
		p.idle, p.waking = p.idle[:last], true
	case p.workers < s.grid.config.Workers:
		p.workers, p.waking = p.workers+1, true
		go s.work()
	}
}

func (s *scheduler) work() {
	p, call := &s.pool, make(chan bool, 1)
	s.mu.Lock()
	for {
		p.waking = false
		for len(p.queue) > 0 {
			t := p.queue[0]
			p.queue[0], p.queue = nil, p.queue[1:]
			s.runTask(t)
		}
		if p.gone != nil {
			s.retireWorker()
			s.mu.Unlock()
			return
		}
		p.idle = append(p.idle, idleWorker{call, s.grid.clock()})
		s.mu.Unlock()
		if !<-call {
			return
		}
		s.mu.Lock()
	}
}

func (s *scheduler) retireWorker() {
	if s.pool.workers--; s.pool.workers == 0 && s.pool.gone != nil {
		close(s.pool.gone)
	}
}

// retireIdleWorkers ends those that have slept since the given time or longer.
func (s *scheduler) retireIdleWorkers(since time.Duration) {
	p := &s.pool
	for ; len(p.idle) > 0 && p.idle[0].since <= since; p.idle = p.idle[1:] {
		p.idle[0].call <- false
		s.retireWorker()
	}
}

// runTask is called with the scheduler locked, and unlocks it for the handler.
func (s *scheduler) runTask(t *task) {
	began := s.grid.clock()
	if t.cause != nil {
		s.release(t)
		return
	}
	// A slow commit, or a pause after it, may have spent the lease.
	if !t.mayStart(began) {
		s.pool.unleased = append(s.pool.unleased, t)
		return
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	t.cancel = cancel
	s.pool.running++
	s.callWorker()
	s.mu.Unlock()

	next, change := s.grid.attempt(ctx, t, began)
	cancel(nil)

	s.mu.Lock()
	s.pool.running--
	s.pool.pace.current++
	took := s.grid.clock() - began
	s.desk(t.id.Partition).quick = took < paceWindow
	if t.kind != nil {
		t.kind.vitals.Attempts[next.step]++
		t.kind.vitals.Durations.Observe(took)
	}
	s.finish(t, next, change)
}

// release gives back a task whose handler never ran, at no cost in attempts.
func (s *scheduler) release(t *task) { s.finish(t, Next{step: stepRelease}, nil) }

// releaseQueued gives back the tasks that have waited for a worker since the given time.
func (s *scheduler) releaseQueued(since time.Duration) {
	p := &s.pool
	for ; len(p.queue) > 0 && p.queue[0].claimed <= since; p.queue = p.queue[1:] {
		s.release(p.queue[0])
	}
}

func (s *scheduler) finish(t *task, next Next, change *Change) {
	d := s.desk(t.id.Partition)
	before := len(d.endings.operations)
	if before == 0 {
		d.endedAt = s.grid.clock()
	}
	d.endings.operations.end(t.id.Seq, t.fence, next, change)
	d.endings.tasks = append(d.endings.tasks, t)
	t.endBytes, t.body, t.cancel, t.alone = len(d.endings.operations)-before, nil, nil, false
	if t.followed || next.step != stepDone || t.flags.has(flagNotify) {
		d.starts++
	}
	if change != nil {
		d.starts += change.starts()
	}
	signal(s.wake)
}
