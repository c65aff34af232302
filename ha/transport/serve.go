package transport

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// acceptPause keeps a passing fault, such as too many open files, from spinning.
const acceptPause = 50 * time.Millisecond

func (t *Transport) accept() {
	for {
		conn, err := t.network.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			t.logger.Warn("cannot accept a peer connection", "error", err)
			time.Sleep(acceptPause)
		case !t.spawn(func() { t.serve(conn) }):
			conn.Close()
		}
	}
}

// session is the accepting end of a link.
type session struct {
	t   *Transport
	ctx context.Context
	out *queue

	mu      sync.Mutex
	running map[uint64]context.CancelFunc
}

func (t *Transport) serve(conn net.Conn) {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	g, err := t.answer(conn)
	if err != nil {
		t.logger.Debug("refused a peer connection", "from", conn.RemoteAddr(), "error", err)
		return
	}
	r := newReader(conn, g.Lane, &t.peer(g.Node).heard)
	if g.Lane == stream {
		t.receive(ctx, r)
		return
	}
	s := &session{t: t, ctx: ctx, out: newQueue(), running: map[uint64]context.CancelFunc{}}
	if g.Lane != Data {
		t.spawn(func() { s.out.drain(ctx, conn) })
	}
	for {
		p, err := r.next()
		if err != nil {
			return
		}
		switch p.kind {
		case kindFrame:
			err = t.host.Frame(g.Node, p.body)
		case kindPing:
			err = s.out.put(kindPong, 0, "", nil)
		case kindCall:
			s.call(p)
		case kindCancel:
			s.end(p.number)
		}
		if err != nil {
			t.logger.Warn("closed a peer connection", "peer", g.Node, "error", err)
			return
		}
	}
}

func (s *session) call(p packet) {
	ctx, cancel := context.WithCancel(s.ctx)
	s.mu.Lock()
	s.running[p.number] = cancel
	s.mu.Unlock()
	s.t.spawn(func() {
		defer s.end(p.number)
		reply, err := s.t.host.Serve(ctx, p.method, p.body)
		if s.ctx.Err() != nil {
			return // the caller learns more from the broken connection
		}
		if err == nil {
			err = s.out.put(kindReply, p.number, "", reply)
		}
		if err != nil {
			_ = s.out.put(kindError, p.number, "", []byte(err.Error())) // fails only if the peer reads nothing
		}
	})
}

func (s *session) end(number uint64) {
	s.mu.Lock()
	cancel := s.running[number]
	delete(s.running, number)
	s.mu.Unlock()
	if cancel != nil {
		cancel()
	}
}
