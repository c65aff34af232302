package grid

import (
	"cmp"
	"slices"
	"time"
)

// sessionLife is how long a partition remembers a silent sender. It is far
// longer than any sender repeats a request.
const sessionLife = instant(time.Hour / time.Microsecond)

// ticket identifies a request, so that a repeat after a change of owner gets the
// first one's reply and changes nothing.
type ticket struct {
	sender, serial uint64
	// floor is the lowest serial that the sender still waits for.
	floor uint64
}

type session struct {
	sender, floor uint64
	seen          instant
	// replies are in order of serial.
	replies []savedReply
}

type savedReply struct {
	serial uint64
	reply  []byte
}

// sessions has an element for each boot of each node that sent a request lately.
type sessions []session

// once returns the reply to the request, which it applies if it has not before.
func (all *sessions) once(t ticket, now instant, apply func() []byte) []byte {
	s := all.open(t.sender, now)
	if t.serial < s.floor {
		return nil
	}
	find := func(serial uint64) (int, bool) {
		return slices.BinarySearchFunc(s.replies, serial, func(r savedReply, serial uint64) int {
			return cmp.Compare(r.serial, serial)
		})
	}
	if t.floor > s.floor {
		answered, _ := find(t.floor)
		s.floor, s.replies = t.floor, slices.Delete(s.replies, 0, answered)
	}
	i, repeat := find(t.serial)
	if !repeat {
		s.replies = slices.Insert(s.replies, i, savedReply{t.serial, apply()})
	}
	return s.replies[i].reply
}

func (all *sessions) open(sender uint64, now instant) *session {
	for i := range *all {
		if s := &(*all)[i]; s.sender == sender {
			s.seen = now
			return s
		}
	}
	*all = slices.DeleteFunc(*all, func(s session) bool { return s.seen+sessionLife < now })
	*all = append(*all, session{sender: sender, seen: now})
	return &(*all)[len(*all)-1]
}

func (all sessions) encode(w *writer) {
	w.count(len(all))
	for _, s := range all {
		w.fixed(s.sender)
		w.uint(s.floor)
		w.instant(s.seen)
		w.count(len(s.replies))
		for _, saved := range s.replies {
			w.uint(saved.serial)
			w.bytes(saved.reply)
		}
	}
}

func decodeSessions(r *reader) sessions {
	all := make(sessions, r.count())
	for i := range all {
		s := session{sender: r.fixed(), floor: r.uint(), seen: r.instant(), replies: make([]savedReply, r.count())}
		for j := range s.replies {
			s.replies[j] = savedReply{r.uint(), r.bytes()}
		}
		all[i] = s
	}
	return all
}
