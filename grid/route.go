package grid

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gridnode/gridnode/ha"
)

const (
	// ownerPatience is how long a call goes on looking for a partition's owner.
	ownerPatience = 30 * time.Second
	// The pause between two tries doubles from firstPause to longestPause.
	firstPause   = 500 * time.Microsecond
	longestPause = 20 * time.Millisecond
	// callBytes is where a call to one node stops taking further errands.
	callBytes = 8 << 20
)

// errand is a message for a partition's owner. It may arrive more than once.
type errand struct {
	partition int
	message   []byte

	reply []byte
	err   error
	// hint is who the node that was asked takes for the owner.
	hint ha.NodeID
}

func (g *Grid) sendOne(ctx context.Context, kind call, partition int, message []byte) ([]byte, error) {
	e := errand{partition: partition, message: message}
	g.send(ctx, kind, []*errand{&e})
	return e.reply, e.err
}

// send takes each errand to its partition's owner, following changes of owner.
func (g *Grid) send(ctx context.Context, kind call, errands []*errand) {
	var deadline time.Time
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		rerouted := g.node.Rerouted()
		g.sendOnce(ctx, kind, errands)
		var again []*errand
		for _, e := range errands {
			if errors.Is(e.err, errNotOwner) {
				again = append(again, e)
			}
		}
		if errands = again; len(errands) == 0 {
			return
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(ownerPatience)
		}
		if err := g.pause(ctx, pause, rerouted, deadline); err != nil {
			for _, e := range errands {
				e.err = fmt.Errorf("partition %d: %w", e.partition, err)
			}
			return
		}
	}
}

// pause waits for the next try, and returns an error if there is to be none.
func (g *Grid) pause(ctx context.Context, length time.Duration, rerouted <-chan struct{}, deadline time.Time) error {
	timer := time.NewTimer(length)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-rerouted:
	case <-ctx.Done():
	case <-g.life.Done():
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case g.life.Err() != nil:
		return fmt.Errorf("%w: this node has stopped", ErrUnavailable)
	case time.Now().Before(deadline):
		return nil
	}
	if reason := g.node.Ready(); reason != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, reason)
	}
	return ErrUnavailable
}

// trip is the errands that go to one node in one call.
type trip struct {
	to      ha.NodeID
	errands []*errand
	bytes   int
}

// sendOnce tries each errand once, at all nodes at the same time.
func (g *Grid) sendOnce(ctx context.Context, kind call, errands []*errand) {
	var trips []trip
	for _, e := range errands {
		e.err = errNotOwner
		to := g.node.Route(e.partition)
		if to == "" {
			continue
		}
		i := len(trips) - 1
		for i >= 0 && trips[i].to != to {
			i--
		}
		if i < 0 || trips[i].bytes+len(e.message) > callBytes {
			i, trips = len(trips), append(trips, trip{to: to})
		}
		trips[i].errands, trips[i].bytes = append(trips[i].errands, e), trips[i].bytes+len(e.message)
	}
	if len(trips) == 0 {
		return
	}
	var others sync.WaitGroup
	for _, t := range trips[1:] {
		others.Go(func() { g.travel(ctx, kind, t) })
	}
	g.travel(ctx, kind, trips[0])
	others.Wait()
}

func (g *Grid) travel(ctx context.Context, kind call, t trip) {
	if t.to == g.self.Value().ID {
		g.serve(ctx, kind, t.errands)
		return
	}
	response, err := g.node.Call(ctx, t.to, callMethod, encodeCall(kind, t))
	if err == nil {
		err = guard(func() { decodeAnswers(response, t.errands) })
	}
	for _, e := range t.errands {
		if err != nil {
			e.err, e.hint = errNotOwner, ""
		}
		if errors.Is(e.err, errNotOwner) && ctx.Err() == nil {
			g.node.Misrouted(e.partition, t.to, e.hint)
		}
	}
}

// partitions returns their number, once the node has joined a cluster.
func (g *Grid) partitions(ctx context.Context) (int, error) {
	if n := g.node.Partitions(); n > 0 {
		return n, nil
	}
	for deadline := time.Now().Add(ownerPatience); g.node.Partitions() == 0; {
		if err := g.pause(ctx, longestPause, g.node.Rerouted(), deadline); err != nil {
			return 0, err
		}
	}
	return g.node.Partitions(), nil
}

// sendToAll asks every partition the same, and returns the replies in order.
func (g *Grid) sendToAll(ctx context.Context, kind call, message []byte) ([]*errand, error) {
	n, err := g.partitions(ctx)
	if err != nil {
		return nil, err
	}
	errands := make([]*errand, n)
	for p := range errands {
		errands[p] = &errand{partition: p, message: message}
	}
	return errands, g.sendEvery(ctx, kind, errands)
}

// sendEvery is send for a caller that needs every reply.
func (g *Grid) sendEvery(ctx context.Context, kind call, errands []*errand) error {
	g.send(ctx, kind, errands)
	for _, e := range errands {
		if e.err != nil {
			return e.err
		}
	}
	return nil
}
