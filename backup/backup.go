// Package backup owns the file that holds a cluster's state: its format, and the
// ways from a grid to it and back.
//
// It promises that memory does not grow with a backup, that no damaged byte
// reaches a cluster, and that a backup which is not whole is never taken for one.
package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

// Write streams a cut of the grid. about says where it is from, and is completed
// here. Nothing is written before the cut is taken; a later failure is noted in the stream.
func Write(ctx context.Context, g *grid.Grid, about api.Backup, to io.Writer) error {
	return g.Cut(ctx, func(cut *grid.Cut) error {
		about.ID, about.Format, about.TakenAt, about.Partitions = rand.Text(), Format, cut.At, len(cut.Heads)
		about.HeldMillis = cut.Held.Milliseconds()
		about.Unfinished = cut.Counts.Queued + cut.Counts.Running
		about.Jobs = about.Unfinished + cut.Counts.Succeeded + cut.Counts.Failed + cut.Counts.Cancelled
		return encode(to, header{about, cut.Heads}, cut.Next)
	})
}

// Verify reads a backup to its end, and describes it if it is whole.
func Verify(from io.Reader) (api.Backup, error) {
	r, err := NewReader(from)
	if err != nil {
		return api.Backup{}, err
	}
	for err == nil {
		_, err = r.Next()
	}
	if !errors.Is(err, io.EOF) {
		return api.Backup{}, err
	}
	return r.About(), nil
}

// Restore loads the rest of the backup into an empty grid. beforeStart may be nil.
func (r *Reader) Restore(ctx context.Context, g *grid.Grid, beforeStart func(context.Context) error) error {
	return g.Restore(ctx, grid.Restore{ID: r.header.ID, Heads: r.header.Heads, Next: r.Next, BeforeStart: beforeStart})
}

// ErrBrokenOff is matched by the error for a backup whose writer gave up, and said so.
var ErrBrokenOff = errors.New("the cluster broke the backup off")

// Unusable is the error for bytes that are not a whole backup which this program can read.
type Unusable struct{ reason string }

func (u *Unusable) Error() string { return u.reason }

func unusable(format string, args ...any) error { return &Unusable{fmt.Sprintf(format, args...)} }
