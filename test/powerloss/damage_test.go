//go:build linux

package powerloss

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/test/fake"
	"github.com/gridnode/gridnode/test/harness"
)

var errWrong = errors.New("wrong data was served")

// damages change a file's bytes, of which the first used are not padding. Nil deletes it.
var damages = map[string]func(data []byte, used int) []byte{
	"first byte flipped":  func(data []byte, _ int) []byte { data[0] ^= 0xff; return data },
	"middle byte flipped": func(data []byte, used int) []byte { data[used/2] ^= 0xff; return data },
	"last byte flipped":   func(data []byte, used int) []byte { data[used-1] ^= 0xff; return data },
	"halved":              func(data []byte, used int) []byte { return data[:used/2] },
	"second half zeroed":  func(data []byte, used int) []byte { clear(data[used/2:]); return data },
	"zeroed":              func(data []byte, _ int) []byte { clear(data); return data },
	"emptied":             func(data []byte, _ int) []byte { return data[:0] },
	"deleted":             func([]byte, int) []byte { return nil },
}

// spoil damages the first file that matches, and returns its path.
func spoil(t *testing.T, pattern string, damage func([]byte, int) []byte) string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	data, err := os.ReadFile(paths[0])
	harness.Must(t, err)
	if data = damage(data, max(1, len(bytes.TrimRight(data, "\x00")))); data == nil {
		harness.Must(t, os.Remove(paths[0]))
	} else {
		harness.Must(t, os.WriteFile(paths[0], data, 0o600))
	}
	return paths[0]
}

// fill parks a batch in each of three runs of a node, which is then killed with a commit in Badger's log.
func fill(t *testing.T, c *harness.Cluster, n *harness.Node) (batches [][]string) {
	for run := range 3 {
		if run > 0 {
			harness.Terminate(n)
			n.Start()
			c.WaitSettled()
		}
		batches = append(batches, c.SubmitBatch(parkedBatch(run)))
	}
	harness.Eventually(t, "the last batch to reach the store", func() error {
		logs, _ := filepath.Glob(filepath.Join(n.DataDir, "grid", "*.mem"))
		for _, path := range logs {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("!badger!txn")) {
				return nil
			}
		}
		return fs.ErrNotExist
	})
	harness.Kill(n)
	return batches
}

// readAll reads every stored value, and then the batches.
func readAll(t *testing.T, n *harness.Node, batches [][]string) (err error) {
	harness.Eventually(t, "the node to be ready or to stop", func() error {
		if err = n.Get("/readyz", nil); !n.Process().Running() {
			return nil
		}
		return err
	})
	if err == nil {
		err = readEveryValue(n)
	}
	for number := 0; number < len(batches) && err == nil; number++ {
		err = checkParked(t.Context(), n, number, batches[number])
	}
	return err
}

func wantStopped(t *testing.T, n *harness.Node, named string) {
	t.Helper()
	code, log := n.Process().Wait(), n.Log()
	if code != 1 || !strings.Contains(log, named) || !strings.Contains(log, "--join") || strings.Contains(log, "goroutine ") {
		t.Fatalf("the node exited with %d, want 1 with the name %s and the cure", code, named)
	}
}

func TestDamageIsHarmlessOrStopsTheNodeByName(t *testing.T) {
	flags := []string{"--partitions=4"}
	original := harness.Start(t, 1, flags...)
	batches := fill(t, original, original.Any())
	harness.Must(t, os.RemoveAll(filepath.Join(original.Nodes()[0].DataDir, "reserve")))
	for pattern, alias := range map[string]string{
		"manifest.db": "", "log/*.seg": "has no segments", "log/synced": "", "grid/*.values": "", "grid/*.sst": "",
		"grid/*.mem": "*.mem", "grid/MANIFEST": "", "grid/*.vlog": "", "grid/DISCARD": "", "grid/KEYREGISTRY": "",
	} {
		for name, damage := range damages {
			// Badger's other files hold nothing here.
			if spare := strings.HasSuffix(pattern, "vlog") || strings.HasSuffix(pattern, "DISCARD") || strings.HasSuffix(pattern, "REGISTRY"); spare && name != "first byte flipped" {
				continue
			}
			t.Run(pattern+" "+name, func(t *testing.T) {
				t.Parallel()
				n := harness.New(t, flags...).Define()
				harness.Must(t, os.CopyFS(n.DataDir, os.DirFS(original.Nodes()[0].DataDir)))
				named := filepath.Base(spoil(t, filepath.Join(n.DataDir, pattern), damage))
				n.Start()
				err := readAll(t, n, batches)
				if err == nil {
					t.Log("all is there")
					return
				}
				if errors.Is(err, errWrong) {
					t.Fatal(err)
				}
				if n.Process().Wait(); alias != "" && strings.Contains(n.Log(), alias) {
					named = alias
				}
				wantStopped(t, n, named)
			})
		}
	}
}

func TestDamageIsNotCopiedToOtherNodesAndTheCureWorks(t *testing.T) {
	c := harness.Start(t, 1, "--partitions=4", "--repair-after=1s")
	first := c.Any()
	batches := fill(t, c, first)
	values := filepath.Join(first.DataDir, "grid", "*.values")
	flip := damages["middle byte flipped"]
	path := spoil(t, values, flip)
	first.Start()
	second := c.Grow(1)[0]
	wantStopped(t, first, path)

	// With the byte put right, the node that was sent the damage has only good copies.
	spoil(t, values, flip)
	first.Start()
	first.WaitAlive()
	c.Grow(1)
	c.WaitSettled()
	harness.Kill(first)
	spoil(t, filepath.Join(first.DataDir, "log", "*.seg"), damages["halved"])
	first.Start()
	wantStopped(t, first, ".seg")
	first.Wipe()
	first.Join = []string{second.Gossip}
	first.Start()
	c.WaitSettled()
	harness.Terminate(c.Nodes()[1:]...)
	harness.Must(t, readAll(t, first, batches))
}

func TestADamagedPartIsNeverPublished(t *testing.T) {
	c := harness.Start(t, 1, "--partitions=4")
	number := 0
	for name, damage := range damages {
		// A plain file is its part renamed, and a compressed one is made from it.
		for _, file := range []string{"copy.jsonl", "copy.jsonl.gz"} {
			number++
			t.Run(file+" "+name, func(t *testing.T) {
				api, folder := fake.NewAPI(t, fake.Pages{Count: 2, Size: 100}), fmt.Sprint("out", number)
				last := api.HoldPage(2)
				id := c.StartFeed(folder, api.Pipeline(folder, folder+"/"+file)).ID
				harness.Eventually(t, "the first page to be delivered", func() error {
					if feed := c.Feed(id); feed.Records.Delivered == 0 {
						return fmt.Errorf("the feed is %+v", feed)
					}
					return nil
				})
				part := spoil(t, filepath.Join(c.FilesRoot, folder, anyPart), damage)
				last.Release()
				if feed := c.WaitFeed(id); feed.State != "failed" || !strings.Contains(feed.Error, filepath.Base(part)) {
					t.Errorf("the feed is %+v", feed)
				}
				if _, err := os.Stat(filepath.Join(c.FilesRoot, folder, file)); err == nil {
					t.Error("the file was published")
				}
			})
		}
	}
}
