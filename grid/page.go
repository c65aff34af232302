package grid

import (
	"slices"
	"unique"

	"github.com/gridnode/gridnode/ha"
)

// pageSize is how many consecutive jobs keep their slots under one key. Badger
// costs by the key, and jobs accepted together mostly run together.
const pageSize = 64

// pageMemory is roughly what a decoded page takes.
const pageMemory = 6 << 10

type flags uint16

const (
	flagHold       flags = 1 << iota
	flagUrgent           // see Job.Urgent
	flagNotify           // the body names a job to wake
	flagNamed            // indexed under prefixName
	flagOnce             // indexed under prefixOnce
	flagNote             // has a result or an error
	flagChained          // is in its code's queue
	flagTimer            // waits for its page's timer
	flagWaiting          // returned Wait
	flagWoken            // was woken while it ran
	flagCancelling       // was cancelled while it ran
)

func (f flags) has(any flags) bool { return f&any != 0 }

func (f *flags) set(flag flags, on bool) {
	*f &^= flag
	if on {
		*f |= flag
	}
}

// runner is one boot of one node.
type runner = unique.Handle[ha.Identity]

func (w *writer) runner(r runner) {
	who := r.Value()
	w.string(string(who.ID))
	w.uint(who.Boot)
	w.string(who.Name)
}

func (r *reader) runner() runner {
	return unique.Make(ha.Identity{ID: ha.NodeID(r.string()), Boot: r.uint(), Name: r.string()})
}

// links are a job's neighbours in a list, by seq; zero is none.
type links struct{ prev, next uint64 }

// slot is the changing part of a job. Without a state, it holds no job.
type slot struct {
	state State
	lane  lane
	// pack is the place in the page of the first job in this job's pack.
	pack uint8
	// crashes counts the runners that vanished under the job, in a row.
	crashes uint8
	flags   flags
	// kind is a place in the head's kinds.
	kind                  uint16
	attempts, maxAttempts uint32
	size                  uint32
	created               instant
	// at is when the job is due or, once it has, when it ended.
	at             instant
	code, fence    uint64
	inLane, inCode links
	runner         runner
}

func (s *slot) onLastAttempt() bool { return s.attempts+1 >= s.maxAttempts }

// suspect reports whether the job must run alone: it was running in two crashes,
// or one more would fail it.
func (s *slot) suspect() bool { return s.crashes >= 2 || (s.crashes == 1 && s.onLastAttempt()) }

type page struct {
	slots [pageSize]slot
	// timer and expiry are the instants in the page's keys of those kinds, if it has them.
	timer, expiry instant
	// indexed has a bit for each state under which the page is indexed.
	indexed uint8
	// dirty is set until the next spill, and used until the next eviction.
	dirty, used bool
}

// states has a bit for each state that a job of the page is in.
func (p *page) states() uint8 {
	var states uint8
	for i := range p.slots {
		states |= 1 << p.slots[i].state
	}
	return states &^ 1
}

func (p *page) encode(number uint64) []byte {
	w := make(writer, 0, 1024)
	w.instant(p.timer)
	w.instant(p.expiry)
	runners := []runner{{}}
	var created instant
	for i := range p.slots {
		s, seq := &p.slots[i], number*pageSize+uint64(i)
		w.byte(byte(s.state))
		if s.state == 0 {
			continue
		}
		w.byte(s.pack)
		w.uint(uint64(s.flags))
		w.uint(uint64(s.kind))
		w.uint(uint64(s.attempts))
		w.uint(uint64(s.maxAttempts))
		w.int(int64(s.created - created))
		created = s.created
		w.offset(uint64(s.at), uint64(created))
		// A runner is spelled out where the page first names it.
		if known := slices.Index(runners, s.runner); known >= 0 {
			w.count(known)
		} else {
			w.count(len(runners))
			w.runner(s.runner)
			runners = append(runners, s.runner)
		}
		if s.state == Succeeded {
			continue
		}
		w.byte(byte(s.lane))
		w.byte(s.crashes)
		w.uint(uint64(s.size))
		w.uint(s.code)
		w.uint(s.fence)
		for _, neighbour := range [...]uint64{s.inLane.prev, s.inLane.next, s.inCode.prev, s.inCode.next} {
			w.offset(neighbour, seq)
		}
	}
	return w
}

func decodePage(number uint64, r reader) *page {
	p := new(page)
	if r == nil {
		return p
	}
	p.timer, p.expiry = r.instant(), r.instant()
	runners := []runner{{}}
	var created instant
	for i := range p.slots {
		s, seq := &p.slots[i], number*pageSize+uint64(i)
		if s.state = State(r.byte()); s.state == 0 {
			continue
		}
		s.pack, s.flags, s.kind = r.byte(), flags(r.uint()), uint16(r.uint())
		s.attempts, s.maxAttempts = uint32(r.uint()), uint32(r.uint())
		created += instant(r.int())
		s.created, s.at = created, instant(r.offset(uint64(created)))
		known := r.uint()
		if known >= uint64(len(runners)) {
			known, runners = uint64(len(runners)), append(runners, r.runner())
		}
		s.runner = runners[known]
		if s.state == Succeeded {
			continue
		}
		s.lane, s.crashes = lane(r.byte()), r.byte()
		s.size, s.code, s.fence = uint32(r.uint()), r.uint(), r.uint()
		s.inLane = links{r.offset(seq), r.offset(seq)}
		s.inCode = links{r.offset(seq), r.offset(seq)}
	}
	p.indexed = p.states()
	return p
}

// offset appends a number that is either zero or close to base.
func (w *writer) offset(n, base uint64) {
	switch distance := int64(n - base); {
	case n == 0:
		w.int(0)
	case distance >= 0:
		w.int(distance + 1)
	default:
		w.int(distance)
	}
}

func (r *reader) offset(base uint64) uint64 {
	switch distance := r.int(); {
	case distance == 0:
		return 0
	case distance > 0:
		return base + uint64(distance-1)
	default:
		return base + uint64(distance)
	}
}
