package query

import (
	"context"
	"slices"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query/engine"
)

// builtIn are the names that no stored table may have.
var builtIn = []string{"jobs", "feeds", "violations", "nodes"}

// View is a read-only table of what the cluster holds anyway.
type View struct {
	Name    string
	Columns api.Columns

	// Rows visits the rows of one partition. Their values must not change afterwards.
	Rows func(ctx context.Context, s *grid.Snapshot, visit func(row ...record.Value) error) error
	// PartitionBy is the column from which Place tells a row's partition. Views of
	// the same Placement can be joined on it.
	PartitionBy, Placement string
	Place                  func(text string) (partition int, ok bool)

	// All, in the place of those, makes a global table.
	All func(ctx context.Context) ([][]record.Value, error)
}

type view struct {
	View
	table *engine.Table
}

// Expose adds one of the built-in tables. Call it before the node starts.
func (s *Service) Expose(v View) {
	columns, err := columnsOf(v.Columns)
	if err != nil || !slices.Contains(builtIn, v.Name) {
		panic("query: invalid view " + v.Name)
	}
	t := &engine.Table{Name: v.Name, Columns: columns, Global: v.All != nil, Placement: v.Placement, Place: v.Place}
	if v.PartitionBy != "" {
		t.PartitionBy = []int{t.Index(v.PartitionBy)}
	}
	s.views[v.Name] = &view{v, t}
}

// viewOf returns nil for a stored table.
func (s *Service) viewOf(t *engine.Table) *view {
	if t.Placement == "" {
		return nil
	}
	return s.views[t.Name]
}

// Text is a string, or null if it is empty.
func Text(s string) record.Value {
	if s == "" {
		return record.Null()
	}
	return record.String(s)
}

// Time is a timestamp, or null for the zero time.
func Time(t time.Time) record.Value {
	if t.IsZero() {
		return record.Null()
	}
	return record.Timestamp(t)
}

// JSON is the value of a document, or null if there is none.
func JSON(text []byte) record.Value {
	v, err := record.ParseJSON(text)
	if err == nil {
		v, err = engine.Plain(v)
	}
	if err != nil {
		return record.Null()
	}
	return v
}

// Schema makes columns of names and types, in turn.
func Schema(pairs ...string) (columns api.Columns) {
	for pair := range slices.Chunk(pairs, 2) {
		columns = append(columns, api.Column{Name: pair[0], Type: pair[1]})
	}
	return columns
}

var jobsView = View{
	Name: "jobs",
	Columns: Schema("id", "string", "kind", "string", "state", "string", "partition_code", "string", "partition", "int",
		"attempts", "int", "max_attempts", "int", "node", "string", "error", "string", "result", "json",
		"created_at", "timestamp", "due_at", "timestamp", "ended_at", "timestamp"),
	PartitionBy: "id", Placement: "job",
	Place: func(text string) (int, bool) {
		id, err := grid.ParseID(text)
		return id.Partition, err == nil
	},
	Rows: func(_ context.Context, s *grid.Snapshot, visit func(...record.Value) error) error {
		return s.Jobs(func(j *grid.Status) error {
			result := record.Null()
			if len(j.Result) > 0 {
				result = JSON(j.Result)
			}
			return visit(Text(j.ID.String()), Text(j.Kind), Text(j.State.String()), Text(j.Code), record.Int(int64(j.ID.Partition)),
				record.Int(int64(j.Attempts)), record.Int(int64(j.MaxAttempts)), Text(j.Node), Text(j.Error), result,
				Time(j.CreatedAt), Time(j.DueAt), Time(j.EndedAt))
		})
	},
}

func (s *Service) nodesView() View {
	return View{
		Name: "nodes", Placement: "node",
		Columns: Schema("name", "string", "id", "string", "state", "string", "zone", "string", "weight", "float",
			"http", "string", "gossip", "string", "owned", "int", "replicas", "int"),
		All: func(ctx context.Context) (all [][]record.Value, _ error) {
			cluster, err := s.node.Cluster(ctx)
			for _, n := range cluster.Nodes {
				all = append(all, []record.Value{
					Text(n.Name), Text(string(n.ID)), Text(n.State), Text(n.Zone), record.Float(n.Weight),
					Text(n.HTTP), Text(n.Gossip), record.Int(int64(n.Owned)), record.Int(int64(n.Replicas)),
				})
			}
			return all, err
		},
	}
}
