package ha

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/gridnode/gridnode/ha/transport"
)

type handler = func(ctx context.Context, body []byte) ([]byte, error)

// The node's own methods.
const (
	methodMeet    = "ha.meet"
	methodRoster  = "ha.roster"
	methodSurvey  = "ha.survey"
	methodFreeze  = "ha.freeze"
	methodStop    = "ha.stop"
	methodRebuild = "ha.rebuild"
)

func (n *Node) handleOwnCalls() {
	n.handlers = map[string]handler{
		methodMeet:    inJSON(n.serveMeet),
		methodRoster:  inJSON(n.serveRoster),
		methodSurvey:  inJSON(n.serveSurvey),
		methodFreeze:  inJSON(n.serveFreeze),
		methodStop:    inJSON(n.serveStop),
		methodRebuild: inJSON(n.serveRebuild),
	}
}

// Handle registers a method, before Start. Each call runs in a goroutine of
// its own, whose ctx ends when the caller gives up. Only the text of an error
// reaches the caller.
func (n *Node) Handle(method string, h func(ctx context.Context, body []byte) ([]byte, error)) {
	n.handlers[method] = h
}

// Call runs a method on a node, which may be this one. It fails with
// ErrUnreachable as soon as the connection breaks or is refused, and once the
// peer has been silent for a second and a half.
func (n *Node) Call(ctx context.Context, to NodeID, method string, body []byte) ([]byte, error) {
	if to == n.self.ID {
		return host{n}.Serve(ctx, method, body)
	}
	return n.transport.Call(ctx, string(to), method, body)
}

// Ended reports whether that boot of that node has provably ended: a later one
// was seen, or its address refused a connection. It never blocks, and has the
// node checked in the background.
func (n *Node) Ended(node NodeID, boot uint64) bool {
	if node == n.self.ID {
		return boot < n.self.Boot
	}
	member, known := n.roster.find(node)
	if !known {
		return false
	}
	health, of := n.transport.Health(string(node))
	if member.Boot > boot || health == transport.Ended && of >= boot {
		return true
	}
	n.transport.Watch(string(node))
	return false
}

type none struct{}

func inJSON[Request, Reply any](serve func(context.Context, Request) (Reply, error)) handler {
	return func(ctx context.Context, body []byte) ([]byte, error) {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, err
		}
		reply, err := serve(ctx, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	}
}

func call[Reply any](ctx context.Context, n *Node, to NodeID, method string, request any) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err == nil {
		body, err = n.Call(ctx, to, method, body)
	}
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	return reply, err
}

// callEach asks the members at once. An error names its node.
func callEach[Reply any](ctx context.Context, n *Node, members []seen, method string, request any) ([]Reply, []error) {
	replies, errs := make([]Reply, len(members)), make([]error, len(members))
	var calls sync.WaitGroup
	for i, m := range members {
		calls.Go(func() {
			if replies[i], errs[i] = call[Reply](ctx, n, NodeID(m.ID), method, request); errs[i] != nil {
				errs[i] = fmt.Errorf("node %s: %w", m.Name, errs[i])
			}
		})
	}
	calls.Wait()
	return replies, errs
}

// host is the node as its transport sees it.
type host struct{ *Node }

func (h host) Hello() transport.Hello {
	about, _ := json.Marshal(h.introduce()) // plain data with a checked weight
	return transport.Hello{Node: string(h.self.ID), Name: h.self.Name, Boot: h.self.Boot, About: about}
}

func (h host) Admit(hello transport.Hello) error {
	var peer introduction
	if err := json.Unmarshal(hello.About, &peer); err != nil {
		return err
	}
	if err := h.roster.learn(peer.Member); err != nil {
		return err
	}
	return h.checkLineage(peer)
}

func (h host) Locate(node string) (string, uint64, bool) {
	member, ok := h.roster.find(NodeID(node))
	return member.Peer, member.Boot, ok
}

func (h host) HealthChanged(node string) {
	h.loop.inbox.post(func() { h.loop.healthChanged(NodeID(node)) })
	h.roster.wake.send()
}

func (h host) Frame(from string, frame []byte) error {
	return h.loop.inbox.receive(NodeID(from), frame)
}

func (h host) Serve(ctx context.Context, method string, body []byte) ([]byte, error) {
	serve := h.handlers[method]
	if serve == nil {
		return nil, fmt.Errorf("node %s has no method %q", h.self.Name, method)
	}
	return serve(ctx, body)
}

func (h host) Receive(_ context.Context, header []byte, body io.Reader) error {
	return h.receiveSnapshot(header, body)
}
