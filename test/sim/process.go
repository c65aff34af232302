package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/feeds"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/ha"
)

// grace is longer than any job or request takes.
const grace = 20 * time.Second

var errDown = errors.New("the process is gone")

// host is a machine, which outlasts its processes.
type host struct {
	name string
	// dir holds the manifest and the store, and disk the log.
	dir   string
	disk  *disk
	skew  atomic.Int64
	boots int

	process *process // nil while none runs
	// dark is set while the machine has no power, and so refuses no connection.
	dark bool
	// orphans are the connections that a power loss left open at their other end.
	orphans []*conn
	retired bool
	slow    int // faults that slow its disk
}

// process is one run of a node.
type process struct {
	w    *world
	host *host
	// ctx ends when it crashes. What it does from then on reaches nobody.
	ctx  context.Context
	stop context.CancelFunc
	// leave takes the request to exit, which is true for a drain.
	leave chan bool

	node  *ha.Node
	grid  *grid.Grid
	feeds *feeds.Service

	started, leaving bool
	// paused counts the pauses under way, and pauses all that have begun.
	paused, pauses int
	listener       *listener
	conns          map[*conn]bool
	gossip         *gossiper
}

func (w *world) addHost(r *rand.Rand) (h *host) {
	w.with(func() {
		h = &host{name: fmt.Sprint("n", len(w.hosts)+1), disk: newDisk()}
		h.dir = filepath.Join(w.dir, h.name)
		if w.skewed {
			h.skew.Store(int64(between(r, -maxSkew, maxSkew)))
		}
		w.hosts = append(w.hosts, h)
		w.boot(h)
	})
	return h
}

// running lists the processes that take calls. The caller holds the lock.
func (w *world) running() (up []*process) {
	for _, h := range w.hosts {
		if h.process != nil && h.process.started {
			up = append(up, h.process)
		}
	}
	return up
}

// boot starts a process on the host. The caller holds the lock.
func (w *world) boot(h *host) {
	if w.ctx.Err() != nil {
		return
	}
	p := &process{w: w, host: h, leave: make(chan bool, 1), conns: map[*conn]bool{}}
	p.ctx, p.stop = context.WithCancel(context.Background())
	h.process, h.dark, h.boots = p, false, h.boots+1
	for _, c := range h.orphans {
		c.hangUp()
	}
	h.orphans = nil
	w.note("%s starts, with its clock off by %s", h.name, time.Duration(h.skew.Load()).Round(time.Millisecond))
	w.announce()
	config := ha.Config{
		Dir: h.dir, Name: h.name, Partitions: w.partitions, Weight: 1, RepairAfter: w.repairAfter,
		Network: p, LogFiles: &mount{p, h.disk}, Logger: slog.New(&logHandler{p: p}),
	}
	if h != w.hosts[0] || h.boots > 1 {
		config.Join = []string{everyone}
	}
	w.tasks.Go(func() { p.run(config) })
}

// run is the life of a node, as the root package assembles it.
func (p *process) run(config ha.Config) {
	var exit *ha.Exit
	err := p.open(config)
	if err == nil {
		select {
		case <-p.ctx.Done():
		case err = <-p.node.Failed():
		case <-p.node.Stopping():
			p.w.with(func() { p.leaving = true })
			exit = p.depart(false)
		case drain := <-p.leave:
			exit = p.depart(drain && p.node.CanDrain() == nil)
		}
	}
	if p.node != nil {
		err = errors.Join(err, p.node.Close())
	}
	if p.grid != nil {
		err = errors.Join(err, p.grid.Close())
	}
	p.proceeds()

	w, h := p.w, p.host
	w.mu.Lock()
	defer w.mu.Unlock()
	if p.ctx.Err() != nil {
		_ = os.RemoveAll(config.Dir) // the host goes on from a copy
		return
	}
	w.kill(p)
	switch {
	case err != nil:
		w.breaks(settles, "%s has failed: %v", h.name, err)
	case exit.KeepDisk:
		w.restartAfter(h, between(w.noise, 2*time.Second, longestFault))
	case w.noise.IntN(4) == 0:
		w.note("%s has left, and will come back", h.name)
		w.restartAfter(h, between(w.noise, 0, 8*time.Second))
	default:
		w.note("%s has left, and its disk is deleted", h.name)
		h.retired, h.dark = true, w.noise.IntN(2) == 0
	}
}

func (p *process) open(config ha.Config) (err error) {
	if p.node, err = ha.Open(config); err != nil {
		return err
	}
	p.grid, err = grid.Open(grid.Config{
		Dir: filepath.Join(config.Dir, "grid"), Workers: p.w.workers, Logger: config.Logger, Now: p.now,
		Handlers: map[string]grid.Handler{jobKind: p.runJob},
	}, p.node)
	if err != nil {
		return err
	}
	p.feeds = feeds.New(feeds.Config{Connectors: p.connectors(), Logger: config.Logger, MaxUndelivered: p.w.undelivered}, p.grid)
	if err := p.node.Start(p.grid.Machine()); err != nil {
		return err
	}
	p.w.with(func() { p.started = true })
	return nil
}

func (p *process) depart(drain bool) *ha.Exit {
	var draining sync.WaitGroup
	ctx, cancel := context.WithTimeout(p.ctx, grace)
	defer cancel()
	draining.Go(func() { p.grid.Drain(ctx) })
	exit, err := p.node.Leave(p.ctx, drain)
	draining.Wait()
	if exit.KeepDisk && err == nil {
		p.grid.Linger(ctx)
	}
	if exit.KeepDisk && p.ctx.Err() == nil {
		p.w.with(func() {
			// Such a node may take a majority away from others that go on.
			if p.w.note("%s stops and must keep its disk (error: %v)", p.host.name, err); err != nil || !p.w.orderly {
				p.w.harm(1).end()
			}
		})
	}
	return &exit
}

// kill ends a process at once. The caller holds the lock.
func (w *world) kill(p *process) {
	p.stop()
	h := p.host
	for c := range p.conns {
		if h.dark {
			h.orphans = append(h.orphans, c)
		} else {
			c.hangUp()
		}
	}
	h.process = nil
	w.announce()
}

// restartAfter boots the host after a while, or when the faults stop. The caller holds the lock.
func (w *world) restartAfter(h *host, d time.Duration) {
	w.after(d, func() {
		if !h.retired {
			w.boot(h)
		}
	})
}

func (p *process) now() time.Time { return time.Now().Add(time.Duration(p.host.skew.Load())) }

// proceeds waits out a pause, and reports whether the process is still there.
func (p *process) proceeds() bool {
	return p.w.await(p.ctx, func() bool { return p.paused == 0 }) && p.ctx.Err() == nil
}

// spend is work that takes time. It ends early with ctx, unless the process is paused.
func (p *process) spend(ctx context.Context, d time.Duration) error {
	sleep(ctx, d)
	if !p.proceeds() {
		return errDown
	}
	return ctx.Err()
}

// logHandler fails the run on an error in a node's log, and passes the log on if it is wanted.
type logHandler struct {
	p     *process
	attrs []slog.Attr
}

func (h *logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return h.p.ctx.Err() == nil && (level >= slog.LevelError || h.p.w.logs != nil)
}

func (h *logHandler) Handle(_ context.Context, r slog.Record) error {
	line := []string{h.p.host.name + ":", r.Message}
	r.AddAttrs(h.attrs...)
	for attr := range r.Attrs {
		line = append(line, attr.String())
	}
	w := h.p.w
	if r.Level >= slog.LevelError {
		w.with(func() { w.breaks(settles, "an error was logged by %s", strings.Join(line, " ")) })
		return nil
	}
	_, err := fmt.Fprintln(w.logs, w.stamp("    %s", strings.Join(line, " ")))
	return err
}

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &logHandler{h.p, append(attrs, h.attrs...)}
}

func (h *logHandler) WithGroup(string) slog.Handler { return h }
