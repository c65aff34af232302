package grid

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/gridnode/gridnode/ha"
)

// Shares returns the partitions of each node that owns any, in a random order: taking
// one from each share in turn spreads work evenly, however few its pieces are.
func (g *Grid) Shares(ctx context.Context) ([][]int, error) {
	partitions, err := g.partitions(ctx)
	if err != nil {
		return nil, err
	}
	owned := map[ha.NodeID][]int{}
	for _, p := range rand.Perm(partitions) {
		owner := g.node.Route(p)
		owned[owner] = append(owned[owner], p)
	}
	if len(owned) > 1 {
		delete(owned, "")
	}
	return slices.Collect(maps.Values(owned)), nil
}
