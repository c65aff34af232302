package httpclient

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

const (
	firstThrottleWait   = time.Second
	longestThrottleWait = time.Minute
	// maxThrottledHosts bounds the table. Forgetting it only shortens some waits.
	maxThrottledHosts = 4096
)

// throttle remembers since when each host has answered nothing but 429. A wait
// spends no attempt, so the attempt number cannot make such waits grow.
type throttle struct {
	mu    sync.Mutex
	since map[string]time.Time
}

// observe notes a reply and returns how long its host has been throttling.
func (t *throttle) observe(host string, status int, now time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if status != http.StatusTooManyRequests {
		delete(t.since, host)
		return 0
	}
	if since, ok := t.since[host]; ok {
		return now.Sub(since)
	}
	if t.since == nil || len(t.since) >= maxThrottledHosts {
		t.since = map[string]time.Time{}
	}
	t.since[host] = now
	return 0
}

// throttleWait is the wait when the server names none. Waiting as long again as
// the throttling has lasted doubles it each time, however many callers there are.
func throttleWait(throttledFor time.Duration) time.Duration {
	wait := min(max(throttledFor, firstThrottleWait), longestThrottleWait)
	return wait + rand.N(wait/4)
}
