package raftlog

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	pb "go.etcd.io/raft/v3/raftpb"
)

// A batch on disk is the segment's salt (8 bytes), the length of its records
// (8), a CRC-32C of that length and the records (4), and the records. A record
// is a kind and then unsigned varints.
const (
	batchHeaderSize = 20

	recordEntry = 1 // partition, index, term, type, size; then the data
	recordState = 2 // partition, replica, dropped, term, vote, commit, base index, base term, last index
	recordSeal  = 3 // the segment ends with this batch

	// maxKeptBuffer stops one burst from pinning its memory for good.
	maxKeptBuffer = 4 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is one atomic write.
type Batch struct {
	folder     *folder
	segment    *segment
	offset     int64
	buffer     []byte // the header and the records, less the large data
	large      []insert
	largeBytes int64
	partitions []*Partition
	unused     []*segment // to be recycled once the batch is on disk
}

// insert is data that belongs at a point of the buffer but is not copied there.
type insert struct {
	at   int
	data []byte
}

func (b *Batch) reset() *Batch {
	if b.buffer == nil || cap(b.buffer) > maxKeptBuffer {
		b.buffer = make([]byte, batchHeaderSize)
	}
	*b = Batch{buffer: b.buffer[:batchHeaderSize], partitions: b.partitions[:0]}
	return b
}

// Size is the bytes that the batch takes in its segment.
func (b *Batch) Size() int64 { return int64(len(b.buffer)) + b.largeBytes }

func (b *Batch) add(kind byte, numbers ...uint64) {
	b.buffer = append(b.buffer, kind)
	for _, n := range numbers {
		b.buffer = binary.AppendUvarint(b.buffer, n)
	}
}

// addEntry returns where in the batch the data begins.
func (b *Batch) addEntry(partition int, e *pb.Entry) int64 {
	b.add(recordEntry, uint64(partition), e.GetIndex(), e.GetTerm(), uint64(e.GetType()), uint64(len(e.Data)))
	offset := b.Size()
	if len(e.Data) < inlineLimit {
		b.buffer = append(b.buffer, e.Data...)
	} else {
		b.large = append(b.large, insert{len(b.buffer), e.Data})
		b.largeBytes += int64(len(e.Data))
	}
	return offset
}

func (b *Batch) addState(p *Partition) {
	s, dropped := p.state, uint64(0)
	if s.Dropped {
		dropped = 1
	}
	b.add(recordState, uint64(p.id), s.Replica, dropped, s.Term, s.Vote, s.Commit, s.BaseIndex, s.BaseTerm, p.Last())
}

func (b *Batch) addSeal() { b.add(recordSeal) }

// pieces yields the batch's bytes from a point of the buffer on.
func (b *Batch) pieces(from int) func(func([]byte) bool) {
	return func(yield func([]byte) bool) {
		for _, in := range b.large {
			if !yield(b.buffer[from:in.at]) || !yield(in.data) {
				return
			}
			from = in.at
		}
		yield(b.buffer[from:])
	}
}

// Write writes and syncs the batch. It may be called from any goroutine.
// It may be repeated if the disk was full. After any other error the log must not be used again.
func (b *Batch) Write() error {
	s := b.segment
	if s.file == nil {
		if err := b.folder.begin(s); err != nil {
			return fmt.Errorf("begin a log segment: %w", err)
		}
	}
	copy(b.buffer, s.salt[:])
	binary.LittleEndian.PutUint64(b.buffer[8:], uint64(b.Size()-batchHeaderSize))
	sum := crc32.Checksum(b.buffer[8:16], castagnoli)
	for piece := range b.pieces(batchHeaderSize) {
		sum = crc32.Update(sum, castagnoli, piece)
	}
	binary.LittleEndian.PutUint32(b.buffer[16:], sum)

	offset := b.offset
	for piece := range b.pieces(0) {
		if _, err := s.file.WriteAt(piece, offset); err != nil {
			return fmt.Errorf("write the log: %w", err)
		}
		offset += int64(len(piece))
	}
	if err := s.fillAhead(offset, b.Size()); err != nil {
		return fmt.Errorf("write the log: %w", err)
	}
	if err := s.file.SyncData(); err != nil {
		return fmt.Errorf("sync the log %s: %w", s.path, err)
	}
	if err := b.folder.setMark(s.sequence, offset); err != nil {
		return fmt.Errorf("write the log: %w", err)
	}
	for len(b.unused) > 0 {
		old := b.unused[0]
		b.unused = b.unused[1:]
		if err := b.folder.recycle(old); err != nil {
			return fmt.Errorf("recycle a log segment: %w", err)
		}
	}
	return nil
}
