// Package fake holds the outside services that tests point gridnode at. Each
// listens on loopback, remembers every request, and can hold chosen ones
// unanswered, so that a test strikes at an exact point without sleeping.
package fake

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/gridnode/gridnode/test/harness"
)

// maxHeld bounds the arrivals that a Hold can announce before a test reads them.
const maxHeld = 4096

// Hold keeps requests unanswered until it is released or their sender is gone.
type Hold[R any] struct {
	// Arrived gives each request as it is held.
	Arrived <-chan R
	// Release answers the held requests and holds no more. It may be repeated.
	Release func()

	arrived  chan R
	released chan struct{}
	match    func(R) bool
	left     int
}

// service is the part that the fakes share. R is what one remembers of a request.
type service[R any] struct {
	// URL is where the service listens.
	URL string

	mu       sync.Mutex
	requests []R
	holds    []*Hold[R]
}

func (s *service[R]) listen(t harness.T, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	s.URL = server.URL
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
}

// Requests returns what has arrived, in order, answered or not.
func (s *service[R]) Requests() []R {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Count returns how many requests have arrived.
func (s *service[R]) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.requests)
}

// HoldFirst holds the next request that matches. Matches are tried one at a time.
func (s *service[R]) HoldFirst(match func(R) bool) *Hold[R] { return s.hold(1, match) }

// HoldAll holds every request.
func (s *service[R]) HoldAll() *Hold[R] { return s.hold(maxHeld, func(R) bool { return true }) }

func (s *service[R]) hold(count int, match func(R) bool) *Hold[R] {
	h := &Hold[R]{arrived: make(chan R, count), released: make(chan struct{}), match: match, left: count}
	h.Arrived = h.arrived
	h.Release = sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		h.left = 0
		close(h.released)
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds = append(s.holds, h)
	return h
}

// admit records a request, and returns when it is to be answered.
func (s *service[R]) admit(r *http.Request, request R) {
	if released := s.record(request); released != nil {
		select {
		case <-released:
		case <-r.Context().Done():
		}
	}
}

func (s *service[R]) record(request R) (released <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	for _, h := range s.holds {
		if h.left > 0 && h.match(request) {
			h.left--
			h.arrived <- request
			return h.released
		}
	}
	return nil
}
