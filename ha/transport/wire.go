package transport

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// A packet is a kind (1 byte), the length of a method name (1), the length of
// a body (4), a call's number (8), the name and the body.
const headerSize = 14

type kind uint8

const (
	kindHello kind = iota + 1
	kindFrame
	kindPing
	kindPong
	kindCall
	kindCancel
	kindReply
	kindError
	kindChunk
	kindProceed
)

const (
	// maxQueued bounds what waits for one slow connection.
	maxQueued = 256 << 20
	// maxKeptBuffer stops one large body from pinning its memory for good.
	maxKeptBuffer = 1 << 20
	readBuffer    = 32 << 10
)

var errBacklog = errors.New("too much is queued for the node")

type packet struct {
	kind   kind
	number uint64
	method string
	body   []byte
}

func appendPacket(to []byte, k kind, number uint64, method string, body []byte) []byte {
	to = append(to, byte(k), byte(len(method)))
	to = binary.LittleEndian.AppendUint32(to, uint32(len(body)))
	to = binary.LittleEndian.AppendUint64(to, number)
	return append(append(to, method...), body...)
}

func writePacket(conn net.Conn, k kind, body []byte) error {
	_, err := conn.Write(appendPacket(nil, k, 0, "", body))
	return err
}

// reader reads packets, and notes that the peer was heard even in the middle of a long one.
type reader struct {
	conn     net.Conn
	heard    *atomic.Bool
	buffered *bufio.Reader
	limit    int
	header   [headerSize]byte
	scratch  []byte
}

func newReader(conn net.Conn, lane Lane, heard *atomic.Bool) *reader {
	r := &reader{conn: conn, heard: heard, limit: MaxBody}
	size := readBuffer
	if lane == Control {
		size /= 8
	}
	r.buffered = bufio.NewReaderSize(r, size)
	return r
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.conn.Read(p)
	if n > 0 {
		r.heard.Store(true)
	}
	return n, err
}

// next returns a packet. The body of a frame or a chunk is valid until the next call.
func (r *reader) next() (packet, error) {
	if _, err := io.ReadFull(r.buffered, r.header[:]); err != nil {
		return packet{}, err
	}
	p := packet{kind: kind(r.header[0]), number: binary.LittleEndian.Uint64(r.header[6:])}
	name, size := int(r.header[1]), int(binary.LittleEndian.Uint32(r.header[2:]))
	if size > r.limit {
		return packet{}, fmt.Errorf("a packet of %d bytes is over the limit of %d", size, r.limit)
	}
	size += name
	var data []byte
	if (p.kind == kindFrame || p.kind == kindChunk) && size <= maxKeptBuffer {
		if cap(r.scratch) < size {
			r.scratch = make([]byte, size+size/4)
		}
		data = r.scratch[:size]
	} else {
		data = make([]byte, size)
	}
	_, err := io.ReadFull(r.buffered, data)
	p.method, p.body = string(data[:name]), data[name:]
	return p, err
}

// queue gathers packets while a write is under way, so that they share the next one.
type queue struct {
	wake chan struct{}

	mu      sync.Mutex
	pending []byte
}

func newQueue() *queue { return &queue{wake: make(chan struct{}, 1)} }

func (q *queue) put(k kind, number uint64, method string, body []byte) error {
	if len(body) > MaxBody {
		return ErrTooLarge
	}
	q.mu.Lock()
	if len(q.pending) > maxQueued && len(body) > readBuffer || len(q.pending) > 2*maxQueued {
		q.mu.Unlock()
		return errBacklog
	}
	q.pending = appendPacket(q.pending, k, number, method, body)
	q.mu.Unlock()
	select {
	case q.wake <- struct{}{}:
	default:
	}
	return nil
}

// drain writes until ctx ends or the connection breaks, and then closes it.
func (q *queue) drain(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	var buffer []byte
	for {
		select {
		case <-ctx.Done():
			return
		case <-q.wake:
		}
		q.mu.Lock()
		buffer, q.pending = q.pending, buffer[:0]
		q.mu.Unlock()
		if len(buffer) == 0 {
			continue
		}
		if _, err := conn.Write(buffer); err != nil {
			return
		}
		if cap(buffer) > maxKeptBuffer {
			buffer = nil
		}
	}
}
