package ha

import (
	"encoding/binary"
	"errors"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gridnode/gridnode/partition"
)

// A frame holds a round's messages for one peer. Each is a partition (2
// bytes), a subject (1), an extra number (8), a length (4) and a Raft message.
const envelopeHeaderSize = 15

// subject says what an envelope is. Unless it says otherwise, all but aboutRaft use only From and To of the message.
type subject uint8

const (
	aboutRaft subject = iota
	// aboutMissing tells a leader that the node has no such replica.
	aboutMissing
	// aboutRemoved tells a replica that it has lost its seat.
	aboutRemoved
	// aboutStray comes from a replica that hears from nobody, and may earn it an aboutRemoved.
	aboutStray
	// aboutLineup gives the Index and LogTerm of the last entry that a replica without a leader has applied.
	aboutLineup
)

type envelope struct {
	peer      NodeID
	partition int
	subject   subject
	// extra is the floor in a heartbeat, the plan's digest in a hand-over, and the version in an aboutLineup.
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

func appendEnvelope(frame []byte, e envelope) []byte {
	start := len(frame)
	frame = binary.LittleEndian.AppendUint16(frame, uint16(e.partition))
	frame = binary.LittleEndian.AppendUint64(append(frame, byte(e.subject)), e.extra)
	frame, err := (proto.MarshalOptions{}).MarshalAppend(append(frame, 0, 0, 0, 0), e.message)
	if err != nil {
		panic(err)
	}
	binary.LittleEndian.PutUint32(frame[start+11:], uint32(len(frame)-start-envelopeHeaderSize))
	return frame
}
