package feeds

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gridnode/gridnode/grid"
)

const (
	grantsPrefix = "grants/"
	// grantLease is how long one renewal may take, and so how long others wait for a node that died in one.
	grantLease = time.Minute
	grantPoll  = 25 * time.Millisecond
)

// grantRecord is a credential that changes as it is used. Only who has the secret that it came from can read it.
type grantRecord struct {
	Sealed    []byte    `json:"sealed,omitzero"`
	HeldUntil time.Time `json:"held_until,omitzero"`
}

// renewGrant is Env.RenewGrant.
func (s *Service) renewGrant(ctx context.Context, name string, renew func(context.Context, []byte) ([]byte, error)) error {
	key := grantsPrefix + name
	home, err := s.grid.Place(ctx, key, "")
	if err != nil {
		return err
	}
	held, err := s.holdGrant(ctx, home, key)
	if err != nil {
		return fmt.Errorf("read the stored oauth2 token: %w", err)
	}
	leased, cancel := context.WithTimeout(ctx, held.HeldUntil.Sub(s.grid.Now()))
	defer cancel()
	sealed, renewErr := renew(leased, held.Sealed)
	if renewErr != nil {
		sealed = held.Sealed
	}

	// The old token is spent by now, so the new one is stored even if the feed is being stopped.
	storing, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupWait)
	defer cancel()
	_, err = s.grid.Commit(storing, home, grid.Change{
		If:  []grid.Check{{Key: key, Value: encode(held)}},
		Ops: []grid.KeyOp{put(key, grantRecord{Sealed: sealed})},
	})
	if renewErr == nil && err != nil {
		return fmt.Errorf("store the renewed oauth2 token: %w", err)
	}
	return renewErr
}

// holdGrant waits until nobody else holds the record, and takes the lease.
func (s *Service) holdGrant(ctx context.Context, home int, key string) (grantRecord, error) {
	for {
		view, err := s.grid.Read(ctx, home, grid.Query{Keys: []string{key}})
		if err != nil {
			return grantRecord{}, err
		}
		held, err := decode[grantRecord](view.Values[0])
		if err != nil {
			return held, err
		}
		if now := s.grid.Now(); now.After(held.HeldUntil) {
			held.HeldUntil = now.Add(grantLease).UTC()
			_, err = s.grid.Commit(ctx, home, grid.Change{If: []grid.Check{{Key: key, Value: view.Values[0]}}, Ops: []grid.KeyOp{put(key, held)}})
			if !errors.Is(err, grid.ErrConflict) {
				return held, err
			}
		}
		select {
		case <-time.After(grantPoll):
		case <-ctx.Done():
			return held, ctx.Err()
		}
	}
}
