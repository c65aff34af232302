//go:build linux

package powerloss

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

var (
	rounds = flag.Int("rounds", 1, "how often the power is cut at each kind of sync")
	seed   = flag.Uint64("seed", 1, "decides what survives a cut")
)

const anyPart = ".gridnode-*"

// site is a cluster under load, with a disk for each node and one for its files.
type site struct {
	*harness.Cluster
	t      harness.T
	supply supply
	disks  map[*harness.Node]*disk
	output *disk
	load   *load
	// random is nil if nothing unsynced is to survive.
	random *rand.Rand
}

func newSite(t harness.T, size int, ignored string) *site {
	s := &site{Cluster: harness.New(t, "--partitions=8"), t: t, supply: supply{ignored: ignored}, disks: map[*harness.Node]*disk{}}
	s.output = s.supply.newDisk(t)
	s.FilesRoot = s.output.dir
	for range size {
		n := s.Define()
		s.disks[n] = s.supply.newDisk(t)
		n.DataDir = filepath.Join(s.disks[n].dir, "data")
		n.Start()
		n.WaitReady()
	}
	s.WaitSettled()
	s.load = startLoad(t, s.Cluster)
	return s
}

// cut starts those of the nodes that are down, takes their power at the next sync of a
// matching name, and leaves them down. The files lose power only together with all nodes.
func (s *site) cut(pattern string, after bool, nodes ...*harness.Node) {
	var disks []*disk
	for _, n := range nodes {
		disks = append(disks, s.disks[n])
	}
	if len(nodes) == len(s.disks) {
		disks = append(disks, s.output)
	}
	fallen := s.supply.arm(pattern, after, disks)
	s.start(nodes)
	s.awaitFall(pattern, fallen)
	_, feeds := s.load.acknowledged()
	harness.Kill(nodes...)
	for _, d := range disks {
		d.restore(s.t, s.random)
	}
	s.load.checkOutputs(s.t, s.output.files(), len(feeds)-1)
}

// awaitFall is patient while batches are acknowledged, since some syncs come only
// once the load has filled a write-ahead log.
func (s *site) awaitFall(pattern string, fallen <-chan struct{}) {
	const mostWaits = 5
	for range mostWaits {
		before, _ := s.load.acknowledged()
		select {
		case <-fallen:
			return
		case <-time.After(harness.Patience):
		}
		if after, _ := s.load.acknowledged(); len(after) == len(before) {
			break
		}
	}
	s.t.Fatalf("gave up waiting for a sync of %s", pattern)
}

func (s *site) start(nodes []*harness.Node) {
	for _, n := range nodes {
		if !n.Up() {
			n.Start()
		}
	}
}

// resume starts every node, and waits until a new feed has run.
func (s *site) resume() {
	s.start(s.Nodes())
	for _, n := range s.Nodes() {
		n.WaitReady()
	}
	_, before := s.load.acknowledged()
	harness.Eventually(s.t, "a feed to run", func() error {
		s.Any()
		if _, feeds := s.load.acknowledged(); len(feeds) < len(before)+2 {
			return fmt.Errorf("the feeds are %v", feeds)
		}
		return nil
	})
}

func (s *site) check() {
	s.load.stop()
	batches, feeds := s.load.acknowledged()
	for number, ids := range batches {
		harness.Must(s.t, checkParked(s.t.Context(), s.Any(), number, ids))
	}
	harness.Must(s.t, readEveryValue(s.Any()))
	for _, id := range feeds {
		if feed := s.WaitFeed(id); feed.State != "succeeded" || feed.Records.Delivered != s.load.api.Records() {
			s.t.Fatalf("a feed is %+v", feed)
		}
	}
	s.load.checkOutputs(s.t, s.output.files(), len(feeds))
	s.t.Logf("%d parked jobs and %d feeds are whole", len(batches)*batchJobs, len(feeds))
}

func TestNothingAcknowledgedIsLostWithThePower(t *testing.T) {
	// The second of a pair falls while the nodes start again, which is when they flush a table.
	pairs := [][2]string{{"*.seg", "manifest.db"}, {"*.mem", "MANIFEST"}, {"*.values", "*.sst"}, {anyPart, anyFolder}}
	for _, c := range []struct {
		name       string
		size, lose int
	}{{"a lone node", 1, 1}, {"one of three", 3, 1}, {"all three", 3, 3}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, c.size, "")
			s.random = rand.New(rand.NewPCG(*seed, uint64(c.size+c.lose)))
			flow, pairs := fake.StartFlow(t, s.Cluster), pairs
			if c.size == 1 {
				// This waits until the load has filled a write-ahead log.
				pairs = append(pairs, [2]string{"MANIFEST", "MANIFEST"})
			}
			for range *rounds {
				for _, pair := range pairs {
					if pair[0] == anyPart && c.lose < c.size {
						pair[0] = anyFolder
					}
					nodes := s.Nodes()[s.random.IntN(c.size-c.lose+1):][:c.lose]
					for _, pattern := range pair {
						s.cut(pattern, s.random.IntN(2) == 0, nodes...)
						flow.MaxRepeats++
					}
					s.resume()
					flow.Advance()
				}
			}
			flow.Finish()
			s.check()
		})
	}
}

// doomed is a test that is meant to fail.
type doomed struct {
	*testing.T
	failure chan string
}

func (d doomed) Fatalf(format string, args ...any) {
	d.failure <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestASyncThatDoesNothingIsNoticed(t *testing.T) {
	for ignored, want := range map[string]string{
		"*.s[ep]*": "the log is damaged", // segments, and the spares that they begin as
		"*.values": "the store is damaged", "manifest.db": "the manifest is damaged",
		anyPart: "has 0 records", anyFolder: "is missing, although its feed has ended",
	} {
		t.Run(ignored, func(t *testing.T) {
			t.Parallel()
			d := doomed{t, make(chan string, 1)}
			var s *site
			go func() {
				defer close(d.failure)
				s = newSite(d, 1, ignored)
				s.resume()
				s.cut("*.mem", true, s.Nodes()...)
				s.start(s.Nodes())
				s.Nodes()[0].WaitReady()
				s.check()
			}()
			failure := <-d.failure
			if s == nil {
				t.Fatal(failure)
			}
			if ignored == "*.values" && failure != "" {
				s.Nodes()[0].Process().Wait() // A request may fail before the node has said why.
			}
			if failure == "" || !strings.Contains(failure+s.Nodes()[0].Log(), want) {
				t.Fatalf("the run ended with %q, want %q", failure, want)
			}
		})
	}
}
