package client

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/api"
)

const (
	// silence is how long a request may take before its node is probed, and how often it then is.
	silence      = time.Second
	probeTimeout = time.Second
)

var errSilent = errors.New("the node has stopped answering")

// node is an address that requests can go to.
type node struct {
	// id is empty for the URL given, behind which any node may answer.
	id, url string
	up      atomic.Bool
	// verdict is the latest probe, which those who ask meanwhile share.
	verdict atomic.Pointer[func() bool]
}

// answers probes a node, without the token. The id must match: from here, an
// address of the cluster's own network may well lead to something else.
func (c *Client) answers(n *node) bool {
	probe := sync.OnceValue(func() bool {
		defer n.verdict.Store(nil)
		ctx, cancel := context.WithTimeout(c.life, probeTimeout)
		defer cancel()
		var health api.Health
		err := c.try(ctx, n, &message{request: request{method: http.MethodGet, path: "/healthz"}, anonymous: true}, into(&health))
		if n.id == "" {
			// A load balancer may keep the path to itself.
			return !transient(err) && !unavailable(api.StatusOf(err))
		}
		return err == nil && health.Node == n.id
	})
	for !n.verdict.CompareAndSwap(nil, &probe) {
		if running := n.verdict.Load(); running != nil {
			return (*running)()
		}
	}
	return probe()
}

// watch gives a request up if its node is stranded or no longer answers, and another
// does. A paused process or a pulled cable leaves connections open, so no error would come.
func (c *Client) watch(ctx context.Context, n *node, giveUp context.CancelCauseFunc) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(silence, func() {
		c.spawn(func() {
			for c.life.Err() == nil {
				ch := c.current()
				if c.other(ch, n) != nil && (ch.stranded(n) || !c.answers(n)) && ctx.Err() == nil && c.life.Err() == nil {
					giveUp(errSilent)
				}
				select {
				case <-ctx.Done():
					return
				case <-c.life.Done():
				case <-time.After(silence):
				}
			}
		})
	})
	return func() {
		timer.Stop()
		cancel()
	}
}
