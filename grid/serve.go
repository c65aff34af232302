package grid

import (
	"context"
	"errors"

	"github.com/gridnode/gridnode/ha"
)

// callMethod carries all that one grid asks of another.
const callMethod = "grid"

// call is what a message asks of a partition's owner.
type call byte

const (
	callWrite call = iota + 1
	callRenew
	callRead
	callAwait
	callList
	callCount
	callHold
	callRelease
	callLinger
)

// How an errand was answered.
const (
	answerReply byte = iota
	answerNotOwner
	answerError
	answerRestoring
)

func encodeCall(kind call, t trip) []byte {
	w := make(writer, 0, t.bytes+8*len(t.errands)+8)
	w.byte(byte(kind))
	w.count(len(t.errands))
	for _, e := range t.errands {
		w.count(e.partition)
		w.bytes(e.message)
	}
	return w
}

// answer serves another node's call.
func (g *Grid) answer(ctx context.Context, body []byte) ([]byte, error) {
	var kind call
	var errands []*errand
	err := guard(func() {
		r := reader(body)
		kind = call(r.byte())
		errands = readList(&r, func() *errand { return &errand{partition: int(r.uint() % maxPartitions), message: r.bytes()} })
	})
	if err != nil {
		return nil, err
	}
	g.serve(ctx, kind, errands)
	var w writer
	for _, e := range errands {
		switch {
		case e.err == nil:
			w.byte(answerReply)
			w.bytes(e.reply)
		case errors.Is(e.err, errNotOwner):
			w.byte(answerNotOwner)
			w.string(string(g.node.Route(e.partition)))
		case errors.Is(e.err, ErrRestoring):
			w.byte(answerRestoring)
			w.bytes(nil)
		default:
			w.byte(answerError)
			w.string(e.err.Error())
		}
	}
	return w, nil
}

func decodeAnswers(r reader, errands []*errand) {
	for _, e := range errands {
		switch answer, content := r.byte(), r.bytes(); answer {
		case answerReply:
			e.reply, e.err = content, nil
		case answerNotOwner:
			e.hint, e.err = ha.NodeID(content), errNotOwner
		case answerRestoring:
			e.err = ErrRestoring
		default:
			e.err = errors.New(string(content))
		}
	}
}

// serve answers errands as their partitions' owner. One that is cut short fails
// with errNotOwner, so that a sender who still waits tries again.
func (g *Grid) serve(ctx context.Context, kind call, errands []*errand) {
	if kind == callWrite {
		g.serveWrites(ctx, errands)
		return
	}
	partitions := make([]int, len(errands))
	for i, e := range errands {
		partitions[i] = e.partition
	}
	switch kind {
	case callRenew:
		g.hearRenewals(errands)
	case callHold:
		g.scheduler.hold(ctx, partitions, holdLease)
	case callRelease:
		g.scheduler.hold(ctx, partitions, 0)
	}
	for i, err := range g.node.Barrier(ctx, partitions) {
		if e := errands[i]; err != nil {
			e.err = errNotOwner
		} else {
			e.reply, e.err = g.serveRead(ctx, kind, &g.machine.replicas[e.partition], e.message)
		}
	}
}

func (g *Grid) serveRead(ctx context.Context, kind call, r *replica, message reader) (reply writer, err error) {
	if kind == callAwait {
		return nil, r.await(ctx, message)
	}
	err = r.asOwner(func(l *ledger) {
		if l.restoration.stage == stageLoading && kind != callCount {
			must(ErrRestoring)
		}
		switch kind {
		case callHold, callRelease:
			reply.uint(l.lastCommand)
		case callRenew:
			reply = g.answerRenewal(r, message)
		case callRead:
			reply = l.answerQuery(message)
		case callList:
			reply = l.answerListing(message)
		case callLinger:
			reply = g.scheduler.answerLinger(r.partition, l)
		case callCount:
			reply = l.answerCount()
		default:
			panic(fault{errMalformed})
		}
	})
	return reply, err
}

// newWrite begins a callWrite message, which operations of that size complete.
func newWrite(starts int, hasReply bool, size int) writer {
	w := make(writer, 0, size+16)
	w.count(starts)
	w.bool(hasReply)
	return w
}

func (g *Grid) serveWrites(ctx context.Context, errands []*errand) {
	s, waiting, abandoned := g.scheduler, len(errands), false
	allDone := make(chan struct{})
	requests := make([]request, len(errands))
	for i, e := range errands {
		r := &requests[i]
		if e.err = guard(func() {
			message := reader(e.message)
			r.starts, r.hasReply = int(message.uint()), message.bool()
			r.operations = message
		}); e.err != nil {
			return
		}
		e.err = errNotOwner
		r.done = func(reply []byte, err error) {
			if !abandoned {
				e.reply, e.err = reply, err
			}
			if waiting--; waiting == 0 {
				close(allDone)
			}
		}
	}
	for i, e := range errands {
		s.propose(e.partition, &requests[i])
	}
	signal(s.wake)
	select {
	case <-allDone:
	case <-ctx.Done():
		s.mu.Lock()
		abandoned = true
		s.mu.Unlock()
	}
}
