package main

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	memoryCheckEvery = 2 * time.Second
	// A process that allocates busyBytes between two checks is at work.
	busyBytes = 16 << 20
	// quietCollections outlast Badger, which lets go of one spare buffer every two seconds.
	quietCollections = 10
)

// returnSpareMemory gives the heap of a burst back to the system once the burst
// is over. A quiet Go program would otherwise hold it for minutes. It concerns
// the whole process, so an embedded node leaves it to its program.
func returnSpareMemory(done <-chan struct{}) {
	ticker := time.NewTicker(memoryCheckEvery)
	defer ticker.Stop()
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(allocated)
	for collections := 0; ; {
		before := allocated[0].Value.Uint64()
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		metrics.Read(allocated)
		if allocated[0].Value.Uint64()-before >= busyBytes {
			collections = quietCollections
		} else if collections > 0 {
			collections--
			debug.FreeOSMemory()
		}
	}
}
