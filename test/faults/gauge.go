package faults

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/gridnode/gridnode/ha/disk"
)

// gauge samples the private memory and the disk of whichever node has the most.
type gauge struct {
	*run
	memory, disk []int64
}

func (r *run) startGauge() *gauge {
	g := &gauge{run: r}
	r.keep(1, 2*time.Second, g.sample)
	return g
}

func (g *gauge) sample() {
	var memory, stored int64
	for _, n := range g.cluster.nodes() {
		if usage, err := n.boot.Load().Usage(); err == nil {
			memory = max(memory, usage.Private)
		}
		stored = max(stored, diskUsage(n.dataDir))
	}
	g.memory, g.disk = append(g.memory, memory), append(g.disk, stored)
}

// diskUsage counts the blocks in use, because the store's files are sparse. The
// reserve has a fixed size, and would only hide growth.
func diskUsage(dir string) (bytes int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Name() != disk.ReserveFile { // Files come and go meanwhile.
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return bytes
}

func (g *gauge) check() {
	for what, samples := range map[string][]int64{"memory": g.memory, "disk": g.disk} {
		early, late, err := level(samples)
		if err != nil {
			g.fail("the %s of the largest node is not level: %v", what, err)
		}
		g.t.Logf("%s of the largest node: %d MiB early, %d MiB late", what, early>>20, late>>20)
	}
}

// crowded is how many threads may want each processor before the nodes cannot count on keeping a lease.
const crowded = 8

// watchForStalls notes when the machine stands still, or has far more to do than it can.
func (r *run) watchForStalls() {
	last, threads := now(), 0.0
	r.keep(1, 100*time.Millisecond, func() {
		var load float64
		var runnable int
		text, _ := os.ReadFile("/proc/loadavg")
		if _, err := fmt.Sscanf(string(text), "%f %f %f %d/", &load, &load, &load, &runnable); err != nil {
			r.fail("read /proc/loadavg: %v", err)
		}
		threads += (float64(runnable) - threads) / 20 // the mean of about two seconds
		if now()-last > time.Second || threads > float64(crowded*runtime.NumCPU()) {
			r.schedule.starved(last, now())
		}
		last = now()
	})
}
