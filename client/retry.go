package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/gridnode/gridnode/api"
)

const (
	defaultPatience = 30 * time.Second
	// The pause between two tries doubles from firstPause to longestPause.
	firstPause   = 2 * time.Millisecond
	longestPause = time.Second
	// triesOfAStranger ends a call early if the URL has never answered: it is more likely wrong than down.
	triesOfAStranger = 3
)

// send repeats a message, at whichever node is best by then, until it has an
// answer that waiting would not change or the caller's time is up.
func (c *Client) send(ctx context.Context, to route, m *message, receive receiver) error {
	if c.life.Err() != nil {
		return ErrClosed
	}
	c.introduce(ctx)
	var (
		pace = pacing{until: to.until}
		last *node
		// doubt is set once a try may have taken effect.
		doubt bool
	)
	for tries := 1; ; tries++ {
		target := c.pick(to, last)
		err := c.try(ctx, target, m, receive)
		status := api.StatusOf(err)
		if err == nil || doubt && m.method == http.MethodDelete && status == http.StatusNotFound {
			return nil
		}
		var wait time.Duration
		if p, ok := errors.AsType[*api.Problem](err); ok {
			wait = p.RetryAfter
		}
		if doubt && status == http.StatusTooManyRequests {
			err = inDoubt(err)
		}
		switch {
		case ctx.Err() != nil:
			return err
		case status == http.StatusTooManyRequests:
			if to.brief && !doubt {
				return err
			}
		case unavailable(status):
			// Retry-After speaks for the node that sent it, which may be leaving.
			if last == nil && c.pick(to, target) != target {
				wait = 0
			} else if to.brief && m.method == http.MethodGet {
				return err
			}
			doubt, last = true, target
		case transient(err):
			c.lose(target)
			if !c.reached.Load() && (unsent(err) || tries == triesOfAStranger) {
				return err
			}
			doubt, last = doubt || m.idempotencyKey != "" || !unsent(err), target
		case doubt && to.brief && m.method == http.MethodPost && status != 0:
			return inDoubt(err)
		default:
			return err
		}
		if doubt && !m.repeatable() {
			return err
		}
		if err := c.pause(ctx, &pace, wait, err); err != nil {
			return err
		}
	}
}

// inDoubt restates a refusal, which would promise that nothing was stored.
func inDoubt(refusal error) error {
	const status = http.StatusServiceUnavailable
	return &api.Problem{Title: http.StatusText(status), Status: status, Detail: refusal.Error() + "; an earlier try may have been stored"}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func unavailable(status int) bool {
	return status == http.StatusBadGateway || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout
}

func transient(err error) bool {
	_, broken := errors.AsType[outage](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return broken && !untrusted && !errors.Is(err, ErrClosed)
}

// unsent reports that no connection came about. net/http may still have sent a
// request with an idempotency key on an earlier one.
func unsent(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// pacing is the state of one call's pauses.
type pacing struct {
	step         time.Duration
	until, limit time.Time
}

// pause waits at least that long for the next try. If there is to be none, it returns the cause.
func (c *Client) pause(ctx context.Context, p *pacing, least time.Duration, cause error) error {
	if p.step == 0 {
		deadline, bounded := ctx.Deadline()
		p.limit = later(time.Now().Add(defaultPatience), p.until)
		if c.patience != nil {
			p.limit = time.Now().Add(*c.patience)
		}
		if bounded && (c.patience == nil || deadline.Before(p.limit)) {
			p.limit = deadline
		}
	}
	p.step = min(max(2*p.step, firstPause), longestPause)
	wait := least + p.step/2 + rand.N(p.step/2)
	if wait > time.Until(p.limit) {
		return cause
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w, after: %w", ctx.Err(), cause)
	case <-c.life.Done():
		return fmt.Errorf("%w, after: %w", ErrClosed, cause)
	}
}
