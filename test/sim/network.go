package sim

import (
	"context"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/gridnode/gridnode/ha/transport"
)

// network is the faults between the hosts.
type network struct {
	// cuts counts the faults that stop what one host sends to another.
	cuts map[[2]*host]int
	// storms counts those that lose, delay, reorder and repeat messages.
	storms int
}

func (n *network) reaches(from, to *host) bool { return n.cuts[[2]*host{from, to}] == 0 }

// listener is a process's peer port.
type listener struct {
	p       *process
	backlog chan *conn
	closed  chan struct{}
}

// Listen is half of ha.Network.
func (p *process) Listen(string) (transport.Network, error) {
	l := &listener{p: p, backlog: make(chan *conn, 128), closed: make(chan struct{})}
	p.w.with(func() { p.listener = l })
	return l, nil
}

type address string

func (address) Network() string  { return "simulated" }
func (a address) String() string { return string(a) }

func (l *listener) Addr() net.Addr { return address(l.p.host.name) }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.backlog:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.p.proceeds()
	l.p.w.with(func() {
		if l.p.listener == l {
			l.p.listener = nil
			close(l.closed)
		}
	})
	return nil
}

// Dial hangs while either direction is cut or the host has no power. A paused process's kernel still accepts.
func (l *listener) Dial(ctx context.Context, name string) (net.Conn, error) {
	p, w := l.p, l.p.w
	if !sleep(ctx, w.latency) {
		return nil, ctx.Err()
	}
	var near *conn
	answered := w.await(ctx, func() bool {
		h := w.hosts[slices.IndexFunc(w.hosts, func(h *host) bool { return h.name == name })]
		if p.ctx.Err() != nil || p.paused > 0 || h.dark || !w.reaches(p.host, h) || !w.reaches(h, p.host) {
			return false
		}
		if h.process == nil || h.process.listener == nil {
			return true
		}
		backlog := h.process.listener.backlog
		if len(backlog) == cap(backlog) {
			return false
		}
		near = connect(p, h.process)
		backlog <- near.other
		return true
	})
	switch {
	case !answered:
		return nil, ctx.Err()
	case near == nil:
		return nil, syscall.ECONNREFUSED
	}
	return near, nil
}

// delay is how long a packet is under way. The caller holds the lock.
func (w *world) delay() time.Duration {
	if w.storms > 0 && w.noise.IntN(10) == 0 {
		return between(w.noise, 0, longestDelay)
	}
	return between(w.noise, w.latency/4, w.latency)
}
