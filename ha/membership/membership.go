// Package membership says which nodes exist and what each says of itself. It
// is slow and unsure about failures, so nothing here decides who owns what.
// Gossip goes through Serf, or through a Hub inside one process.
package membership

import "context"

// Phase is how far a run of a node has come toward its end. It only grows.
type Phase uint8

const (
	// Serving is the phase that a run begins in.
	Serving Phase = iota
	// Leaving means that it is handing its partitions over.
	Leaving
	// Left means that it has done so.
	Left
	// Stopped means that it stops with the whole cluster and keeps its place.
	Stopped
)

// Member is what one run of a node says of itself.
type Member struct {
	ID   string `json:"id"`
	Boot uint64 `json:"boot"`
	// Protocol is the version of the peer protocol that it speaks.
	Protocol int `json:"protocol"`
	// Revision grows with each change within a boot.
	Revision uint64 `json:"revision"`
	// Cluster is empty until the node has founded or joined one.
	Cluster string `json:"cluster,omitempty"`
	// Epoch is that of the latest recovery that the node knows of.
	Epoch    uint32  `json:"epoch,omitempty"`
	Name     string  `json:"name"`
	Zone     string  `json:"zone,omitempty"`
	Weight   float64 `json:"weight"`
	Replicas int     `json:"replicas,omitempty"`
	Gossip   string  `json:"gossip"`
	Peer     string  `json:"peer"`
	HTTP     string  `json:"http,omitempty"`
	Phase    Phase   `json:"phase,omitempty"`
	// Drained means that the node is not coming back.
	Drained bool `json:"drained,omitempty"`
	// DiskLow means that its disk is nearly full.
	DiskLow bool `json:"disk_low,omitempty"`
	// Serves holds the partitions of which it has a replica that knows the owner.
	Serves Bitmap `json:"serves,omitempty"`
}

// Supersedes reports whether m is a later word from the same node.
func (m Member) Supersedes(old Member) bool {
	return m.Boot > old.Boot || m.Boot == old.Boot && m.Revision > old.Revision
}

// Bitmap is a set of partitions.
type Bitmap []byte

// NewBitmap returns an empty set with room for that many partitions.
func NewBitmap(partitions int) Bitmap { return make(Bitmap, (partitions+7)/8) }

// Has reports whether the partition is in the set.
func (b Bitmap) Has(partition int) bool {
	return partition/8 < len(b) && b[partition/8]&(1<<(partition%8)) != 0
}

// Add puts the partition in the set.
func (b Bitmap) Add(partition int) { b[partition/8] |= 1 << (partition % 8) }

// Sighting is a member as gossip last saw it.
type Sighting struct {
	Member
	Alive bool
}

// Membership is one node's part in the gossip.
type Membership interface {
	// Address is where other nodes join this one.
	Address() string
	// Members lists the runs of nodes that gossip knows, this one included.
	Members() []Sighting
	// Publish replaces what this node says of itself. It does not block.
	Publish(Member)
	// Join tries once to reach the nodes at an address or a DNS name.
	Join(ctx context.Context, address string) error
	// Close stops gossiping; with farewell, after telling the others.
	Close(farewell bool) error
}

// Config is common to every kind of Membership.
type Config struct {
	// Self is the first thing published. Its Gossip field is filled in.
	Self Member
	// Admit refuses members of another cluster. It must not block.
	Admit func(Member) error
	// Changed is called when Members may have changed. It must not block.
	Changed func()
}
