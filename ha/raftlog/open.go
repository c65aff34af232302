package raftlog

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"strconv"
	"strings"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gridnode/gridnode/partition"
)

// Open reads the log in dir. If there is none it makes one, unless mustExist
// is set. A last batch that a crash tore is dropped, since nothing in it was
// acknowledged; any other fault is an ErrDamaged that names the file and byte.
func Open(files Files, dir string, mustExist bool) (*Log, error) {
	l := &Log{folder: &folder{files: files, dir: dir}, pending: new(Batch).reset(), spare: new(Batch).reset()}
	if err := l.load(mustExist); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Log) load(mustExist bool) error {
	dir := l.folder.dir
	files, err := l.folder.files.List(dir)
	if err != nil {
		return err
	}
	if l.folder.mark, err = l.folder.files.Open(filepath.Join(dir, markName)); err != nil {
		return err
	}
	for _, file := range files {
		path := filepath.Join(dir, file)
		name, isSegment := strings.CutSuffix(file, segmentSuffix)
		if sequence, err := strconv.ParseUint(name, 16, 64); isSegment && err == nil {
			l.segments = append(l.segments, &segment{sequence: sequence, path: path})
		} else if strings.HasSuffix(name, spareSuffix) {
			l.folder.spares = append(l.folder.spares, path)
		}
	}
	if len(l.segments) == 0 {
		if mustExist {
			return fmt.Errorf("%w: %s has no segments", ErrDamaged, dir)
		}
		l.segments, l.end = []*segment{{sequence: 1}}, segmentHeaderSize
		return l.folder.begin(l.active())
	}

	r := replay{log: l, spans: map[*Partition]*span{}}
	for _, s := range l.segments {
		s.start = l.written
		if err := r.segment(s); err != nil {
			return err
		}
		l.written += s.size
	}
	if err := cmp.Or(l.folder.checkMark(l.active()), r.check()); err != nil {
		return err
	}
	// A killed process may have left its last batch in the page cache only.
	if err := l.active().file.SyncData(); err != nil {
		return err
	}
	l.end = l.active().size
	if r.sealed {
		l.roll()
	}
	l.restate()
	return l.folder.files.SyncDir(dir)
}

// replay rebuilds the partitions from the segments. Those are recycled in any
// order, so entries may be missing on the way, but only ones that a later
// state cuts.
type replay struct {
	log    *Log
	spans  map[*Partition]*span
	sealed bool
}

// span holds the index of a partition's first ref, and its last index as stated.
type span struct{ first, last uint64 }

func (r *replay) segment(s *segment) error {
	data, err := r.log.folder.files.ReadFile(s.path)
	if err != nil {
		return err
	}
	if s.file, err = r.log.folder.files.Open(s.path); err != nil {
		return err
	}
	if len(data) >= segmentHeaderSize {
		copy(s.salt[:], data[16:])
	}
	if !bytes.HasPrefix(data, s.header()) {
		return s.damaged(0, "the header is not that of this segment")
	}

	r.sealed, s.size = false, segmentHeaderSize
	for !r.sealed {
		records, ok := s.batchAt(data[s.size:])
		if !ok {
			break
		}
		if !r.batch(s, records) {
			return s.damaged(s.size, "a batch holds an unknown record")
		}
		s.size += batchHeaderSize + int64(len(records))
	}
	// Each batch is synced before the next is written, so only the very last can be torn.
	if !r.sealed && (s != r.log.active() || s.hasBatchIn(data[s.size:])) {
		return s.damaged(s.size, "a batch fails its checksum, and later ones follow")
	}
	return nil
}

func (s *segment) batchAt(data []byte) (records []byte, ok bool) {
	if len(data) < batchHeaderSize || !bytes.HasPrefix(data, s.salt[:]) {
		return nil, false
	}
	size := binary.LittleEndian.Uint64(data[8:])
	if size > uint64(len(data)-batchHeaderSize) {
		return nil, false
	}
	records = data[batchHeaderSize:][:size]
	sum := crc32.Update(crc32.Checksum(data[8:16], castagnoli), castagnoli, records)
	return records, sum == binary.LittleEndian.Uint32(data[16:])
}

func (s *segment) hasBatchIn(data []byte) bool {
	for {
		at := bytes.Index(data, s.salt[:])
		if at < 0 {
			return false
		}
		if _, ok := s.batchAt(data[at:]); ok {
			return true
		}
		data = data[at+1:]
	}
}

func (r *replay) batch(s *segment, records []byte) bool {
	rest := records
	var n [9]uint64
	numbers := func(count int) bool {
		for i := range count {
			var width int
			if n[i], width = binary.Uvarint(rest); width <= 0 {
				return false
			}
			rest = rest[width:]
		}
		return true
	}
	for len(rest) > 0 {
		kind := rest[0]
		rest = rest[1:]
		switch {
		case kind == recordEntry && numbers(5) && n[0] < partition.Max && n[4] <= uint64(len(rest)):
			offset := s.size + batchHeaderSize + int64(len(records)-len(rest))
			r.entry(r.log.Partition(int(n[0])), n[1], newRef(s, offset, n[2], pb.EntryType(n[3]), rest[:n[4]]))
			rest = rest[n[4]:]
		case kind == recordState && numbers(9) && n[0] < partition.Max:
			state := State{Replica: n[1], Dropped: n[2] == 1, Term: n[3], Vote: n[4], Commit: n[5], BaseIndex: n[6], BaseTerm: n[7]}
			r.state(r.log.Partition(int(n[0])), state, n[8])
		case kind == recordSeal:
			r.sealed = true
		default:
			return false
		}
	}
	return true
}

func (r *replay) span(p *Partition) *span {
	if r.spans[p] == nil {
		r.spans[p] = &span{}
	}
	return r.spans[p]
}

func (r *replay) entry(p *Partition, index uint64, entry ref) {
	span := r.span(p)
	if index < span.first || index > span.first+uint64(len(p.refs)) {
		span.first = index
	}
	p.truncate(int(index - span.first))
	p.refs = append(p.refs, entry)
}

func (r *replay) state(p *Partition, state State, last uint64) {
	span := r.span(p)
	p.state, p.released, span.last = state, last, last
	// upTo counts the refs with an index of at most that.
	upTo := func(index uint64) int { return int(min(max(index+1, span.first)-span.first, uint64(len(p.refs)))) }
	p.truncate(upTo(last))
	cut := upTo(state.BaseIndex)
	p.forget(p.refs[:cut])
	p.refs, span.first = p.refs[cut:], span.first+uint64(cut)
}

func (r *replay) check() error {
	for _, p := range r.log.partitions {
		if span := r.span(p); p.Last() != span.last {
			return fmt.Errorf("%w: a segment is missing from %s: partition %d has only %d of its entries %d to %d",
				ErrDamaged, r.log.folder.dir, p.id, len(p.refs), p.state.BaseIndex+1, span.last)
		}
	}
	return nil
}
