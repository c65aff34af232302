package store

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"
)

// A stream of writes is each key and value behind its length, and ends with an
// empty key. A snapshot is its head and such a stream, compressed and checksummed.

const (
	// loadBytes bounds what a load holds in memory between two commits.
	loadBytes = 4 << 20
	// snapshotBlock keeps the buffers of many concurrent snapshots small.
	snapshotBlock = 64 << 10
)

func appendField(dst, field []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

func appendWrite(dst []byte, w write) []byte { return appendField(appendField(dst, w.key), w.value) }

func readField(r *bufio.Reader, prefix generation) ([]byte, error) {
	size, err := binary.ReadUvarint(r)
	if err == nil && size > largestValue {
		err = fmt.Errorf("a field of %d bytes", size)
	}
	if err != nil {
		return nil, err
	}
	field := make([]byte, len(prefix)+int(size))
	_, err = io.ReadFull(r, field[copy(field, prefix):])
	return field, err
}

// streamedCost also charges for a value's size, so that a transaction fills up by loadBytes.
func (db *DB) streamedCost(w write, size int) int64 {
	return w.cost() + int64(size)*db.transactionRoom()/loadBytes
}

// load commits a stream of writes, with prefix before each key.
func (db *DB) load(r *bufio.Reader, prefix generation) error {
	pending := transaction{db: db}
	for {
		key, err := readField(r, prefix)
		if err != nil {
			return err
		}
		value, err := readField(r, "")
		if err != nil {
			return err
		}
		if len(key) == len(prefix) {
			return pending.flush()
		}
		w := write{key, value}
		if err := pending.add(db.streamedCost(w, len(value)), w); err != nil {
			return err
		}
	}
}

// Snapshot streams the space as it is on disk now, with the head stored for it.
// No Write may be under way when it is called.
func (s *Space) Snapshot() (head []byte, stream io.ReadCloser, err error) {
	stored, err := s.db.get(headKey(s.partition))
	if err != nil {
		return nil, nil, err
	}
	if stored == nil {
		return nil, nil, fmt.Errorf("partition %d is not on disk", s.partition)
	}
	head = stored[generationSize:]
	keys := s.db.iterate([]byte(s.generation))
	r, w := io.Pipe()
	snapshot := &snapshotStream{PipeReader: r, done: make(chan struct{})}
	go func() {
		defer close(snapshot.done)
		defer keys.close()
		w.CloseWithError(s.writeSnapshot(w, head, keys))
	}()
	return head, snapshot, nil
}

type snapshotStream struct {
	*io.PipeReader
	done chan struct{}
}

// Close returns once the database is no longer read.
func (s *snapshotStream) Close() error {
	err := s.PipeReader.Close()
	<-s.done
	return err
}

func (s *Space) writeSnapshot(w io.Writer, head []byte, keys iterator) error {
	compressed := s2.NewWriter(w, s2.WriterConcurrency(1), s2.WriterBlockSize(snapshotBlock))
	record := appendField(nil, head)
	for keys.Rewind(); keys.Valid(); keys.Next() {
		if _, err := compressed.Write(record); err != nil {
			return err
		}
		value, err := keys.value()
		if err != nil {
			return err
		}
		record = appendWrite(record[:0], write{keys.Item().Key()[generationSize:], value})
	}
	if err := s.Verify(); err != nil {
		return err
	}
	_, err := compressed.Write(appendWrite(record, write{}))
	return errors.Join(err, compressed.Close())
}

// Receive stores a snapshot in a new space, and returns that with its head.
func (db *DB) Receive(partition int, snapshot io.Reader) (Stored, error) {
	space := db.Create(partition)
	r := bufio.NewReader(s2.NewReader(snapshot, s2.ReaderMaxBlockSize(snapshotBlock)))
	head, err := readField(r, "")
	if err == nil {
		err = db.load(r, space.generation)
	}
	if err != nil {
		space.Abandon()
		return Stored{}, fmt.Errorf("receive a snapshot of partition %d: %w", partition, err)
	}
	return Stored{space, head}, nil
}
