package grid

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/gridnode/gridnode/ha"
)

const (
	// FanOut is the most nodes that one node asks. Past it, some relay for others.
	FanOut = 16
	// maxRelays bounds the depth of that tree while nodes disagree on the routes.
	maxRelays = 3
)

// Reader is code that runs where the partitions are, and answers in pages. Emit
// keeps the page, and blocks until the caller wants it. The last page is
// returned instead, so that a short answer takes one round trip.
type Reader struct {
	// Read answers for the partitions that one node has.
	Read func(ctx context.Context, request []byte, snapshots []*Snapshot, emit func([]byte) error) (last []byte, err error)
	// Merge makes one answer of several, on a node that relays. A reader that is
	// only ever sent to one partition needs none.
	Merge func(ctx context.Context, request []byte, branches []*Branch, emit func([]byte) error) (last []byte, err error)
}

// Gathering is a request to a Reader.
type Gathering struct {
	Reader     string
	Request    []byte
	Partitions []int
	// Stale reads any replica, on as few nodes as it can. Otherwise each snapshot
	// is the owner's, and has every change that was acknowledged before the call.
	Stale bool
	// Jobs makes the snapshots hold the partitions' jobs as well as their keys.
	Jobs bool
	// FanOut replaces the constant of that name, if it is not zero.
	FanOut int

	relays int
}

// Assignment is the partitions that one node is asked for.
type Assignment struct {
	Node       ha.NodeID
	Partitions []int
	// Relay is set if the node passes some of them on to others.
	Relay bool
}

// Partitions returns their number, once the node has joined a cluster.
func (g *Grid) Partitions(ctx context.Context) (int, error) { return g.partitions(ctx) }

// Gather runs a reader over partitions. Each of them is in exactly one of the
// branches, whatever moves meanwhile: a node that is asked says which it has
// frozen, and the rest are asked for elsewhere, as are those of a node that fails
// before its first page. The branches last until merge returns.
func (g *Grid) Gather(ctx context.Context, q Gathering, merge func([]*Branch) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var (
		mu       sync.Mutex
		branches []*Branch
		deadline time.Time
		// declined holds the replicas that a stale read has tried in vain.
		declined = map[replicaName]bool{}
	)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		rerouted := g.node.Rerouted()
		assignments, missing := g.assign(q, declined)
		var asking sync.WaitGroup
		for _, a := range assignments {
			asking.Go(func() {
				branch, refused, err := g.openBranch(ctx, q, a)
				if err != nil {
					fail(err)
				}
				mu.Lock()
				defer mu.Unlock()
				if branch != nil {
					branches = append(branches, branch)
				}
				for _, p := range refused {
					missing, declined[replicaName{a.Node, p}] = append(missing, p), true
				}
			})
		}
		asking.Wait()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if q.Partitions = missing; len(missing) == 0 {
			return merge(branches)
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(ownerPatience)
		}
		if err := g.pause(ctx, pause, rerouted, deadline); err != nil {
			return fmt.Errorf("partition %d: %w", missing[0], err)
		}
	}
}

type replicaName struct {
	node      ha.NodeID
	partition int
}

// Assign says whom Gather would ask first.
func (g *Grid) Assign(q Gathering) []Assignment {
	assignments, _ := g.assign(q, nil)
	return assignments
}

func (g *Grid) assign(q Gathering, declined map[replicaName]bool) (assignments []Assignment, unrouted []int) {
	shares, rest := map[ha.NodeID][]int{}, q.Partitions
	if q.Stale {
		rest = g.cover(rest, declined, shares)
	}
	for _, p := range rest {
		if owner := g.node.Route(p); owner != "" {
			shares[owner] = append(shares[owner], p)
		} else {
			unrouted = append(unrouted, p)
		}
	}
	fanOut, size := FanOut, 1
	if q.FanOut > 0 {
		fanOut = q.FanOut
	}
	if n := len(shares); n > fanOut && q.relays < maxRelays {
		size = max((n+fanOut-1)/fanOut, int(math.Sqrt(float64(n))))
	}
	for group := range slices.Chunk(slices.Sorted(maps.Keys(shares)), size) {
		a := Assignment{Node: group[0], Relay: len(group) > 1}
		for _, node := range group {
			a.Partitions = append(a.Partitions, shares[node]...)
		}
		assignments = append(assignments, a)
	}
	return assignments, unrouted
}

// cover gives partitions to the node that holds most of them, again and again,
// and returns those that none is known to hold. This node wins a tie.
func (g *Grid) cover(partitions []int, declined map[replicaName]bool, shares map[ha.NodeID][]int) []int {
	rest, holders := slices.Clone(partitions), g.node.Holders()
	for {
		var best ha.NodeID
		var most []int
		for _, h := range holders {
			held := slices.DeleteFunc(slices.Clone(rest), func(p int) bool { return !h.Has(p) || declined[replicaName{h.ID, p}] })
			if len(held) > len(most) || len(held) == len(most) && h.ID == g.self.Value().ID {
				best, most = h.ID, held
			}
		}
		if len(most) == 0 {
			return rest
		}
		shares[best] = most
		rest = slices.DeleteFunc(rest, func(p int) bool { return slices.Contains(most, p) })
	}
}

// openBranch returns no branch if the node reads none of the partitions.
func (g *Grid) openBranch(ctx context.Context, q Gathering, a Assignment) (branch *Branch, refused []int, err error) {
	q.Partitions = a.Partitions
	reply, err := g.node.Call(ctx, a.Node, gatherMethod, q.encode(a.Relay))
	if err != nil {
		for _, p := range a.Partitions {
			if ctx.Err() == nil && a.Node != g.self.Value().ID {
				g.node.Misrouted(p, a.Node, "")
			}
		}
		return nil, a.Partitions, nil
	}
	var first readPage
	var id uint64
	err = guard(func() {
		r := reader(reply)
		refused = readList(&r, func() int {
			p := int(r.uint())
			g.node.Misrouted(p, a.Node, ha.NodeID(r.bytes()))
			return p
		})
		if id = r.uint(); id != 0 {
			first = r.readPage()
		}
	})
	if err = errors.Join(err, first.err); err != nil || id == 0 {
		return nil, refused, err
	}
	return g.follow(ctx, a.Node, id, first), refused, nil
}
