// Package transport carries frames, calls and streams between nodes, and says
// which peers have gone silent or have provably ended.
//
// Connections are dialled on first use and closed when idle. Each lane has its
// own, so a heartbeat never queues behind entries, calls or a snapshot.
package transport

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"
)

// MaxBody is the largest frame, request or reply: 64 MiB and room for an envelope.
const MaxBody = 72 << 20

var (
	// ErrUnreachable means that no answer came. The peer may still have acted.
	ErrUnreachable = errors.New("the node cannot be reached")
	// ErrTooLarge means that a body is over MaxBody.
	ErrTooLarge = errors.New("the message is larger than 72 MiB")
)

// RemoteError is the text of an error that the peer's handler returned.
type RemoteError string

func (e RemoteError) Error() string { return string(e) }

// Lane names one of the connections to a peer. Order holds within a lane.
type Lane uint8

const (
	// Control is for small frames that must not wait.
	Control Lane = iota
	// Data is for frames of any size.
	Data
	calls
	stream
)

// Health is what is known of a peer from its connections.
type Health uint8

const (
	// Unknown is a peer that has not been needed lately.
	Unknown Health = iota
	// Up is a peer that answers.
	Up
	// Silent is a peer that does not; it may be paused or cut off.
	Silent
	// Ended is a peer whose address refuses connections or serves another node.
	Ended
)

// Down reports whether sending to the peer is pointless.
func (h Health) Down() bool { return h >= Silent }

// Network is where a node listens and dials: TCP, or memory.
type Network interface {
	net.Listener
	// Dial fails with syscall.ECONNREFUSED if nothing listens there.
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// Host is the node that a Transport works for. No lock is held while it is called.
type Host interface {
	// Hello describes this node.
	Hello() Hello
	// Admit learns of a peer from its handshake, or refuses it.
	Admit(Hello) error
	// Locate returns a node's address, and the boot known to have listened there.
	Locate(node string) (address string, boot uint64, ok bool)
	// HealthChanged must not block.
	HealthChanged(node string)
	// Frame must not block, nor keep the frame.
	Frame(from string, frame []byte) error
	// Serve answers a call, in a goroutine of its own.
	Serve(ctx context.Context, method string, body []byte) ([]byte, error)
	// Receive takes a stream. The sender sends the body only once it is read.
	Receive(ctx context.Context, header []byte, body io.Reader) error
}

// Transport is a node's end of all its peer connections.
type Transport struct {
	network Network
	host    Host
	logger  *slog.Logger
	ctx     context.Context
	cancel  context.CancelFunc
	tasks   sync.WaitGroup

	mu    sync.RWMutex
	peers map[string]*peer
}

// New returns a transport that takes over the network. It accepts nothing before Start.
func New(network Network, host Host, logger *slog.Logger) *Transport {
	t := &Transport{network: network, host: host, logger: logger, peers: map[string]*peer{}}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

// Start begins to accept connections and to watch peers.
func (t *Transport) Start() {
	t.spawn(t.accept)
	t.spawn(t.watch)
}

// HangUp breaks every connection, present and future, and cancels the handlers.
// The address stays bound, so no peer takes the node for ended yet.
func (t *Transport) HangUp() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cancel()
}

// Close hangs up and frees the address.
func (t *Transport) Close() error {
	// The listener goes first, so that a peer's redial is refused.
	err := t.network.Close()
	t.HangUp()
	return err
}

// Wait returns when, after Close, every handler and goroutine has ended.
func (t *Transport) Wait() { t.tasks.Wait() }

// spawn runs a task that Wait waits for, unless the transport is closed.
func (t *Transport) spawn(task func()) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.tasks.Go(task)
	return true
}

func (t *Transport) known(node string) *peer {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.peers[node]
}

func (t *Transport) peer(node string) *peer {
	if p := t.known(node); p != nil {
		return p
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.peers[node] == nil {
		t.peers[node] = &peer{t: t, node: node}
	}
	return t.peers[node]
}

// Send queues a copy of a frame without blocking. The frame may be lost; false says that it was.
func (t *Transport) Send(node string, lane Lane, frame []byte) bool {
	l := t.peer(node).use(lane)
	return l != nil && l.out.put(kindFrame, 0, "", frame) == nil
}

// Watch has the peer's health checked for the next moment, though nothing is sent to it.
func (t *Transport) Watch(node string) { t.peer(node).use(Control) }

// Health returns what is known of the peer, and which boot of it that is about.
func (t *Transport) Health(node string) (Health, uint64) {
	p := t.known(node)
	if p == nil {
		return Unknown, 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.health, p.boot
}

// Restarted discards what is known of the node's boots before this one.
func (t *Transport) Restarted(node string, boot uint64) {
	if p := t.known(node); p != nil {
		p.observe(boot, Unknown)
	}
}

// Forget discards a peer that is no longer a member.
func (t *Transport) Forget(node string) {
	t.mu.Lock()
	p := t.peers[node]
	delete(t.peers, node)
	t.mu.Unlock()
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.hangUp()
	}
}

func (t *Transport) watch() {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var peers []*peer
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-ticker.C:
		}
		peers = peers[:0]
		t.mu.RLock()
		for _, p := range t.peers {
			peers = append(peers, p)
		}
		t.mu.RUnlock()
		for _, p := range peers {
			p.check()
		}
	}
}
