package ha

import "io"

// NodeID is the random identity that a node keeps in its data folder. The
// empty id means nobody.
type NodeID string

// Position is a point in a partition's log, with the group's configuration at
// that point. The machine stores it in the same commit as the state.
type Position struct {
	Index uint64
	Term  uint64
	// Group is opaque to the machine.
	Group []byte
}

// Entry is one committed entry of a partition's log.
type Entry struct {
	Partition int
	Index     uint64
	Term      uint64
	// Data is the proposed command, or empty for an entry of the group's own.
	// Nobody writes to it afterwards, so the machine may keep it.
	Data []byte
	// Group is the new configuration if this entry changed it, else nil.
	Group []byte
}

// Machine is the replicated state that a node drives. Apply and Lead are called
// from one goroutine, off the Raft loop; the rest from any. Of one partition, no
// two calls of Apply, Lead, Install and Drop overlap.
type Machine interface {
	// Stored returns where each partition on disk stood when the machine opened.
	Stored() map[int]Position
	// Apply takes every entry, the group's own too, in log order per partition.
	// A partition that it has not seen starts empty. It may block to let its
	// disk catch up. An error is fatal to the node.
	Apply(entries []Entry) error
	// Lead reports that this node became the owner, once it has applied an entry
	// of that term, or that it is the owner no longer. Both come in order with Apply.
	Lead(partition int, term uint64, owner bool)
	// Durable returns the index up to which the partition's state is synced.
	// The log may be cut up to it. It never blocks.
	Durable(partition int) uint64
	// Sync makes everything applied so far durable.
	Sync() error
	// Snapshot streams the partition as of a position no older than what was
	// applied before the call. It may block on the disk.
	Snapshot(partition int) (Position, io.ReadCloser, error)
	// Stage stores a whole snapshot stream beside the live state, which it
	// leaves alone. A stream that is cut short or damaged is an error.
	Stage(partition int, snapshot io.Reader) (Staged, error)
	// Drop deletes the partition, durably.
	Drop(partition int) error
}

// Staged is a received snapshot that does not count yet. Exactly one of its
// methods is called.
type Staged interface {
	// Install replaces the partition's state in one synced commit.
	Install(at Position) error
	Discard()
}
