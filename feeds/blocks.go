package feeds

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/klauspost/compress/s2"
)

// A stored block is a format byte, two counts of four bytes, and the compressed
// data. A pack of violations is a block whose data is a JSON array.
const (
	blockFormat = 1
	blockHeader = 9
)

var errDamagedBlock = errors.New("a stored block is damaged, or was written by a newer version")

var packBuffers = sync.Pool{New: func() any { return new([]byte) }}

// storedBlock is a block in the form that the grid keeps.
type storedBlock []byte

// packBlock compresses data into a new block whose counts are zero.
func packBlock(data []byte) []byte {
	scratch := packBuffers.Get().(*[]byte)
	defer packBuffers.Put(scratch)
	*scratch = slices.Grow((*scratch)[:0], s2.MaxEncodedLen(len(data)))
	header := [blockHeader]byte{blockFormat}
	return slices.Concat(header[:], s2.Encode((*scratch)[:cap(*scratch)], data))
}

// setCounts notes how many records b holds, and how many of the feed's accepted
// records they stand for: a target's own steps can make the two differ.
func (b storedBlock) setCounts(records, accepted int) {
	binary.LittleEndian.PutUint32(b[1:], uint32(records))
	binary.LittleEndian.PutUint32(b[5:], uint32(accepted))
}

func (b storedBlock) records() int  { return int(binary.LittleEndian.Uint32(b[1:])) }
func (b storedBlock) accepted() int { return int(binary.LittleEndian.Uint32(b[5:])) }

// size is the length of b's data. The other methods are safe once it has succeeded.
func (b storedBlock) size() (int, error) {
	if len(b) < blockHeader || b[0] != blockFormat {
		return 0, errDamagedBlock
	}
	size, err := s2.DecodedLen(b[blockHeader:])
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errDamagedBlock, err)
	}
	return size, nil
}

// unpack returns b's data, in dst if that has the capacity.
func (b storedBlock) unpack(dst []byte) ([]byte, error) {
	if _, err := b.size(); err != nil {
		return nil, err
	}
	data, err := s2.Decode(dst, b[blockHeader:])
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamagedBlock, err)
	}
	return data, nil
}

// seqOf is the number that begins the name of a block or a pack.
func seqOf(name string) uint64 {
	seq, _ := strconv.ParseUint(name[:len(seqText(0))], 16, 64)
	return seq
}
