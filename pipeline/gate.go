package pipeline

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Gate takes one feed's chunks through its schema, steps and encoders, several
// at once, and hands back the results in the order of the source.
type Gate struct {
	// Pack, if set, turns a target's encoding into Output.Data. It runs in the
	// workers, and must not keep or return its argument.
	Pack func(encoded []byte) []byte
	// Window, if set, is applied ahead of the schema. It needs an incremental field.
	Window *Window

	definition *Definition
	pool       *Pool
	env        Env
	finders    []Finder // per lookup

	mu   sync.Mutex
	idle []*transformer
	read bool // whether any record has come
}

// NewGate returns the gate of a feed. Run may be called many times, but not at once.
func (d *Definition) NewGate(pool *Pool, env Env) *Gate {
	return &Gate{definition: d, pool: pool, env: env}
}

// task is a chunk in the gate.
type task struct {
	chunk  Chunk
	done   chan struct{}
	result *Result
	err    error
}

// passage is the state of one Run.
type passage struct {
	*Gate
	places  chan struct{}       // one is held from a chunk's admission until its result is consumed
	bytes   *semaphore.Weighted // this gate's share of the pool
	todo    chan *task
	ordered chan *task
}

// Run calls produce, whose emit blocks while the gate is full, and consume with
// each result, in order, on the caller's goroutine. It returns the first error in
// that order, so results from before a failure of produce are still consumed.
// Nothing of it is left running.
func (g *Gate) Run(ctx context.Context, produce func(ctx context.Context, emit func(Chunk) error) error, consume func(*Result) error) error {
	if err := guard(func() error { return g.openLookups(ctx) }); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	size := g.definition.Concurrency
	p := &passage{
		Gate: g, places: make(chan struct{}, size), bytes: semaphore.NewWeighted(g.pool.share()),
		todo: make(chan *task, size), ordered: make(chan *task, size),
	}
	var running sync.WaitGroup
	var produceErr error
	running.Go(func() {
		defer close(p.ordered)
		defer close(p.todo)
		workers := 0
		produceErr = guard(func() error {
			return produce(ctx, func(c Chunk) error {
				if c.Parse != nil && workers < min(size, cap(g.pool.workspaces)) {
					workers++
					running.Go(func() { p.work(ctx) })
				}
				return p.admit(ctx, c)
			})
		})
	})
	err := p.collect(consume, cancel)
	running.Wait()
	if err != nil {
		return err
	}
	return produceErr
}

func (p *passage) admit(ctx context.Context, c Chunk) error {
	if err := p.reserve(ctx, &c); err != nil {
		c.release()
		return err
	}
	t := &task{chunk: c, done: make(chan struct{})}
	p.ordered <- t
	if c.Parse != nil {
		p.todo <- t
		return nil
	}
	c.release()
	t.result = &Result{Mark: c.Mark}
	close(t.done)
	return nil
}

func (p *passage) reserve(ctx context.Context, c *Chunk) error {
	select {
	case p.places <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	weight := p.pool.weight(c)
	if ctx.Err() != nil || weight == 0 { // a semaphore would make even nothing wait its turn
		return context.Cause(ctx)
	}
	if p.bytes.Acquire(ctx, min(weight, p.pool.share())) != nil || p.pool.bytes.Acquire(ctx, weight) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// collect drains every task, also after an error, so that the pool gets all its bytes back.
func (p *passage) collect(consume func(*Result) error, cancel func()) (err error) {
	for t := range p.ordered {
		if <-t.done; err == nil {
			if err = t.err; err == nil {
				err = guard(func() error { return consume(t.result) })
			}
			if err != nil {
				cancel()
			}
		}
		weight := p.pool.weight(&t.chunk)
		p.pool.bytes.Release(weight)
		p.bytes.Release(min(weight, p.pool.share()))
		<-p.places
	}
	return err
}

func (p *passage) work(ctx context.Context) {
	for t := range p.todo {
		if t.err = context.Cause(ctx); t.err == nil {
			w := <-p.pool.workspaces
			t.err = guard(func() (err error) {
				t.result, err = p.process(ctx, w, &t.chunk)
				return err
			})
			if t.chunk.Bytes > keptWorkspaceBytes {
				w = new(workspace)
			}
			p.pool.workspaces <- w
		}
		t.chunk.release()
		t.chunk.Parse, t.chunk.Release = nil, nil // let go of the input while the result waits
		close(t.done)
	}
}

func (c *Chunk) release() {
	if c.Release != nil {
		c.Release()
	}
}

// guard turns a panic in a connector into the failure of one feed, not of the node.
func guard(fn func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return fn()
}

func (g *Gate) process(ctx context.Context, w *workspace, c *Chunk) (*Result, error) {
	w.in.Reset()
	if err := c.Parse(&w.in); err != nil {
		return nil, err
	}
	if c.Page != 0 && c.Routes == nil { // a replayed record keeps its first position
		w.in.Page = c.Page
	}
	result := &Result{Mark: c.Mark, Outputs: make([]Output, len(g.definition.Targets))}
	if g.Window != nil {
		if err := g.Window.sift(g.definition.Incremental, &w.in, result); err != nil {
			return nil, err
		}
	}
	t := g.takeTransformer(len(w.in.Records) > 0)
	defer g.returnTransformer(t)
	if err := t.transform(ctx, w, c.Routes, g.finders, result); err != nil {
		return nil, err
	}
	for i := range g.definition.Targets {
		g.encode(w, i, c.Routes, result)
	}
	result.tally(w)
	result.Sifted.count(result)
	return result, nil
}

func (g *Gate) takeTransformer(hasRecords bool) *transformer {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.read = g.read || hasRecords
	if n := len(g.idle) - 1; n >= 0 {
		t := g.idle[n]
		g.idle = g.idle[:n]
		return t
	}
	return newTransformer(g.definition.program, &g.env)
}

func (g *Gate) returnTransformer(t *transformer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.idle = append(g.idle, t)
}

// Warnings names the fields that the pipeline mentions and that no record has
// had so far: probably misspelt ones. Call it when Run has returned.
func (g *Gate) Warnings() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.read {
		return nil
	}
	var warnings []string
	warnUnless := func(name string, seen func(*transformer) bool) {
		warning := fmt.Sprintf("no record had the field %q; check its spelling", name)
		if !slices.ContainsFunc(g.idle, seen) && !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	for i, in := range g.definition.program.inputs {
		warnUnless(in.From, func(t *transformer) bool { return t.bound[i] })
	}
	for i, path := range g.definition.program.watched {
		warnUnless(path, func(t *transformer) bool { return t.frame.Found[i] })
	}
	return warnings
}
