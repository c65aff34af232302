package sim

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"net"
	"os"
	"slices"
	"time"
)

// Of the peer protocol, the network knows where a packet ends and which are Raft's frames.
const (
	packetHeader = 14
	kindFrame    = 2
)

// conn is one end of a connection. Like TCP it keeps the order, and loses only by
// breaking. In a storm, frames are also lost, overtaken and repeated one by one.
type conn struct {
	p     *process
	other *conn
	wake  chan struct{}

	// incoming is sorted by time, and last is that of the latest packet that keeps the order.
	incoming []packet
	last     time.Time
	deadline time.Time
	closed   bool
}

// packet without data ends the stream.
type packet struct {
	at   time.Time
	data []byte
}

func connect(from, to *process) *conn {
	near, far := &conn{p: from, wake: make(chan struct{}, 1)}, &conn{p: to, wake: make(chan struct{}, 1)}
	near.other, far.other = far, near
	from.conns[near], to.conns[far] = true, true
	return near
}

func (c *conn) Write(data []byte) (int, error) {
	w := c.p.w
	c.p.proceeds()
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.closed || c.p.ctx.Err() != nil {
		return 0, net.ErrClosed
	}
	for rest := bytes.Clone(data); len(rest) > 0; {
		size := packetHeader + int(rest[1]) + int(binary.LittleEndian.Uint32(rest[2:]))
		c.send(rest[:size])
		rest = rest[size:]
	}
	return len(data), nil
}

func (c *conn) send(data []byte) {
	w := c.p.w
	if w.storms > 0 {
		late := packet{time.Now().Add(between(w.noise, 0, longestDelay)), data}
		switch fate := w.noise.IntN(100); {
		case fate < 2:
			c.reset()
		case data[0] != kindFrame:
		case fate < 12:
			return
		case fate < 22:
			c.other.receive(late)
			return
		case fate < 32:
			c.other.receive(late)
		}
	}
	c.sendInOrder(data)
}

func (c *conn) sendInOrder(data []byte) {
	if at := time.Now().Add(c.p.w.delay()); at.After(c.other.last) {
		c.other.last = at
	}
	c.other.receive(packet{c.other.last, data})
}

func (c *conn) receive(p packet) {
	i := len(c.incoming)
	for i > 0 && c.incoming[i-1].at.After(p.at) {
		i--
	}
	if c.incoming = slices.Insert(c.incoming, i, p); i == 0 {
		c.rouse()
	}
}

func (c *conn) rouse() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// hangUp tells the other end, after what is under way. The caller holds the lock.
func (c *conn) hangUp() { c.sendInOrder(nil) }

// reset breaks both directions: what has been sent arrives, and nothing after it.
func (c *conn) reset() {
	c.hangUp()
	c.other.hangUp()
}

func (c *conn) Read(into []byte) (int, error) {
	w := c.p.w
	for {
		w.mu.Lock()
		n, wait, err := c.take(into)
		changed := w.changed
		w.mu.Unlock()
		if n > 0 || err != nil {
			return n, err
		}
		var due <-chan time.Time
		if wait < math.MaxInt64 {
			due = time.After(wait)
		}
		select {
		case <-c.wake:
		case <-changed:
		case <-due:
		}
	}
}

// take returns what has arrived, or else how long it is until something may have.
func (c *conn) take(into []byte) (n int, wait time.Duration, err error) {
	wait = math.MaxInt64
	if c.closed || c.p.ctx.Err() != nil {
		return 0, 0, net.ErrClosed
	}
	if !c.deadline.IsZero() {
		if wait = time.Until(c.deadline); wait <= 0 {
			return 0, 0, os.ErrDeadlineExceeded
		}
	}
	if len(c.incoming) == 0 || c.p.paused > 0 || !c.p.w.reaches(c.other.p.host, c.p.host) {
		return 0, wait, nil
	}
	head := &c.incoming[0]
	switch early := time.Until(head.at); {
	case early > 0:
		return 0, min(wait, early), nil
	case head.data == nil:
		return 0, 0, io.EOF
	}
	n = copy(into, head.data)
	if head.data = head.data[n:]; len(head.data) == 0 {
		c.incoming = c.incoming[1:]
	}
	return n, 0, nil
}

func (c *conn) Close() error {
	c.p.w.with(func() {
		if !c.closed && c.p.ctx.Err() == nil {
			c.hangUp()
			delete(c.p.conns, c)
		}
		c.closed = true
		c.rouse()
	})
	return nil
}

func (c *conn) SetDeadline(t time.Time) error {
	c.p.w.with(func() { c.deadline = t })
	return nil
}

func (c *conn) SetReadDeadline(t time.Time) error { return c.SetDeadline(t) }
func (c *conn) SetWriteDeadline(time.Time) error  { return nil } // a write waits for no reader
func (c *conn) LocalAddr() net.Addr               { return address(c.p.host.name) }
func (c *conn) RemoteAddr() net.Addr              { return address(c.other.p.host.name) }
