package membership

import (
	"log/slog"
	"strings"
	"sync"
	"time"
)

// strangerPause keeps a node that tries for ever from filling the log.
const strangerPause = time.Minute

// serfLog takes the lines of Serf and memberlist. They are for debugging, but for
// those on a wrong key, which the libraries report in no other way.
type serfLog struct {
	logger *slog.Logger

	mu     sync.Mutex
	warned time.Time
}

func (l *serfLog) Write(p []byte) (int, error) {
	line := strings.TrimSpace(string(p))
	l.mu.Lock()
	warn := strings.Contains(line, "crypt") && time.Since(l.warned) > strangerPause
	if warn {
		l.warned = time.Now()
	}
	l.mu.Unlock()
	if warn {
		l.logger.Warn("cannot gossip with a node whose --cluster-key differs from this one's, or where only one has a key", "error", line)
	} else {
		l.logger.Debug(line)
	}
	return len(p), nil
}
