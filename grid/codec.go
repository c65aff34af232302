package grid

import (
	"encoding/binary"
	"errors"
	"time"
)

// writer appends the fields of a stored value or a message.
type writer []byte

func (w *writer) byte(v byte)    { *w = append(*w, v) }
func (w *writer) uint(v uint64)  { *w = binary.AppendUvarint(*w, v) }
func (w *writer) int(v int64)    { *w = binary.AppendVarint(*w, v) }
func (w *writer) count(n int)    { w.uint(uint64(n)) }
func (w *writer) fixed(v uint64) { *w = binary.BigEndian.AppendUint64(*w, v) }

func (w *writer) bool(v bool) {
	if v {
		w.byte(1)
	} else {
		w.byte(0)
	}
}

func (w *writer) bytes(v []byte) {
	w.count(len(v))
	*w = append(*w, v...)
}

func (w *writer) string(v string) {
	w.count(len(v))
	*w = append(*w, v...)
}

// reader takes the fields that a writer appended, and faults if they run out.
type reader []byte

var errMalformed = errors.New("malformed record")

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(*r)) {
		panic(fault{errMalformed})
	}
	taken := (*r)[:n:n]
	*r = (*r)[n:]
	return taken
}

func (r *reader) uint() uint64 {
	v, n := binary.Uvarint(*r)
	if n <= 0 {
		panic(fault{errMalformed})
	}
	*r = (*r)[n:]
	return v
}

func (r *reader) int() int64 {
	zigzag := r.uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// count reads a number of items that follow, each of a byte at least.
func (r *reader) count() int {
	n := r.uint()
	if n > uint64(len(*r)) {
		panic(fault{errMalformed})
	}
	return int(n)
}

func (r *reader) byte() byte     { return r.take(1)[0] }
func (r *reader) bool() bool     { return r.byte() != 0 }
func (r *reader) fixed() uint64  { return binary.BigEndian.Uint64(r.take(8)) }
func (r *reader) string() string { return string(r.bytes()) }

// bytes shares the reader's memory, and is nil if empty.
func (r *reader) bytes() []byte {
	if n := r.uint(); n > 0 {
		return r.take(n)
	}
	return nil
}

// instant is a time in microseconds since 1970. Zero means none.
type instant int64

func instantOf(t time.Time) instant {
	if t.IsZero() {
		return 0
	}
	return instant(max(t.UnixMicro(), 1))
}

func (i instant) time() time.Time {
	if i == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(i)).UTC()
}

// earlier returns the first of two instants, either of which may be none.
func earlier(a, b instant) instant {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}

func (w *writer) instant(i instant) { w.uint(uint64(i)) }
func (r *reader) instant() instant  { return instant(r.uint()) }
