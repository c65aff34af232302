package transport

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	chunkSize = 64 << 10
	// chunkTimeout frees a receiver whose sender has stalled.
	chunkTimeout = time.Minute
)

// Stream sends a header and a body of any length on a connection of their own,
// and returns what the peer's Receive returned.
func (t *Transport) Stream(ctx context.Context, node string, header []byte, body io.Reader) error {
	p := t.peer(node)
	l := newLink(p, stream)
	defer l.cancel()
	defer context.AfterFunc(ctx, l.cancel)()
	p.mu.Lock()
	if p.streams == nil {
		p.streams = map[*link]struct{}{}
	}
	p.streams[l] = struct{}{}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.streams, l)
	}()

	conn, err := l.connect()
	if err == nil {
		err = writePacket(conn, kindCall, header)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	r := newReader(conn, Control, &p.heard)
	for {
		answer, err := r.next()
		if err != nil {
			return fmt.Errorf("%w: %w", ErrUnreachable, err)
		}
		if answer.kind != kindProceed {
			_, err := answer.result()
			return err
		}
		if err := sendChunks(conn, body); err != nil {
			return err
		}
	}
}

// sendChunks ends with an empty chunk, which tells a whole body from a cut one.
func sendChunks(conn net.Conn, body io.Reader) error {
	w := bufio.NewWriterSize(&chunkWriter{conn: conn}, chunkSize)
	if _, err := w.ReadFrom(body); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return writePacket(conn, kindChunk, nil)
}

type chunkWriter struct {
	conn   net.Conn
	buffer []byte
}

func (w *chunkWriter) Write(p []byte) (int, error) {
	w.buffer = appendPacket(w.buffer[:0], kindChunk, 0, "", p)
	_, err := w.conn.Write(w.buffer)
	return len(p), err
}

func (t *Transport) receive(ctx context.Context, r *reader) {
	body := &chunkReader{r: r}
	header, err := body.next()
	if err != nil {
		return
	}
	err = t.host.Receive(ctx, header.body, body)
	if body.begun {
		// The sender reads the answer only after it has sent everything.
		if _, err := io.Copy(io.Discard, body); err != nil {
			return
		}
	}
	// A sender that misses the answer sees the connection close, and tries again.
	if err != nil {
		_ = writePacket(r.conn, kindError, []byte(err.Error()))
	} else {
		_ = writePacket(r.conn, kindReply, nil)
	}
}

type chunkReader struct {
	r     *reader
	begun bool
	rest  []byte
	err   error
}

func (c *chunkReader) next() (packet, error) {
	if err := c.r.conn.SetReadDeadline(time.Now().Add(chunkTimeout)); err != nil {
		return packet{}, err
	}
	return c.r.next()
}

func (c *chunkReader) Read(p []byte) (int, error) {
	if !c.begun {
		c.begun, c.err = true, writePacket(c.r.conn, kindProceed, nil)
	}
	if len(c.rest) == 0 && c.err == nil {
		switch chunk, err := c.next(); {
		case err != nil:
			c.err = fmt.Errorf("the stream was cut short: %s", err.Error()) // not %w: it must not pass for io.EOF
		case len(chunk.body) == 0:
			c.err = io.EOF
		default:
			c.rest = chunk.body
		}
	}
	if len(c.rest) == 0 {
		return 0, c.err
	}
	n := copy(p, c.rest)
	c.rest = c.rest[n:]
	return n, nil
}
