// Package partition decides where things belong: a code in a partition, the
// partitions on the members of a cluster, and the next step that takes a
// replica group toward that plan. Everything here is a pure function, so any
// two nodes that see the same input reach the same answer.
package partition

import "github.com/cespare/xxhash/v2"

const (
	// Default is the number of partitions of a cluster founded without a choice.
	Default = 128
	// Max is the most partitions that a cluster can have.
	Max = 1024
)

// Of returns the partition of a code: its XXH64 hash, with seed 0, modulo the
// number of partitions. Stored data and clients depend on it, so it never changes.
func Of(code string, partitions int) int {
	return int(xxhash.Sum64String(code) % uint64(partitions))
}
