// Package ha replicates a state machine over a cluster, a partition at a time.
//
// Each partition is one Raft group, whose leader is its owner. A node steps
// all its groups in one loop on one shared log, and each owner moves its own
// group toward the plan. An entry that the machine sees is on the disks of a
// majority of the partition's replicas. The package moves bytes and knows
// nothing of what they mean.
package ha

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/gridnode/gridnode/ha/disk"
	"github.com/gridnode/gridnode/ha/membership"
	"github.com/gridnode/gridnode/ha/raftlog"
	"github.com/gridnode/gridnode/ha/transport"
)

var (
	// ErrNotOwner means that another node owns the partition, or none does.
	ErrNotOwner = errors.New("this node is not the partition's owner")
	// ErrClosed means that the node has been closed or has failed.
	ErrClosed = errors.New("the node has stopped")
	// ErrUnreachable means that a call got no answer. The peer may still have acted.
	ErrUnreachable = transport.ErrUnreachable
	// ErrNotMember means that the node has not yet founded or joined a cluster.
	ErrNotMember = errors.New("this node has not joined a cluster yet")
)

// Identity names one run of a node.
type Identity struct {
	ID NodeID
	// Boot grows with each start.
	Boot uint64
	Name string
}

// Node is one member of a cluster.
type Node struct {
	cfg      Config
	self     Identity
	logger   *slog.Logger
	disk     *disk.Guard
	manifest *manifest
	log      *raftlog.Log
	machine  Machine
	handlers map[string]handler

	beforeEnd func()

	endpoints endpoints
	transport *transport.Transport
	gossip    membership.Membership
	roster    *roster
	refusals  refusals
	routes    *routes
	loop      *loop
	applier   *applier
	shipping  *semaphore.Weighted
	keepFor   int64 // less in tests

	started    atomic.Bool
	partitions atomic.Int32
	view       atomic.Pointer[view]
	joining    sync.Mutex // held while the node founds or joins a cluster
	seedError  atomic.Pointer[error]
	compare    signal // asks for the roster to be compared with a peer's

	ctx      context.Context
	cancel   context.CancelFunc
	tasks    sync.WaitGroup
	failed   chan error
	stopping chan struct{}
	stop     func()
	close    func() error
}

// Open locks the data folder, reads it and binds the peer address. Nothing runs until Start.
func Open(cfg Config) (_ *Node, err error) {
	if cfg, err = cfg.checked(); err != nil {
		return nil, err
	}
	n := &Node{cfg: cfg, logger: cfg.Logger, compare: newSignal(), failed: make(chan error, 1), stopping: make(chan struct{})}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	if n.disk, err = disk.Open(n.ctx, cfg.Dir, cfg.Disk, n.logger); err != nil {
		return nil, err
	}
	if n.manifest, err = openManifest(cfg.Dir, n.disk); err != nil {
		return nil, withCure(err)
	}
	saved := n.manifest.read()
	if n.log, err = raftlog.Open(cfg.LogFiles, filepath.Join(cfg.Dir, logFolder), saved.Cluster != ""); err != nil {
		return nil, errors.Join(withCure(err), n.manifest.close())
	}
	if n.endpoints, err = listen(cfg); err != nil {
		return nil, errors.Join(err, n.log.Close(), n.manifest.close())
	}

	n.self = Identity{ID: saved.ID, Boot: saved.Boot, Name: cfg.Name}
	n.stop = sync.OnceFunc(func() { close(n.stopping) })
	n.close = sync.OnceValue(n.shutDown)
	n.partitions.Store(int32(saved.Partitions))
	n.view.Store(&view{})
	n.roster = newRoster(n.introduction(saved), saved, n.fail)
	n.routes = &routes{node: n}
	n.shipping, n.keepFor = semaphore.NewWeighted(maxShipments), keepFor
	n.transport = transport.New(n.endpoints.network, host{n}, n.logger)
	n.applier = newApplier(n)
	n.loop = newLoop(n)
	n.handleOwnCalls()
	return n, nil
}

func (n *Node) introduction(saved saved) membership.Member {
	return membership.Member{
		ID: string(saved.ID), Boot: saved.Boot, Cluster: saved.Cluster, Epoch: latestEpoch(saved.Epochs),
		Name: n.cfg.Name, Zone: n.cfg.Zone, Weight: n.cfg.Weight, Replicas: n.cfg.Replicas,
		Peer: n.endpoints.peer, HTTP: n.cfg.HTTP, Protocol: transport.Protocol,
	}
}

// Start founds a cluster, rejoins one or starts to look for one. It does not
// wait for the others. After an error the node must still be closed.
func (n *Node) Start(m Machine) error {
	n.machine = m
	saved := n.manifest.read()
	if err := n.claimIdentity(saved.Peer); err != nil {
		return fmt.Errorf("data folder %s: %w", n.cfg.Dir, err)
	}
	if err := n.loop.load(saved.Partitions, saved.Epochs); err != nil {
		return fmt.Errorf("data folder %s: %w", n.cfg.Dir, err)
	}
	// A founder binds itself before gossip starts, or a cluster that knew its address could claim it.
	founds, cluster := saved.Cluster == "" && len(n.cfg.Join) == 0, randomID()
	if founds {
		n.roster.claim(cluster)
	}
	var err error
	n.gossip, err = n.endpoints.gossip(membership.Config{Self: n.roster.introduce(), Admit: n.admitGossip, Changed: n.roster.gossipChanged})
	if err != nil {
		return err
	}
	address := n.gossip.Address()
	n.roster.update(func(self *membership.Member) { self.Gossip = address })

	n.tasks.Go(n.loop.run)
	n.tasks.Go(n.loop.writeLog)
	n.tasks.Go(n.applier.run)
	n.tasks.Go(n.watchDisk)
	n.tasks.Go(n.keepView)
	n.tasks.Go(n.compareRosters)
	n.transport.Start()
	n.started.Store(true)
	if founds {
		if err := n.found(cluster); err != nil {
			return err
		}
	}
	n.tasks.Go(n.seekPeers)
	return nil
}

// BeforeEnd sets, before Start, what Close runs once the node has stopped and
// before Ended can say so: it ends the work that peers would then start again.
func (n *Node) BeforeEnd(stopWork func()) { n.beforeEnd = stopWork }

// Close stops the node at once. The machine's owner closes the machine afterwards.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.cancel()
	n.transport.HangUp()
	n.tasks.Wait()
	// Handlers may be waiting to hear what became of their proposals.
	n.loop.abandon()
	n.applier.resign()
	if n.beforeEnd != nil {
		n.beforeEnd()
	}
	err := n.transport.Close()
	n.transport.Wait()
	if n.gossip != nil {
		err = errors.Join(err, n.gossip.Close(n.roster.introduce().Phase == membership.Left))
	}
	return errors.Join(err, n.log.Close(), n.manifest.close())
}

// Failed delivers a fatal fault, after which the node does nothing and should be closed.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) fail(err error) {
	if n.ctx.Err() != nil {
		return
	}
	select {
	case n.failed <- withCure(err):
	default:
	}
	n.cancel()
}

// Self returns the node's identity.
func (n *Node) Self() Identity { return n.self }

// Addresses returns where peers reach the node. The gossip address is known after Start.
func (n *Node) Addresses() (gossip, peer string) {
	self := n.roster.introduce()
	return self.Gossip, self.Peer
}

// Partitions returns how many the cluster has, or 0 until the node has joined one.
func (n *Node) Partitions() int { return int(n.partitions.Load()) }

// Propose appends data to a partition's log if this node still leads it in
// that term. It never blocks. Either dropped is called, from any goroutine, or
// the entry is applied, or the machine is told that it owns the partition no longer.
func (n *Node) Propose(partition int, term uint64, data []byte, dropped func()) {
	if len(data) > maxEntry || !n.loop.inbox.propose(proposal{partition, term, data, dropped}) {
		dropped()
	}
}

// signal is a wake-up call that is never lost and never blocks.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
