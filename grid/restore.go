package grid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"
)

// loadsAtOnce hides the time of a commit, and bounds the pieces in memory.
const loadsAtOnce = 4

// ErrRestoring refuses a call to a cluster that is partly restored. It matches ErrUnavailable.
var ErrRestoring error = readerError{
	"a backup is being restored into this cluster; if that was interrupted, run `gridnode restore` again", ErrUnavailable,
}

var errRestoreOvertaken = readerError{"another restore or a write reached the cluster meanwhile", ErrState}

// Restore is a Cut to be put into an empty cluster.
type Restore struct {
	// ID tells this cut from all others.
	ID    string
	Heads [][]byte
	// Next returns the pieces, and io.EOF only once it is sure that they were all, and right.
	Next func() (Piece, error)
	// BeforeStart, if set, may read and change the restored state before any job starts.
	BeforeStart func(context.Context) error
}

// Restore loads a cut, and starts its jobs once all partitions have all of it. If
// it fails before that, it empties the cluster again if it can. Whatever becomes
// of it, it can be repeated.
//
// Partition 0 takes each step before the others, and so decides between restores
// that overlap, and whether one has come too far to begin anew.
func (g *Grid) Restore(ctx context.Context, r Restore) error {
	partitions, err := g.partitions(ctx)
	if err != nil {
		return err
	}
	if len(r.Heads) != partitions {
		return readerError{fmt.Sprintf("the backup has %d partitions and this cluster has %d: start a new cluster, "+
			"in empty data folders, with `gridnode serve --partitions %[1]d`", len(r.Heads), partitions), ErrState}
	}
	for p, encoded := range r.Heads {
		if err := guard(func() { decodeHead(encoded) }); err != nil {
			return invalid("the head of partition %d: %v", p, err)
		}
	}
	run := &restoreRun{Restore: r, grid: g}
	loaded, err := run.inspect(ctx)
	if err != nil {
		return err
	}
	if loaded {
		for err == nil {
			_, err = r.Next()
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
	} else if err := run.load(ctx); err != nil {
		run.abandon(context.WithoutCancel(ctx))
		return err
	}
	return run.finish(context.WithoutCancel(ctx))
}

type restoreRun struct {
	Restore
	grid   *Grid
	number uint64
	// numbered is set once partition 0 has given the number to this run, and to no other.
	numbered bool
}

// inspect numbers the run, and reports whether an earlier one has left only the last steps to take.
func (r *restoreRun) inspect(ctx context.Context) (loaded bool, err error) {
	states, vacant := make([]restoration, len(r.Heads)), make([]bool, len(r.Heads))
	err = r.everywhere(func(p int) error {
		reply, err := r.step(ctx, p, restoreInspect, nil)
		if err != nil {
			return err
		}
		return guard(func() { vacant[p], states[p] = reply.bool(), reply.restoration() })
	})
	first, unfinished := states[0], slices.ContainsFunc(states, func(s restoration) bool { return s.stage != stageLive })
	switch {
	case err != nil:
		return false, err
	case !slices.Contains(vacant, false):
		r.number = first.run + 1
		return false, nil
	case first.stage >= stageWhole && first.backup == r.ID && unfinished:
		r.number = first.run
		return true, nil
	case first.stage >= stageWhole && first.backup == r.ID:
		return false, readerError{"this backup has been restored into this cluster already", ErrState}
	}
	return false, readerError{"the cluster holds data, and a backup is restored only into an empty one: " +
		"start a new cluster with `gridnode serve`, in empty data folders and without --pipelines", ErrState}
}

func (r *restoreRun) load(ctx context.Context) error {
	err := r.everywhere(func(p int) error {
		var w writer
		w.string(r.ID)
		w.bytes(r.Heads[p])
		if _, err := r.step(ctx, p, restoreBegin, w); err != nil {
			return err
		}
		if p == 0 {
			r.numbered = true
		}
		return r.clear(ctx, p)
	})
	if err != nil {
		return err
	}
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(loadsAtOnce)
	for ctx.Err() == nil {
		piece, err := r.Next()
		if errors.Is(err, io.EOF) {
			return loads.Wait()
		}
		if err == nil {
			err = cmp.Or(r.check(piece), r.grid.Room(piece.Partition))
		}
		if err != nil {
			_ = loads.Wait() // The first error says more.
			return err
		}
		loads.Go(func() error {
			_, err := r.step(ctx, piece.Partition, restoreLoad, piece.Entries)
			return err
		})
	}
	if err := loads.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// check keeps from the log what no replica could apply.
func (r *restoreRun) check(piece Piece) error {
	if _, err := piece.Keys(); err != nil || piece.Partition < 0 || piece.Partition >= len(r.Heads) || len(piece.Entries) > MaxChangeBytes+pieceBytes {
		return invalid("a piece of partition %d is malformed", piece.Partition)
	}
	return nil
}

func (r *restoreRun) clear(ctx context.Context, partition int) (err error) {
	for from := reader(nil); ; {
		if from, err = r.step(ctx, partition, restoreClear, from); err != nil || len(from) == 0 {
			return err
		}
	}
}

// abandon empties the partitions that are still this run's. Any that it cannot
// reach go on refusing calls, until the next run clears them.
func (r *restoreRun) abandon(ctx context.Context) {
	if !r.numbered {
		return
	}
	_ = r.everywhere(func(p int) error {
		if r.clear(ctx, p) == nil {
			_, _ = r.step(ctx, p, restoreAbandon, nil)
		}
		return nil
	})
}

func (r *restoreRun) finish(ctx context.Context) error {
	take := func(step restoreStep) error {
		return r.everywhere(func(p int) error {
			_, err := r.step(ctx, p, step, nil)
			return err
		})
	}
	err := take(restoreInstall)
	if err == nil && r.BeforeStart != nil {
		err = r.BeforeStart(ctx)
	}
	if err == nil {
		err = take(restoreStart)
	}
	if err != nil {
		return fmt.Errorf("the backup is loaded, but its jobs may not have started; restore it again: %w", err)
	}
	return nil
}

// everywhere acts on partition 0 and then, unless that failed, on all the others at once.
func (r *restoreRun) everywhere(act func(partition int) error) error {
	if err := act(0); err != nil {
		return err
	}
	var others errgroup.Group
	for p := 1; p < len(r.Heads); p++ {
		others.Go(func() error { return act(p) })
	}
	return others.Wait()
}

func (r *restoreRun) step(ctx context.Context, partition int, step restoreStep, argument []byte) (reader, error) {
	t := r.grid.issue(partition)
	defer r.grid.redeem(partition, t)
	w := newWrite(0, true, len(argument)+64)
	w.request(opRestore, t)
	w.byte(byte(step))
	w.uint(r.number)
	w.bytes(argument)
	reply, err := r.grid.sendOne(ctx, callWrite, partition, w)
	if err != nil {
		return nil, err
	}
	if len(reply) == 0 || reply[0] != verdictApplied {
		return nil, errRestoreOvertaken
	}
	return reply[1:], nil
}
