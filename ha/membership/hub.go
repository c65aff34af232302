package membership

import (
	"context"
	"fmt"
	"sync"
)

// Hub is gossip inside one process: nodes that have joined each other see
// every change at once. The zero value is ready to use.
type Hub struct {
	mu    sync.Mutex
	seats map[string]*seat
	cut   map[string]bool
}

type seat struct {
	hub    *Hub
	cfg    Config
	circle *seat // the same for all that have joined each other
}

// Enter gives a node a place at an address, which is any name.
func (h *Hub) Enter(cfg Config, address string) Membership {
	cfg.Self.Gossip = address
	s := &seat{hub: h, cfg: cfg}
	s.circle = s
	h.change(func() { h.seats[address] = s })
	return s
}

// Isolate hides an address from the others and them from it, or ends that.
func (h *Hub) Isolate(address string, cut bool) {
	h.change(func() { h.cut[address] = cut })
}

func (h *Hub) change(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.seats == nil {
		h.seats, h.cut = map[string]*seat{}, map[string]bool{}
	}
	change()
	for _, s := range h.seats {
		s.cfg.Changed()
	}
}

func (s *seat) Address() string {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	return s.cfg.Self.Gossip
}

func (s *seat) reaches(other *seat) bool {
	return s == other || other != nil && !s.hub.cut[s.cfg.Self.Gossip] && !s.hub.cut[other.cfg.Self.Gossip]
}

func (s *seat) Members() []Sighting {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	var seen []Sighting
	for _, other := range s.hub.seats {
		if other.circle == s.circle && s.reaches(other) {
			seen = append(seen, Sighting{other.cfg.Self, true})
		}
	}
	return seen
}

func (s *seat) Publish(self Member) {
	s.hub.change(func() {
		self.Gossip = s.cfg.Self.Gossip
		s.cfg.Self = self
	})
}

func (s *seat) Join(_ context.Context, address string) (err error) {
	s.hub.change(func() {
		other := s.hub.seats[address]
		if !s.reaches(other) {
			err = fmt.Errorf("no node answers at %s", address)
			return
		}
		if err = other.cfg.Admit(s.cfg.Self); err == nil {
			err = s.cfg.Admit(other.cfg.Self)
		}
		old := s.circle
		for _, joined := range s.hub.seats {
			if err == nil && joined.circle == old {
				joined.circle = other.circle
			}
		}
	})
	return err
}

func (s *seat) Close(bool) error {
	s.hub.change(func() { delete(s.hub.seats, s.cfg.Self.Gossip) })
	return nil
}
