package gridnode

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/ha"
	"github.com/gridnode/gridnode/web"
)

const (
	headerTimeout  = 10 * time.Second
	requestTimeout = 2 * time.Minute
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// lastReplies is how long a node that has left still works on the requests it had taken.
	lastReplies = 5 * time.Second
)

var errStopped = errors.New("the node has stopped")

// life is where a node stands between Open and its end.
type life struct {
	// claimed is set by whichever comes first, Start or Shutdown.
	claimed atomic.Bool
	started atomic.Bool
	leaving atomic.Bool
	// stop holds the first request to leave: true if it is for good.
	stop chan bool
	// patience ends when a graceful exit is given up.
	patience context.Context
	abort    context.CancelFunc
	// closing ends once the node has left, and exit and exitErr are set.
	closing    context.Context
	endClosing context.CancelFunc
	exit       ha.Exit
	exitErr    error
	// done is closed once everything is, and err is set.
	done chan struct{}
	err  error
}

func (l *life) begin() {
	l.stop, l.done = make(chan bool, 1), make(chan struct{})
	l.patience, l.abort = context.WithCancel(context.Background())
	l.closing, l.endClosing = context.WithCancel(context.Background())
}

func (l *life) askToStop(forGood bool) {
	select {
	case l.stop <- forGood:
	default:
	}
}

// Start founds, rejoins or begins to join a cluster, and serves the API. It does
// not wait for the cluster, since calls to the node do. If it fails, the node is closed.
func (n *Node) Start() error {
	if n.claimed.Swap(true) {
		return errors.New("the node was started or stopped before")
	}
	if err := n.ha.Start(n.grid.Machine()); err != nil {
		n.err = errors.Join(err, n.release())
		close(n.done)
		return n.err
	}
	n.started.Store(true)
	if at := n.Addresses(); at != (Addresses{}) {
		n.log.Info("listening", "name", n.settings.Name, "id", n.ha.Self().ID, "http", at.HTTP, "gossip", at.Gossip, "peer", at.Peer)
	}
	go n.supervise()
	return nil
}

// Run starts the node, and shuts it down gracefully when ctx ends. It also
// returns when the node is drained, stopped with its cluster, or fails.
func (n *Node) Run(ctx context.Context) error {
	if err := n.Start(); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-n.done:
	}
	return n.Shutdown(context.Background())
}

// Shutdown lets running jobs finish for up to Settings.Grace and hands the node's
// partitions over, answering requests meanwhile. If it returns nil and another
// node stays, the data folder may be deleted. If ctx ends first, the node stops
// at once and its folder must be kept. Later calls return the same error.
func (n *Node) Shutdown(ctx context.Context) error {
	if !n.claimed.Swap(true) {
		n.err = n.release()
		close(n.done)
	}
	n.askToStop(false)
	select {
	case <-n.done:
	case <-ctx.Done():
		n.abort()
		<-n.done
	}
	return n.err
}

// Close stops the node at once. To its cluster that is a crash: nothing
// acknowledged is lost, and the jobs that it was running run again.
func (n *Node) Close() error {
	n.abort()
	if err := n.Shutdown(context.Background()); !errors.Is(err, errAborted) {
		return err
	}
	return nil
}

// Done is closed when the node has stopped, for any reason. Shutdown then tells which.
func (n *Node) Done() <-chan struct{} { return n.done }

// Ready returns nil if the node is a member and able to serve, else what it waits for.
func (n *Node) Ready() error {
	if n.leaving.Load() {
		return errors.New("the node is leaving")
	}
	if err := n.ha.Ready(); err != nil {
		return err
	}
	if len(n.seeds) > 0 && !n.seeded.Load() {
		return fmt.Errorf("applying the pipelines in %s", n.settings.Pipelines)
	}
	return nil
}

// supervise owns the node's goroutines, from Start until all is closed.
func (n *Node) supervise() {
	var background sync.WaitGroup
	broken := make(chan error, 2) // One from each goroutine below.
	server := &http.Server{
		Handler: n.handler, ErrorLog: slog.NewLogLogger(n.log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ConnState: web.NewConnections().Track,
	}
	if n.listener != nil {
		background.Go(func() { broken <- fmt.Errorf("serve the API: %w", server.Serve(n.listener)) })
	}
	background.Go(func() {
		if err := n.applySeeds(n.closing); err != nil {
			broken <- err
		}
	})

	select {
	case forGood := <-n.stop:
		n.exit, n.exitErr = n.leave(forGood)
	case <-n.ha.Stopping():
		n.exit, n.exitErr = n.leave(false)
	case n.exitErr = <-n.ha.Failed():
	case n.exitErr = <-broken:
	}
	n.leaving.Store(true)
	n.endClosing()

	ctx, cancel := context.WithTimeout(n.patience, lastReplies)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		_ = server.Close() // Its only error is the listener's, which Shutdown closed.
	}
	background.Wait()
	// A store that has failed reports the same fault again as it closes.
	if n.err = n.release(); !errors.Is(n.err, n.exitErr) {
		n.err = errors.Join(n.exitErr, n.err)
	}
	close(n.done)
}

var errAborted = errors.New("stopped before the hand-over was complete: keep the data folder")

func (n *Node) leave(forGood bool) (exit ha.Exit, err error) {
	if n.patience.Err() != nil {
		return exit, errAborted
	}
	n.leaving.Store(true)
	n.log.Info("leaving", "grace", n.settings.Grace, "for_good", forGood)
	var both sync.WaitGroup
	grace, cancel := context.WithTimeout(n.patience, n.settings.Grace)
	defer cancel()
	both.Go(func() { n.grid.Drain(grace) })
	both.Go(func() { exit, err = n.ha.Leave(n.patience, forGood) })
	both.Wait()
	if exit.KeepDisk && err == nil {
		n.grid.Linger(grace)
	}
	switch {
	case n.patience.Err() != nil:
		return exit, errAborted
	case err != nil:
		return exit, fmt.Errorf("leave the cluster: %w; keep the data folder", err)
	case exit.KeepDisk:
		n.log.Info("stopped; no node stays, so keep the data folder", "data_dir", n.settings.DataDir)
	default:
		n.log.Info("left; the other nodes have everything, so the data folder may be deleted", "data_dir", n.settings.DataDir)
	}
	return exit, nil
}

// drain makes the node leave for good, and waits until it has. It goes on if ctx ends.
func (n *Node) drain(ctx context.Context) (ha.Exit, error) {
	if err := n.ha.CanDrain(); err != nil && !n.leaving.Load() {
		return ha.Exit{}, err
	}
	n.askToStop(true)
	select {
	case <-n.closing.Done():
		return n.exit, n.exitErr
	case <-ctx.Done():
		return ha.Exit{}, ctx.Err()
	}
}
