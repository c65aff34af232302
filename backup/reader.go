package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"strings"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

// Reader reads a backup, and checks each frame before it passes it on.
type Reader struct {
	from   io.Reader
	header header
	digest hash.Hash
	// frame is the last one read, which began at the byte frameAt.
	frame   bytes.Buffer
	frameAt int64
}

// NewReader reads as far as the header.
func NewReader(from io.Reader) (*Reader, error) {
	r := &Reader{from: bufio.NewReaderSize(from, 64<<10), digest: sha256.New()}
	err := r.take(len(magic) + 4)
	start := r.frame.String()
	switch _, short := errors.AsType[*Unusable](err); {
	case short && start == "":
		return nil, unusable("it is empty, and so not a gridnode backup")
	case !strings.HasPrefix(magic, start[:min(len(start), len(magic))]):
		return nil, unusable("it is not a gridnode backup")
	case err != nil:
		return nil, err
	}
	if version := binary.BigEndian.Uint32([]byte(start[len(magic):])); version == 0 {
		return nil, r.damaged("it names no format")
	} else if version > Format {
		return nil, unusable("the backup is of format %d, which is newer than the %d that this gridnode reads: use a newer gridnode", version, Format)
	}
	kind, payload, err := r.nextFrame()
	if err != nil {
		return nil, err
	}
	if kind != frameHeader || json.Unmarshal(payload, &r.header) != nil || len(r.header.Heads) != r.header.Partitions {
		return nil, r.damaged("it has no header")
	}
	return r, nil
}

// About describes the backup. Its keys, bytes and checksum are known after the last piece.
func (r *Reader) About() api.Backup { return r.header.Backup }

// Next returns the next piece, or io.EOF if the backup has ended and is whole.
func (r *Reader) Next() (grid.Piece, error) {
	kind, payload, err := r.nextFrame()
	switch {
	case err != nil:
		return grid.Piece{}, err
	case kind == frameEnd:
		return grid.Piece{}, r.end(payload)
	case kind == frameBroken:
		return grid.Piece{}, fmt.Errorf("%w: %w", ErrBrokenOff, unusable("%s", payload))
	case kind != framePiece || len(payload) < 2:
		return grid.Piece{}, r.damaged("a frame is of no known kind")
	}
	piece, keys := grid.Piece{Partition: int(binary.BigEndian.Uint16(payload))}, 0
	if piece.Entries, err = decompressor().DecodeAll(payload[2:], nil); err == nil {
		keys, err = piece.Keys()
	}
	if err != nil || piece.Partition >= r.header.Partitions {
		return grid.Piece{}, r.damaged("a frame's keys cannot be read")
	}
	r.header.Keys += int64(keys)
	return piece, nil
}

func (r *Reader) end(checksum []byte) error {
	if !bytes.Equal(checksum, r.digest.Sum(nil)) {
		return r.damaged("frames before it are missing or changed")
	}
	r.endFrame()
	if err := r.take(1); err == nil {
		return r.damaged("something follows its end")
	} else if _, ended := errors.AsType[*Unusable](err); !ended {
		return err
	}
	r.header.Bytes, r.header.SHA256 = r.frameAt, hex.EncodeToString(r.digest.Sum(nil))
	return io.EOF
}

// nextFrame returns a payload that is valid until the next call.
func (r *Reader) nextFrame() (kind byte, payload []byte, err error) {
	const front, back = 1 + 4, crc32.Size
	r.endFrame()
	if err := r.take(front); err != nil {
		return 0, nil, err
	}
	length := binary.BigEndian.Uint32(r.frame.Bytes()[1:])
	if length > maxFrameBytes {
		return 0, nil, r.damaged("a frame is longer than any can be")
	}
	if err := r.take(int(length) + back); err != nil {
		return 0, nil, err
	}
	frame, checksum := r.frame.Bytes()[:front+length], r.frame.Bytes()[front+length:]
	if crc32.Checksum(frame, castagnoli) != binary.BigEndian.Uint32(checksum) {
		return 0, nil, r.damaged("a frame does not match its checksum")
	}
	return frame[0], frame[front:], nil
}

func (r *Reader) endFrame() {
	r.digest.Write(r.frame.Bytes())
	r.frameAt += int64(r.frame.Len())
	r.frame.Reset()
}

// take adds the next bytes to the frame.
func (r *Reader) take(n int) error {
	_, err := io.CopyN(&r.frame, r.from, int64(n))
	if err == io.EOF { //nolint:errorlint // an error that only wraps it is the source's own
		return unusable("the backup is truncated: it ends after %d bytes, without its last frame", r.frameAt+int64(r.frame.Len()))
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF // Callers take io.EOF for a backup that is whole.
	}
	return err
}

func (r *Reader) damaged(how string) error {
	return unusable("the backup is damaged at byte %d: %s", r.frameAt, how)
}
