package query

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/engine"
	"github.com/gridnode/gridnode/query/rows"
	"github.com/gridnode/gridnode/query/sorted"
)

const (
	// A global table is bounded by its packed bytes, and a node's copy by its cells,
	// each of which takes 32 bytes of memory.
	maxGlobalBytes = 32 << 20
	maxCopyCells   = 8 << 20
	// copyIdle is how long a node keeps a copy that no query uses.
	copyIdle = time.Minute
)

// copies are the global tables that this node's queries have joined lately.
type copies struct {
	mu   sync.Mutex
	byID map[string]*tableCopy
}

type tableCopy struct {
	// turn has room for one query, so that all which need a new version wait for one fetch.
	turn chan struct{}
	idle *time.Timer

	held    *engine.Held
	schema  int
	version uint64
}

func (c *copies) of(id string) *tableCopy {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept := c.byID[id]; kept != nil {
		kept.idle.Reset(copyIdle)
		return kept
	}
	if c.byID == nil {
		c.byID = map[string]*tableCopy{}
	}
	c.byID[id] = &tableCopy{turn: make(chan struct{}, 1), idle: time.AfterFunc(copyIdle, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.byID, id)
	})}
	return c.byID[id]
}

// copiesFor returns where a task gets the rows of global tables.
func (s *Service) copiesFor(ctx context.Context, t *task) func(*engine.Table) (*engine.Held, error) {
	return func(table *engine.Table) (*engine.Held, error) {
		if v := s.viewOf(table); v != nil {
			all, err := v.All(ctx)
			return &engine.Held{Rows: all}, err
		}
		c := s.copies.of(table.ID)
		select {
		case c.turn <- struct{}{}:
			defer func() { <-c.turn }()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if c.held == nil || c.schema != table.Version || c.version < t.Copies[table.ID] {
			held, version, err := s.fetchCopy(ctx, table, t.Stale)
			if err != nil {
				return nil, fmt.Errorf("copy the table %s: %w", table.Name, err)
			}
			c.held, c.schema, c.version = held, table.Version, version
		}
		return c.held, nil
	}
}

func (s *Service) fetchCopy(ctx context.Context, t *engine.Table, stale bool) (held *engine.Held, version uint64, err error) {
	partitions, err := s.grid.Partitions(ctx)
	if err != nil {
		return nil, 0, err
	}
	q := grid.Gathering{Reader: readerCopy, Partitions: []int{t.PartitionOf(nil, partitions)}, Stale: stale}
	if q.Request, err = json.Marshal(t); err != nil {
		return nil, 0, err
	}
	err = s.grid.Gather(ctx, q, func(branches []*grid.Branch) error {
		return sorted.Pages(branches[0].Next).Each(func(e sorted.Entry) error {
			row, err := engine.DecodeValues(make([]record.Value, 0, len(t.Columns)), e.Data)
			switch {
			case err != nil:
				return err
			case held == nil:
				held, version = &engine.Held{}, uint64(row[0].Int())
			case len(held.Rows)*len(t.Columns) > maxCopyCells:
				return engine.Invalid("a global table may have %d values at most to be joined", maxCopyCells)
			default:
				held.Rows = append(held.Rows, row)
			}
			return nil
		})
	})
	return held, version, err
}

// readCopy answers with the version of a global table's rows, and then the rows.
func readCopy(_ context.Context, request []byte, snapshots []*grid.Snapshot, emit func([]byte) error) ([]byte, error) {
	var t engine.Table
	if err := json.Unmarshal(request, &t); err != nil {
		return nil, fmt.Errorf("decode a table's definition: %w", err)
	}
	part, err := open(snapshots[0], &t)
	if err != nil {
		return nil, err
	}
	pager := sorted.Pager{Size: engine.PageBytes, Emit: emit}
	data := record.Int(int64(part.Version)).AppendStored(nil)
	if err := pager.Add(sorted.Entry{Data: data}); err != nil {
		return nil, err
	}
	row := make([]record.Value, len(t.Columns))
	err = part.Scan(rows.Everything, rows.All(len(row)), row, func(string) error {
		data = engine.AppendValues(data[:0], row)
		return pager.Add(sorted.Entry{Data: data})
	})
	return pager.Page, err
}
