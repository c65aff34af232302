package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gridnode/gridnode/test/fuzzing"
)

// oneSegment is a folder with one segment in it, which is only read.
type oneSegment struct {
	Files
	File
	data []byte
}

func (oneSegment) List(string) ([]string, error)     { return []string{"1" + segmentSuffix}, nil }
func (s oneSegment) ReadFile(string) ([]byte, error) { return s.data, nil }
func (s oneSegment) Open(string) (File, error)       { return s, nil }
func (oneSegment) SyncDir(string) error              { return nil }
func (oneSegment) SyncData() error                   { return nil }
func (oneSegment) Close() error                      { return nil }

func (s oneSegment) ReadAt(into []byte, at int64) (int, error) {
	return io.NewSectionReader(bytes.NewReader(s.data), 0, int64(len(s.data))).ReadAt(into, at)
}

// The records get a true checksum, which the fuzzer would never find.
func FuzzRecords(f *testing.F) {
	b := new(Batch).reset()
	b.addEntry(3, &pb.Entry{Index: new(uint64(1)), Term: new(uint64(1)), Data: []byte("job")})
	b.add(recordState, 3, 1, 0, 1, 1, 1, 0, 0, 1)
	f.Add(b.buffer[batchHeaderSize:], []byte("torn"))
	f.Add([]byte{recordSeal}, []byte{})
	f.Add([]byte{recordEntry, 0x80, 0x80, 0x40, 1, 1, 0, 0}, []byte{})
	f.Fuzz(func(t *testing.T, records, tail []byte) {
		s := segment{sequence: 1, salt: [8]byte{1, 2, 3, 4, 5, 6, 7, 8}}
		size := binary.LittleEndian.AppendUint64(nil, uint64(len(records)))
		sum := binary.LittleEndian.AppendUint32(nil, crc32.Checksum(slices.Concat(size, records), castagnoli))
		data := slices.Concat(s.header(), s.salt[:], size, sum, records, tail)
		fuzzing.Frugal(t, len(data), func() {
			l, err := Open(oneSegment{data: data}, "log", true)
			if errors.Is(err, ErrDamaged) {
				return
			} else if err != nil {
				t.Fatal(err)
			}
			for _, p := range l.partitions {
				if first, _ := p.FirstIndex(); len(p.refs) > 0 && first < p.Last()+1 {
					if entries, err := p.Entries(first, p.Last()+1, math.MaxUint64); err != nil || len(entries) != len(p.refs) {
						t.Fatalf("partition %d opened with %d entries, and gave %d: %v", p.id, len(p.refs), len(entries), err)
					}
				}
			}
		})
	})
}
