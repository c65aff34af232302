package engine

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/sorted"
)

const (
	// A query lets another have the processor after rowsPerTurn rows, or sooner if
	// it finds, every rowsPerLook, that they have taken longestTurn.
	rowsPerTurn, rowsPerLook = 4096, 128
	longestTurn              = 20 * time.Millisecond
	// maxWorkers bounds the goroutines, and so the sorters, of a query on one node.
	maxWorkers = 4
)

// Limits bound queries on one node. Zero stands for the default.
type Limits struct {
	// QueryMemory bounds one query, and NodeMemory all together: 256 and 512 MiB.
	QueryMemory, NodeMemory int64
	// SortMemory is how much is sorted or grouped in memory before the disk is used: 8 MiB.
	SortMemory int
	// SortDisk bounds the temporary files of all queries together: 16 GiB.
	SortDisk int64
	// Processors is how many all queries together may keep busy: half, so that the rest is left to jobs.
	Processors int
}

// Runtime is what the queries on one node share. It holds nothing while none runs.
type Runtime struct {
	limits Limits
	dir    string
	// turns has room for as many workers as may run at once.
	turns chan struct{}
	// calls has room for as many calls of SQLite as there are processors. One may be slow, and hundreds of
	// them ready to run would keep the node from answering its peers.
	calls        chan struct{}
	memory, disk atomic.Int64

	mu   sync.Mutex
	idle []*interpreter
}

// NewRuntime returns a runtime that keeps its temporary files in dir.
func NewRuntime(dir string, l Limits) *Runtime {
	l.QueryMemory, l.NodeMemory = cmp.Or(l.QueryMemory, 256<<20), cmp.Or(l.NodeMemory, 512<<20)
	l.SortMemory, l.SortDisk = cmp.Or(l.SortMemory, 8<<20), cmp.Or(l.SortDisk, 16<<30)
	processors := runtime.GOMAXPROCS(0)
	return &Runtime{limits: l, dir: dir, turns: make(chan struct{}, cmp.Or(l.Processors, max(1, processors/2))), calls: make(chan struct{}, processors)}
}

func (r *Runtime) interpreter() (*interpreter, error) {
	r.mu.Lock()
	if last := len(r.idle) - 1; last >= 0 {
		in := r.idle[last]
		r.idle = r.idle[:last]
		r.mu.Unlock()
		in.idle.Stop()
		return in, nil
	}
	r.mu.Unlock()
	return newInterpreter()
}

func (r *Runtime) keep(in *interpreter) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if in.broken || len(in.statements) > keptStatements || len(r.idle) >= keptInterpreters {
		in.close()
		return
	}
	r.idle = append(r.idle, in)
	in.idle = time.AfterFunc(interpreterIdle, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if i := slices.Index(r.idle, in); i >= 0 {
			r.idle = slices.Delete(r.idle, i, i+1)
			in.close()
		}
	})
}

// run is the share that one query has of a runtime.
type run struct {
	*Runtime
	ctx                context.Context
	ownMemory, ownDisk atomic.Int64
}

func (r *run) reserve(memory, disk int) error {
	own, all := r.ownMemory.Add(int64(memory)), r.memory.Add(int64(memory))
	r.ownDisk.Add(int64(disk))
	switch allDisk := r.disk.Add(int64(disk)); {
	case memory > 0 && own > r.limits.QueryMemory:
		return Invalid("the query needs more than %d MiB of memory on one node: narrow it with WHERE", r.limits.QueryMemory>>20)
	case memory > 0 && all > r.limits.NodeMemory:
		return Refuse(grid.ErrFull, "the queries on one node need more than %d MiB of memory together", r.limits.NodeMemory>>20)
	case disk > 0 && allDisk > r.limits.SortDisk:
		return Refuse(grid.ErrFull, "the queries on one node need more than %d MiB of disk to sort", r.limits.SortDisk>>20)
	}
	return nil
}

func (r *run) close() {
	r.memory.Add(-r.ownMemory.Load())
	r.disk.Add(-r.ownDisk.Load())
}

// worker is one goroutine of a run. It must be closed.
type worker struct {
	frame
	run     *run
	handled int
	hasTurn bool
	// began is when its turn did. long is set once it has needed one.
	began   time.Time
	long    bool
	sorters []*sorted.Sorter
}

func (r *run) worker(slots int) *worker {
	return &worker{frame: frame{ctx: r.ctx, runtime: r.Runtime, row: make([]record.Value, slots)}, run: r, began: time.Now()}
}

func (w *worker) sorter(limit int64, unique bool) *sorted.Sorter {
	s := &sorted.Sorter{Dir: w.run.dir, Memory: w.run.limits.SortMemory, Reserve: w.run.reserve, Limit: limit, Unique: unique}
	w.sorters = append(w.sorters, s)
	return s
}

// count is called for each row. A query as short as one turn never waits for one.
func (w *worker) count() error {
	w.handled++
	// One call of SQLite can take as long as a whole turn.
	look := w.handled%rowsPerLook == 0 || w.sqlite != nil
	over := look && (w.handled%rowsPerTurn == 0 || time.Since(w.began) > longestTurn)
	if !over && w.hasTurn == w.long {
		return w.Err()
	}
	w.rest()
	if w.ctx.Err() == nil {
		select {
		case w.run.turns <- struct{}{}:
			w.hasTurn, w.long, w.began = true, true, time.Now()
			return nil
		case <-w.ctx.Done():
		}
	}
	return context.Cause(w.ctx)
}

// rest gives up the turn and the interpreter. It must come before any wait for another node or for the caller.
func (w *worker) rest() {
	w.frame.close()
	if w.hasTurn {
		w.hasTurn = false
		<-w.run.turns
	}
}

// outcome prefers the fault of an evaluation, which may be the cause of err.
func (w *worker) outcome(err error) error {
	if fault := w.fault(); fault != nil {
		return fault
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// errEnough ends a scan that has met its LIMIT.
var errEnough = errors.New("no further row is wanted")

func (w *worker) close() {
	w.rest()
	for _, s := range w.sorters {
		_ = s.Close() // The answer does not depend on it.
	}
}
