package grid

import "fmt"

// Room returns ErrDiskFull if a partition is to take no new work. Commit does not
// ask, since finishing work is what frees space.
func (g *Grid) Room(partition int) error {
	if node, short := g.node.ShortOfDisk(partition); short {
		return fmt.Errorf("%w on node %s: free some space there, or add nodes", ErrDiskFull, node)
	}
	return nil
}
