package raftlog

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
)

// A segment begins with the magic (8 bytes), its sequence number (8), a random
// salt (8) and a CRC-32C of those (4). Each batch repeats the salt, which
// tells it from what an earlier use of the file left behind.
const (
	magic             = "gridlog1"
	segmentHeaderSize = 28
	segmentSuffix     = ".seg"
	spareSuffix       = ".spare"

	// maxSpares covers about a second of writing at full speed.
	maxSpares = 8
)

// ErrDamaged marks a log that has lost something it had synced.
var ErrDamaged = errors.New("the log is damaged")

type segment struct {
	sequence uint64
	start    int64 // its position in the log as a whole, since the log was opened
	size     int64 // once sealed
	entries  int   // how many of its entries are still needed

	// The batch that begins the segment sets these.
	path string
	file File
	salt [8]byte
	// filled is how far the file's blocks are known to have been written.
	filled int64
}

// zeros is how much fillAhead writes at a time.
var zeros [256 << 10]byte

// fillAhead writes zeros past a small batch that ends in blocks never written.
// A sync that first touches a block must also commit the file system's journal;
// this way one sync in many does.
func (s *segment) fillAhead(end, batchSize int64) error {
	if end <= s.filled || end >= segmentSize || batchSize > int64(len(zeros))/8 {
		return nil
	}
	s.filled = min(end+int64(len(zeros)), segmentSize)
	_, err := s.file.WriteAt(zeros[:s.filled-end], end)
	return err
}

func (s *segment) header() []byte {
	header := binary.LittleEndian.AppendUint64([]byte(magic), s.sequence)
	header = append(header, s.salt[:]...)
	return binary.LittleEndian.AppendUint32(header, crc32.Checksum(header, castagnoli))
}

func (s *segment) damaged(offset int64, what string) error {
	return fmt.Errorf("%w: %s, byte %d: %s", ErrDamaged, s.path, offset, what)
}

func (s *segment) read(offset int64, size, sum uint32) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	data := make([]byte, size)
	if _, err := s.file.ReadAt(data, offset); err != nil {
		return nil, s.damaged(offset, err.Error())
	}
	if crc32.Checksum(data, castagnoli) != sum {
		return nil, s.damaged(offset, "an entry fails its checksum")
	}
	return data, nil
}

// folder makes and recycles segment files. Overwriting a used file is the
// fastest write there is to sync, since no metadata changes.
type folder struct {
	files  Files
	dir    string
	spares []string
	mark   File
}

// begin gives the file its name only after its header is on disk, so a
// segment with a bad header is always damage and never a crash.
func (f *folder) begin(s *segment) (err error) {
	name := f.stem(s.sequence)
	spare := name + spareSuffix
	if n := len(f.spares); n > 0 {
		spare, f.spares, s.filled = f.spares[n-1], f.spares[:n-1], segmentSize
	}
	file, err := f.files.Open(spare)
	if err != nil {
		return err
	}
	s.path, s.file = name+segmentSuffix, file
	defer func() {
		if err != nil {
			err, s.file, s.filled = errors.Join(err, file.Close(), f.files.Remove(spare)), nil, 0
		}
	}()
	rand.Read(s.salt[:])
	if err := file.Allocate(segmentSize); err != nil {
		return fmt.Errorf("reserve space for %s: %w", s.path, err)
	}
	if _, err := file.WriteAt(s.header(), 0); err != nil {
		return err
	}
	if err := file.SyncData(); err != nil {
		return err
	}
	if err := f.files.Rename(spare, s.path); err != nil {
		return err
	}
	return f.files.SyncDir(f.dir)
}

func (f *folder) recycle(s *segment) error {
	if err := s.file.Close(); err != nil {
		return err
	}
	s.file = nil
	if len(f.spares) >= maxSpares || s.size > 2*segmentSize {
		return f.files.Remove(s.path)
	}
	spare := strings.TrimSuffix(s.path, segmentSuffix) + spareSuffix
	f.spares = append(f.spares, spare)
	if err := f.files.Rename(s.path, spare); err != nil {
		return err
	}
	// The old name must be gone for good before the file gets a new header.
	return f.files.SyncDir(f.dir)
}

func (f *folder) trim(keep int) error {
	for ; len(f.spares) > keep; f.spares = f.spares[1:] {
		if err := f.files.Remove(f.spares[0]); err != nil {
			return err
		}
	}
	return nil
}
