package sim

import (
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seedCount = flag.Uint64("seeds", 16, "how many seeds to run")
	scratch   = flag.String("scratch", "/dev/shm", "a folder in memory for the data folders")
	showLogs  = flag.Bool("logs", false, "print the nodes' logs among the faults")
)

func TestSeeds(t *testing.T) {
	// The clock moves only when all goroutines wait, so a second core would mostly spin.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { play(t, seed) })
	}
}

func play(t *testing.T, seed uint64) {
	var logs io.Writer
	if *showLogs {
		logs = os.Stdout
	}
	dir := memoryFolder(t)
	cryptotest.SetGlobalRandom(t, seed) // for the ids of the nodes, which decide the plan
	synctest.Test(t, func(t *testing.T) {
		w := run(seed, dir, logs)
		if len(w.broken) > 0 {
			t.Errorf("seed %d:\n%s\n\nThe schedule:\n%s\n\nGoroutines interleave differently each time, so run it several times:\n\t%s",
				seed, strings.Join(w.broken, "\n"), strings.Join(w.journal, "\n"), rerun(seed))
		}
		t.Logf("%s: %d jobs and %d feeds on %d nodes in %s", w.climate, len(w.jobs.all), len(w.outside.readings), len(w.hosts), time.Since(w.began).Round(time.Second))
	})
}

func rerun(seed uint64) string {
	return fmt.Sprintf("go test ./test/sim -run TestSeeds -count 20 -failfast -seed %d -seeds 1 -logs", seed)
}

// memoryFolder spares the stores' syncs the disk, where the system has a folder
// for that. A container's may be too small for them.
func memoryFolder(t *testing.T) string {
	var room unix.Statfs_t
	if unix.Statfs(*scratch, &room) != nil || room.Bavail*uint64(room.Bsize) < 2<<30 {
		return t.TempDir()
	}
	dir, err := os.MkdirTemp(*scratch, "gridnode-sim-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
