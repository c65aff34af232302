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
	// they share a write, a sync and an answer. It is also the most that a commit
	// loses when a follower that it does wait for is slow.
	spareDelay = 20 * time.Millisecond
)

// outbox gathers one frame per peer and lane.
type outbox struct {
	transport *transport.Transport
	frames    []frame // the first `used` are in use; the rest keep their buffers
	used      int
	// overdue fires, if armed, when the frames that were held back must go.
	overdue *time.Timer
	armed   bool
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
	if o.used = held; held > 0 && !o.armed {
		o.armed = true
		// All nodes aim at the same instants, so that a follower takes their frames in one sync.
		o.overdue.Reset(spareDelay - time.Duration(time.Now().UnixNano())%spareDelay)
	}
}

// release has the next flush send every frame.
func (o *outbox) release() {
	o.armed = false
	for i := range o.frames[:o.used] {
		o.frames[i].awaited = true
	}
}
