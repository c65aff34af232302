package feeds

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline/record"
	"github.com/gridnode/gridnode/query"
)

// Views returns the tables feeds and violations. A feed's violations are in its
// partition, so the two can be joined on its id.
func (s *Service) Views() []query.View {
	place := func(text string) (int, bool) {
		id, err := parseFeedID(text)
		if err != nil {
			return 0, false
		}
		return id.partition(), true
	}
	return []query.View{{
		Name: "feeds", PartitionBy: "id", Placement: "feed", Place: place, Rows: s.rowsOf(feedRow),
		Columns: query.Schema("id", "string", "pipeline", "string", "version", "int", "params", "json", "state", "string",
			"partition", "int", "partition_code", "string", "node", "string", "pages", "int", "requests", "int",
			"read", "int", "added", "int", "filtered", "int", "rejected", "int", "pending", "int", "delivered", "int",
			"error", "string", "created_at", "timestamp", "started_at", "timestamp", "ended_at", "timestamp"),
	}, {
		Name: "violations", PartitionBy: "feed", Placement: "feed", Place: place, Rows: s.rowsOf(violationRows),
		Columns: query.Schema("feed", "string", "pipeline", "string", "id", "string", "rule", "string", "field", "string",
			"message", "string", "target", "int", "file", "string", "page", "int", "row", "int", "record", "json"),
	}}
}

type rowVisitor = func(...record.Value) error

// rowsOf visits the rows that each feed of a partition gives.
func (s *Service) rowsOf(rows func(context.Context, *feed, rowVisitor) error) func(context.Context, *grid.Snapshot, rowVisitor) error {
	return func(ctx context.Context, snapshot *grid.Snapshot, visit rowVisitor) error {
		for r := (grid.Range{Prefix: allPrefix, Limit: feedsPerScan, KeysOnly: true}); ctx.Err() == nil; {
			view, err := snapshot.Read(grid.Query{Ranges: []grid.Range{r}})
			if err != nil {
				return err
			}
			for _, row := range view.Ranges[0].Rows {
				f, err := identified(ctx, &feed{Service: s, id: feedID(feedID(strings.TrimPrefix(row.Key, allPrefix)).inverted()), snapshot: snapshot})
				if err == nil {
					_, err = f.refresh(ctx)
				}
				if err == nil {
					err = rows(ctx, f, visit)
				}
				// One that is not found is being deleted.
				if r.After = row.Key; err != nil && !errors.Is(err, grid.ErrNotFound) {
					return err
				}
			}
			if !view.Ranges[0].More {
				return nil
			}
		}
		return ctx.Err()
	}
}

// read reads the feed's partition, or the snapshot of it that a query holds.
func (f *feed) read(ctx context.Context, q grid.Query) (grid.View, error) {
	if f.snapshot != nil {
		return f.snapshot.Read(q)
	}
	if f.running != nil && f.running.ID.Partition == f.id.partition() {
		return f.running.Read(ctx, q)
	}
	return f.grid.Read(ctx, f.id.partition(), q)
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		return *p
	}
	return value
}

func feedRow(_ context.Context, f *feed, visit rowVisitor) error {
	d, err := f.describe()
	if err != nil {
		return err
	}
	params, err := json.Marshal(d.Params)
	if err != nil {
		return err
	}
	text, number, c := query.Text, record.Int, d.Records
	return visit(text(d.ID), text(d.Pipeline), number(int64(d.Version)), query.JSON(params), text(d.State),
		number(int64(d.Partition)), text(d.PartitionCode), text(d.Node), number(d.Pages), number(d.Requests),
		number(c.Read), number(c.Added), number(c.Filtered), number(c.Rejected), number(c.Pending), number(c.Delivered),
		text(orZero(d.Error)), query.Time(d.CreatedAt), query.Time(orZero(d.StartedAt)), query.Time(orZero(d.EndedAt)))
}

func violationRows(ctx context.Context, f *feed, visit rowVisitor) error {
	text := query.Text
	place := func(n int64) record.Value {
		if n == 0 {
			return record.Null()
		}
		return record.Int(n)
	}
	for v, err := range f.violations(ctx, "") {
		if err == nil {
			err = visit(text(string(f.id)), text(f.spec.Pipeline), text(v.ID), text(v.Rule), text(v.Field), text(v.Message),
				place(int64(v.Target)), text(v.Position.File), place(v.Position.Page), place(v.Position.Row), query.JSON(v.Record))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
