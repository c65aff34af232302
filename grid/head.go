package grid

import (
	"bytes"

	"github.com/gridnode/gridnode/ha"
)

// head is the part of a partition's state that is always in memory, and is
// stored with every batch.
type head struct {
	position ha.Position
	// lastSeq, lastFence and lastCreated only grow.
	lastSeq, lastFence uint64
	lastCreated        instant
	lanes              [laneCount]laneEnds
	jobs               [Cancelled + 1]int64
	// kinds divides the jobs further. It only grows.
	kinds []kindTally
	// backlog is the size of the jobs that have not ended.
	backlog int64
	// codes is how many codes have a queue.
	codes int
	// No timer is earlier than nextDue, and no expiry earlier than nextExpiry.
	nextDue, nextExpiry instant
	sessions            sessions
	// lastCommand is the index of the last entry that was a command.
	lastCommand uint64
	// termOffset carries the terms of a restored partition on from those before it.
	termOffset  uint64
	restoration restoration
}

func (h *head) encode() []byte {
	w := make(writer, 0, 256)
	w.uint(h.position.Index)
	w.uint(h.position.Term)
	w.bytes(h.position.Group)
	w.uint(h.lastSeq)
	w.uint(h.lastFence)
	w.instant(h.lastCreated)
	for _, l := range h.lanes {
		w.uint(l.first)
		w.uint(l.last)
		w.count(l.length)
	}
	for _, n := range h.jobs {
		w.int(n)
	}
	w.count(len(h.kinds))
	for _, tally := range h.kinds {
		w.string(tally.name)
		for _, n := range tally.jobs {
			w.int(n)
		}
	}
	w.int(h.backlog)
	w.count(h.codes)
	w.instant(h.nextDue)
	w.instant(h.nextExpiry)
	h.sessions.encode(&w)
	w.uint(h.lastCommand)
	w.uint(h.termOffset)
	w.restoration(h.restoration)
	return w
}

func decodeHead(r reader) head {
	var h head
	h.position = ha.Position{Index: r.uint(), Term: r.uint(), Group: bytes.Clone(r.bytes())}
	h.lastSeq, h.lastFence, h.lastCreated = r.uint(), r.uint(), r.instant()
	for i := range h.lanes {
		h.lanes[i] = laneEnds{r.uint(), r.uint(), int(r.uint())}
	}
	for i := range h.jobs {
		h.jobs[i] = r.int()
	}
	for range r.count() {
		tally := kindTally{name: r.string()}
		for i := range tally.jobs {
			tally.jobs[i] = r.int()
		}
		h.kinds = append(h.kinds, tally)
	}
	h.backlog, h.codes = r.int(), int(r.uint())
	h.nextDue, h.nextExpiry = r.instant(), r.instant()
	h.sessions = decodeSessions(&r)
	h.lastCommand, h.termOffset, h.restoration = r.uint(), r.uint(), r.restoration()
	return h
}
