package files

import (
	"io"
	"time"
)

const (
	// A read that follows on from the last fetches twice as much, up to mostAhead.
	leastAhead, mostAhead = 256 << 10, 8 << 20
	// transferTimeout bounds one request, which carries at most a part of a file.
	transferTimeout = 10 * time.Minute
)

// remoteError is a server's or a network's fault, in words that hold no secret.
type remoteError struct {
	message string
	cause   error // only one that callers branch on
	passing bool
}

func (e *remoteError) Error() string { return e.message }
func (e *remoteError) Unwrap() error { return e.cause }

// readAhead spares a round trip for each of many small reads in a row, and fetches no more than is
// asked for by reads that jump about. It is not for concurrent use.
type readAhead struct {
	fetch func(p []byte, offset int64) error // fills p
	size  int64

	held       []byte
	from, next int64 // where held begins, and where the last read ended
}

func (r *readAhead) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) && offset < r.size {
		end, count := r.from+int64(len(r.held)), 0
		switch wanted := p[n : n+int(min(int64(len(p)-n), r.size-offset))]; {
		case r.from <= offset && offset < end:
			count = copy(wanted, r.held[offset-r.from:])
		case len(p) > endBytes && (offset == end || offset == r.next):
			length := int(min(int64(min(max(2*len(r.held), leastAhead), mostAhead)), r.size-offset))
			if cap(r.held) < length {
				r.held = make([]byte, length)
			}
			r.held, r.from = r.held[:length], offset
			if err := r.fetch(r.held, offset); err != nil {
				r.held = r.held[:0]
				return n, err
			}
		default:
			if err := r.fetch(wanted, offset); err != nil {
				return n, err
			}
			count = len(wanted)
		}
		n, offset = n+count, offset+int64(count)
	}
	if r.next = offset; n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// endBytes is the most that is read to see whether a file has changed. Such a read goes to the server.
const endBytes = 4 << 10
