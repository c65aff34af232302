package ha

import (
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gridnode/gridnode/ha/transport"
)

const (
	// fullFrame is where a frame is sent before the round ends.
	fullFrame = 1 << 20
	// spareDelay is how long entries that no commit waits for may gather, so that
	// they share a write, a sync and an answer.
	spareDelay = 100 * time.Millisecond
	// lateCheck is how often a leader that holds such entries looks for a commit that
	// has waited half as long, because a follower that it counted on is slow.
	lateCheck = 20 * time.Millisecond
)

// outbox gathers one frame per peer and lane.
type outbox struct {
	transport *transport.Transport
	frames    []frame // the first `used` are in use; the rest keep their buffers
	used      int
	// overdue fires, if armed, while frames are held back. They must go at due.
	overdue *time.Timer
	armed   bool
	due     time.Time
}

type frame struct {
	peer NodeID
	lane transport.Lane
	data []byte
	// awaited is set unless the frame has only spare entries.
	awaited bool
}

// laneOf keeps heartbeats and votes clear of entries. Acknowledgements go with
// the entries, so that a busy round takes one write per peer.
func laneOf(m *pb.Message) transport.Lane {
	switch m.GetType() {
	case pb.MsgApp, pb.MsgAppResp, pb.MsgTimeoutNow:
		return transport.Data
	}
	return transport.Control
}

// add queues a message. A spare one goes with the next that is not, or within spareDelay.
func (o *outbox) add(e envelope, spare bool) {
	f := o.frame(e.peer, laneOf(e.message))
	f.data, f.awaited = appendEnvelope(f.data, e), f.awaited || !spare
	if len(f.data) >= fullFrame {
		o.send(f)
	}
}

func (o *outbox) frame(peer NodeID, lane transport.Lane) *frame {
	for i := range o.frames[:o.used] {
		if f := &o.frames[i]; f.lane == lane && f.peer == peer {
			return f
		}
	}
	if o.used == len(o.frames) {
		o.frames = append(o.frames, frame{})
	}
	f := &o.frames[o.used]
	f.peer, f.lane = peer, lane
	o.used++
	return f
}

// send may lose the frame; Raft finds that out from the next heartbeat.
func (o *outbox) send(f *frame) {
	if len(f.data) > 0 {
		o.transport.Send(string(f.peer), f.lane, f.data)
	}
	if f.data, f.awaited = f.data[:0], false; cap(f.data) > 2*fullFrame {
		f.data = nil
	}
}

// flush ends a round: it sends the frames that someone waits for.
func (o *outbox) flush() {
	held := 0
	for i := range o.frames[:o.used] {
		if f := &o.frames[i]; f.awaited || len(f.data) == 0 {
			o.send(f)
		} else {
			o.frames[held], o.frames[i] = o.frames[i], o.frames[held]
			held++
		}
	}
	if o.used = held; held == 0 || o.armed {
		return
	}
	// All nodes aim at the same instants, so that a follower takes their frames in one sync.
	now := time.Now()
	o.armed, o.due = true, now.Add(untilMultiple(now, spareDelay))
	o.overdue.Reset(untilMultiple(now, lateCheck))
}

func untilMultiple(now time.Time, period time.Duration) time.Duration {
	return period - time.Duration(now.UnixNano())%period
}

// checkHeld releases the frames that are due, or that a late commit may need.
func (l *loop) checkHeld() {
	o, now := &l.outbox, time.Now()
	late := !now.Before(o.due)
	for g := range l.groups {
		late = late || g.leads() && g.commit < g.log.Last() && now.Sub(g.awaitedSince) >= lateCheck/2
	}
	if o.armed = false; late {
		o.release()
	}
}

// release has the next flush send every frame.
func (o *outbox) release() {
	for i := range o.frames[:o.used] {
		o.frames[i].awaited = true
	}
}
