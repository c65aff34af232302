package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"google.golang.org/protobuf/proto"
)

// verifyTable checks every byte of one of Badger's tables. Badger's own check
// trusts the lengths that it finds, and panics or exits on a wrong one.
//
// A table is its blocks, an index and the index's length. Each block, and the
// table, ends with a checksum and the checksum's length.
func verifyTable(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	size, sum, sumErr := readTrailer(file, size)
	size, encoded, indexErr := readTrailer(file, size)
	if err := cmp.Or(sumErr, indexErr); err != nil {
		return err
	}
	if !matches(encoded, sum) {
		return fmt.Errorf("%s has a wrong checksum in its index", path)
	}
	index := fb.GetRootAsTableIndex(encoded, 0)
	var at fb.BlockOffset
	// An idle node checks a table every few seconds, so it holds only a block at a time.
	var block []byte
	for i := range index.OffsetsLength() {
		index.Offsets(&at, i)
		from := int64(at.Offset())
		if from+int64(at.Len()) > size {
			return fmt.Errorf("read %s at byte %d: %w", path, from, io.ErrUnexpectedEOF)
		}
		block = slices.Grow(block[:0], int(at.Len()))[:at.Len()]
		if _, err := file.ReadAt(block, from); err != nil {
			return fmt.Errorf("read %s at byte %d: %w", path, from, err)
		}
		if !matches(cutTrailer(block)) {
			return fmt.Errorf("%s has a wrong checksum at byte %d", path, from)
		}
	}
	return nil
}

// readTrailer is cutTrailer for the part of a file that is before end.
func readTrailer(file *os.File, end int64) (start int64, field []byte, err error) {
	var length [4]byte
	if end -= int64(len(length)); end < 0 {
		return 0, nil, nil
	}
	if _, err := file.ReadAt(length[:], end); err != nil {
		return 0, nil, err
	}
	if start = end - int64(binary.BigEndian.Uint32(length[:])); start < 0 {
		return 0, nil, nil
	}
	field = make([]byte, end-start)
	_, err = file.ReadAt(field, start)
	return start, field, err
}

// cutTrailer splits off a field that is followed by its length. Both are empty if there is none.
func cutTrailer(data []byte) (rest, field []byte) {
	end := len(data) - 4
	if end < 0 || int64(binary.BigEndian.Uint32(data[end:])) > int64(end) {
		return nil, nil
	}
	start := end - int(binary.BigEndian.Uint32(data[end:]))
	return data[:start], data[start:end]
}

func matches(data, checksum []byte) bool {
	var want pb.Checksum
	return len(data) > 0 && proto.Unmarshal(checksum, &want) == nil &&
		want.Algo == pb.Checksum_CRC32C && want.Sum == y.CalculateChecksum(data, want.Algo)
}

// verifyInUse passes a table that a compaction has deleted meanwhile.
func (db *DB) verifyInUse(id uint64) error {
	err := verifyTable(table.NewFilename(id, db.dir))
	if err == nil || !slices.ContainsFunc(db.badger.Tables(), func(t badger.TableInfo) bool { return t.ID == id }) {
		return nil
	}
	// Running out of file descriptors, say, is no fault of the table.
	if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Op == "open" && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return db.condemn(err)
}

// verifyTables checks the tables that may hold keys with the prefix.
func (db *DB) verifyTables(prefix generation) error {
	for _, t := range db.badger.Tables() {
		if string(y.ParseKey(t.Right)) < string(prefix) || string(y.ParseKey(t.Left)) > string(prefix)+"\xff" {
			continue
		}
		if err := db.verifyInUse(t.ID); err != nil {
			return err
		}
	}
	return db.Err()
}

// Verify checks the tables that hold the space. Whoever copies a space elsewhere calls it before the copy counts.
func (s *Space) Verify() error { return s.db.verifyTables(s.generation) }

// scrub checks the next table in turn, for the kinds of damage that Badger passes over without a trace.
func (db *DB) scrub() error {
	tables := db.badger.Tables()
	if len(tables) == 0 {
		return nil
	}
	// The subtraction wraps around, which puts the tables up to the last one checked at the end.
	next := slices.MinFunc(tables, func(a, b badger.TableInfo) int { return cmp.Compare(a.ID-db.scrubbed-1, b.ID-db.scrubbed-1) })
	db.scrubbed = next.ID
	return db.verifyInUse(next.ID)
}
