package ha

import (
	"math"
	"strings"
	"testing"
)

func TestBadSettingsAreRefusedWithTheReason(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"node name":                func(c *Config) { c.Name = strings.Repeat("n", maxLabel+1) },
		"zone":                     func(c *Config) { c.Zone = strings.Repeat("z", maxLabel+1) },
		"API's address":            func(c *Config) { c.HTTP = strings.Repeat("h", maxAddress+1) },
		"partitions is 1025":       func(c *Config) { c.Partitions = 1025 },
		"replicas is -1":           func(c *Config) { c.Replicas = -1 },
		"weight is NaN":            func(c *Config) { c.Weight = math.NaN() },
		"cannot found a cluster":   func(c *Config) { c.Weight = 0 },
		"cannot join a cluster":    func(c *Config) { c.Join = []string{"n2"} },
		"both a gossip and a peer": func(c *Config) { c.Peer = "127.0.0.1:0" },
		"peer address":             func(c *Config) { c.Gossip, c.Peer = "127.0.0.1:0", "127.0.0.1" },
	} {
		cfg := Config{Dir: t.TempDir(), Name: "n1", Weight: 1}
		spoil(&cfg)
		n, err := Open(cfg)
		if err == nil {
			err = n.Start(newTestMachine(&ledgerDisk{}))
			n.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
