package formats

import (
	"bytes"
	"io"
	"runtime"

	"github.com/klauspost/compress/flate"
	"golang.org/x/sync/errgroup"
)

// pieceBytes is long enough that a piece loses little by not seeing the one before it.
const pieceBytes = 512 << 10

// deflater compresses pieces of one stream side by side. Only its caller writes to the output, so it may be abandoned.
type deflater struct {
	to      io.Writer
	current *piece
	queue   []*piece
}

type piece struct {
	plain   []byte
	packed  bytes.Buffer
	packer  *flate.Writer
	packing errgroup.Group
}

func newDeflater(w io.Writer) (io.WriteCloser, error) {
	return &deflater{to: w, current: new(piece)}, nil
}

func (d *deflater) Write(p []byte) (int, error) {
	if d.current.plain = append(d.current.plain, p...); len(d.current.plain) < pieceBytes {
		return len(p), nil
	}
	return len(p), d.send((*flate.Writer).Flush, min(runtime.GOMAXPROCS(0), maxPackers))
}

func (d *deflater) Close() error { return d.send((*flate.Writer).Close, 0) }

// send starts on the current piece, which end finishes, and writes pieces until so many are left.
func (d *deflater) send(end func(*flate.Writer) error, left int) error {
	last := d.current
	last.packing.Go(func() error { return last.pack(end) })
	for d.queue, d.current = append(d.queue, last), new(piece); len(d.queue) > left; {
		first := d.queue[0]
		if err := first.packing.Wait(); err != nil {
			return err
		}
		if _, err := first.packed.WriteTo(d.to); err != nil {
			return err
		}
		d.queue, d.current, first.plain = d.queue[1:], first, first.plain[:0]
	}
	return nil
}

func (p *piece) pack(end func(*flate.Writer) error) (err error) {
	if p.packer != nil {
		p.packer.Reset(&p.packed)
	} else if p.packer, err = flate.NewWriter(&p.packed, 2); err != nil {
		return err
	}
	_, err = p.packer.Write(p.plain)
	return firstOf(err, end(p.packer))
}
