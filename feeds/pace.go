package feeds

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
)

const (
	// maxBooking is how far ahead a turn is booked. A feed holds its worker until then,
	// so one whose turn is further off steps aside and asks again.
	maxBooking = 3 * time.Second
	// bookingLanes lets a node's feeds take turns at one host's record, and not race for it.
	bookingLanes = 64
)

// pace is Env.Pace. A host's next free turn is one key, in the partition that its name picks.
func (s *Service) pace(ctx context.Context, host string, interval time.Duration, must bool) (turn time.Time, err error) {
	key := "rate/" + digest(host)
	lane := s.bookings[xxhash.Sum64String(key)%bookingLanes]
	select {
	case lane <- struct{}{}:
		defer func() { <-lane }()
	case <-ctx.Done():
		return turn, ctx.Err()
	}
	home, err := s.grid.Place(ctx, key, "")
	if err != nil {
		return turn, err
	}
	err = untilAgreed(func() error {
		view, err := s.grid.Read(ctx, home, grid.Query{Keys: []string{key}})
		if err != nil {
			return err
		}
		if turn, err = decode[time.Time](view.Values[0]); err != nil {
			return err
		}
		if now := s.grid.Now(); turn.Before(now) {
			turn = now
		} else if turn.Sub(now) > maxBooking && !must {
			return pipeline.WaitUntil(turn.Add(-rand.N(maxBooking)), fmt.Errorf("the rate_limit has no turn before %s", turn.Format(time.RFC3339)))
		}
		_, err = s.grid.Commit(ctx, home, grid.Change{
			If:  []grid.Check{{Key: key, Value: view.Values[0]}},
			Ops: []grid.KeyOp{put(key, turn.Add(interval).UTC())},
		})
		return err
	})
	return turn, err
}
