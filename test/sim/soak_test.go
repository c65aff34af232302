//go:build soak

package sim

import (
	"bytes"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

var soakSeeds = flag.Uint64("soak.seeds", 2000, "how many seeds TestSoakSeeds runs")

// plantedSeeds is how many seeds a planted fault has to show itself in. The rarest takes about 60.
const plantedSeeds = 600

func TestSoakSeeds(t *testing.T) {
	passed := sweep(t, build(t), *firstSeed, *soakSeeds, func(seed uint64, output []byte) bool {
		t.Errorf("seed %d failed; run it again with\n\t%s\n%s", seed, rerun(seed), output)
		return true
	})
	t.Logf("%d of %d seeds passed", passed, *soakSeeds)
}

func TestSoakPlanted(t *testing.T) {
	for _, fault := range planted {
		t.Run(fault.name, func(t *testing.T) {
			var caught atomic.Bool
			passed := sweep(t, build(t, "-overlay", plant(t, fault.name)), *firstSeed, plantedSeeds, func(seed uint64, output []byte) bool {
				_, report, found := bytes.Cut(output, []byte("BROKEN "+fault.breaks+": "))
				if line, _, _ := bytes.Cut(report, []byte("\n")); found && !caught.Swap(true) {
					t.Logf("seed %d breaks %s: %s", seed, fault.breaks, line)
				}
				return !caught.Load()
			})
			if !caught.Load() {
				t.Errorf("none of %d seeds broke %s, and %d passed", plantedSeeds, fault.breaks, passed)
			}
		})
	}
}

func build(t *testing.T, flags ...string) string {
	binary := filepath.Join(t.TempDir(), "sim.test")
	out, err := exec.Command("go", append([]string{"test", "-c", "-vet=off", "-o", binary}, flags...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("build the simulation: %v\n%s", err, out)
	}
	return binary
}

// sweep runs seeds on all cores, for as long as failed says to go on. Each has a
// process of its own, so that a panic or a hang is put down to its seed.
func sweep(t *testing.T, binary string, first, count uint64, failed func(seed uint64, output []byte) (goOn bool)) uint64 {
	var taken, passed atomic.Uint64
	var workers sync.WaitGroup
	scratch := memoryFolder(t) // a process that panics leaves its files behind
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= count; n = taken.Add(1) {
				seed := first + n - 1
				child := exec.Command(binary, "-test.run=^TestSeeds$", "-test.timeout=2m", "-seeds=1", fmt.Sprint("-seed=", seed), "-scratch="+scratch)
				if output, err := child.CombinedOutput(); err == nil {
					passed.Add(1)
				} else if !failed(seed, output) {
					taken.Store(count)
				}
			}
		})
	}
	workers.Wait()
	return passed.Load()
}
