// Package query owns the grid's tables and SQL over them: their definitions, the
// table source and target, and the leading of a query over the nodes.
//
// It promises that a query reads each partition exactly once, at one point in its
// log, and gives the whole answer or an error; and that a write, however often it
// is sent, is applied once and as a whole within its partition.
package query

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/ha"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/engine"
)

// DefaultTimeout bounds a query unless Config says otherwise.
const DefaultTimeout = 5 * time.Minute

// The readers that run where the partitions are.
const (
	readerSelect      = "query.select"
	readerTransaction = "query.transaction"
	readerLoad        = "query.load"
	readerDefinition  = "query.definition"
	readerCopy        = "query.copy"
)

// Config is a node's settings for queries. Only Dir is required.
type Config struct {
	// Dir is a folder for the temporary files of large sorts.
	Dir string
	// Timeout bounds a query, from its arrival to its last row.
	Timeout time.Duration
	Limits  engine.Limits
	// FanOut replaces grid.FanOut, if it is not zero.
	FanOut int
	// SourcePage is the bytes of a table source's page, if it is not zero.
	SourcePage int
}

// Service is the tables of a cluster, as one node sees them. Its errors wrap
// grid.ErrInvalid, ErrNotFound, ErrState, ErrFull and ErrUnavailable.
type Service struct {
	cfg     Config
	grid    *grid.Grid
	node    *ha.Node
	runtime *engine.Runtime
	views   map[string]*view

	// definitions holds an *engine.Table by lower-case name. One may be out of
	// date, which the partitions notice.
	definitions sync.Map
	copies      copies
	// writers holds, by partition, a channel with room for the one write under way.
	writers sync.Map
}

// New registers what queries run on each node. Call it before the node starts.
func New(cfg Config, g *grid.Grid, node *ha.Node) *Service {
	cfg.Timeout, cfg.SourcePage = cmp.Or(cfg.Timeout, DefaultTimeout), cmp.Or(cfg.SourcePage, defaultSourcePage)
	s := &Service{cfg: cfg, grid: g, node: node, runtime: engine.NewRuntime(cfg.Dir, cfg.Limits), views: map[string]*view{}}
	g.RegisterReader(readerSelect, grid.Reader{Read: s.readSelect, Merge: relay})
	g.RegisterReader(readerCopy, grid.Reader{Read: readCopy})
	g.RegisterReader(readerDefinition, single(readDefinition))
	g.RegisterReader(readerTransaction, single(s.runTransaction))
	g.RegisterReader(readerLoad, single(s.runLoad))
	s.Expose(jobsView)
	s.Expose(s.nodesView())
	return s
}

// Request is SQL to run.
type Request struct {
	SQL  string
	Args []record.Value
	// Stale reads from any replica.
	Stale bool
	// IdempotencyKey makes a repeat of the same statements and arguments change nothing.
	IdempotencyKey string
	// RefuseWrites, if set, is the error of SQL that writes.
	RefuseWrites error
}

// Output takes a result as it comes.
type Output interface {
	// Head comes once, before any row. The route may be nil.
	Head(head api.QueryHead, route api.QueryRoute) error
	// Row may change the values, but not keep them.
	Row(values []record.Value) error
}

// single makes a reader of a function that answers for one partition in one page.
func single(answer func(ctx context.Context, request []byte, s *grid.Snapshot) ([]byte, error)) grid.Reader {
	return grid.Reader{Read: func(ctx context.Context, request []byte, snapshots []*grid.Snapshot, _ func([]byte) error) ([]byte, error) {
		return answer(ctx, request, snapshots[0])
	}}
}

// ask calls a reader that single made.
func (s *Service) ask(ctx context.Context, reader string, partition int, stale bool, request []byte) (answer []byte, err error) {
	q := grid.Gathering{Reader: reader, Request: request, Partitions: []int{partition}, Stale: stale}
	err = s.grid.Gather(ctx, q, func(branches []*grid.Branch) (err error) {
		answer, err = branches[0].Next()
		return err
	})
	return answer, err
}
