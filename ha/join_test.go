package ha

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"
)

func TestJoiningByNameAndByCommand(t *testing.T) {
	c := newCluster(t, nil)
	c.tune = func(cfg *Config) { cfg.ClusterKey = "a shared secret" }
	c.grow(1)
	gossip, _ := c.node("n1").Addresses()
	_, port, _ := net.SplitHostPort(gossip)
	c.startJoining("n2", "localhost:"+port)
	c.startJoining("n3", "exec=exit 1", "exec=echo "+gossip)
	c.settle()
	c.writeAll("n3")
	c.verify()
}

func TestNodesWithTheSameSettingsWaitForInit(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		for _, name := range []string{"n1", "n2", "n3"} {
			c.startJoining(name, "n1", "n2", "n3")
		}
		time.Sleep(time.Minute)
		if err := c.node("n1").Ready(); !errors.Is(err, ErrNotMember) || !strings.Contains(err.Error(), "gridnode init") {
			t.Fatalf("before init: %v", err)
		}
		if err := c.node("n2").Init(t.Context()); err != nil {
			t.Fatal(err)
		}
		requireEvenOwners(t, c.settle())
		for _, name := range c.names() {
			if err := c.node(name).Init(t.Context()); !errors.Is(err, ErrMember) {
				t.Errorf("a second init, on %s, gave %v", name, err)
			}
		}
	})
}

func TestAWipedFounderIsAnotherCluster(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		id := c.grow(3).ID
		c.writeAll("n1")
		c.kill("n1")
		c.wipe("n1")
		c.startJoining("n1")
		time.Sleep(time.Minute)
		if view, err := c.node("n1").Cluster(t.Context()); err != nil || view.ID == id || len(view.Nodes) != 1 {
			t.Errorf("the new n1 sees %+v, %v", view, err)
		}
		c.kill("n1")
		c.verify()
	})
}

func copyFolder(t *testing.T, c *testCluster, from, to string) {
	t.Helper()
	c.dirs[to], c.disks[to] = t.TempDir(), c.disks[from]
	if err := os.CopyFS(c.dirs[to], os.DirFS(c.dirs[from])); err != nil {
		t.Fatal(err)
	}
}

func TestACopyOfARunningNodesFolderIsRefused(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(2)
		copyFolder(t, c, "n2", "n3")
		c.writeAll("n1")
		for range 2 {
			n, err := Open(Config{Dir: c.dirs["n3"], Name: "n3", Weight: 1, Network: c.network})
			if err != nil {
				t.Fatal(err)
			}
			err = n.Start(newTestMachine(c.disks["n3"]))
			if n.Close(); err == nil || !strings.Contains(err.Error(), "is a copy") {
				t.Fatalf("got %v", err)
			}
		}
		c.writeAll("n2")
		c.verify()
	})
}

func TestANodeStopsIfACopyOfItStartedWhileItWasCutOff(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(2)
		c.verify()
		copyFolder(t, c, "n2", "n3")
		c.network.Isolate("n2", true)
		c.start("n3")
		c.network.Isolate("n2", false)
		if err := <-c.node("n2").Failed(); !strings.Contains(err.Error(), "copy of this data folder") {
			t.Errorf("got %v", err)
		}
	})
}

func TestACopyFromBeforeTheLastRunIsRefusedThoughTheOriginalIsDown(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		c.kill("n3")
		copyFolder(t, c, "n3", "n4")
		c.grow(3)
		c.writeAll("n1")
		c.kill("n1", "n2", "n3")
		c.start("n1", "n2")
		for range 3 {
			time.Sleep(time.Second)
			c.start("n4")
			select {
			case err := <-c.node("n4").Failed():
				if !strings.Contains(err.Error(), "has met a later run of this node") {
					t.Errorf("got %v", err)
				}
			case <-time.After(patience):
				t.Fatal("the copy has taken the node's place")
			}
			c.kill("n4")
		}
		time.Sleep(time.Second)
		c.grow(3)
		c.writeAll("n3")
		c.verify()
	})
}

func TestAnUnusableFolderIsRefusedWithTheReason(t *testing.T) {
	for want, spoil := range map[string]func(t *testing.T, dir string) error{
		"data folder in use": func(t *testing.T, dir string) error {
			n, err := Open(Config{Dir: dir, Name: "first"})
			if err == nil {
				t.Cleanup(func() { n.Close() })
			}
			return err
		},
		"has format 2, and this gridnode reads up to format 1": func(_ *testing.T, dir string) error {
			db, err := bbolt.Open(filepath.Join(dir, "manifest.db"), 0o600, nil)
			if err != nil {
				return err
			}
			defer db.Close()
			return db.Update(func(tx *bbolt.Tx) error {
				bucket, format := tx.Bucket(nodeBucket), []byte("2")
				return errors.Join(bucket.Put(formatKey, format), bucket.Put(sumKey, checksum(format, bucket.Get(stateKey))))
			})
		},
		"has no segments":     func(_ *testing.T, dir string) error { return os.RemoveAll(filepath.Join(dir, "log")) },
		"is missing or empty": func(_ *testing.T, dir string) error { return os.Remove(filepath.Join(dir, "manifest.db")) },
	} {
		t.Run(want, func(t *testing.T) {
			inMemory(t, func(t *testing.T, c *testCluster) {
				c.grow(1)
				c.writeAll("n1")
				if err := c.node("n1").machine.Sync(); err != nil {
					t.Fatal(err)
				}
				c.kill("n1")
				if err := spoil(t, c.dirs["n1"]); err != nil {
					t.Fatal(err)
				}
				n, err := Open(Config{Dir: c.dirs["n1"], Name: "n1", Weight: 1})
				if err == nil {
					defer n.Close()
					err = n.Start(newTestMachine(c.disks["n1"]))
				}
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestAHandOverDoesNotShowAsAStall(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.tune = func(cfg *Config) { cfg.Partitions = 128 }
		c.grow(1)
		c.start("n2", "n3", "n4")
		// No pause, since the clock would stand still until the hand-overs were over.
		for range 100 {
			view, err := c.node("n1").Cluster(t.Context())
			if i := slices.IndexFunc(view.Partitions, func(p PartitionView) bool { return p.Owner == "" }); err != nil || i >= 0 {
				t.Fatalf("partition %d has no owner (%v)", i, err)
			}
		}
	})
}
