package ha

import (
	"encoding/binary"
	"errors"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gridnode/gridnode/ha/transport"
	"github.com/gridnode/gridnode/partition"
)

// A frame holds a round's messages for one peer. Each is a partition (2
// bytes), a subject (1), an extra number (8), a length (4) and a Raft message.
const (
	envelopeHeaderSize = 15
	// fullFrame is where a frame is sent before the round ends.
	fullFrame = 1 << 20
)

// subject says what an envelope is. All but aboutRaft use only From and To of the message.
type subject uint8

const (
	aboutRaft subject = iota
	// aboutMissing tells a leader that the node has no such replica.
	aboutMissing
	// aboutRemoved tells a replica that it has lost its seat.
	aboutRemoved
	// aboutStray comes from a replica that hears from nobody, and may earn it an aboutRemoved.
	aboutStray
)

type envelope struct {
	peer      NodeID
	partition int
	subject   subject
	// extra is the floor in a heartbeat, and the plan's digest in a hand-over.
	extra   uint64
	message *pb.Message
}

var errBadFrame = errors.New("a frame is malformed")

func decodeFrame(into []envelope, from NodeID, frame []byte) ([]envelope, error) {
	for len(frame) > 0 {
		if len(frame) < envelopeHeaderSize {
			return nil, errBadFrame
		}
		e := envelope{from, int(binary.LittleEndian.Uint16(frame)), subject(frame[2]), binary.LittleEndian.Uint64(frame[3:]), &pb.Message{}}
		size := int(binary.LittleEndian.Uint32(frame[11:]))
		if frame = frame[envelopeHeaderSize:]; size > len(frame) || e.partition >= partition.Max {
			return nil, errBadFrame
		}
		if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(frame[:size], e.message); err != nil {
			return nil, fmt.Errorf("%w: %w", errBadFrame, err)
		}
		into, frame = append(into, e), frame[size:]
	}
	return into, nil
}

// outbox gathers one frame per peer and lane.
type outbox struct {
	transport *transport.Transport
	frames    []frame // the first `used` are in use; the rest keep their buffers
	used      int
}

type frame struct {
	peer NodeID
	lane transport.Lane
	data []byte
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

func (o *outbox) add(e envelope) {
	f := o.frame(e.peer, laneOf(e.message))
	start := len(f.data)
	f.data = binary.LittleEndian.AppendUint16(f.data, uint16(e.partition))
	f.data = binary.LittleEndian.AppendUint64(append(f.data, byte(e.subject)), e.extra)
	var err error
	if f.data, err = (proto.MarshalOptions{}).MarshalAppend(append(f.data, 0, 0, 0, 0), e.message); err != nil {
		panic(err)
	}
	binary.LittleEndian.PutUint32(f.data[start+11:], uint32(len(f.data)-start-envelopeHeaderSize))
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
	if f.data = f.data[:0]; cap(f.data) > 2*fullFrame {
		f.data = nil
	}
}

func (o *outbox) flush() {
	for i := range o.frames[:o.used] {
		o.send(&o.frames[i])
	}
	o.used = 0
}
