package ha

import (
	"bytes"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gridnode/gridnode/test/fuzzing"
)

func FuzzFrame(f *testing.F) {
	entries := []*pb.Entry{{Index: new(uint64(7)), Data: []byte("job")}}
	one := appendEnvelope(nil, envelope{partition: 5, extra: 9, message: &pb.Message{Type: pb.MsgApp.Enum(), Entries: entries}})
	f.Add(appendEnvelope(one, envelope{subject: aboutStray, message: &pb.Message{}}))
	f.Fuzz(func(t *testing.T, frame []byte) {
		rewrite := func(frame []byte) (again []byte, err error) {
			envelopes, err := decodeFrame(nil, "peer", frame)
			for _, e := range envelopes {
				again = appendEnvelope(again, e)
			}
			return again, err
		}
		fuzzing.Frugal(t, len(frame), func() {
			if once, err := rewrite(frame); err == nil {
				if twice, err := rewrite(once); err != nil || !bytes.Equal(once, twice) {
					t.Fatalf("%x came back as %x: %v", once, twice, err)
				}
			}
		})
	})
}
