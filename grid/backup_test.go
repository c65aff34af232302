package grid_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/grid/gridtest"
)

// saved is a cut in memory.
type saved struct {
	id     string
	heads  [][]byte
	pieces []grid.Piece
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, g *grid.Grid) (s saved) {
	t.Helper()
	succeeds(t, g.Cut(t.Context(), func(cut *grid.Cut) error {
		for s.id, s.heads = cut.At.String(), cut.Heads; ; {
			piece, err := cut.Next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			s.pieces = append(s.pieces, piece)
		}
	}))
	return s
}

// restore calls atEnd, if it is set, after the last piece.
func (s saved) restore(atEnd func() error) grid.Restore {
	return grid.Restore{ID: s.id, Heads: s.heads, Next: func() (piece grid.Piece, _ error) {
		switch {
		case len(s.pieces) > 0:
			piece, s.pieces = s.pieces[0], s.pieces[1:]
			return piece, nil
		case atEnd != nil:
			return piece, atEnd()
		}
		return piece, io.EOF
	}}
}

func putIn(t *testing.T, g *grid.Grid, partition int, key string, value []byte) error {
	_, err := g.Commit(t.Context(), partition, grid.Change{Ops: []grid.KeyOp{grid.Put(key, value)}})
	return err
}

// Each runner counts up in one partition after the other, so at any instant its
// counters fall along that order, by one at most.
func TestACutIsOneInstant(t *testing.T) {
	c := gridtest.Start(t, 3, nil)
	const runners = 6
	var stop atomic.Bool
	var running sync.WaitGroup
	defer running.Wait()
	defer stop.Store(true)
	for runner := range runners {
		running.Go(func() {
			for step := 0; !stop.Load(); step++ {
				lap := fmt.Appendf(nil, "%06d", step/gridtest.Partitions+1)
				if err := putIn(t, c.Grid(runner%3), step%gridtest.Partitions, fmt.Sprint("runner", runner), lap); err != nil {
					t.Errorf("a commit failed during a cut: %v", err)
					return
				}
			}
		})
	}
	for i := range 60 {
		s := save(t, c.Grid(i%3))
		for runner := range runners {
			var laps [gridtest.Partitions]int
			for _, piece := range s.pieces {
				if _, value, found := bytes.Cut(piece.Entries, fmt.Appendf(nil, "runner%d\x06", runner)); found {
					_, err := fmt.Sscanf(string(value[:6]), "%d", &laps[piece.Partition])
					succeeds(t, err)
				}
			}
			for p := 1; p < len(laps); p++ {
				if laps[p] > laps[p-1] || laps[p] < laps[0]-1 {
					t.Fatalf("cut %d has the laps %v, which never were together", i, laps)
				}
			}
		}
	}
}

func TestARestoreThatIsInterrupted(t *testing.T) {
	ctx, old := t.Context(), gridtest.Start(t, 1, func(_ int, g *grid.Grid) {
		g.Register("work", func(ctx context.Context, _ *grid.Attempt) (grid.Outcome, error) {
			<-ctx.Done()
			return grid.Outcome{}, ctx.Err()
		})
	}).Grid(0)
	succeeds(t, putIn(t, old, 3, "dropped", []byte("later")))
	earlier, large := save(t, old), bytes.Repeat([]byte("large"), 1<<20)
	succeeds(t, errors.Join(putIn(t, old, 3, "dropped", nil), putIn(t, old, 3, "large", large)))
	job := old.Submit(ctx, []grid.Job{{Kind: "work", MaxAttempts: 1}})[0]
	later := save(t, old)

	var runs atomic.Int64
	c := gridtest.Start(t, 3, func(_ int, g *grid.Grid) {
		g.Register("work", func(context.Context, *grid.Attempt) (grid.Outcome, error) {
			runs.Add(1)
			return grid.Outcome{}, nil
		})
	})
	damage := errors.New("damaged")
	if err := c.Grid(0).Restore(ctx, later.restore(func() error { return damage })); !errors.Is(err, damage) {
		t.Fatal(err)
	}
	if left := save(t, c.Grid(1)).pieces; len(left) > 0 {
		t.Fatalf("a failed restore left %d pieces", len(left))
	}

	// Its node dies with the keys loaded.
	if c.Grid(0).Restore(ctx, earlier.restore(func() error { c.Kill(0); return damage })) == nil {
		t.Fatal("the restore succeeded")
	}
	c.Restart(0)
	g := c.Grid(1)
	_, readErr := g.Scan(ctx, grid.Range{})
	cutErr := g.Cut(ctx, func(*grid.Cut) error { return nil })
	for _, err := range []error{readErr, cutErr, putIn(t, g, 3, "k", []byte("v")), g.Submit(ctx, []grid.Job{{Kind: "work"}})[0].Err} {
		if !errors.Is(err, grid.ErrRestoring) {
			t.Fatalf("a call to a half-restored cluster gave %v", err)
		}
	}

	// A second restore overtakes it, and stops short of starting its jobs.
	err := g.Restore(ctx, earlier.restore(func() error {
		second := later.restore(nil)
		second.BeforeStart = func(context.Context) error { return damage }
		if err := c.Grid(2).Restore(ctx, second); !errors.Is(err, damage) {
			t.Errorf("the second restore gave %v", err)
		}
		return io.EOF
	}))
	if !errors.Is(err, grid.ErrState) {
		t.Fatalf("the restore that was overtaken gave %v", err)
	}
	if err := g.Restore(ctx, earlier.restore(nil)); !errors.Is(err, grid.ErrState) {
		t.Fatalf("another backup over a loaded one gave %v", err)
	}
	succeeds(t, putIn(t, g, job.ID.Partition, "written", []byte("meanwhile")))
	if status, err := g.Job(ctx, job.ID, 0); err != nil || status.State != grid.Queued || runs.Load() > 0 {
		t.Fatalf("before the restore has finished the job is %+v, %v", status, err)
	}

	succeeds(t, g.Restore(ctx, later.restore(nil)))
	if status, err := g.Job(ctx, job.ID, 1<<36); err != nil || status.State != grid.Succeeded || runs.Load() != 1 {
		t.Fatalf("the job is %+v, %v", status, err)
	}
	view, err := g.Read(ctx, 3, grid.Query{Keys: []string{"dropped", "large"}})
	if err != nil || view.Values[0] != nil || !bytes.Equal(view.Values[1], large) {
		t.Fatalf("the keys are not those of the last backup: %v", err)
	}
	if err := g.Restore(ctx, later.restore(nil)); err == nil || !strings.Contains(err.Error(), "already") {
		t.Fatalf("a further restore gave %v", err)
	}
}
