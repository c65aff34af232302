package ha

import (
	"testing"
	"time"

	"github.com/gridnode/gridnode/ha/raftlog"
)

type slowFiles struct{ raftlog.Files }

func (s slowFiles) Open(path string) (raftlog.File, error) {
	file, err := s.Files.Open(path)
	return slowFile{file}, err
}

type slowFile struct{ raftlog.File }

func (slowFile) SyncData() error {
	time.Sleep(450 * time.Millisecond)
	return nil
}

func TestANodeThatAlwaysLagsStillTakesItsShare(t *testing.T) {
	inMemory(t, func(t *testing.T, c *testCluster) {
		c.tune = func(cfg *Config) {
			if cfg.Partitions = 4; cfg.Name == "n3" {
				cfg.LogFiles = slowFiles{raftlog.Disk}
			}
		}
		c.grow(2)
		stop := c.load("n1")
		c.grow(3)
		stop()
		c.verify()
	})
}
