// Package disk keeps a node alive on a disk that fills. Below a floor of free
// space the node is to take no new work. What it has taken goes on in the space
// that is left, and then in a reserve that was set aside for this. When that is
// gone too, writes wait: Badger's mapped files would end the process instead.
package disk

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// ReserveFile is the name of the reserve in the data folder.
	ReserveFile = "reserve"

	reserveBytes = 64 << 20
	// margin is left by every write, for the tables that Badger writes in the background.
	margin = 16 << 20
	// smallWrite is too little to use up the margin between two checks, so the last check stands for it.
	smallWrite = 16 << 10
	// checkEvery is also how long a write waits before it draws on the reserve, so
	// that a program which is filling the disk has run into its end by then.
	checkEvery = 100 * time.Millisecond
)

// ErrExhausted is wrapped by the error of a write that the node stopped waiting for.
var ErrExhausted = errors.New("the disk is full")

// Config says how much of a disk to keep free.
type Config struct {
	// Floor is capped at a quarter of the disk. With 0 nothing is watched.
	Floor int64
	// Reserve sets space aside that other programs cannot take.
	Reserve bool
}

// Guard watches the disk of one data folder. A nil one always finds room.
type Guard struct {
	ctx            context.Context
	dir            string
	floor, reserve int64
	logger         *slog.Logger

	low atomic.Bool
	// starved counts the writes that wait with the reserve gone.
	starved atomic.Int32

	mu   sync.Mutex
	held int64 // by the reserve
}

// Open returns a guard whose waits end with ctx. It fails if even the reserve
// leaves no room to open a store.
func Open(ctx context.Context, dir string, cfg Config, logger *slog.Logger) (*Guard, error) {
	if cfg.Floor == 0 {
		return nil, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	_, total, err := Space(dir)
	if err != nil {
		return nil, fmt.Errorf("measure the disk of %s: %w", dir, err)
	}
	g := &Guard{ctx: ctx, dir: dir, floor: min(cfg.Floor, total/4), logger: logger}
	if cfg.Reserve {
		g.reserve = min(reserveBytes, total/8)
	}
	if info, err := os.Stat(g.reservePath()); err == nil {
		g.held = info.Size()
	}
	if !g.draw(margin) {
		return nil, fmt.Errorf("%w: %s needs %d MiB free to start", ErrExhausted, dir, margin>>20)
	}
	g.judge()
	return g, nil
}

func (g *Guard) reservePath() string { return filepath.Join(g.dir, ReserveFile) }

// free takes a disk that cannot be measured for one with room: the write will tell.
func (g *Guard) free() int64 {
	free, _, err := Space(g.dir)
	if err != nil {
		return 1 << 60
	}
	return free
}

// Low reports whether free space is below the floor.
func (g *Guard) Low() bool { return g != nil && g.low.Load() }

// Exhausted reports whether writes wait until someone frees space.
func (g *Guard) Exhausted() bool { return g != nil && g.starved.Load() > 0 }

// Run watches the disk until the guard's context ends, and reports each change of Low.
// The caller holds the data folder's lock.
func (g *Guard) Run(changed func(low bool)) {
	if g == nil {
		return
	}
	for reported := false; ; {
		if low := g.judge(); low != reported {
			reported = low
			changed(low)
		}
		g.refill()
		if !g.pause() {
			return
		}
	}
}

func (g *Guard) judge() (low bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	free, floor, was := g.free(), g.floor, g.low.Load()
	if was {
		floor += floor / 8 // or the verdict would flap
	}
	low = free-(g.reserve-g.held) < floor
	g.low.Store(low)
	if low && !was {
		g.logger.Warn("the disk is nearly full, so new work is refused", "data_dir", g.dir, "free_mib", free>>20, "floor_mib", g.floor>>20)
	} else if was && !low {
		g.logger.Info("the disk has room again", "data_dir", g.dir, "free_mib", free>>20)
	}
	return low
}

func (g *Guard) refill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held >= g.reserve || g.low.Load() {
		return
	}
	if err := allocate(g.reservePath(), g.reserve); err != nil && !IsFull(err) {
		g.logger.Warn("no disk space can be set aside here", "data_dir", g.dir, "error", err)
		g.reserve = 0
	} else if err == nil {
		g.held = g.reserve
	}
}

// draw frees as much of the reserve as it takes to have that many bytes free,
// and reports whether they are.
func (g *Guard) draw(bytes int64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	// A little more than is short spares the next small writes their wait.
	if short := bytes - g.free(); short > 0 && g.held > 0 {
		if left := max(g.held-short-margin/8, 0); os.Truncate(g.reservePath(), left) == nil {
			g.held = left
		}
	}
	return g.free() >= bytes
}

// Await returns once that many bytes can be written.
func (g *Guard) Await(bytes int64) error {
	if g == nil || g.free() >= bytes+margin {
		return nil
	}
	for starved := false; ; {
		running := g.pause()
		if g.draw(bytes + margin) {
			return nil
		}
		if !running {
			return fmt.Errorf("%w: %s", ErrExhausted, g.dir)
		}
		if !starved {
			starved = true
			defer g.starve()()
		}
	}
}

func (g *Guard) starve() (fed func()) {
	if g.starved.Add(1) == 1 {
		g.logger.Error("the disk is full, so this node stands still until space is freed", "data_dir", g.dir)
	}
	return func() { g.starved.Add(-1) }
}

// Write awaits room and calls write, again for as long as another program takes that room first.
func (g *Guard) Write(bytes int64, write func() error) error {
	for failures := 0; ; failures++ {
		// A quota, or a disk with no inodes left, refuses writes while it shows free space.
		if failures == 2 {
			defer g.starve()()
		}
		if failures > 0 || bytes > smallWrite || g.Low() {
			if err := g.Await(bytes); err != nil {
				return err
			}
		}
		if err := write(); g == nil || !IsFull(err) || !g.pause() {
			return err
		}
	}
}

func (g *Guard) pause() bool {
	select {
	case <-time.After(checkEvery):
		return true
	case <-g.ctx.Done():
		return false
	}
}
