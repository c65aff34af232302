// Package fuzzing holds the check that every fuzz target makes beside its own.
// Go's fuzzer itself fails an input that panics, or that takes ten seconds.
package fuzzing

import (
	"runtime/metrics"
	"testing"
)

const (
	// fixedBytes covers a parser's buffers, which do not depend on the input.
	fixedBytes = 16 << 20
	// bytesPerByte covers a tree node or a record for each byte of input.
	bytesPerByte = 4 << 10
)

// Frugal fails the test if parse allocates out of proportion to an input of that size.
func Frugal(t *testing.T, size int, parse func()) {
	t.Helper()
	Within(t, size, 0, parse)
}

// Within is Frugal for a parser that may take so many more bytes, whatever its input.
func Within(t *testing.T, size int, more uint64, parse func()) {
	t.Helper()
	before := allocated()
	parse()
	if took := allocated() - before; took > fixedBytes+more+bytesPerByte*uint64(size) {
		t.Fatalf("an input of %d bytes took %d MiB of memory", size, took>>20)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
