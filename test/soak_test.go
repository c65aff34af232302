//go:build soak

package test

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/gridnode/gridnode/ha/disk"
	"github.com/gridnode/gridnode/test/harness"
)

var soakRetention = flag.Duration("retention", time.Minute, "the nodes' retention in the soak test, whose rounds are twice that apart")

func TestSoakDiskStopsGrowing(t *testing.T) {
	const rounds, batches = 10, 20
	c := harness.Start(t, 3, "--retention", soakRetention.String())
	parked := park(c, 1)
	jobs := make([]harness.Submission, 1000)
	pace := time.NewTicker(2 * *soakRetention)
	defer pace.Stop()

	var sizes [rounds + 1]int64
	for round := 1; round <= rounds; round++ {
		for batch := range batches {
			for i := range jobs {
				jobs[i] = harness.Submission{Kind: "noop", Payload: rand.Text() + rand.Text() + rand.Text() + rand.Text()}
				if batch%2 == 0 {
					jobs[i].Code, jobs[i].Key = fmt.Sprint(round, "-", i), fmt.Sprint(round, "-", batch, "-", i)
				}
			}
			c.SubmitBatch(jobs)
		}
		checkOnlyParked(t, c, parked)
		<-pace.C
		for _, node := range c.Nodes() {
			sizes[round] += diskUsage(t, node.DataDir)
		}
		t.Logf("round %d: %d KiB on three nodes, %+v", round, sizes[round]>>10, c.Counts())
	}

	if sizes[rounds] > 2*sizes[2] {
		t.Errorf("the data folders grew from %d bytes in round 2 to %d in round %d", sizes[2], sizes[rounds], rounds)
	}
	if counts := c.Counts(); counts != (harness.Counts{Queued: parked}) {
		t.Errorf("the counts are %+v, want only the %d unfinished jobs", counts, parked)
	}
}

// diskUsage counts the blocks in use, because the store's files are sparse. It
// leaves out the reserve, which would hide any growth.
func diskUsage(t *testing.T, dir string) (bytes int64) {
	t.Helper()
	harness.Must(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Name() != disk.ReserveFile {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return bytes
}
