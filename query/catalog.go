package query

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/partition"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/query/engine"
	"github.com/gridnode/gridnode/query/rows"
)

// definitionPrefix begins the key of each definition, which is also its partition code.
var definitionPrefix = engine.HomeCode("")

// definition is a table as its home partition stores it.
type definition struct {
	engine.Table
	// Dropping is set while its rows are being deleted.
	Dropping bool `json:"dropping,omitzero"`
}

// entry is what a name's home partition says of it.
type entry struct {
	// Stored is the definition, if there is one.
	Stored json.RawMessage `json:"stored,omitzero"`
	// Rows is the version of a global table's rows.
	Rows uint64 `json:"rows,omitzero"`

	definition *definition
	home       int
}

// table returns nil if there is none.
func (e *entry) table() *engine.Table {
	if e.definition == nil || e.definition.Dropping {
		return nil
	}
	return &e.definition.Table
}

// errOutdated says that a partition knows a newer definition than the request's.
var errOutdated = engine.Refuse(grid.ErrConflict, "the table has been changed or deleted meanwhile")

func readDefinition(_ context.Context, name []byte, s *grid.Snapshot) (_ []byte, err error) {
	var e entry
	if e.Stored, err = s.Get(engine.HomeCode(string(name))); err != nil {
		return nil, err
	}
	if e.Stored != nil {
		var d definition
		if err := json.Unmarshal(e.Stored, &d); err != nil {
			return nil, fmt.Errorf("decode the definition of %s: %w", name, err)
		}
		part, err := rows.Open(s, d.ID)
		if err != nil {
			return nil, err
		}
		e.Rows = part.Version
	}
	return json.Marshal(e)
}

// fetch asks a name's home partition, and remembers the answer.
func (s *Service) fetch(ctx context.Context, name string, stale bool) (*entry, error) {
	partitions, err := s.grid.Partitions(ctx)
	if err != nil {
		return nil, err
	}
	e := &entry{home: partition.Of(engine.HomeCode(name), partitions)}
	if !tableName.MatchString(name) {
		return e, nil
	}
	answer, err := s.ask(ctx, readerDefinition, e.home, stale, []byte(name))
	if err == nil {
		err = json.Unmarshal(answer, e)
	}
	if err == nil && e.Stored != nil {
		err = json.Unmarshal(e.Stored, &e.definition)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("look up the table %s: %w", name, err)
	case e.table() != nil:
		s.definitions.Store(strings.ToLower(name), e.table())
	case stale:
		return s.fetch(ctx, name, false) // The replica may only be behind.
	default:
		s.definitions.Delete(strings.ToLower(name))
	}
	return e, nil
}

// remembered returns nil if the node has not met the table.
func (s *Service) remembered(name string) *engine.Table {
	stored, _ := s.definitions.Load(strings.ToLower(name))
	t, _ := stored.(*engine.Table)
	return t
}

func (s *Service) noTable(ctx context.Context, kind error, name string) error {
	var names []string
	// The hint can be done without.
	if tables, _, err := s.Tables(ctx, "", 1000); err == nil {
		for _, t := range tables {
			names = append(names, t.Name)
		}
	}
	return engine.Refuse(kind, "no such table: %.200s%s", name, pipeline.Suggest(name, names))
}

// open returns a table's rows in a partition, unless the definition is out of date.
func open(s *grid.Snapshot, t *engine.Table) (*rows.Part, error) {
	part, err := rows.Open(s, t.ID)
	if err == nil && (part.Dropped || part.Schema > t.Version) {
		return nil, errOutdated
	}
	return part, err
}

// define stores what revise makes of a table, which it is given as a copy, or as nil if there is none.
func (s *Service) define(ctx context.Context, name string, revise func(*engine.Table) (*engine.Table, error)) (*engine.Table, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	for {
		e, err := s.fetch(ctx, name, false)
		if err != nil {
			return nil, err
		}
		if e.definition != nil && e.definition.Dropping {
			if err := s.drop(ctx, e); err != nil && !errors.Is(err, grid.ErrConflict) {
				return nil, err
			}
			continue
		}
		old := e.table()
		t, err := revise(clone(old))
		switch {
		case err != nil:
			return nil, err
		case old == nil:
			t.ID, t.Name, t.Version = rand.Text()[:16], name, 1
		case sameColumns(old, t):
			return old, nil
		default:
			t.Version++
		}
		if err := s.store(ctx, e, &definition{Table: *t}); errors.Is(err, grid.ErrConflict) {
			continue
		} else if err != nil {
			return nil, err
		}
		if s.definitions.Store(strings.ToLower(name), t); old == nil {
			return t, nil
		}
		// Nodes that remember the old definition learn from the partitions that it is no more.
		err = s.inEachPartition(ctx, t, func(ctx context.Context, p int) error { return s.load(ctx, t, p, "", nil) })
		if !errors.Is(err, grid.ErrConflict) {
			return t, err
		}
	}
}

// store replaces the definition of an entry, or deletes it for nil.
func (s *Service) store(ctx context.Context, e *entry, d *definition) (err error) {
	var encoded []byte
	named := e.definition
	if d != nil {
		if encoded, err = json.Marshal(d); err != nil {
			return err
		}
		named = d
	}
	key := engine.HomeCode(named.Name)
	if _, err = s.grid.Commit(ctx, e.home, grid.Change{If: []grid.Check{{Key: key, Value: e.Stored}}, Ops: []grid.KeyOp{grid.Put(key, encoded)}}); err == nil {
		e.Stored = encoded
	}
	return err
}

// drop marks a table, deletes its rows, and then forgets it. Whoever next
// deletes or defines the name finishes a drop that was cut short.
func (s *Service) drop(ctx context.Context, e *entry) error {
	t := &e.definition.Table
	if err := s.store(ctx, e, &definition{Table: *t, Dropping: true}); err != nil {
		return err
	}
	s.definitions.Delete(strings.ToLower(t.Name))
	if err := s.inEachPartition(ctx, t, func(ctx context.Context, p int) error {
		_, err := s.grid.Commit(ctx, p, rows.Drop(t.ID))
		return err
	}); err != nil {
		return err
	}
	return s.store(ctx, e, nil)
}

// parallelWrites is how many partitions one request writes to at once.
const parallelWrites = 128

func (s *Service) inEachPartition(ctx context.Context, t *engine.Table, do func(ctx context.Context, partition int) error) error {
	partitions, err := s.grid.Partitions(ctx)
	if err != nil {
		return err
	}
	if t.Global {
		return do(ctx, t.PartitionOf(nil, partitions))
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelWrites)
	for p := range partitions {
		group.Go(func() error { return do(ctx, p) })
	}
	return group.Wait()
}
