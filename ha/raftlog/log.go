// Package raftlog keeps the Raft logs of all of a node's partitions in one
// series of checksummed segment files, so that one write and one sync serve
// every group.
//
// A Log and its Partitions belong to one goroutine, which never waits for a
// sync: it takes the pending changes as a Batch and has another goroutine
// write them. A batch survives a crash whole or not at all.
package raftlog

import (
	"errors"
	"slices"
)

const (
	// segmentSize is where a segment is sealed. Its last batch may run over.
	segmentSize = 8 << 20
	// maxCached bounds the written entries kept in memory until they are applied.
	maxCached = 32 << 20
	// inlineLimit is the size from which data is written from where it lies.
	inlineLimit = 64 << 10
)

// Log is the shared log.
type Log struct {
	folder     *folder
	partitions []*Partition
	segments   []*segment // oldest first; the last takes the next batch
	end        int64      // where in the last segment the pending batch begins
	written    int64      // the position up to which the files can be read
	cached     int

	pending *Batch
	spare   *Batch
	dirty   []*Partition
	urgent  bool // the pending batch holds something that must be synced
}

// Partition returns the log of one partition, which is empty if it has none.
func (l *Log) Partition(id int) *Partition {
	for len(l.partitions) <= id {
		l.partitions = append(l.partitions, &Partition{log: l, id: len(l.partitions)})
	}
	return l.partitions[id]
}

// Size returns about how many bytes the segments in use take.
func (l *Log) Size() int64 {
	size := l.end
	for _, s := range l.segments[:len(l.segments)-1] {
		size += s.size
	}
	return size
}

func (l *Log) active() *segment { return l.segments[len(l.segments)-1] }

// Take returns what has changed since the last batch, or nil if nothing needs
// the disk. The batch must be written, and passed to Done, before the next Take.
func (l *Log) Take() *Batch {
	b, active := l.pending, l.active()
	l.segments = slices.DeleteFunc(l.segments, func(s *segment) bool {
		unused := s != active && s.entries == 0
		if unused {
			b.unused = append(b.unused, s)
		}
		return unused
	})
	if !l.urgent && len(b.unused) == 0 {
		return nil
	}
	for _, p := range l.dirty {
		b.addState(p)
		p.dirty = false
	}
	b.partitions = append(b.partitions, l.dirty...)
	l.dirty, l.urgent = l.dirty[:0], false

	b.folder, b.segment, b.offset = l.folder, active, l.end
	if l.end+b.Size() >= segmentSize {
		b.addSeal()
		active.size = l.end + b.Size()
		l.roll()
	} else {
		l.end += b.Size()
	}
	l.pending, l.spare = l.spare.reset(), b
	return b
}

// roll begins the next segment. Its first batch restates every partition, so
// an idle one never keeps an old segment alive.
func (l *Log) roll() {
	last := l.active()
	l.segments = append(l.segments, &segment{sequence: last.sequence + 1, start: last.start + last.size})
	l.end = segmentHeaderSize
	l.restate()
}

func (l *Log) restate() {
	for _, p := range l.partitions {
		if p.state.Replica != 0 {
			p.touch()
		}
	}
}

// Done takes back a batch that has been written.
func (l *Log) Done(b *Batch) {
	l.written = b.segment.start + b.offset + b.Size()
	if l.cached > maxCached {
		for _, p := range b.partitions {
			p.Release(p.Last())
		}
	}
	b.reset()
}

// Trim deletes all but one of the files kept for reuse. No batch may be out.
func (l *Log) Trim() error { return l.folder.trim(1) }

// Close closes the files. No batch may be in the middle of its Write.
func (l *Log) Close() error {
	var errs []error
	for _, s := range slices.Concat(l.segments, l.spare.unused) {
		if s.file != nil {
			errs = append(errs, s.file.Close())
		}
	}
	if l.folder.mark != nil {
		errs = append(errs, l.folder.mark.Close())
	}
	return errors.Join(errs...)
}
