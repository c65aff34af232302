package transport

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"
)

const (
	// A dying process can accept a connection and reset it, so one failed
	// handshake proves nothing; the next dial is the one that is refused.
	dialTries = 4
	dialPause = 2 * time.Millisecond
)

// link is one dialled connection. It takes packets while it is still connecting.
type link struct {
	peer   *peer
	lane   Lane
	boot   uint64 // of the process at the other end; guarded by peer.mu
	out    *queue
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	number  uint64
	waiting map[uint64]chan packet
}

func newLink(p *peer, lane Lane) *link {
	l := &link{peer: p, lane: lane, out: newQueue(), waiting: map[uint64]chan packet{}}
	l.ctx, l.cancel = context.WithCancel(p.t.ctx)
	return l
}

func (l *link) run() {
	defer l.cancel()
	conn, err := l.connect()
	for try := 1; err != nil && try < dialTries && !errors.Is(err, errGone); try++ {
		select {
		case <-l.ctx.Done():
			try = dialTries
		case <-time.After(dialPause << try):
			conn, err = l.connect()
		}
	}
	if err != nil {
		l.peer.lost(l, false)
		return
	}

	l.peer.t.spawn(func() { l.out.drain(l.ctx, conn) })
	lane := l.lane
	if lane == Data {
		lane = Control // nothing comes back on it, so a small buffer will do
	}
	r := newReader(conn, lane, &l.peer.heard)
	for {
		p, err := r.next()
		if err != nil {
			l.peer.lost(l, true)
			return
		}
		if reply := l.finish(p.number); reply != nil {
			reply <- p
		}
	}
}

func (l *link) busy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.waiting) > 0
}

func (l *link) begin() (uint64, chan packet) {
	reply := make(chan packet, 1)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.number++
	l.waiting[l.number] = reply
	return l.number, reply
}

func (l *link) finish(number uint64) chan packet {
	l.mu.Lock()
	defer l.mu.Unlock()
	reply := l.waiting[number]
	delete(l.waiting, number)
	return reply
}

// Call asks a peer and waits for its answer. It fails with ErrUnreachable as
// soon as the connection breaks or the peer is found to be down.
func (t *Transport) Call(ctx context.Context, node, method string, body []byte) ([]byte, error) {
	if len(method) > math.MaxUint8 {
		return nil, fmt.Errorf("method name %q is too long", method)
	}
	l := t.peer(node).use(calls)
	if l == nil {
		return nil, ErrUnreachable
	}
	number, reply := l.begin()
	if err := l.out.put(kindCall, number, method, body); err != nil {
		l.finish(number)
		return nil, err
	}
	select {
	case p := <-reply:
		return p.result()
	case <-l.ctx.Done():
		if len(reply) > 0 {
			return (<-reply).result()
		}
		return nil, ErrUnreachable
	case <-ctx.Done():
		l.finish(number)
		_ = l.out.put(kindCancel, number, "", nil) // at worst the handler runs to its end
		return nil, ctx.Err()
	}
}

func (p packet) result() ([]byte, error) {
	if p.kind == kindError {
		return nil, RemoteError(p.body)
	}
	return p.body, nil
}
