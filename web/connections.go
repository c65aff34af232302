package web

import (
	"container/list"
	"net"
	"net/http"
	"sync"
	"syscall"
)

// maxConnections is above the requests that intake lets in at once, so that one is always idle.
const maxConnections = 20_000

// Connections bounds a server's connections. At the bound a new one takes the place
// of the one that has waited longest for a request, so idle and slow callers cannot
// keep a health check out, as they would if the listener stopped accepting.
type Connections struct {
	limit int

	mu sync.Mutex
	// open holds each connection's place in idle, or nil while it is served.
	open map[net.Conn]*list.Element
	idle list.List
}

// NewConnections leaves half of the files that the process may open to its data and its peers.
func NewConnections() *Connections {
	c := &Connections{limit: maxConnections, open: map[net.Conn]*list.Element{}}
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil {
		c.limit = int(min(files.Cur/2, maxConnections))
	}
	return c
}

// Track is the server's ConnState.
func (c *Connections) Track(conn net.Conn, state http.ConnState) {
	surplus := c.note(conn, state)
	// Closing a TLS connection writes to it, which may block.
	if secured, ok := surplus.(interface{ NetConn() net.Conn }); ok {
		surplus = secured.NetConn()
	}
	if surplus != nil {
		_ = surplus.Close()
	}
}

func (c *Connections) note(conn net.Conn, state http.ConnState) (surplus net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place, known := c.open[conn]
	if place != nil {
		c.idle.Remove(place)
	}
	switch {
	case state == http.StateNew, known && state == http.StateIdle:
		c.open[conn] = c.idle.PushBack(conn)
	case known && state == http.StateActive:
		c.open[conn] = nil
	default:
		delete(c.open, conn)
	}
	if len(c.open) > c.limit {
		surplus = c.idle.Remove(c.idle.Front()).(net.Conn)
		delete(c.open, surplus)
	}
	return surplus
}
