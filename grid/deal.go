package grid

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/gridnode/gridnode/ha"
	"github.com/gridnode/gridnode/partition"
)

const (
	// batchSpread is the fewest partitions that a batch without codes is cut into.
	// Fewer would be cheaper to commit, but would leave joining nodes no share of it.
	batchSpread = 16
	// longestStreak is how many single jobs may follow each other into one
	// partition while it has a commit under way, so that they share the next.
	longestStreak = 256
)

// dealer spreads the jobs that have no code over the owners, by their share of
// the partitions.
type dealer struct {
	mu sync.Mutex
	// stale is closed when the deck no longer matches the routes.
	stale  <-chan struct{}
	deck   []card
	owners int
	// turn is how many cards of the deck have been dealt in this pass.
	turn int
}

type card struct {
	partition int
	// rank is how far through its owner's partitions this one comes, from 0 to 1, less one if it has been dealt.
	rank   float64
	streak *streak
}

// streak is the partition of one owner that was dealt last.
type streak struct{ partition, length int }

// shuffle orders the partitions so that their owners take turns. The pass goes on:
// were it to start again, each piece of news of a route would favour some owner.
func (d *dealer) shuffle(node *ha.Node, partitions int) {
	dealt := map[int]bool{}
	for _, c := range d.deck[:d.turn] {
		dealt[c.partition] = true
	}
	d.stale = node.Rerouted()
	owned := map[ha.NodeID][]int{}
	for p := range partitions {
		owner := node.Route(p)
		owned[owner] = append(owned[owner], p)
	}
	if len(owned) > 1 {
		delete(owned, "")
	}
	d.deck, d.owners, d.turn = d.deck[:0], len(owned), 0
	for _, list := range owned {
		s := &streak{partition: list[0]}
		for i, p := range list {
			c := card{p, (float64(i) + 0.5) / float64(len(list)), s}
			if dealt[p] {
				c.rank--
				d.turn++
			}
			d.deck = append(d.deck, c)
		}
	}
	slices.SortFunc(d.deck, func(a, b card) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.partition, b.partition))
	})
}

// deal returns the next partition, and the number of owners.
func (g *Grid) deal(partitions int, single bool) (p, owners int) {
	d := &g.dealer
	d.mu.Lock()
	defer d.mu.Unlock()
	select {
	case <-d.stale:
		d.shuffle(g.node, partitions)
	default:
		if d.deck == nil {
			d.shuffle(g.node, partitions)
		}
	}
	d.turn %= len(d.deck)
	c := d.deck[d.turn]
	d.turn++
	if s := c.streak; single && s.length < longestStreak && g.tickets[s.partition].busy() {
		s.length++
	} else {
		*s = streak{partition: c.partition}
	}
	return c.streak.partition, d.owners
}

// hand places the jobs of one submission.
type hand struct {
	grid             *Grid
	partitions, jobs int
	// left is how many more jobs without a code go to the current partition.
	current, left int
}

func (h *hand) place(code, key string) int {
	if name := cmp.Or(code, key); name != "" {
		return partition.Of(name, h.partitions)
	}
	if h.left == 0 {
		var owners int
		h.current, owners = h.grid.deal(h.partitions, h.jobs == 1)
		spread := max(batchSpread, owners)
		h.left = max((h.jobs+spread-1)/spread, 1)
	}
	h.left--
	return h.current
}

// Place returns the partition of a code or, without one, of an idempotency key.
// Without either, it deals the partitions so that their owners take turns.
func (g *Grid) Place(ctx context.Context, code, key string) (int, error) {
	partitions, err := g.partitions(ctx)
	if err != nil {
		return 0, err
	}
	h := hand{grid: g, partitions: partitions}
	return h.place(code, key), nil
}
