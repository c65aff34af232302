package ha

import (
	"encoding/json"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gridnode/gridnode/partition"
)

// lineup is a group's configuration: which node has which Raft id, and who
// votes. Each change carries the whole new lineup, and the machine stores it
// as Position.Group.
//
// Ids and versions have the recovery epoch in their high 32 bits and a counter
// below. So they only grow, and an id is never used twice.
type lineup struct {
	Version uint64 `json:"version"`
	NextID  uint64 `json:"next"`
	Seats   []seat `json:"seats"`
}

type seat struct {
	ID    uint64 `json:"id"`
	Node  NodeID `json:"node"`
	Name  string `json:"name"`
	Voter bool   `json:"voter,omitempty"`
	// Released is the boot of the node that was let go. It is never promoted again.
	Released uint64 `json:"released,omitempty"`
}

func firstID(epoch uint32) uint64 { return uint64(epoch)<<32 | 1 }

func epochOf(id uint64) uint32 { return uint32(id >> 32) }

// soleLineup is that of a group just founded or rebuilt.
func soleLineup(id uint64, self Identity) lineup {
	return lineup{Version: id, NextID: id + 1, Seats: []seat{{ID: id, Node: self.ID, Name: self.Name, Voter: true}}}
}

func decodeLineup(data []byte) (l lineup, err error) {
	err = json.Unmarshal(data, &l)
	return l, err
}

func (l lineup) encode() []byte {
	data, _ := json.Marshal(l) // plain data
	return data
}

// byID returns the zero seat if there is none, as does byNode.
func (l lineup) byID(id uint64) seat {
	for _, s := range l.Seats {
		if s.ID == id {
			return s
		}
	}
	return seat{}
}

func (l lineup) byNode(node NodeID) seat {
	for _, s := range l.Seats {
		if s.Node == node {
			return s
		}
	}
	return seat{}
}

// removed reports whether the id has had its seat taken away, which is final.
func (l lineup) removed(id uint64) bool { return id < l.NextID && l.byID(id).ID == 0 }

// absent returns the voters that are not present, if that leaves no majority.
func (l lineup) absent(present func(seat) bool) []seat {
	var absent []seat
	voters := 0
	for _, s := range l.Seats {
		if s.Voter {
			if voters++; !present(s) {
				absent = append(absent, s)
			}
		}
	}
	if 2*len(absent) < voters {
		return nil
	}
	return absent
}

func (l lineup) confState() *pb.ConfState {
	state := &pb.ConfState{AutoLeave: new(false)}
	for _, s := range l.Seats {
		if s.Voter {
			state.Voters = append(state.Voters, s.ID)
		} else {
			state.Learners = append(state.Learners, s.ID)
		}
	}
	return state
}

// change returns the Raft change that takes a step on a member's seat.
func (l lineup) change(action partition.Action, node NodeID, member seen) *pb.ConfChangeV2 {
	next := lineup{Version: l.Version + 1, NextID: l.NextID, Seats: slices.Clone(l.Seats)}
	if action == partition.Add {
		next.Seats = append(next.Seats, seat{ID: next.NextID, Node: node, Name: member.Name})
		next.NextID++
	}
	i := slices.IndexFunc(next.Seats, func(s seat) bool { return s.Node == node })
	id, kind := next.Seats[i].ID, pb.ConfChangeAddLearnerNode
	switch action {
	case partition.Promote:
		next.Seats[i].Voter, next.Seats[i].Released, kind = true, 0, pb.ConfChangeAddNode
	case partition.Demote:
		next.Seats[i].Voter = false
	case partition.Release:
		next.Seats[i].Released, kind = member.Boot, pb.ConfChangeUpdateNode
	case partition.Remove:
		next.Seats, kind = slices.Delete(next.Seats, i, i+1), pb.ConfChangeRemoveNode
	}
	return &pb.ConfChangeV2{Changes: []*pb.ConfChangeSingle{{Type: kind.Enum(), NodeId: &id}}, Context: next.encode()}
}
