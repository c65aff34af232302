package metrics

import (
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/gridnode/gridnode/telemetry"
)

// requests counts the API's requests.
type requests struct {
	mu     sync.Mutex
	routes map[route]*traffic
}

type route struct{ method, pattern string }

type traffic struct {
	statuses  map[int]uint64
	durations telemetry.Histogram
}

// ObserveRequest counts an answered request. The method and pattern must be a route's, never a caller's own text.
func (m *Metrics) ObserveRequest(method, pattern string, status int, took time.Duration) {
	r := &m.requests
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.routes[route{method, pattern}]
	if t == nil {
		if r.routes == nil {
			r.routes = map[route]*traffic{}
		}
		t = &traffic{statuses: map[int]uint64{}}
		r.routes[route{method, pattern}] = t
	}
	t.statuses[status]++
	t.durations.Observe(took)
}

func (r *requests) read() map[route]traffic {
	r.mu.Lock()
	defer r.mu.Unlock()
	routes := make(map[route]traffic, len(r.routes))
	for route, t := range r.routes {
		routes[route] = traffic{maps.Clone(t.statuses), t.durations}
	}
	return routes
}

func (r *requests) report(s scrape) {
	var throttled uint64
	for route, t := range r.read() {
		for status, n := range t.statuses {
			s.counter("http_requests_total", "Requests that the API has answered.", float64(n),
				"method", route.method, "route", route.pattern, "status", strconv.Itoa(status))
		}
		s.histogram("http_request_duration_seconds", "Time to answer a request, its ?wait= included.", &t.durations,
			"method", route.method, "route", route.pattern)
		throttled += t.statuses[http.StatusTooManyRequests]
	}
	// Unlike a series by status, this one exists before the first 429, so a rate shows that too.
	s.counter("http_throttled_total", "Requests that were answered with 429.", float64(throttled))
}
