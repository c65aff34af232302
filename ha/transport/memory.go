package transport

import (
	"context"
	"fmt"
	"net"
	"sync"
	"syscall"
)

// Memory is a network inside one process. It blocks only on channels, so it
// works under testing/synctest. The zero value is ready to use.
type Memory struct {
	mu        sync.Mutex
	listeners map[string]*memoryListener
	healed    map[string]chan struct{} // of the addresses that are cut off
}

// Listen takes an address, which is any name.
func (m *Memory) Listen(address string) (Network, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.listeners[address] != nil {
		return nil, fmt.Errorf("listen on %s: %w", address, syscall.EADDRINUSE)
	}
	if m.listeners == nil {
		m.listeners = map[string]*memoryListener{}
	}
	l := &memoryListener{memory: m, address: address, incoming: make(chan net.Conn), closed: make(chan struct{})}
	m.listeners[address] = l
	return l, nil
}

// Isolate stalls all traffic of an address without breaking a connection, or lets it flow again.
func (m *Memory) Isolate(address string, cut bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.healed == nil {
		m.healed = map[string]chan struct{}{}
	}
	if healed := m.healed[address]; cut && healed == nil {
		m.healed[address] = make(chan struct{})
	} else if !cut && healed != nil {
		close(healed)
		delete(m.healed, address)
	}
}

// pass waits until neither end is cut off, or reports that abort came first.
func (m *Memory) pass(ends [2]string, abort <-chan struct{}) bool {
	for {
		m.mu.Lock()
		healed := m.healed[ends[0]]
		if healed == nil {
			healed = m.healed[ends[1]]
		}
		m.mu.Unlock()
		if healed == nil {
			return true
		}
		select {
		case <-healed:
		case <-abort:
			return false
		}
	}
}

type memoryListener struct {
	memory   *Memory
	address  string
	incoming chan net.Conn
	closed   chan struct{}
}

type memoryAddr string

func (memoryAddr) Network() string  { return "memory" }
func (a memoryAddr) String() string { return string(a) }

func (l *memoryListener) Addr() net.Addr { return memoryAddr(l.address) }

func (l *memoryListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.incoming:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *memoryListener) Close() error {
	l.memory.mu.Lock()
	defer l.memory.mu.Unlock()
	if l.memory.listeners[l.address] == l {
		delete(l.memory.listeners, l.address)
		close(l.closed)
	}
	return nil
}

func (l *memoryListener) Dial(ctx context.Context, address string) (net.Conn, error) {
	m, ends := l.memory, [2]string{l.address, address}
	if !m.pass(ends, ctx.Done()) {
		return nil, ctx.Err()
	}
	m.mu.Lock()
	target := m.listeners[address]
	m.mu.Unlock()
	if target == nil {
		return nil, syscall.ECONNREFUSED
	}
	near, far := net.Pipe()
	closed := make(chan struct{})
	hangUp := sync.OnceFunc(func() { close(closed) })
	select {
	case target.incoming <- &memoryConn{far, m, ends, closed, hangUp}:
		return &memoryConn{near, m, ends, closed, hangUp}, nil
	case <-target.closed:
		return nil, syscall.ECONNREFUSED
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type memoryConn struct {
	net.Conn
	memory *Memory
	ends   [2]string
	closed chan struct{}
	hangUp func()
}

func (c *memoryConn) Write(p []byte) (int, error) {
	if !c.memory.pass(c.ends, c.closed) {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func (c *memoryConn) Close() error {
	c.hangUp()
	return c.Conn.Close()
}
