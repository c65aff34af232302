package query

import (
	"context"
	"errors"
	"fmt"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/engine"
)

type targetConfig struct {
	Name        pipeline.Template `key:"name" required:"true" doc:"The table. It is created if it is absent, and new fields add columns."`
	Key         []string          `key:"key" doc:"The fields that identify a row: a record replaces the row with its key. Without them, rows are only added."`
	PartitionBy []string          `key:"partition_by" doc:"The fields of the key that place a row. By default all of them."`
	Global      bool              `key:"global" doc:"Keep a copy on every node, so that any table can be joined to it."`
}

// Target declares the table target. service is called only when a feed runs.
func Target(service func() *Service) pipeline.Connector {
	return pipeline.DeclareTarget("table", "Stores records in a table of the grid, for SQL and lookups.", func(c *targetConfig, at pipeline.At) (pipeline.Target, error) {
		t := &target{service: service, name: c.Name, layout: layout{c.Key, c.PartitionBy, c.Global}}
		if c.Name.Uses("secrets") {
			return nil, at.Key("name").Errorf("a table's name is shown to everyone, so it cannot hold a secret")
		}
		if name, literal := c.Name.Literal(); literal {
			if err := checkName(name); err != nil {
				return nil, at.Key("name").Errorf("%v", err)
			}
		}
		if setting, err := t.layout.check(); err != nil {
			return nil, at.Key(setting).Errorf("%v", err)
		}
		if place, ok := errors.AsType[*pipeline.Problem](at.Errorf("")); ok {
			t.place = fmt.Sprint(place.Line, ":", place.Column)
		}
		return t, nil
	})
}

// target shows rows as they are delivered, and keeps no State: the partitions know which blocks they have.
type target struct {
	service func() *Service
	name    pipeline.Template
	layout  layout
	// place tells two targets of one pipeline apart.
	place string
}

// Rewinds holds because a table is restored to the same instant as the watermark.
func (*target) Rewinds() bool { return true }

// Supplements says that a replay adds to what the first feed stored.
func (*target) Supplements() bool { return true }

func (*target) Encode(dst []byte, b *record.Block) ([]byte, []pipeline.Refusal) {
	return b.Encode(dst), nil
}

func (t *target) Write(ctx context.Context, env pipeline.Env, d pipeline.Delivery, _ pipeline.State) (pipeline.State, []pipeline.Violation, error) {
	name, err := t.name.Text(env)
	if err != nil {
		return nil, nil, err
	}
	b := batch{Service: t.service(), env: env, writer: digest(env.FeedID, env.Part.String(), t.place), blocks: make([]block, len(d.Blocks))}
	for i, encoded := range d.Blocks {
		b.blocks[i].seq = encoded.Seq
		if err := b.blocks[i].Decode(encoded.Data); err != nil {
			return nil, nil, pipeline.Permanent(err)
		}
	}
	for table := b.remembered(name); ; table = nil {
		if table, err = t.prepare(ctx, &b, name, table); err == nil {
			err = b.store(ctx, table)
		}
		if !errors.Is(err, grid.ErrConflict) {
			return nil, b.violations, classify(err)
		}
	}
}

// prepare returns the table with the columns that a batch needs. known may be nil, or out of date.
func (t *target) prepare(ctx context.Context, b *batch, name string, known *engine.Table) (*engine.Table, error) {
	revise := func(table *engine.Table) (*engine.Table, error) {
		if table == nil {
			table = &engine.Table{}
			err := b.widen(table)
			if len(b.blocks) == 0 {
				for _, name := range append(t.layout.key[:len(t.layout.key):len(t.layout.key)], t.layout.partitionBy...) {
					if table.Index(name) < 0 {
						err = errors.Join(err, addColumn(table, engine.Column{Name: name, Inferred: true}))
					}
				}
			}
			return table, errors.Join(err, t.layout.apply(table))
		}
		if l := t.layout; l.global || len(l.key)+len(l.partitionBy) > 0 {
			if len(l.partitionBy) == 0 && !l.global {
				l.partitionBy, l.global = table.Names(table.PartitionBy), table.Global
			}
			if len(l.key) == 0 {
				l.key = table.Names(table.Key)
			}
			if err := l.matches(table); err != nil {
				return nil, err
			}
		}
		return table, b.widen(table)
	}
	if known != nil {
		if revised, err := revise(clone(known)); err == nil && sameColumns(known, revised) {
			return known, nil
		}
	}
	return b.define(ctx, name, revise)
}

// Seal creates the table of a feed that had no record, so that it can be queried.
func (t *target) Seal(ctx context.Context, env pipeline.Env, _ pipeline.State) (pipeline.State, error) {
	name, err := t.name.Text(env)
	if err == nil {
		_, err = t.prepare(ctx, &batch{Service: t.service()}, name, nil)
	}
	return nil, classify(err)
}

func (*target) Finish(context.Context, pipeline.Env, pipeline.State) error { return nil }
func (*target) Abort(context.Context, pipeline.Env, pipeline.State) error  { return nil }

// classify marks the errors that another attempt cannot cure.
func classify(err error) error {
	if errors.Is(err, grid.ErrInvalid) || errors.Is(err, grid.ErrState) {
		return pipeline.Permanent(err)
	}
	return err
}
