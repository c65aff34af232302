package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// The picky target refuses some records.
const picky, mirror = "picky", "mirror"

var targetNames = []string{picky, mirror}

// What becomes of a record follows from its id.
func isFiltered(id int) bool { return id%5 == 0 }
func isInvalid(id int) bool  { return id%7 == 0 }

func (t *target) refuses(id int) bool { return t.name == picky && id%11 == 0 }

// target is like a table that a feed fills out of sight, and that ignores a block it has had.
type target struct {
	name string
	// down and broken count the outages under way, with a passing and a permanent error.
	down, broken int
	ledgers      map[string]*ledger // by feed
}

type ledger struct {
	blocks    map[uint64][]byte
	ids       []int
	published bool
}

func (t *target) ledger(feed string) *ledger {
	if t.ledgers[feed] == nil {
		t.ledgers[feed] = &ledger{blocks: map[uint64][]byte{}}
	}
	return t.ledgers[feed]
}

// sink is the connector to a target, in one process.
type sink struct {
	p *process
	*target
}

func idOf(line []byte) int {
	var r struct{ ID int }
	_ = json.Unmarshal(line, &r) // no record has the id 0, so the checks notice
	return r.ID
}

// call takes time on the way there, and passes a point before the answer is back.
func (s sink) call(ctx context.Context, after point, act func()) error {
	w := s.p.w
	err := s.p.spend(ctx, 20*time.Millisecond)
	w.with(func() {
		switch {
		case err != nil:
		case s.p.ctx.Err() != nil:
			err = errDown
		case s.broken > 0:
			err = pipeline.Permanentf("access denied")
		case s.down > 0:
			err = errors.New("the target is down")
		default:
			act()
		}
	})
	if err == nil {
		s.p.pass(after)
	}
	return err
}

func (sink) Encode(dst []byte, b *record.Block) ([]byte, []pipeline.Refusal) {
	for _, r := range b.Records {
		dst = append(r.AppendJSON(dst), '\n')
	}
	return dst, nil
}

func (s sink) Write(ctx context.Context, env pipeline.Env, d pipeline.Delivery, state pipeline.State) (pipeline.State, []pipeline.Violation, error) {
	var refused []pipeline.Violation
	err := s.call(ctx, afterWrite, func() {
		l := s.ledger(env.FeedID)
		for _, block := range d.Blocks {
			before, repeat := l.blocks[block.Seq]
			if repeat && !bytes.Equal(before, block.Data) || !repeat && l.published {
				s.p.w.breaks(accounted, "feed %s sends %s a block %d that is late or has changed", env.FeedID, s.name, block.Seq)
			}
			l.blocks[block.Seq] = bytes.Clone(block.Data)
			for line := range bytes.Lines(block.Data) {
				if id := idOf(line); s.refuses(id) {
					refused = append(refused, pipeline.Violation{Message: "refused", Record: bytes.Clone(bytes.TrimSpace(line))})
				} else if !repeat {
					l.ids = append(l.ids, id)
				}
			}
		}
	})
	return state, refused, err
}

func (sink) Seal(_ context.Context, _ pipeline.Env, state pipeline.State) (pipeline.State, error) {
	return state, nil
}

func (s sink) Finish(ctx context.Context, env pipeline.Env, _ pipeline.State) error {
	return s.call(ctx, afterPublish, func() { s.ledger(env.FeedID).published = true })
}

// Abort has nothing to do: what was not published is never counted.
func (sink) Abort(context.Context, pipeline.Env, pipeline.State) error { return nil }
