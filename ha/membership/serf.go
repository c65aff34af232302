package membership

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/serf/serf"
)

// Sockets says where Serf listens.
type Sockets struct {
	Bind *net.TCPAddr
	// Advertise is the address that others dial, with the bound port.
	Advertise net.IP
	// Keys have 32 bytes each. The first encrypts the gossip, and any decrypts it.
	Keys   [][]byte
	Logger *slog.Logger
}

type gossip struct {
	serf    *serf.Serf
	logger  *slog.Logger
	updates chan Member // holds only the latest
	closed  chan struct{}
	drained sync.WaitGroup
}

// NewSerf starts gossiping on real sockets.
func NewSerf(cfg Config, sockets Sockets) (Membership, error) {
	if err := checkRoom(cfg.Self); err != nil {
		return nil, err
	}
	g := &gossip{logger: sockets.Logger, updates: make(chan Member, 1), closed: make(chan struct{})}
	events := make(chan serf.Event, 64)
	logger := log.New(&serfLog{logger: sockets.Logger}, "", 0)

	c := serf.DefaultConfig()
	// Each run is a member of its own, so a quick restart on another address meets no conflict.
	c.NodeName = serfName(cfg.Self)
	c.EnableNameConflictResolution = false
	c.Tags = toTags(cfg.Self)
	c.EventCh = events
	c.Merge = admitter(cfg.Admit)
	c.Logger, c.LogOutput = logger, nil
	c.DisableCoordinates = true
	// These bound a farewell. The node remembers absent members itself, so Serf need not.
	c.BroadcastTimeout, c.LeavePropagateDelay = 150*time.Millisecond, 0
	c.ReconnectTimeout, c.TombstoneTimeout = time.Minute, time.Minute

	m := c.MemberlistConfig
	m.BindAddr, m.BindPort = sockets.Bind.IP.String(), sockets.Bind.Port
	m.AdvertiseAddr, m.AdvertisePort = sockets.Advertise.String(), sockets.Bind.Port
	var err error
	if len(sockets.Keys) > 0 {
		if m.Keyring, err = memberlist.NewKeyring(sockets.Keys, sockets.Keys[0]); err != nil {
			return nil, fmt.Errorf("cluster key: %w", err)
		}
	}
	m.Logger = logger
	m.GossipInterval = 100 * time.Millisecond
	m.TCPTimeout = 5 * time.Second
	m.EnableCompression = false

	// Serf sends events under its member lock, so they are drained from the start.
	g.drained.Go(func() {
		for {
			select {
			case <-events:
				cfg.Changed()
			case <-g.closed:
				return
			}
		}
	})
	if g.serf, err = serf.Create(c); err != nil {
		close(g.closed)
		return nil, fmt.Errorf("gossip on %s: %w", sockets.Bind, err)
	}
	go g.publish()
	return g, nil
}

type admitter func(Member) error

func (admit admitter) NotifyMerge(members []*serf.Member) error {
	for _, m := range members {
		member, err := fromSerf(*m)
		if err == nil {
			err = admit(member)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *gossip) Address() string { return addressOf(g.serf.LocalMember()) }

func addressOf(m serf.Member) string {
	return net.JoinHostPort(m.Addr.String(), strconv.Itoa(int(m.Port)))
}

func (g *gossip) Members() []Sighting {
	var seen []Sighting
	for _, m := range g.serf.Members() {
		if member, err := fromSerf(m); err == nil {
			seen = append(seen, Sighting{member, m.Status == serf.StatusAlive})
		}
	}
	return seen
}

func (g *gossip) Publish(self Member) {
	for {
		select {
		case g.updates <- self:
			return
		case <-g.updates:
		}
	}
}

// publish is the only caller of SetTags, which takes no lock, and which waits
// up to BroadcastTimeout. Close does not sit that out.
func (g *gossip) publish() {
	for {
		select {
		case self := <-g.updates:
			if err := g.serf.SetTags(toTags(self)); err != nil {
				g.logger.Debug("gossip is slow to spread an update", "error", err)
			}
		case <-g.closed:
			return
		}
	}
}

// Join goes to memberlist directly, since Serf would make one silent address
// hold up all the others. The attempt cannot be cancelled; it ends by TCPTimeout.
func (g *gossip) Join(ctx context.Context, address string) error {
	done := make(chan error, 1)
	go func() {
		_, err := g.serf.Memberlist().Join([]string{address})
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *gossip) Close(farewell bool) error {
	if farewell {
		if err := g.serf.Leave(); err != nil {
			g.logger.Debug("gossip is slow to spread the farewell", "error", err)
		}
	}
	err := g.serf.Shutdown()
	close(g.closed)
	g.drained.Wait()
	return err
}
