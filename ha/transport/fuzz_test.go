package transport

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/test/fuzzing"
)

// recording is a connection whose other end has sent all that it will.
type recording struct {
	net.Conn
	sent *bytes.Reader
}

func (r recording) Read(into []byte) (int, error) { return r.sent.Read(into) }

func FuzzPackets(f *testing.F) {
	f.Add(appendPacket(appendPacket(nil, kindCall, 7, "grid", []byte("body")), kindFrame, 0, "", []byte("frame")))
	f.Fuzz(func(t *testing.T, sent []byte) {
		r := newReader(recording{sent: bytes.NewReader(sent)}, Control, new(atomic.Bool))
		r.limit = 1 << 20 // A member that has been greeted is believed about a size, up to the limit.
		var again []byte
		fuzzing.Frugal(t, len(sent), func() {
			for p, err := r.next(); err == nil; p, err = r.next() {
				again = appendPacket(again, p.kind, p.number, p.method, p.body)
			}
		})
		if !bytes.HasPrefix(sent, again) {
			t.Fatalf("%x was read as %x", sent, again)
		}
	})
}

func FuzzGreeting(f *testing.F) {
	f.Add(appendPacket(nil, kindHello, 0, "", []byte(`{"node":"a","boot":1,"about":{},"protocol":1,"to":"b","lane":1}`)))
	f.Add([]byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		fuzzing.Frugal(t, len(sent), func() {
			if _, err := readGreeting(recording{sent: bytes.NewReader(sent)}); err == nil && kind(sent[0]) != kindHello {
				t.Fatalf("%q was taken for a greeting", sent)
			}
		})
	})
}
