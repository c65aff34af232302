package grid

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gridnode/gridnode/ha"
)

const (
	cutReader = "grid.cut"
	// holdLease ends a hold whose caller has gone. It is well below the leases of jobs.
	holdLease = 2 * time.Second
	// cutTries bounds the holds of one Cut, with a doubling pause between them.
	cutTries, firstCutPause = 6, 100 * time.Millisecond
	// pieceBytes closes a Piece. One with a single key may be larger.
	pieceBytes = 512 << 10
)

var errCutSpoilt = fmt.Errorf("%w: partitions kept changing owner, or answered too slowly, while they were held still", ErrUnavailable)

// Cut is the state of all partitions at one instant.
type Cut struct {
	At time.Time
	// Held is how long commits waited for it.
	Held time.Duration
	// Heads has, for each partition, the state that is not under a key.
	Heads  [][]byte
	Counts Counts

	branches []*Branch
}

// Piece is some keys of a partition, each followed by its value. Both are behind
// their lengths, which are unsigned varints.
type Piece struct {
	Partition int
	Entries   []byte
}

// Keys counts a piece's keys. It fails if they are not laid out as they should be.
func (p Piece) Keys() (keys int, err error) {
	err = guard(func() {
		for r := reader(p.Entries); len(r) > 0; keys++ {
			if key, value := r.bytes(), r.bytes(); len(key) == 0 || len(key) > 2*maxStoreKeyBytes || len(value) == 0 {
				must(errMalformed)
			}
		}
	})
	return keys, err
}

// Next returns the next piece, or io.EOF after the last.
func (c *Cut) Next() (Piece, error) {
	for len(c.branches) > 0 {
		page, err := c.branches[0].Next()
		switch {
		case errors.Is(err, io.EOF):
			c.branches = c.branches[1:]
		case err != nil:
			return Piece{}, err
		case len(page) > 0:
			var piece Piece
			r := reader(page)
			err := guard(func() { piece.Partition = int(r.uint()) })
			piece.Entries = r
			return piece, err
		}
	}
	return Piece{}, io.EOF
}

// Cut passes read the state that all partitions had at one instant during the call.
//
// Every owner first stops proposing and names its last command. Only when all have
// are the partitions frozen, and let go. If each frozen one still has that last
// command, none changed between the two rounds. So the proof needs no clock, and
// a hold that ran out or lost its owner only costs another try.
func (g *Grid) Cut(ctx context.Context, read func(*Cut) error) error {
	for try := range cutTries {
		// No partition is held while another is known to be without an owner.
		if _, err := g.Counts(ctx); err != nil {
			return err
		}
		if err := g.tryCut(ctx, read); !errors.Is(err, errCutSpoilt) {
			return err
		}
		if err := g.pause(ctx, firstCutPause<<try, nil, time.Now().Add(ownerPatience)); err != nil {
			return err
		}
	}
	return errCutSpoilt
}

func (g *Grid) tryCut(ctx context.Context, read func(*Cut) error) error {
	began, released := g.clock(), false
	release := func() {
		if !released {
			released = true
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), holdLease)
			defer cancel()
			_, _ = g.sendToAll(ctx, callRelease, nil) // The lease ends what this does not.
		}
	}
	defer release()
	held, err := g.sendToAll(ctx, callHold, nil)
	if err != nil {
		return err
	}
	cut := &Cut{At: g.Now().UTC(), Heads: make([][]byte, len(held))}
	all := Gathering{Reader: cutReader, Jobs: true, FanOut: maxPartitions}
	for p := range held {
		all.Partitions = append(all.Partitions, p)
	}
	return g.Gather(ctx, all, func(branches []*Branch) error {
		release()
		cut.Held, cut.branches = g.clock()-began, branches
		for _, b := range branches {
			heads, err := b.Next()
			if err == nil {
				err = guard(func() { cut.takeHeads(heads, held) })
			}
			if err != nil {
				return err
			}
		}
		return read(cut)
	})
}

func (c *Cut) takeHeads(r reader, held []*errand) {
	for len(r) > 0 {
		p, lastCommand, encoded := r.uint(), r.uint(), r.bytes()
		if whenHeld := reader(held[p].reply); whenHeld.uint() != lastCommand {
			must(errCutSpoilt)
		}
		c.Heads[p] = encoded
		jobs, sum := decodeHead(encoded).jobs, &c.Counts
		for state, total := range map[State]*int64{
			Queued: &sum.Queued, Running: &sum.Running, Succeeded: &sum.Succeeded, Failed: &sum.Failed, Cancelled: &sum.Cancelled,
		} {
			*total += jobs[state]
		}
	}
}

// readCut answers with a page of heads, and then with a page for each piece.
func readCut(_ context.Context, _ []byte, snapshots []*Snapshot, emit func([]byte) error) ([]byte, error) {
	var heads writer
	for _, s := range snapshots {
		h := s.ledger.head
		if h.restoration.stage == stageWhole {
			return nil, ErrRestoring
		}
		heads.count(s.Partition())
		heads.uint(h.lastCommand)
		// What concerns only this cluster's nodes and log is left out.
		h.position = ha.Position{Term: h.term()}
		h.lastCommand, h.termOffset, h.sessions, h.restoration = 0, 0, nil, restoration{}
		heads.bytes(h.encode())
	}
	if err := emit(heads); err != nil {
		return nil, err
	}
	for _, s := range snapshots {
		if err := s.emitPieces(emit); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (s *Snapshot) emitPieces(emit func([]byte) error) error {
	var page writer
	var sendErr error
	err := s.ledger.space.Scan("", "", true, func(key string, value []byte) bool {
		if page != nil && len(page)+len(key)+len(value) > pieceBytes {
			sendErr, page = emit(page), nil
		}
		if page == nil {
			page.count(s.Partition())
		}
		page.string(key)
		page.bytes(value)
		return sendErr == nil
	})
	if err = errors.Join(err, sendErr, s.ledger.space.Verify()); err != nil || page == nil {
		return err
	}
	return emit(page)
}

// hold has the partitions propose nothing for that long, and returns once the
// commands that they had in flight are applied. Requests queue up meanwhile.
func (s *scheduler) hold(ctx context.Context, partitions []int, length time.Duration) {
	until := s.grid.clock() + length
	s.mu.Lock()
	for _, p := range partitions {
		s.desk(p).heldUntil = until
	}
	s.mu.Unlock()
	signal(s.wake)
	for len(partitions) > 0 && s.grid.clock() < until && ctx.Err() == nil {
		s.mu.Lock()
		landed := s.desk(partitions[0]).flight == nil
		s.mu.Unlock()
		if landed {
			partitions = partitions[1:]
		} else {
			time.Sleep(firstPause)
		}
	}
}
