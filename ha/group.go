package ha

import (
	"context"
	"io"
	"log"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gridnode/gridnode/ha/raftlog"
	"github.com/gridnode/gridnode/partition"
)

const (
	// Each tick is a heartbeat. Raft's own timeout, 2 to 4 seconds, is only a
	// backstop: the transport notices a dead or silent leader sooner.
	tickInterval  = 200 * time.Millisecond
	electionTicks = 10

	// maxEntry leaves a frame room for the messages beside the entry.
	maxEntry = 65 << 20
	// These bounds are per group, and none of them splits an entry.
	maxMessageBytes  = 1 << 20
	maxApplyingBytes = 1 << 20
	maxInflightBytes = 4 << 20
	maxInflight      = 256
)

// quietRaft drops Raft's narration of 128 elections, and keeps its panics.
var quietRaft = &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)}

// group is this node's replica of one partition. Only the loop touches it.
type group struct {
	partition int
	id        uint64
	raft      *raft.RawNode
	log       *raftlog.Partition
	lineup    lineup
	// unsaved means that no entry has carried the lineup to the machine yet.
	unsaved bool
	// strangers are replicas that have written to this one before it applied their arrival.
	strangers map[uint64]NodeID
	touched   bool
	closed    bool

	role               raft.StateType
	lead, term, commit uint64
	handed, applied    uint64 // given to the applier; confirmed by it
	handedTerm         uint64
	applying           int // bytes between the two
	// owner is set once the machine is about to be told so.
	owner bool
	// verbose means that this round's empty appends may be probes.
	verbose bool
	// awaitedSince is when the leader last had nothing uncommitted.
	awaitedSince time.Time
	// floor is the lowest index that some replica still needs to follow on from.
	floor uint64

	quiet    int // ticks since the leader was heard
	servedAt time.Time
	election election
	steering steering
	reads    reads
	// shipments holds the snapshots on their way, by receiver.
	shipments map[uint64]context.CancelFunc
	lagging   bool // Raft has asked for a snapshot
}

// steering is the owner's progress toward the plan.
type steering struct {
	steady bool
	step   partition.Step
	// proposed is set while a change is uncommitted; settleAt is the index that must be applied before the next.
	proposed bool
	settleAt uint64
	// recent is the commit index of a moment ago. A replica that has it is caught up.
	recent uint64
	// waited counts the ticks since the next step began to wait for a replica.
	waited int
	// handOverExtra is the time that failed hand-overs have added to the next one's.
	handOverExtra time.Duration
	// rollCall is the entry that the voters must answer before step changes who votes, or 0.
	rollCall uint64

	handingSince time.Time
	ownerSince   time.Time
	// An owner whose predecessor had another plan waits for one of them to change.
	heldUntil  time.Time
	heldDigest uint64
}

// storage adds to the log what Raft wants beyond entries.
type storage struct {
	*raftlog.Partition
	g *group
}

func (s storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	state := s.State()
	return &pb.HardState{Term: &state.Term, Vote: &state.Vote, Commit: &state.Commit}, s.g.lineup.confState(), nil
}

// Snapshot only takes note. Snapshots are streamed and installed outside Raft,
// which learns of one as an ordinary acknowledgement.
func (s storage) Snapshot() (*pb.Snapshot, error) {
	s.g.lagging = true
	return nil, raft.ErrSnapshotTemporarilyUnavailable
}

// newGroup starts a replica whose machine stands at a position.
func newGroup(id int, log *raftlog.Partition, line lineup, at Position) (*group, error) {
	state := log.State()
	if state.Term < at.Term {
		state.Term, state.Vote = at.Term, 0
	}
	// The commit index goes to disk lazily, so the machine may know a later one.
	state.Commit = max(state.Commit, at.Index)
	if log.Has(at.Index, at.Term) {
		log.SetHardState(state.Term, state.Vote, state.Commit)
	} else {
		state.Commit, state.BaseIndex, state.BaseTerm = at.Index, at.Index, at.Term
		log.Reset(state)
	}

	g := &group{
		partition: id, id: state.Replica, log: log, lineup: line,
		term: state.Term, commit: state.Commit, handed: at.Index, applied: at.Index,
	}
	var err error
	g.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        g.id,
		ElectionTick:              electionTicks,
		HeartbeatTick:             1,
		Storage:                   storage{log, g},
		Applied:                   at.Index,
		AsyncStorageWrites:        true,
		MaxSizePerMsg:             maxMessageBytes,
		MaxCommittedSizePerReady:  maxApplyingBytes,
		MaxInflightMsgs:           maxInflight,
		MaxInflightBytes:          maxInflightBytes,
		MaxUncommittedEntriesSize: 4 * maxEntry,
		CheckQuorum:               true,
		PreVote:                   true,
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
		Logger:                    quietRaft,
	})
	return g, err
}

func (g *group) leads() bool { return g.role == raft.StateLeader }

func (g *group) nodeOf(id uint64) NodeID {
	if s := g.lineup.byID(id); s.ID != 0 {
		return s.Node
	}
	return g.strangers[id]
}

// step feeds Raft a message. It refuses only stale ones, which need no answer.
func (g *group) step(m *pb.Message) { _ = g.raft.Step(m) }
