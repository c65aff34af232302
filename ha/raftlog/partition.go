package raftlog

import (
	"fmt"
	"hash/crc32"
	"sort"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// entryOverhead is at least what protobuf adds to an entry's data.
const entryOverhead = 32

// State is what a partition keeps beside its entries.
type State struct {
	// Replica is the Raft id that the log belongs to, or 0 if there never was one.
	Replica uint64
	// Dropped makes the state a tombstone: that id must never be used again.
	Dropped            bool
	Term, Vote, Commit uint64
	// BaseIndex and BaseTerm name the entry before the first one kept.
	BaseIndex, BaseTerm uint64
}

// Partition is one group's log. It has the reading methods of raft.Storage,
// which show a change at once, before it is written.
type Partition struct {
	log      *Log
	id       int
	state    State
	refs     []ref  // refs[0] is the entry after the base
	released uint64 // no entry up to this index is cached
	dirty    bool
}

// ref says where an entry's data lies.
type ref struct {
	term      uint64
	segment   *segment
	offset    int64
	size, sum uint32
	kind      pb.EntryType
	cached    *pb.Entry
}

func (r *ref) position() int64 { return r.segment.start + r.offset }

// State returns the partition's state.
func (p *Partition) State() State { return p.state }

// Last returns the index of the last entry, or of the base if there is none.
func (p *Partition) Last() uint64 { return p.state.BaseIndex + uint64(len(p.refs)) }

// Has reports whether the entry of that index and term is in the log or is its base.
func (p *Partition) Has(index, term uint64) bool {
	found, err := p.Term(index)
	return err == nil && found == term
}

func (p *Partition) touch() {
	if !p.dirty {
		p.dirty = true
		p.log.dirty = append(p.log.dirty, p)
	}
}

// Reset empties the log and gives it a new state.
func (p *Partition) Reset(state State) {
	p.truncate(0)
	p.state, p.released = state, state.BaseIndex
	p.touch()
	p.log.urgent = true
}

// Rename hands the log, with its entries, to a new Raft id that has not voted in a later term.
func (p *Partition) Rename(replica, term uint64) {
	p.state.Replica, p.state.Term, p.state.Vote = replica, term, 0
	p.touch()
	p.log.urgent = true
}

// SetHardState records a term, a vote and a commit index. The commit index
// alone causes no write; it goes to disk with the partition's next one.
func (p *Partition) SetHardState(term, vote, commit uint64) {
	if term != p.state.Term || vote != p.state.Vote {
		p.touch()
		p.log.urgent = true
	}
	p.state.Term, p.state.Vote, p.state.Commit = term, vote, commit
}

// Append adds consecutive entries, replacing any from the first one's index on.
func (p *Partition) Append(entries []*pb.Entry) {
	if len(entries) == 0 {
		return
	}
	l, first := p.log, entries[0].GetIndex()
	p.truncate(int(first - p.state.BaseIndex - 1))
	p.released = min(p.released, first-1)
	for _, e := range entries {
		offset := l.end + l.pending.addEntry(p.id, e)
		p.refs = append(p.refs, newRef(l.active(), offset, e.GetTerm(), e.GetType(), e.Data))
		p.refs[len(p.refs)-1].cached = e
		l.cached += len(e.Data)
	}
	p.touch()
	l.urgent = true
}

func newRef(s *segment, offset int64, term uint64, kind pb.EntryType, data []byte) ref {
	s.entries++
	return ref{term: term, segment: s, offset: offset, size: uint32(len(data)), sum: crc32.Checksum(data, castagnoli), kind: kind}
}

func (p *Partition) truncate(keep int) {
	p.forget(p.refs[keep:])
	p.refs = p.refs[:keep]
}

func (p *Partition) forget(refs []ref) {
	for i := range refs {
		refs[i].segment.entries--
		p.uncache(&refs[i])
	}
}

func (p *Partition) uncache(r *ref) {
	if r.cached != nil {
		r.cached = nil
		p.log.cached -= int(r.size)
	}
}

// Cut drops the entries up to index, which the machine must have on disk.
func (p *Partition) Cut(index uint64) {
	if index <= p.state.BaseIndex {
		return
	}
	count := index - p.state.BaseIndex
	p.state.BaseIndex, p.state.BaseTerm = index, p.refs[count-1].term
	p.forget(p.refs[:count])
	p.refs = append([]ref(nil), p.refs[count:]...)
	p.released = max(p.released, index)
	p.touch()
}

// Release lets the written entries up to index be read from disk from now on.
func (p *Partition) Release(index uint64) {
	for ; p.released < index; p.released++ {
		r := &p.refs[p.released-p.state.BaseIndex]
		if r.position()+int64(r.size) > p.log.written {
			return
		}
		p.uncache(r)
	}
}

// Before returns the last index that lies more than age bytes back in the shared log.
func (p *Partition) Before(age int64) uint64 {
	old := sort.Search(len(p.refs), func(i int) bool { return p.refs[i].position() >= p.log.written-age })
	return p.state.BaseIndex + uint64(old)
}

// FirstIndex implements raft.Storage.
func (p *Partition) FirstIndex() (uint64, error) { return p.state.BaseIndex + 1, nil }

// LastIndex implements raft.Storage.
func (p *Partition) LastIndex() (uint64, error) { return p.Last(), nil }

// Term implements raft.Storage.
func (p *Partition) Term(index uint64) (uint64, error) {
	switch {
	case index < p.state.BaseIndex:
		return 0, raft.ErrCompacted
	case index == p.state.BaseIndex:
		return p.state.BaseTerm, nil
	case index > p.Last():
		return 0, raft.ErrUnavailable
	}
	return p.refs[index-p.state.BaseIndex-1].term, nil
}

// Entries implements raft.Storage.
func (p *Partition) Entries(lo, hi, maxSize uint64) ([]*pb.Entry, error) {
	if lo <= p.state.BaseIndex {
		return nil, raft.ErrCompacted
	}
	if hi > p.Last()+1 {
		return nil, raft.ErrUnavailable
	}
	var entries []*pb.Entry
	var size uint64
	for index := lo; index < hi; index++ {
		r := &p.refs[index-p.state.BaseIndex-1]
		if size += uint64(r.size) + entryOverhead; size > maxSize && index > lo {
			break
		}
		e := r.cached
		if e == nil {
			data, err := r.segment.read(r.offset, r.size, r.sum)
			if err != nil {
				return nil, fmt.Errorf("read entry %d of partition %d: %w", index, p.id, err)
			}
			e = &pb.Entry{Index: new(index), Term: new(r.term), Type: r.kind.Enum(), Data: data}
		}
		entries = append(entries, e)
	}
	return entries, nil
}
