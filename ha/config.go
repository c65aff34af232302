package ha

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/gridnode/gridnode/ha/disk"
	"github.com/gridnode/gridnode/ha/raftlog"
	"github.com/gridnode/gridnode/partition"
)

const (
	defaultRepairAfter = 30 * time.Second
	// These keep a name, a zone and the addresses within Serf's 512 bytes of tags.
	maxLabel, maxAddress = 64, 100
	// maxWeight is far above any real ratio of machine sizes.
	maxWeight = 1000
)

// Config is what a node needs to open.
type Config struct {
	// Dir is the data folder. The node keeps manifest.db and log/ in it.
	Dir string
	// Name labels the node for people. Its identity is the id in Dir.
	Name string
	// Partitions is read only when a cluster is founded. 0 means partition.Default.
	Partitions int
	// Replicas is the number of copies of each partition. 0 lets it follow the
	// size of the cluster. Where nodes disagree, the highest number counts.
	Replicas int
	// Zone names the failure domain that replicas are spread over.
	Zone string
	// Weight is the node's share of partitions, normally 1. With 0 the node
	// holds nothing, serves only the API, and cannot found a cluster.
	Weight float64
	// RepairAfter is how long a node may be away before its replicas are
	// rebuilt elsewhere. 0 means 30 seconds.
	RepairAfter time.Duration
	// Disk says how much of the disk that holds Dir is kept free.
	Disk disk.Config
	// HTTP is the address of the node's API, passed on to the cluster view.
	HTTP string
	// Join lists gossip addresses, DNS names and exec=COMMAND entries, or, on a
	// Network, node names. An empty node without any founds a cluster.
	Join []string

	// Gossip and Peer are the addresses to listen on; port 0 picks a free one.
	// With neither them nor a Network, the node is alone and opens no port.
	Gossip, Peer string
	// Advertise is the host that peers dial. It defaults to the bound address,
	// or to the machine's private one if that is a wildcard.
	Advertise string
	// ClusterKey, if set, encrypts gossip and peer traffic and keeps out nodes without it.
	ClusterKey string
	// OtherKeys are accepted too, so that nodes can change their ClusterKey one at a time.
	OtherKeys []string
	// Network replaces the sockets. The node's address on it is its Name.
	Network Network
	// LogFiles is where the log is kept. It defaults to raftlog.Disk.
	LogFiles raftlog.Files

	// Logger defaults to none.
	Logger *slog.Logger
}

// checked returns the config with its defaults filled in.
func (c Config) checked() (Config, error) {
	c.Partitions = cmp.Or(c.Partitions, partition.Default)
	c.RepairAfter = cmp.Or(c.RepairAfter, defaultRepairAfter)
	c.LogFiles = cmp.Or(c.LogFiles, raftlog.Disk)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	switch {
	case c.Dir == "":
		return c, errors.New("no data folder given")
	case c.Name == "" || len(c.Name) > maxLabel:
		return c, fmt.Errorf("node name %q must be 1 to %d bytes long", c.Name, maxLabel)
	case len(c.Zone) > maxLabel:
		return c, fmt.Errorf("zone %q is longer than %d bytes", c.Zone, maxLabel)
	case len(c.HTTP) > maxAddress:
		return c, fmt.Errorf("the API's address %q is longer than %d bytes", c.HTTP, maxAddress)
	case c.Partitions < 1 || c.Partitions > partition.Max:
		return c, fmt.Errorf("partitions is %d; it must be 1 to %d", c.Partitions, partition.Max)
	case c.Replicas < 0:
		return c, fmt.Errorf("replicas is %d; it must be auto, or 1 or more", c.Replicas)
	case c.Weight < 0 || c.Weight > maxWeight || math.IsNaN(c.Weight):
		return c, fmt.Errorf("weight is %v; it must be 0 to %d", c.Weight, maxWeight)
	case c.RepairAfter < 0:
		return c, fmt.Errorf("repair-after is %v; it must be positive", c.RepairAfter)
	case (c.Gossip == "") != (c.Peer == ""):
		return c, errors.New("a node needs both a gossip and a peer address, or neither")
	case c.Network == nil && c.Peer == "" && len(c.Join) > 0:
		return c, errors.New("a node without gossip and peer addresses cannot join a cluster")
	}
	return c, nil
}
