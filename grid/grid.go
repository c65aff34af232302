package grid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"go.opentelemetry.io/otel/trace"

	"github.com/gridnode/gridnode/grid/store"
	"github.com/gridnode/gridnode/ha"
)

// Config holds a grid's settings. Only Dir is required.
type Config struct {
	// Dir is the store's folder, inside the node's data folder.
	Dir string
	// Workers is how many jobs the node runs at once; 256 by default.
	Workers int
	// Retention is how long succeeded and cancelled jobs are kept; a week by default.
	Retention time.Duration
	// CodeBytes and PartitionBytes bound the unfinished jobs of one code and of
	// one partition; 512 MiB and 1 GiB by default.
	CodeBytes, PartitionBytes int64
	Handlers                  map[string]Handler
	Logger                    *slog.Logger
	// Tracer, if set, gives each attempt a span.
	Tracer trace.Tracer
	// Now is the node's wall clock. It defaults to time.Now.
	Now func() time.Time
}

// Grid is one node's view of all jobs, and the runner of those it owns. Its
// methods work on any node, and wait out a change of owner.
type Grid struct {
	config Config
	node   *ha.Node
	self   runner
	kinds  map[string]*kind
	// opened is the zero of the node's monotonic clock.
	opened time.Time

	machine   *machine
	scheduler *scheduler
	dealer    dealer
	readings  readings
	leases    leases

	// notices are the ended jobs that wait to be told of, and untold counts those that found no room.
	notices chan *Status
	untold  atomic.Int64

	// sender names this boot in its tickets.
	sender  uint64
	tickets [maxPartitions]ticketBook
	// submitting is the bytes of the submissions that wait for their commit.
	submitting atomic.Int64

	// life ends when the grid closes, and every goroutine is in background.
	life       context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open loads the node's partitions. It comes after ha.Open and before the node
// is started on Machine.
func Open(config Config, node *ha.Node) (*Grid, error) {
	config.Workers = cmp.Or(config.Workers, 256)
	config.Retention = cmp.Or(config.Retention, 7*24*time.Hour)
	config.CodeBytes = cmp.Or(config.CodeBytes, defaultCodeBytes)
	config.PartitionBytes = cmp.Or(config.PartitionBytes, defaultPartitionBytes)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Dir == "" || config.Workers < 0 || config.Retention < 0 {
		return nil, errors.New("a grid needs a folder, and workers and a retention that are not negative")
	}
	db, err := store.Open(config.Dir, node.Disk(), config.Logger)
	if err != nil {
		return nil, err
	}
	g := &Grid{
		config: config, node: node, self: unique.Make(node.Self()), kinds: map[string]*kind{}, notices: make(chan *Status, maxNotices),
		opened: time.Now(), sender: rand.Uint64(),
	}
	for name, handler := range config.Handlers {
		g.Register(name, handler)
	}
	g.life, g.stop = context.WithCancel(context.Background())
	g.scheduler = newScheduler(g)
	if g.machine, err = newMachine(g, db); err != nil {
		return nil, errors.Join(fmt.Errorf("load the partitions in %s: %w", config.Dir, err), db.Close())
	}
	g.RegisterReader(cutReader, Reader{Read: readCut})
	node.BeforeEnd(g.scheduler.close)
	node.Handle(callMethod, g.answer)
	node.Handle(gatherMethod, g.answerGathering)
	for _, loop := range []func(){g.machine.runFlushes, g.machine.runTidying, g.scheduler.run, g.runLeases, g.runNotices, g.awaitReadings} {
		g.background.Go(loop)
	}
	return g, nil
}

// Machine is what the node replicates.
func (g *Grid) Machine() ha.Machine { return g.machine }

// Register adds a kind of job. It must be called before the node starts.
func (g *Grid) Register(name string, handler Handler) { g.kinds[name] = &kind{handler: handler} }

// Close closes the store. It comes after the node's Close, which interrupts the
// handlers that still run, and does not wait long for one that ignores its context.
func (g *Grid) Close() error {
	g.background.Wait()
	return errors.Join(g.machine.Sync(), g.machine.db.Close())
}

// Now is the date on this node, by which the times that handlers give are meant.
func (g *Grid) Now() time.Time { return g.config.Now() }

// clock is the time since the grid opened, which no change of the date affects.
func (g *Grid) clock() time.Duration { return time.Since(g.opened) }

// signal wakes the one goroutine that receives from a channel of capacity one.
func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
