package backup

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

// Format is the version that this program writes, and the newest that it reads. It
// covers the frames, and also how grid, feeds and query encode what they store.
const Format = 1

// A backup is the magic, the version, and frames. A frame is a kind, a length, a
// payload, and a checksum of the three.
const (
	magic = "GRIDNODE-BACKUP\n"

	frameHeader = 'H' // JSON
	framePiece  = 'K' // a partition, and its entries in Zstandard
	frameEnd    = 'E' // the SHA-256 of all before this frame
	frameBroken = 'X' // why there is no more

	// maxFrameBytes bounds a payload, packed or not. It holds the largest value of a grid.
	maxFrameBytes = grid.MaxChangeBytes + 4<<20
)

type header struct {
	api.Backup
	Heads [][]byte `json:"heads"`
}

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	// Both constructors fail only for options that are not valid.
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxFrameBytes))
		return d
	})
)

func encode(to io.Writer, h header, next func() (grid.Piece, error)) error {
	digest := sha256.New()
	to = io.MultiWriter(to, digest)
	var frame, payload []byte
	write := func(kind byte, payload []byte) error {
		frame = append(binary.BigEndian.AppendUint32(append(frame[:0], kind), uint32(len(payload))), payload...)
		frame = binary.BigEndian.AppendUint32(frame, crc32.Checksum(frame, castagnoli))
		_, err := to.Write(frame)
		return err
	}
	payload, err := json.Marshal(h)
	if err != nil {
		return err
	}
	if _, err := to.Write(binary.BigEndian.AppendUint32([]byte(magic), Format)); err != nil {
		return err
	}
	for err = write(frameHeader, payload); err == nil; err = write(framePiece, payload) {
		piece, err := next()
		if errors.Is(err, io.EOF) {
			return write(frameEnd, digest.Sum(nil))
		}
		if err != nil {
			return errors.Join(err, write(frameBroken, []byte(err.Error())))
		}
		payload = compressor().EncodeAll(piece.Entries, binary.BigEndian.AppendUint16(payload[:0], uint16(piece.Partition)))
	}
	return err
}
