package ha

import (
	"context"
	"errors"
)

var (
	ErrNotOwner = errors.New("this node is not the partition's owner")
	ErrClosed   = errors.New("the node has stopped")
	ErrLastNode = errors.New("no other node could take over")
	ErrMember   = errors.New("this node already belongs to a cluster")
	errUnbuilt  = errors.New("replication has not landed yet")
)

type Identity struct {
	ID   NodeID
	Boot uint64
	Name string
}

// MemoryNetwork joins the nodes of one process.
type MemoryNetwork struct{}

func NewMemoryNetwork() *MemoryNetwork { return &MemoryNetwork{} }

// Isolate cuts a node off silently, or reconnects it.
func (m *MemoryNetwork) Isolate(name string, cut bool) {}

type ClusterView struct {
	ID         string
	Settled    bool
	Nodes      []NodeView
	Partitions []PartitionView
}

type NodeView struct {
	ID                       NodeID
	Name, HTTP, Gossip, Zone string
	Weight                   float64
	State                    string // alive, leaving, left or failed
	Owned, Replicas          int
}

type PartitionView struct {
	ID       int
	Owner    string // a node name, or empty
	Replicas []string
	Move     string   // what is under way, or empty
	WaitsFor []string // the nodes that a stalled partition needs
}

// Exit is how a node left.
type Exit struct {
	// KeepDisk is set when no node stays, so the data folder is still needed.
	KeepDisk bool
}

// Recovery is what Recover did.
type Recovery struct {
	Dead    []string // names of the nodes declared dead
	Rebuilt []int    // partitions rebuilt from a survivor; they may have lost their last writes
	Emptied []int    // partitions of which no copy survived
}

type Node struct{ cfg Config }

func Open(cfg Config) (*Node, error) {
	cfg, err := cfg.checked()
	return &Node{cfg}, errors.Join(err, errUnbuilt)
}
func (n *Node) Start(m Machine) error                                                          { return errUnbuilt }
func (n *Node) Close() error                                                                   { return nil }
func (n *Node) Failed() <-chan error                                                           { return nil }
func (n *Node) Self() Identity                                                                 { return Identity{Name: n.cfg.Name} }
func (n *Node) Addresses() (gossip, peer string)                                               { return "", "" }
func (n *Node) Partitions() int                                                                { return 0 }
func (n *Node) Ready() error                                                                   { return errUnbuilt }
func (n *Node) Propose(partition int, term uint64, data []byte, dropped func())                { dropped() }
func (n *Node) Barrier(ctx context.Context, partitions []int) []error                          { return nil }
func (n *Node) Route(partition int) NodeID                                                     { return "" }
func (n *Node) Misrouted(partition int, tried, hint NodeID)                                    {}
func (n *Node) Rerouted() <-chan struct{}                                                      { return nil }
func (n *Node) Handle(method string, h func(ctx context.Context, body []byte) ([]byte, error)) {}
func (n *Node) Call(ctx context.Context, to NodeID, method string, body []byte) ([]byte, error) {
	return nil, errUnbuilt
}
func (n *Node) Ended(node NodeID, boot uint64) bool              { return false }
func (n *Node) Cluster(ctx context.Context) (ClusterView, error) { return ClusterView{}, errUnbuilt }

// Leave hands everything over. With drain, the node also leaves the plan at once, and the last node is refused with ErrLastNode.
func (n *Node) Leave(ctx context.Context, drain bool) (Exit, error) { return Exit{}, errUnbuilt }

// CanDrain returns ErrLastNode, with the reason, if a drain would be refused.
func (n *Node) CanDrain() error { return errUnbuilt }

// StopAll freezes membership on every node, then closes Stopping on each.
func (n *Node) StopAll(ctx context.Context) error { return errUnbuilt }
func (n *Node) Stopping() <-chan struct{}         { return nil }

// Init founds a cluster on a node that waits to join one. ErrMember if it, or a node it sees, has one.
func (n *Node) Init(ctx context.Context) error { return errUnbuilt }

// Recover declares the nodes that are away dead for good and rebuilds the partitions that lost their majority.
func (n *Node) Recover(ctx context.Context) (Recovery, error) { return Recovery{}, errUnbuilt }
