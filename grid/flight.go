package grid

import (
	"slices"
	"time"
)

const (
	// commandBytes is where a command stops taking further requests.
	commandBytes = 2 << 20
	// redoDelay is the pause after Raft drops a command, as it does in a hand-over.
	redoDelay = time.Millisecond
)

// flight is a command that has been proposed and not yet applied.
type flight struct {
	serial, term uint64
	command      command
	requests     []*request
	endings      endings
	claimed      int
}

// board moves a desk's waiting work into a new flight.
func (s *scheduler) board(d *desk, at moment, alone bool) *flight {
	ended := d.endings.take()
	taken := fitting(d.requests, len(ended.operations))
	s.serial++
	config := &s.grid.config
	firm := min(max(config.Workers-s.pool.load()-s.claiming, 0), d.grant)
	f := &flight{
		serial: s.serial, term: d.term, requests: slices.Clone(d.requests[:taken]), endings: ended, claimed: d.grant,
		command: command{
			now: at.wall, by: s.grid.self, serial: s.serial, sentAt: int64(at.clock),
			bounds: bounds{config.CodeBytes, config.PartitionBytes},
			claim:  claim{firm: firm, ahead: d.grant - firm, alone: alone},
		},
	}
	if alone {
		f.claimed++
	}
	if s.untilPrune(d, at) <= 0 {
		f.command.pruneUpTo, d.pruneAfter = max(at.wall-s.retention(), 1), at.clock+pruneEvery
	}
	d.requests = slices.Delete(d.requests, 0, taken)
	d.flight, d.grant, d.starts = f, 0, 0
	s.claiming += f.claimed
	return f
}

// fitting returns how many requests join a command that has size bytes of endings.
// The first may exceed commandBytes: a busy partition is never without endings,
// and a large request would wait for ever, with all others behind it.
func fitting(requests []*request, size int) int {
	room := MaxChangeBytes + commandBytes
	for n, r := range requests {
		if size += len(r.operations); size > room {
			return n
		}
		room = commandBytes
	}
	return len(requests)
}

func (f *flight) encode() []byte {
	size := 128 + len(f.endings.operations)
	for _, r := range f.requests {
		size += len(r.operations)
	}
	w := make(writer, 0, size)
	w.command(&f.command)
	w = append(w, f.endings.operations...)
	for _, r := range f.requests {
		w = append(w, r.operations...)
	}
	return w
}

// recall puts the work of a flight that did not arrive back on its desk.
func (s *scheduler) recall(d *desk) {
	f := d.flight
	if f == nil {
		return
	}
	s.claiming -= f.claimed
	d.flight, d.requests = nil, slices.Concat(f.requests, d.requests)
	d.endings.prepend(f.endings)
}

func (s *scheduler) dropped(partition int, f *flight) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d := s.desk(partition); d.flight == f {
		s.recall(d)
		d.notBefore = s.grid.clock() + redoDelay
		signal(s.wake)
	}
}

// applied takes in a command's effects. The command may be one that this node
// proposed as the owner, and that a later owner committed.
func (s *scheduler) applied(partition int, c *command, e *effects) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.desk(partition)
	d.outlook = e.outlook
	if f := d.flight; f != nil && c.by == s.grid.self && c.serial == f.serial {
		d.flight = nil
		s.claiming -= f.claimed
		s.forget(d, f.endings.tasks)
		replies := e.replies
		for _, r := range f.requests {
			var reply []byte
			if r.hasReply {
				reply, replies = replies[0], replies[1:]
			}
			r.done(reply, nil)
		}
	}
	for _, fence := range e.interrupted {
		if t := d.tasks[fence]; t != nil {
			t.interrupt(errCancelled)
		}
	}
	for _, t := range e.started {
		t.renewed = time.Duration(c.sentAt)
		d.tasks[t.fence] = t
		s.accept(t)
	}
	clear(e.started)
}
