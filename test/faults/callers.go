package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/test/harness"
)

const (
	// callTimeout is shorter than some faults, so that calls are left in doubt.
	callTimeout = 4 * time.Second
	// longTimeout is for calls whose answer is needed, which a slow machine must not make pile up.
	longTimeout = 40 * time.Second
	// patience is far above the time that any work takes, faults included.
	patience     = 5 * time.Minute
	pollInterval = 100 * time.Millisecond
	// shownFailures keeps the consequences of one failure from burying it.
	shownFailures = 20
)

// fail fails the test and ends the run. Any goroutine may call it.
func (r *run) fail(format string, args ...any) {
	r.report(fmt.Errorf(format, args...))
}

func (r *run) report(errs ...error) {
	for _, err := range errs {
		if err == nil || r.ctx.Err() != nil || r.failures.Add(1) > shownFailures {
			continue
		}
		if history, ok := errors.AsType[*notLinearizable](err); ok {
			path := filepath.Join(r.folder, history.subject+".html")
			err = errors.Join(fmt.Errorf("%w: see %q", err, path), history.draw(path))
		}
		r.t.Errorf("at %.2fs: %v", now().Seconds(), err)
		if r.loading == nil || r.loading.Err() == nil {
			r.abort()
		}
	}
}

// sleep passes time in the test's goroutine, and ends it if the run has failed.
func (r *run) sleep(d time.Duration) {
	if !wait(r.ctx, d) {
		r.t.FailNow()
	}
}

func wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// await repeats a check in the test's goroutine until it passes.
func (r *run) await(what string, check func(context.Context) error) {
	r.t.Helper()
	for began := now(); ; r.sleep(pollInterval) {
		ctx, cancel := context.WithTimeout(r.ctx, longTimeout)
		err := check(ctx)
		cancel()
		if err == nil {
			return
		}
		if now()-began > patience {
			r.t.Fatalf("at %.2fs: gave up waiting for %s: %v", now().Seconds(), what, err)
		}
	}
}

// keep has that many callers take steps, about that far apart, while the load lasts.
func (r *run) keep(callers int, apart time.Duration, step func()) {
	for range callers {
		r.callers.Go(func() {
			for wait(r.loading, rand.N(2*apart)) {
				step()
			}
		})
	}
}

func (r *run) anyClient() *client.Client { return r.clients[rand.IntN(len(r.clients))] }

// eitherWay makes a call through a Go client, which routes and retries, or else as plain REST to any node.
func (r *run) eitherWay(viaClient func(context.Context, *client.Client) error, method, path string, body, reply any, expected ...int) (err error) {
	sent := now()
	ctx, cancel := context.WithTimeout(r.ctx, callTimeout)
	defer cancel()
	if rand.IntN(2) == 0 {
		err = viaClient(ctx, r.anyClient())
	} else {
		err = rest(ctx, r.cluster.anyNode(), method, path, body, reply)
	}
	if outcomeOf(err) == unknown {
		r.schedule.missed(sent)
	}
	return r.vet(err, expected...)
}

// vet fails the run on an answer that no fault justifies, and passes the error on.
func (r *run) vet(err error, expected ...int) error {
	status := api.StatusOf(err)
	if status != 0 && status != http.StatusServiceUnavailable && status != http.StatusTooManyRequests && !slices.Contains(expected, status) {
		r.fail("a call was answered with %d: %v", status, err)
	}
	return err
}

// insist repeats a harmless call until it succeeds, and reports whether it has.
func (r *run) insist(what string, call func(context.Context, *client.Client) error) bool {
	for began := now(); ; {
		ctx, cancel := context.WithTimeout(r.ctx, longTimeout)
		err := call(ctx, r.anyClient())
		cancel()
		if err == nil {
			return true
		}
		if err = r.vet(fmt.Errorf("%s: %w", what, err)); now()-began > patience {
			r.fail("gave up on %v", err)
			r.abort()
		}
		if !wait(r.ctx, pollInterval) {
			return false
		}
	}
}

// serve starts a service that the nodes can reach, and returns its URL.
func (r *run) serve(handler http.HandlerFunc) string {
	listener, err := net.Listen("tcp", outside+":0")
	harness.Must(r.t, err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }() // It returns only when it is closed.
	r.t.Cleanup(func() { server.Close() })
	return "http://" + listener.Addr().String()
}
