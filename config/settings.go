// Package config declares a node's settings, once. Each is a flag, a GRIDNODE_
// variable and a key of a YAML file: the flag beats the variable, which beats
// the file.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// MinDiskFloor leaves room for the work that is under way when the floor is reached.
const MinDiskFloor = 64 << 20

// Settings are all that an operator sets on a node. Start from Default or
// Local; Flags says what each one means.
type Settings struct {
	Name    string
	DataDir string

	// HTTP may be empty, for no API. So may Gossip and Peer together, for a
	// node that stays alone.
	HTTP, Gossip, Peer string
	Advertise          string
	Join               []string

	Partitions int
	// Replicas is 0 for auto.
	Replicas    int
	Zone        string
	Weight      float64
	RepairAfter time.Duration
	// DiskFloor is in bytes.
	DiskFloor int64

	Workers      int
	Grace        time.Duration
	Retention    time.Duration
	QueryTimeout time.Duration

	FilesRoot  string
	SecretsDir string
	Pipelines  string
	EgressDeny []string

	// Token may do everything, and the other two less. A node accepts every value
	// of each, and of ClusterKey, of which it presents the first.
	Token, SubmitToken, ReadToken Secret
	ClusterKey                    Secret
	// TLSCert and TLSKey are files. With them the API speaks only HTTPS.
	TLSCert, TLSKey string

	LogLevel slog.Level
	LogJSON  bool
}

// Default returns the settings of a plain `gridnode serve`.
func Default() Settings {
	var s Settings
	s.Flags(pflag.NewFlagSet("", pflag.ContinueOnError))
	return s
}

// Local returns the settings of a node that stays alone and opens no port.
func Local(dataDir string) Settings {
	s := Default()
	s.DataDir, s.HTTP, s.Gossip, s.Peer = dataDir, "", "", ""
	return s
}

// Flags sets s to the defaults and declares a flag for each setting, and
// --config. Call Load once they are parsed.
func (s *Settings) Flags(flags *pflag.FlagSet) {
	*s = Settings{}
	host, _ := os.Hostname() // Without one, Check asks for --name.
	flags.SortFlags = false
	flags.String(fileFlag, "", "a YAML `file` with any of these settings as keys")
	flags.StringVar(&s.Name, "name", host, "a `label` for this node; its identity is an id in the data folder")
	flags.StringVar(&s.DataDir, "data-dir", "./data", "the `folder` that holds this node's state")
	flags.StringVar(&s.HTTP, "http", "127.0.0.1:8420", "`address` of the REST API; port 0 picks a free one")
	flags.StringVar(&s.Gossip, "gossip", "127.0.0.1:7946", "`address` for membership gossip, TCP and UDP")
	flags.StringVar(&s.Peer, "peer", "127.0.0.1:7947", "`address` for replication and forwarding")
	flags.StringVar(&s.Advertise, "advertise", "", "the `host` that peers and clients dial (default: the bound address, else the private one)")
	flags.Var((*list)(&s.Join), "join", "a gossip `address`, DNS name or exec=COMMAND; repeatable. Without it an empty node founds a cluster")
	flags.IntVar(&s.Partitions, "partitions", 128, "partitions of a new cluster, 1 to 1024; read only at its founding")
	flags.Var((*replicas)(&s.Replicas), "replicas", "`copies` of each partition; auto is one per node up to 3, and 5 from 5 nodes")
	flags.StringVar(&s.Zone, "zone", "", "the failure `domain` that copies are spread over")
	flags.Float64Var(&s.Weight, "weight", 1, "this node's share of partitions; 0 serves only the API")
	flags.DurationVar(&s.RepairAfter, "repair-after", 30*time.Second, "how long a node may be away before its copies are rebuilt elsewhere")
	s.DiskFloor = 512 << 20
	flags.Var((*size)(&s.DiskFloor), "disk-floor", "the free `space` under which new work is refused; at most a quarter of the disk")
	flags.IntVar(&s.Workers, "workers", 256, "jobs that this node runs at once")
	flags.DurationVar(&s.Grace, "grace", 20*time.Second, "how long a leaving node lets its running jobs finish")
	flags.DurationVar(&s.Retention, "retention", 168*time.Hour, "how long succeeded and cancelled work, and its idempotency key, is kept")
	flags.DurationVar(&s.QueryTimeout, "query-timeout", 5*time.Minute, "how long a SQL query that this node leads may take")
	flags.StringVar(&s.FilesRoot, "files-root", "./files", "the only `folder` that pipelines may read and write; shared storage in a cluster")
	flags.StringVar(&s.SecretsDir, "secrets-dir", "", "a `folder` with a file per secret")
	flags.StringVar(&s.Pipelines, "pipelines", "", "a `folder` of pipeline files to apply at start, each unless its text was a version before")
	flags.Var((*list)(&s.EgressDeny), "egress-deny", "an address `range` that sources and jobs may not dial, besides the link-local ones; repeatable. none lifts those")
	s.credentialFlags(flags)
	flags.TextVar(&s.LogLevel, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	flags.BoolVar(&s.LogJSON, "log-json", false, "log JSON lines in place of text")
}

// Check refuses settings that no node can run with.
func (s *Settings) Check() error {
	switch {
	case s.Name == "":
		return errors.New("name is empty: give this node one with --name")
	case s.DataDir == "":
		return errors.New("data-dir is empty")
	case s.FilesRoot == "":
		return errors.New("files-root is empty")
	case s.Partitions < 1 || s.Partitions > 1024:
		return fmt.Errorf("partitions is %d; it must be 1 to 1024", s.Partitions)
	case s.Weight < 0:
		return fmt.Errorf("weight is %v; it cannot be negative", s.Weight)
	case s.Workers < 1:
		return fmt.Errorf("workers is %d; it must be 1 or more", s.Workers)
	case s.Grace < 0:
		return fmt.Errorf("grace is %v; it cannot be negative", s.Grace)
	case s.Retention <= 0:
		return fmt.Errorf("retention is %v; it must be positive", s.Retention)
	case s.QueryTimeout <= 0:
		return fmt.Errorf("query-timeout is %v; it must be positive", s.QueryTimeout)
	case s.DiskFloor < MinDiskFloor:
		return fmt.Errorf("disk-floor is %s; it must be %d MiB or more", (*size)(&s.DiskFloor), MinDiskFloor>>20)
	case s.RepairAfter <= 0:
		return fmt.Errorf("repair-after is %v; it must be positive", s.RepairAfter)
	}
	return errors.Join(s.checkCredentials(), checkAddress("http", s.HTTP, "token", s.Token),
		cmp.Or(checkAddress("gossip", s.Gossip, "cluster-key", s.ClusterKey), checkAddress("peer", s.Peer, "cluster-key", s.ClusterKey)))
}

// checkAddress lets an address leave loopback only if the secret that guards it is set.
func checkAddress(setting, address, guard string, secret Secret) error {
	if address == "" {
		return nil
	}
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return fmt.Errorf("%s is %q; it must be HOST:PORT, such as 127.0.0.1:8420", setting, address)
	}
	if !IsLoopback(host) && secret == "" {
		return fmt.Errorf("%s is %q, which other machines could reach, so it needs --%s: %s, and give every node the same, in %s or --%[3]s-file",
			setting, address, guard, howToMake, Variable(guard))
	}
	return nil
}

// IsLoopback reports whether a host can only mean this machine. It resolves no
// name, since a name's owner can point it anywhere.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}
