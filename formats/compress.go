package formats

import (
	"bufio"
	"errors"
	"io"
	"math"
	"runtime"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// MaxExpansion bounds how many times its own size compressed data may unpack to, beyond
	// expansionGrace. Real tables reach 5 to 50, and a run of one byte 1,000 or more.
	MaxExpansion   = 500
	expansionGrace = 256 << 20
	// maxWindow bounds the memory that a zstd file may ask for. It is what `zstd --long` uses.
	maxWindow = 128 << 20
	// maxPackers bounds the cores that compress one file, each of which holds megabytes of it.
	maxPackers = 4
)

var errExpansion = errorf(0, "the file unpacks to more than the limit of %d times its size; if it is sound, unpack it first", MaxExpansion)

type compression struct {
	name       string
	extensions []string
	reader     func(io.Reader) (io.Reader, error) // reads joined members as one
	writer     func(io.Writer) (io.WriteCloser, error)
}

var compressions = []*compression{
	{
		"gzip", []string{".gz", ".gzip"},
		func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
		func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	},
	{
		"zstd", []string{".zst", ".zstd"},
		// With one goroutine, which is the caller's, a decoder needs no closing.
		func(r io.Reader) (io.Reader, error) {
			return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		},
		func(w io.Writer) (io.WriteCloser, error) {
			// Rows repeat their neighbours, so a longer window would cost memory and save next to nothing.
			return zstd.NewWriter(w, zstd.WithZeroFrames(true), zstd.WithWindowSize(1<<20), zstd.WithEncoderLevel(zstd.SpeedFastest),
				zstd.WithConcurrentBlocks(true), zstd.WithEncoderConcurrency(min(runtime.GOMAXPROCS(0), maxPackers)))
		},
	},
}

func (c *compression) unpack(in *watched) *unpacked {
	return &unpacked{kind: c.name, packed: in, open: func() (io.Reader, error) {
		if in.Size() == 0 {
			return nil, io.ErrUnexpectedEOF
		}
		return c.reader(bufio.NewReaderSize(io.NewSectionReader(in, 0, in.Size()), 64<<10))
	}}
}

// watched is an input that notes how it was read, so that what a library reports can be put down
// either to the file's content or to the place that keeps it.
type watched struct {
	Input
	failed   error
	reached  int64 // where the last read ended
	furthest int64
}

func (w *watched) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, errors.New("it refers to a place before its start")
	}
	n, err := w.Input.ReadAt(p, offset)
	if w.reached = offset + int64(n); err != nil && !errors.Is(err, io.EOF) {
		w.failed = err
	}
	w.furthest = max(w.furthest, w.reached)
	return n, err
}

// explain words a library's error about a file of some kind.
func (w *watched) explain(kind string, err error) error {
	if _, ours := errors.AsType[*Error](err); ours || w.failed != nil {
		return firstOf(w.failed, err)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errorf(0, "the file is truncated: its %s data ends early", kind)
	}
	return errorf(0, "the file is damaged, or is not %s: %v", kind, err)
}

// unpacked is compressed data as an Input of unknown size. Reading backwards starts it again.
type unpacked struct {
	kind   string
	packed *watched
	open   func() (io.Reader, error)
	stream io.Reader
	offset int64
}

func (*unpacked) Size() int64 { return math.MaxInt64 }

func (u *unpacked) ReadAt(p []byte, offset int64) (n int, err error) {
	if u.stream == nil || offset < u.offset {
		stream, err := u.open()
		if err != nil {
			return 0, u.packed.explain(u.kind, err)
		}
		u.stream, u.offset = stream, 0
	}
	if offset > u.offset {
		_, err = io.CopyN(io.Discard, u, offset-u.offset)
	}
	for n < len(p) && err == nil {
		var read int
		read, err = u.Read(p[n:])
		n += read
	}
	return n, err
}

func (u *unpacked) Read(p []byte) (int, error) {
	n, err := u.stream.Read(p)
	if u.offset += int64(n); u.offset > expansionGrace+MaxExpansion*u.packed.furthest {
		return 0, errExpansion
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = u.packed.explain(u.kind, err)
	}
	return n, err
}

// unpackingReader reads the records of a compressed file.
type unpackingReader struct {
	Reader
	packed *watched
}

func (r unpackingReader) Progress() int64 { return r.packed.reached }
