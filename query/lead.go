package query

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/engine"
)

// maxTries bounds how often a statement starts over, because a table changed or a node was lost.
const maxTries = 8

// Query runs SQL, with this node in the lead. It stops when ctx ends. After an
// error, what out has been given is not the answer.
func (s *Service) Query(ctx context.Context, r Request, out Output) (end api.QueryEnd, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.cfg.Timeout, s.errTimeout())
	defer cancel()
	script, err := engine.Parse(r.SQL)
	switch {
	case err != nil:
		return end, err
	case r.RefuseWrites != nil && script.Writes():
		return end, r.RefuseWrites
	case len(script.Named) > 0:
		return end, engine.Invalid("the parameter %.50s has a name: use ? or ?1, ?2 and so on", script.Named[0])
	case script.Args != len(r.Args):
		return end, engine.Invalid("the SQL has %d parameters, and there are %d args", script.Args, len(r.Args))
	}
	return s.run(ctx, script, r, out)
}

// Timeout is how long a query may take.
func (s *Service) Timeout() time.Duration { return s.cfg.Timeout }

func (s *Service) errTimeout() error {
	return engine.Invalid("the query was stopped after %s, the limit of --query-timeout", s.cfg.Timeout)
}

func (s *Service) run(ctx context.Context, script *engine.Script, r Request, out Output) (end api.QueryEnd, err error) {
	args := make([]record.Value, len(r.Args))
	for i, arg := range r.Args {
		if args[i], err = engine.Plain(arg); err != nil {
			return end, engine.Invalid("argument %d: %v", i+1, err)
		}
	}
	partitions, err := s.grid.Partitions(ctx)
	if err != nil {
		return end, err
	}
	r.Args = args
	_, paged := out.(*result) // Its cursor may be newer than what this node remembers.
	var once string
	if script.Writes() {
		once = writeID(r)
	}
	for try := 1; ; try++ {
		l := &leader{Service: s, ctx: ctx, script: script, request: r, partitions: partitions, out: out, once: once, trusting: try == 1 && !script.Explain && !paged}
		end, err = l.lead()
		switch {
		case err != nil && ctx.Err() != nil:
			return end, context.Cause(ctx)
		case err == nil || l.begun || try == maxTries:
			return end, err
		case errors.Is(err, grid.ErrConflict), l.trusted && !l.planned, l.merging && errors.Is(err, grid.ErrUnavailable):
		default:
			return end, err
		}
	}
}

// steering is an Output that chooses which rows its query reads.
type steering interface {
	execute(l *leader, q *engine.Select, t *task, yield engine.Yield) error
}

// leader is one try at a statement.
type leader struct {
	*Service
	ctx        context.Context
	script     *engine.Script
	request    Request
	partitions int
	out        Output
	once       string

	// tables are those that the statement names.
	tables []*engine.Table
	// trusting lets it use the definitions that the node remembers; trusted says that it has.
	trusting, trusted bool
	// How far it has come: it has a plan; nodes are answering; out has been given something.
	planned, merging, begun bool
	read                    map[int]bool
}

func (l *leader) lead() (end api.QueryEnd, err error) {
	if l.script.Writes() {
		return l.write()
	}
	l.read = map[int]bool{}
	q, t, err := l.plan(0)
	if err != nil {
		return end, err
	}
	if l.planned = true; l.script.Explain {
		partial, final := q.Steps()
		return end, l.explain(q.Partitions, partial, final, l.isLocal(q))
	}
	begin := func() error {
		if l.begun {
			return nil
		}
		l.begun = true
		return l.out.Head(api.QueryHead{Columns: q.Names, Types: q.Types()}, q.Route)
	}
	execute := (*leader).execute
	if out, ok := l.out.(steering); ok {
		execute = out.execute
	}
	err = execute(l, q, t, func(_ []byte, row []record.Value) error {
		if err := begin(); err != nil {
			return err
		}
		return l.out.Row(row)
	})
	if err == nil {
		err = begin()
	}
	return api.QueryEnd{Partitions: len(l.read)}, err
}

func (l *leader) env() *engine.Env {
	return &engine.Env{
		Context: l.ctx, Runtime: l.runtime, Args: l.request.Args, Partitions: l.partitions,
		Table: l.table, Known: map[int][]byte{}, Run: l.subquery,
	}
}

// task describes a plan to the nodes that are to make it again.
func (l *leader) task(env *engine.Env) *task {
	return &task{SQL: l.request.SQL, Args: engine.AppendValues(nil, l.request.Args), Known: env.Known, Tables: l.tables, Stale: l.request.Stale}
}

func (l *leader) plan(number int) (*engine.Select, *task, error) {
	env := l.env()
	q, err := l.script.Select(env, number)
	if err != nil {
		return nil, nil, err
	}
	t := l.task(env)
	t.Select = number
	return q, t, nil
}

func (l *leader) subquery(number int, begin func(*engine.Select) error, row func([]record.Value) error) error {
	q, t, err := l.plan(number)
	if err == nil {
		err = begin(q)
	}
	if err != nil {
		return err
	}
	return l.execute(q, t, func(_ []byte, values []record.Value) error { return row(values) })
}

func (l *leader) table(name string) (*engine.Table, error) {
	if t := l.find(l.tables, name); t != nil {
		return t, nil
	}
	t := l.remembered(name)
	if t != nil && l.trusting {
		l.trusted = true
	} else if e, err := l.fetch(l.ctx, name, l.request.Stale && l.trusting); err != nil {
		return nil, err
	} else if t = e.table(); t == nil {
		return nil, l.noTable(l.ctx, grid.ErrInvalid, name)
	}
	l.tables = append(l.tables, t)
	return t, nil
}

// find returns a built-in table, one of the given ones, or nil.
func (s *Service) find(tables []*engine.Table, name string) *engine.Table {
	if v := s.views[strings.ToLower(name)]; v != nil {
		return v.table
	}
	for _, t := range tables {
		if strings.EqualFold(t.Name, name) {
			return t
		}
	}
	return nil
}

// isLocal reports whether a query reads no partition, other than through copies.
func (s *Service) isLocal(q *engine.Select) bool {
	return len(q.Sources) == 0 || q.Sources[0].Table.Global && s.viewOf(q.Sources[0].Table) != nil
}

// pin has the nodes use copies of global tables that are no older than the query.
func (l *leader) pin(q *engine.Select, t *task) error {
	t.Copies = map[string]uint64{}
	for i, source := range q.Sources {
		table := source.Table
		if i == 0 || !table.Global || l.viewOf(table) != nil {
			continue
		}
		e, err := l.fetch(l.ctx, table.Name, l.request.Stale && l.trusting)
		if err != nil {
			return err
		}
		if now := e.table(); now == nil || now.ID != table.ID || now.Version != table.Version {
			return errOutdated
		}
		t.Copies[table.ID] = e.Rows
	}
	return nil
}

func (l *leader) execute(q *engine.Select, t *task, yield engine.Yield) error {
	if err := l.pin(q, t); err != nil {
		return err
	}
	if l.isLocal(q) {
		return l.runLocally(l.ctx, q, t, yield)
	}
	if len(q.Partitions) == 0 && l.trusted {
		return errOutdated // No partition would say so if it were.
	}
	gathering := grid.Gathering{Reader: readerSelect, Partitions: q.Partitions, Stale: l.request.Stale, FanOut: l.cfg.FanOut}
	for _, source := range q.Sources {
		gathering.Jobs = gathering.Jobs || l.viewOf(source.Table) != nil
	}
	var err error
	if gathering.Request, err = t.encode(); err != nil {
		return fmt.Errorf("encode the query: %w", err)
	}
	for _, p := range q.Partitions {
		l.read[p] = true
	}
	return l.grid.Gather(l.ctx, gathering, func(branches []*grid.Branch) error {
		l.merging = true
		err := q.Final(l.ctx, l.runtime, streamsOf(branches), yield)
		l.merging = err != nil
		return err
	})
}
