package query

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/engine"
	"github.com/gridnode/gridnode/query/rows"
	"github.com/gridnode/gridnode/query/sorted"
)

// task is what a node needs to make the leader's plan.
type task struct {
	SQL    string          `json:"sql"`
	Args   []byte          `json:"args,omitzero"`
	Known  map[int][]byte  `json:"known,omitempty"`
	Tables []*engine.Table `json:"tables,omitzero"`
	Stale  bool            `json:"stale,omitzero"`
	// Select is the number of a subquery, or 0.
	Select int `json:"select,omitzero"`
	// Copies holds, by id, the least version of each global table that is joined.
	Copies map[string]uint64 `json:"copies,omitempty"`
	// Stretch is set for a page of a scan.
	Stretch *stretch `json:"stretch,omitzero"`
	// Keys holds, by partition, the only rows that a lookup reads.
	Keys map[int][][]byte `json:"keys,omitempty"`
	// Once names a transaction.
	Once string `json:"once,omitzero"`
}

func (t *task) encode() ([]byte, error) { return json.Marshal(t) }

// receive decodes a task.
func (s *Service) receive(ctx context.Context, request []byte) (t *task, script *engine.Script, env *engine.Env, err error) {
	t = &task{Known: map[int][]byte{}}
	if err := json.Unmarshal(request, t); err != nil {
		return nil, nil, nil, fmt.Errorf("decode a query: %w", err)
	}
	env = &engine.Env{Context: ctx, Runtime: s.runtime, Known: t.Known}
	env.Table = func(name string) (*engine.Table, error) {
		if table := s.find(t.Tables, name); table != nil {
			return table, nil
		}
		return nil, fmt.Errorf("the node %s does not have the table %s", s.node.Self().Name, name)
	}
	if env.Args, err = engine.DecodeValues(nil, t.Args); err != nil {
		return nil, nil, nil, err
	}
	if env.Partitions, err = s.grid.Partitions(ctx); err != nil {
		return nil, nil, nil, err
	}
	script, err = engine.Parse(t.SQL)
	return t, script, env, err
}

// readSelect answers a query for the partitions of one node.
func (s *Service) readSelect(ctx context.Context, request []byte, snapshots []*grid.Snapshot, emit func([]byte) error) ([]byte, error) {
	t, script, env, err := s.receive(ctx, request)
	if err != nil {
		return nil, err
	}
	q, err := script.Select(env, t.Select)
	if err != nil {
		return nil, err
	}
	var paging stretcher
	if t.Stretch != nil {
		paging.stretch, emit = *t.Stretch, paging.counting(emit)
	}
	inputs := make([]engine.Input, len(snapshots))
	for i, snapshot := range snapshots {
		// Every head is read first, so that an outdated query fails before its first row.
		parts := map[*engine.Table]*rows.Part{}
		for level, source := range q.Sources {
			if s.viewOf(source.Table) == nil && (level == 0 || !source.Table.Global) {
				if parts[source.Table], err = open(snapshot, source.Table); err != nil {
					return nil, err
				}
			}
		}
		inputs[i] = func(source *engine.Source, row []record.Value, visit func() error) error {
			if part := parts[source.Table]; part != nil {
				if t.Stretch != nil && source == q.Sources[0] {
					return paging.scan(part, source, row, visit)
				}
				ranges := source.Ranges
				if t.Keys != nil {
					ranges = rangesOf(t.Keys[snapshot.Partition()])
				}
				return part.Skim(ranges, source.Columns, row, func(string) error { return visit() })
			}
			return s.viewOf(source.Table).Rows(ctx, snapshot, func(values ...record.Value) error {
				copy(row, values)
				return visit()
			})
		}
	}
	last, err := q.Partial(ctx, s.runtime, inputs, s.copiesFor(ctx, t), emit)
	if err != nil {
		return nil, err
	}
	return paging.end(last)
}

func streamsOf(branches []*grid.Branch) []sorted.Stream {
	streams := make([]sorted.Stream, len(branches))
	for i, branch := range branches {
		streams[i] = sorted.Pages(branch.Next)
	}
	return streams
}

// relay merges the answers of some nodes for the one above it in the tree.
func relay(_ context.Context, _ []byte, branches []*grid.Branch, emit func([]byte) error) ([]byte, error) {
	pager := sorted.Pager{Size: engine.PageBytes, Emit: emit}
	err := sorted.Merge(streamsOf(branches)).Each(pager.Add)
	return pager.Page, err
}

// runLocally runs both parts of a query that needs no partition.
func (s *Service) runLocally(ctx context.Context, q *engine.Select, t *task, yield engine.Yield) error {
	var producing sync.WaitGroup
	defer producing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	copies := s.copiesFor(ctx, t)
	input := func(source *engine.Source, row []record.Value, visit func() error) error {
		held, err := copies(source.Table)
		for i := 0; err == nil && i < len(held.Rows); i++ {
			copy(row, held.Rows[i])
			err = visit()
		}
		return err
	}
	pages, end := make(chan []byte), io.EOF
	emit := func(page []byte) error {
		select {
		case pages <- page:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	producing.Go(func() {
		defer close(pages)
		last, err := q.Partial(ctx, s.runtime, []engine.Input{input}, copies, emit)
		if err == nil {
			err = emit(last)
		}
		if err != nil {
			end = err
		}
	})
	return q.Final(ctx, s.runtime, []sorted.Stream{sorted.Pages(func() ([]byte, error) {
		if page, more := <-pages; more {
			return page, nil
		}
		return nil, end
	})}, yield)
}
