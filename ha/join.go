package ha

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gridnode/gridnode/ha/membership"
	"github.com/gridnode/gridnode/ha/transport"
)

const (
	// A node that is alone tries its seeds often; one with company, only to heal a split.
	seekFirst, seekAlone, seekJoined = 50 * time.Millisecond, time.Second, 10 * time.Second
	// fanOut bounds the nodes that one node dials at once without need.
	fanOut = 8

	compareInterval, comparePerMember = time.Second, 50 * time.Millisecond
	compareTimeout                    = 3 * time.Second
	announceTimeout                   = 250 * time.Millisecond
	// originalTimeout is how long a node at a new address waits for an answer at its old one.
	originalTimeout = time.Second
)

// ErrMember means that a cluster exists already, so none is founded.
var ErrMember = errors.New("this node already belongs to a cluster")

// Init founds a cluster on a node that is waiting to join one. The nodes that
// it has met then join it.
func (n *Node) Init(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return n.found(randomID())
}

func (n *Node) found(cluster string) error {
	if n.cfg.Weight == 0 && n.Partitions() == 0 {
		return errors.New("a node of weight 0 holds no partition, so it cannot found a cluster: join it to another node")
	}
	n.joining.Lock()
	defer n.joining.Unlock()
	if !n.roster.claim(cluster) {
		return ErrMember
	}
	// The replicas go to disk first: without the manifest's word they are ignored.
	_, err := await(n.ctx, n.loop, func(reply func(none)) {
		n.loop.prepare(n.cfg.Partitions)
		n.loop.afterWrite(func() { reply(none{}) })
	})
	if err == nil {
		err = n.enrol(cluster, n.cfg.Partitions)
	}
	if err != nil {
		return fmt.Errorf("found a cluster: %w", err)
	}
	n.loop.inbox.post(n.loop.found)
	n.logger.Info("founded a cluster", "cluster", cluster, "partitions", n.cfg.Partitions)
	return nil
}

func (n *Node) enrol(cluster string, partitions int) error {
	if err := n.manifest.enrol(cluster, partitions); err != nil {
		n.fail(fmt.Errorf("save the cluster id: %w", err))
		return err
	}
	n.loop.inbox.post(func() { n.loop.resize(partitions) })
	n.partitions.Store(int32(partitions))
	n.roster.update(func(self *membership.Member) { self.Cluster = cluster })
	return nil
}

// claimIdentity keeps a copy of a data folder from unseating the node that it was
// taken from, which has cast votes and acknowledged entries that the copy lacks.
func (n *Node) claimIdentity(lastAddress string) error {
	if lastAddress == n.endpoints.peer {
		return nil
	}
	ctx, cancel := context.WithTimeout(n.ctx, originalTimeout)
	defer cancel()
	if lastAddress != "" && n.transport.Occupant(ctx, lastAddress) == string(n.self.ID) {
		return fmt.Errorf("it is a copy of the folder of the node that runs at %s: give each node an empty folder of its own", lastAddress)
	}
	return n.manifest.update(func(s *saved) { s.Peer = n.endpoints.peer })
}

// seekPeers joins the gossip, and keeps doing so: Serf tries only once, and
// would never find its way back after a long split.
func (n *Node) seekPeers() {
	for wait := seekFirst; ; wait = min(2*wait, seekAlone) {
		alone := n.seekOnce()
		if !alone {
			wait = seekJoined
		}
		if !pause(n.ctx, wait) {
			return
		}
	}
}

// seekOnce reports whether the node still lacks the company of a cluster.
func (n *Node) seekOnce() bool {
	met := []string{n.gossip.Address()}
	for _, s := range n.gossip.Members() {
		if s.Alive {
			met = append(met, s.Gossip)
		}
	}
	isMet := func(address string) bool { return slices.Contains(met, address) }
	var addresses []string
	for _, record := range n.roster.records() {
		if !isMet(record.Gossip) && (!record.Out || record.Phase != membership.Left) {
			addresses = append(addresses, record.Gossip)
		}
	}
	if len(addresses) == 0 && !n.isAlone() {
		return false
	}

	addresses = sample(addresses, fanOut)
	var errs []error
	for _, entry := range n.cfg.Join {
		seeds, err := membership.Expand(n.ctx, entry)
		addresses, errs = append(addresses, slices.DeleteFunc(seeds, isMet)...), append(errs, err)
	}
	slices.Sort(addresses)
	addresses = slices.Compact(addresses)

	failures := make([]error, len(addresses))
	var joins sync.WaitGroup
	for i, address := range addresses {
		joins.Go(func() { failures[i] = n.gossip.Join(n.ctx, address) })
	}
	joins.Wait()
	err := cmp.Or(append(errs, failures...)...)
	if last := n.seedError.Swap(&err); err != nil && (last == nil || *last == nil) && n.isAlone() && n.Partitions() == 0 && n.ctx.Err() == nil {
		n.logger.Warn("cannot join yet; will keep trying", "error", oneLine(err))
	}
	return n.isAlone()
}

func (n *Node) isAlone() bool {
	return !slices.ContainsFunc(n.gossip.Members(), func(s membership.Sighting) bool {
		return s.Alive && s.Cluster != "" && s.ID != string(n.self.ID)
	})
}

func sample[T any](from []T, count int) []T {
	rand.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
	return from[:min(count, len(from))]
}

// rosterReply is all that a node needs to join. It is empty if the rosters agree.
type rosterReply struct {
	Cluster    string       `json:"cluster"`
	Partitions int          `json:"partitions"`
	Epochs     []uint32     `json:"epochs"`
	Records    []peerRecord `json:"records"`
}

func (n *Node) ownRoster() (rosterReply, uint64) {
	saved := n.manifest.read()
	reply := rosterReply{saved.Cluster, saved.Partitions, saved.Epochs, n.roster.records()}
	summary := fmt.Append(nil, saved.Cluster, saved.Epochs)
	for _, r := range reply.Records {
		summary = fmt.Append(summary, r.ID, r.Boot, r.Revision, r.Out, r.Live)
	}
	return reply, xxhash.Sum64(summary)
}

func (n *Node) serveRoster(_ context.Context, digest uint64) (rosterReply, error) {
	reply, own := n.ownRoster()
	if reply.Cluster == "" {
		return rosterReply{}, ErrNotMember
	}
	if own == digest {
		return rosterReply{}, nil
	}
	return reply, nil
}

// compareRosters takes in a random peer's roster now and then, and at once when asked to.
func (n *Node) compareRosters() {
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-n.compare:
		case <-time.After(compareInterval + comparePerMember*time.Duration(len(n.view.Load().inputs))):
		}
		peers := n.view.Load().filter(func(s seen) bool { return s.live && s.ID != string(n.self.ID) })
		if len(peers) == 0 {
			continue
		}
		peer := slices.MaxFunc(sample(peers, len(peers)), func(a, b seen) int { return cmp.Compare(a.Epoch, b.Epoch) })
		if err := n.compareWith(NodeID(peer.ID)); err != nil {
			n.logger.Debug("cannot compare rosters", "peer", peer.Name, "error", err)
			n.compare.send()
			pause(n.ctx, seekFirst)
		}
	}
}

func (n *Node) compareWith(peer NodeID) error {
	ctx, cancel := context.WithTimeout(n.ctx, compareTimeout)
	defer cancel()
	_, digest := n.ownRoster()
	reply, err := call[rosterReply](ctx, n, peer, methodRoster, digest)
	if err != nil {
		return err
	}
	if err := errors.Join(n.adoptEpochs(reply.Epochs), n.roster.adopt(reply.Records)); err != nil || n.Partitions() > 0 {
		return err
	}
	n.joining.Lock()
	err = n.enrol(reply.Cluster, reply.Partitions)
	n.joining.Unlock()
	if err == nil {
		n.logger.Info("joined a cluster", "cluster", reply.Cluster, "partitions", reply.Partitions)
		n.announce(n.ctx)
	}
	return err
}

// announce tells the connected peers, and a few more, what gossip would take a while to.
func (n *Node) announce(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	strangers := 0
	peers := n.view.Load().filter(func(s seen) bool {
		if !s.live || s.ID == string(n.self.ID) {
			return false
		}
		if health, _ := n.transport.Health(s.ID); health == transport.Up {
			return true
		}
		strangers++
		return strangers <= fanOut
	})
	callEach[none](ctx, n, peers, methodMeet, n.roster.introduce())
}

func (n *Node) serveMeet(_ context.Context, m membership.Member) (none, error) {
	return none{}, n.roster.learn(m)
}
