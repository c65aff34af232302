package raftlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
)

// The mark says how far the log has been synced, which tells an end that was
// damaged from one that a crash tore. It is written after each sync and never
// synced itself: an old or torn mark merely proves less.
//
// It is a segment's sequence number (8 bytes), an offset (8) and a CRC-32C (4).
const (
	markName = "synced"
	markSize = 20
)

func (f *folder) setMark(sequence uint64, offset int64) error {
	mark := binary.LittleEndian.AppendUint64(make([]byte, 0, markSize), sequence)
	mark = binary.LittleEndian.AppendUint64(mark, uint64(offset))
	_, err := f.mark.WriteAt(binary.LittleEndian.AppendUint32(mark, crc32.Checksum(mark, castagnoli)), 0)
	return err
}

// checkMark makes sure that the log, which ends with last, reaches the mark.
func (f *folder) checkMark(last *segment) error {
	var mark [markSize]byte
	if _, err := f.mark.ReadAt(mark[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	sequence, offset := binary.LittleEndian.Uint64(mark[:]), int64(binary.LittleEndian.Uint64(mark[8:]))
	switch {
	case crc32.Checksum(mark[:16], castagnoli) != binary.LittleEndian.Uint32(mark[16:]):
	case sequence > last.sequence:
		return fmt.Errorf("%w: %s is missing", ErrDamaged, f.stem(sequence)+segmentSuffix)
	case sequence == last.sequence && offset > last.size:
		return last.damaged(last.size, fmt.Sprintf("it ends here, but was synced up to byte %d", offset))
	}
	return nil
}

func (f *folder) stem(sequence uint64) string {
	return filepath.Join(f.dir, fmt.Sprintf("%016x", sequence))
}
