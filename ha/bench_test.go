package ha

import (
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gridnode/gridnode/partition"
)

func benchCluster(b *testing.B, size int) (*testCluster, ClusterView) {
	c := newCluster(b, nil)
	c.tune = func(cfg *Config) { cfg.Partitions = partition.Default }
	return c, c.grow(size)
}

// BenchmarkCommit keeps one entry of 100 bytes in flight in each of some partitions of three nodes.
func BenchmarkCommit(b *testing.B) {
	for _, partitions := range []int{1, partition.Default} {
		b.Run(strconv.Itoa(partitions), func(b *testing.B) {
			c, view := benchCluster(b, 3)
			var proposed atomic.Int64
			var all sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for _, p := range view.Partitions[:partitions] {
				all.Go(func() {
					n, command := c.node(p.Owner), append([]byte(strconv.Itoa(p.ID)), make([]byte, 100)...)
					for proposed.Add(1) <= int64(b.N) {
						if !n.machine.propose(n.Node, p.ID, command) {
							b.Error("the owner changed")
							return
						}
					}
				})
			}
			all.Wait()
		})
	}
}

// BenchmarkFound opens an empty folder and commits in every partition.
func BenchmarkFound(b *testing.B) {
	c := newCluster(b, NewMemoryNetwork())
	c.tune = func(cfg *Config) { cfg.Partitions = partition.Default }
	for b.Loop() {
		c.start("n1")
		c.writeAll("n1")
		c.kill("n1")
		c.wipe("n1")
	}
}

// BenchmarkIdle reports what one of three nodes costs when nothing happens.
func BenchmarkIdle(b *testing.B) {
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	benchCluster(b, 3)
	before := used()
	for b.Loop() {
		time.Sleep(tickInterval)
	}
	b.ReportMetric(100*(used()-before).Seconds()/b.Elapsed().Seconds()/3, "%core")
}
