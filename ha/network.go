package ha

import (
	"cmp"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/hashicorp/go-sockaddr"

	"github.com/gridnode/gridnode/ha/membership"
	"github.com/gridnode/gridnode/ha/transport"
)

// Network stands in for the sockets. A node's address on it is its name.
type Network interface {
	Listen(name string) (transport.Network, error)
	Gossip(name string, cfg membership.Config) membership.Membership
}

// MemoryNetwork joins the nodes of one process. It works under testing/synctest.
type MemoryNetwork struct {
	peers  transport.Memory
	gossip membership.Hub
}

// NewMemoryNetwork returns a network with no node on it.
func NewMemoryNetwork() *MemoryNetwork { return &MemoryNetwork{} }

// Listen takes a peer address.
func (m *MemoryNetwork) Listen(name string) (transport.Network, error) { return m.peers.Listen(name) }

// Gossip takes a gossip address.
func (m *MemoryNetwork) Gossip(name string, cfg membership.Config) membership.Membership {
	return m.gossip.Enter(cfg, name)
}

// Isolate cuts a node off without breaking its connections, or reconnects it.
func (m *MemoryNetwork) Isolate(name string, cut bool) {
	m.peers.Isolate(name, cut)
	m.gossip.Isolate(name, cut)
}

// endpoints is how a node is reached.
type endpoints struct {
	network transport.Network
	peer    string
	gossip  func(membership.Config) (membership.Membership, error)
}

func listen(cfg Config) (endpoints, error) {
	if cfg.Network == nil && cfg.Peer != "" {
		return listenOnSockets(cfg)
	}
	memory := cmp.Or[Network](cfg.Network, NewMemoryNetwork())
	network, err := memory.Listen(cfg.Name)
	return endpoints{network, cfg.Name, func(c membership.Config) (membership.Membership, error) {
		return memory.Gossip(cfg.Name, c), nil
	}}, err
}

func listenOnSockets(cfg Config) (endpoints, error) {
	sockets := membership.Sockets{Logger: cfg.Logger}
	var peerKeys [][]byte
	var err error
	if cfg.ClusterKey != "" {
		for _, secret := range append([]string{cfg.ClusterKey}, cfg.OtherKeys...) {
			keys, err := hkdf.Key(sha256.New, []byte(secret), nil, "gridnode cluster key", 64)
			if err != nil {
				return endpoints{}, fmt.Errorf("cluster key: %w", err)
			}
			sockets.Keys, peerKeys = append(sockets.Keys, keys[:32]), append(peerKeys, keys[32:])
		}
	}
	if sockets.Bind, err = net.ResolveTCPAddr("tcp", cfg.Gossip); err != nil {
		return endpoints{}, fmt.Errorf("gossip address: %w", err)
	}
	if sockets.Bind.IP == nil {
		sockets.Bind.IP = net.IPv4zero
	}
	if sockets.Advertise, err = advertised(cfg.Advertise, sockets.Bind.IP); err != nil {
		return endpoints{}, err
	}

	network, err := transport.ListenTCP(cfg.Peer, peerKeys...)
	if err != nil {
		return endpoints{}, fmt.Errorf("peer address: %w", err)
	}
	bound := network.Addr().(*net.TCPAddr)
	ip, err := advertised(cfg.Advertise, bound.IP)
	if err != nil {
		return endpoints{}, errors.Join(err, network.Close())
	}
	return endpoints{network, net.JoinHostPort(ip.String(), strconv.Itoa(bound.Port)), func(c membership.Config) (membership.Membership, error) {
		return membership.NewSerf(c, sockets)
	}}, nil
}

// advertised returns the address that peers dial. Serf needs it as an IP.
func advertised(host string, bound net.IP) (net.IP, error) {
	if host == "" && !bound.IsUnspecified() {
		return bound, nil
	}
	if host == "" {
		private, err := sockaddr.GetPrivateIP()
		if err != nil || private == "" {
			return nil, errors.Join(errors.New("this machine has no private address for peers to dial: set --advertise"), err)
		}
		host = private
	}
	address, err := net.ResolveIPAddr("ip", host)
	if err != nil {
		return nil, fmt.Errorf("advertise must be an IP address or a host name, without a port: %w", err)
	}
	return address.IP, nil
}
