// Package feeds runs pipelines on the grid. It owns the stored definitions and
// the jobs of feeds: the feed, which reads the source and commits a page at a time;
// a distribution per target, which delivers what was committed; the clean-up after
// a cancel; and those that start feeds from schedules, hooks and other feeds.
//
// It promises that a crash repeats at most the page in flight, that no source
// request is sent before it is charged, that targets get only committed records,
// in source order, and that every record read is counted once.
package feeds

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

const (
	kindFeed         = "feed"
	kindDistribution = "feed.distribution"
	kindCleanup      = "feed.cleanup"
	kindEnding       = "feed.ending"
	kindHook         = "feed.hook"
	kindSchedule     = "feed.schedule"
	kindSuccess      = "feed.success"
	kindSweep        = "feed.sweep"

	defaultMaxUndelivered = 1 << 30
	defaultTargetPatience = time.Hour

	// parkedFor is how long a job that this process may not run sleeps. It is
	// finite so that a node which later serves the same folder takes the job up.
	parkedFor = time.Minute
)

// Config is what a node gives all its feeds.
type Config struct {
	Connectors *pipeline.Registry
	// Env holds the node's secrets and files root. Each feed adds its own part.
	Env    pipeline.Env
	Logger *slog.Logger
	// OnDemand runs only the feeds that this process submits, starts or retries.
	// Those that an earlier process left in the grid stay as they are.
	OnDemand bool
	// MaxUndelivered bounds the stored bytes of a partition's undelivered blocks.
	// It defaults to 1 GiB.
	MaxUndelivered int64
	// TargetPatience is how long a failing target is retried before its feed
	// fails. It defaults to an hour.
	TargetPatience time.Duration
	// CheckFilesRoot, if set, returns an error unless all nodes see the same files root.
	CheckFilesRoot func(context.Context) error
	// Now is the clock of schedules. It defaults to the grid's.
	Now func() time.Time
}

// Service is the pipelines and feeds of a cluster, as one node sees them. Its
// errors wrap grid.ErrInvalid, grid.ErrNotFound and grid.ErrState.
type Service struct {
	cfg         Config
	grid        *grid.Grid
	pool        *pipeline.Pool
	definitions definitionCache
	demanded    sync.Map // the ids of the feeds that may run under OnDemand
	activity    activity
	bookings    [bookingLanes]chan struct{}
}

// New registers the job kinds of feeds with g. Call it before the node starts.
func New(cfg Config, g *grid.Grid) *Service {
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	cfg.MaxUndelivered = cmp.Or(cfg.MaxUndelivered, defaultMaxUndelivered)
	cfg.TargetPatience = cmp.Or(cfg.TargetPatience, defaultTargetPatience)
	s := &Service{cfg: cfg, grid: g, pool: pipeline.NewPool(0)}
	if cfg.Now == nil {
		s.cfg.Now = g.Now
	}
	for i := range s.bookings {
		s.bookings[i] = make(chan struct{}, 1)
	}
	g.Register(kindEnding, s.runEnding)
	g.Register(kindHook, s.runHook)
	g.Register(kindSchedule, s.runSchedule)
	g.Register(kindSweep, s.runSweep)
	g.Register(kindFeed, s.runFeed)
	g.Register(kindDistribution, s.runDistribution)
	g.Register(kindCleanup, s.runCleanup)
	g.Register(kindSuccess, s.runSuccess)
	g.OnEnd(kindFeed, s.feedEnded)
	g.OnEnd(kindHook, s.hookEnded)
	g.OnEnd(kindDistribution, func(grid.Status) {}) // Its feed fails with the same reason.
	return s
}

// OwnsKind reports whether jobs of this kind belong to feeds. Users must not
// submit, retry or cancel them directly.
func OwnsKind(kind string) bool {
	return kind == kindFeed || strings.HasPrefix(kind, kindFeed+".")
}

func (s *Service) demand(id feedID) {
	if s.cfg.OnDemand {
		s.demanded.Store(id, true)
	}
}

func (s *Service) parked(id feedID) bool {
	_, demanded := s.demanded.Load(id)
	return s.cfg.OnDemand && !demanded
}

func waitUntil(t time.Time) grid.Outcome { return grid.Outcome{Next: grid.Wait(t)} }
