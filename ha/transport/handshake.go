package transport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	handshakeTimeout = 5 * time.Second
	maxGreeting      = 16 << 10
)

// errGone proves that the process that listened at an address has ended.
var errGone = errors.New("its process has ended")

// Hello is how a node introduces itself.
type Hello struct {
	Node string `json:"node"`
	Name string `json:"name"`
	Boot uint64 `json:"boot"`
	// About is the host's own description of the node.
	About json.RawMessage `json:"about"`
}

// greeting is the first packet in each direction.
type greeting struct {
	Hello
	Protocol int    `json:"protocol"`
	To       string `json:"to,omitempty"`
	Lane     Lane   `json:"lane"`
	Refusal  string `json:"refusal,omitempty"`
}

func (g greeting) write(conn net.Conn) error {
	body, err := json.Marshal(g)
	if err != nil {
		return err
	}
	return writePacket(conn, kindHello, body)
}

func readGreeting(conn net.Conn) (greeting, error) {
	// Neither side sends more until it has been answered, so this reader buffers nothing else.
	r := newReader(conn, Control, new(atomic.Bool))
	r.limit = maxGreeting
	var g greeting
	p, err := r.next()
	if err != nil {
		return g, err
	}
	if p.kind != kindHello {
		return g, errors.New("the other end is not a gridnode peer port")
	}
	return g, json.Unmarshal(p.body, &g)
}

func (t *Transport) admit(g greeting) error {
	if err := CheckProtocol(t.host.Hello().Name, g.Name, g.Protocol); err != nil {
		return err
	}
	return t.host.Admit(g.Hello)
}

// connect dials a lane and records what that shows of the peer. The connection
// is closed when the link ends.
func (l *link) connect() (net.Conn, error) {
	p := l.peer
	address, boot, ok := p.t.host.Locate(p.node)
	if !ok {
		return nil, errors.New("its address is not known")
	}
	l.setBoot(boot)
	p.observe(boot, Unknown)

	ctx, cancel := context.WithTimeout(l.ctx, handshakeTimeout)
	defer cancel()
	conn, err := p.t.network.Dial(ctx, address)
	if err == nil {
		context.AfterFunc(l.ctx, func() { conn.Close() })
		if err = l.greet(conn); err != nil {
			conn.Close()
		}
	}
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, errGone) {
		p.observe(boot, Ended)
		return nil, errGone
	}
	return conn, err
}

func (l *link) setBoot(boot uint64) {
	l.peer.mu.Lock()
	defer l.peer.mu.Unlock()
	l.boot = boot
}

func (l *link) greet(conn net.Conn) error {
	p := l.peer
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	if err := (greeting{Hello: p.t.host.Hello(), Protocol: Protocol, To: p.node, Lane: l.lane}).write(conn); err != nil {
		return err
	}
	answer, err := readGreeting(conn)
	if err != nil {
		return err
	}
	if answer.Node != p.node {
		return errGone
	}
	l.setBoot(answer.Boot)
	if err = RemoteError(answer.Refusal); answer.Refusal == "" {
		err = p.t.admit(answer)
	}
	if err != nil {
		p.refused(err)
		return err
	}
	p.heard.Store(true)
	p.observe(answer.Boot, Up)
	return conn.SetDeadline(time.Time{})
}

// Occupant returns the id of the node that answers at an address, or "" if none
// does. It does not introduce this node.
func (t *Transport) Occupant(ctx context.Context, address string) string {
	conn, err := t.network.Dial(ctx, address)
	if err != nil {
		return ""
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if (greeting{Protocol: Protocol}).write(conn) != nil {
		return ""
	}
	answer, _ := readGreeting(conn) // without an answer, it names no node
	return answer.Node
}

// answer is the accepting side of greet.
func (t *Transport) answer(conn net.Conn) (greeting, error) {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return greeting{}, err
	}
	g, err := readGreeting(conn)
	if err != nil {
		return g, err
	}
	reply := greeting{Hello: t.host.Hello(), Protocol: Protocol}
	if g.To != reply.Node {
		err = fmt.Errorf("this is not node %s", g.To)
	} else if err = t.admit(g); err == nil {
		t.peer(g.Node).observe(g.Boot, Up)
	}
	if err != nil {
		reply.Refusal = err.Error()
	}
	return g, errors.Join(err, reply.write(conn), conn.SetDeadline(time.Time{}))
}
