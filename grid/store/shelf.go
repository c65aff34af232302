package store

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/gridnode/gridnode/ha/raftlog"
)

const (
	// shelfFileSize ends a file, and is the unit of reclaimed space.
	shelfFileSize = 32 << 20
	shelfSuffix   = ".values"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// shelf keeps large values in files that are only appended to. Badger maps its
// files, so whatever it stores stays resident; the shelf is read by system calls.
type shelf struct {
	dir string

	mu    sync.Mutex
	files map[uint32]*shelfFile
	// era grows whenever files are retired, and readers counts who began in each.
	era     uint64
	readers map[uint64]int

	// The rest is guarded by DB.writing.
	open       *shelfFile
	lastNumber uint32
	buffer     *bufio.Writer
}

type shelfFile struct {
	*os.File
	number uint32
	// size is guarded by DB.writing.
	size int64
	// retiredIn is the last era whose readers may need the file, or zero while it is in use.
	retiredIn uint64
}

// place is what the tree holds for a value on the shelf.
type place struct{ file, offset, size, checksum uint32 }

const placeSize = 16

func (p place) encode() []byte {
	encoded := make([]byte, 0, placeSize)
	for _, n := range [...]uint32{p.file, p.offset, p.size, p.checksum} {
		encoded = binary.LittleEndian.AppendUint32(encoded, n)
	}
	return encoded
}

func decodePlace(b []byte) place {
	number := binary.LittleEndian.Uint32
	return place{number(b), number(b[4:]), number(b[8:]), number(b[12:])}
}

// openShelf appends to none of the files that it finds, so a torn end is merely dead space.
func openShelf(dir string) (*shelf, error) {
	s := &shelf{dir: dir, files: map[uint32]*shelfFile{}, era: 1, readers: map[uint64]int{}}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		stem, ours := strings.CutSuffix(entry.Name(), shelfSuffix)
		number, err := strconv.ParseUint(stem, 10, 32)
		if !ours || err != nil {
			continue
		}
		info, err := entry.Info()
		var file *os.File
		if err == nil {
			file, err = os.Open(s.path(uint32(number)))
		}
		if err != nil {
			return nil, errors.Join(err, s.close())
		}
		s.files[uint32(number)] = &shelfFile{File: file, number: uint32(number), size: info.Size()}
		s.lastNumber = max(s.lastNumber, uint32(number))
	}
	return s, nil
}

func (s *shelf) path(number uint32) string {
	return filepath.Join(s.dir, fmt.Sprintf("%06d%s", number, shelfSuffix))
}

func (s *shelf) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.files {
		err = errors.Join(err, file.Close())
	}
	clear(s.files)
	return err
}

// put appends the values and syncs them. The next call writes over what a failed one left.
func (s *shelf) put(values [][]byte) ([]place, error) {
	if len(values) == 0 {
		return nil, nil
	}
	if s.open == nil || s.open.size >= shelfFileSize {
		if err := s.beginFile(); err != nil {
			return nil, err
		}
	}
	file, end, places := s.open, s.open.size, make([]place, len(values))
	s.buffer.Reset(io.NewOffsetWriter(file, end))
	for i, value := range values {
		places[i] = place{file.number, uint32(end), uint32(len(value)), crc32.Checksum(value, castagnoli)}
		end += int64(len(value))
		_, _ = s.buffer.Write(value) // Flush returns the error.
	}
	if err := errors.Join(s.buffer.Flush(), file.Sync()); err != nil {
		return nil, err
	}
	file.size = end
	return places, nil
}

func (s *shelf) beginFile() error {
	s.lastNumber++
	file, err := os.OpenFile(s.path(s.lastNumber), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := raftlog.SyncDir(s.dir); err != nil {
		return errors.Join(err, file.Close())
	}
	s.open, s.buffer = &shelfFile{File: file, number: s.lastNumber}, bufio.NewWriterSize(file, 128<<10)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[s.lastNumber] = s.open
	return nil
}

// get must be called between enter and leave. It reads into room if that is large enough.
func (s *shelf) get(p place, room []byte) ([]byte, error) {
	s.mu.Lock()
	file := s.files[p.file]
	s.mu.Unlock()
	if file == nil {
		return nil, damaged("%s is missing", s.path(p.file))
	}
	if len(room) < int(p.size) {
		room = make([]byte, p.size)
	}
	value := room[:p.size:p.size]
	if _, err := file.ReadAt(value, int64(p.offset)); err != nil {
		return nil, damaged("read %s at byte %d: %w", file.Name(), p.offset, err)
	}
	if crc32.Checksum(value, castagnoli) != p.checksum {
		return nil, damaged("%s has a wrong checksum at byte %d", file.Name(), p.offset)
	}
	return value, nil
}

// enter keeps every file that the tree points to, now or later, until leave.
func (s *shelf) enter() (era uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readers[s.era]++
	return s.era
}

func (s *shelf) leave(era uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readers[era]--; s.readers[era] == 0 {
		delete(s.readers, era)
	}
}

// sizes returns those of the files in use. The caller holds DB.writing.
func (s *shelf) sizes() map[uint32]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	sizes := map[uint32]int64{}
	for number, file := range s.files {
		if file.retiredIn == 0 {
			sizes[number] = file.size
		}
	}
	return sizes
}

// retire marks files that the tree no longer points to.
func (s *shelf) retire(numbers map[uint32]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for number := range numbers {
		s.files[number].retiredIn = s.era
	}
	s.era++
}

// removeRetired deletes the retired files that no reader can need any more.
func (s *shelf) removeRetired() (err error) {
	s.mu.Lock()
	oldest := s.era
	for era := range s.readers {
		oldest = min(oldest, era)
	}
	var unneeded []*shelfFile
	for number, file := range s.files {
		if file.retiredIn != 0 && file.retiredIn < oldest {
			unneeded = append(unneeded, file)
			delete(s.files, number)
		}
	}
	s.mu.Unlock()
	for _, file := range unneeded {
		err = errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return err
}
