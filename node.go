// Package gridnode assembles a node, and is the API for embedding one in a Go
// program: Open it, Handle the program's own job kinds, then Start or Run it.
// An embedded node is the same as `gridnode serve`, and joins the same clusters.
package gridnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/config"
	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/feeds"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/ha"
	"github.com/gridnode/gridnode/ha/disk"
	"github.com/gridnode/gridnode/httpjob"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/query"
	"github.com/gridnode/gridnode/web"
)

// ErrSettings is wrapped by the error of Open for settings that cannot work.
var ErrSettings = errors.New("invalid settings")

// Node is one member of a grid. Whoever opens it calls Run, Shutdown or Close.
type Node struct {
	settings config.Settings
	log      *slog.Logger
	// oneOff is set by the option of that name.
	oneOff bool

	outbound  *httpclient.Client
	databases *sqldb.Pool
	ha        *ha.Node
	grid      *grid.Grid
	tables    *query.Service
	feeds     *feeds.Service
	kinds     map[string]func(payload []byte) error

	listener net.Listener
	handler  http.Handler
	client   *client.Client

	seeds  []seed
	seeded atomic.Bool

	life
	tracing
}

// Option changes what Open does, beyond the settings.
type Option func(*Node)

// WithLogger replaces the log that goes to standard error.
func WithLogger(log *slog.Logger) Option { return func(n *Node) { n.log = log } }

// Open locks the data folder and binds the API's address. Nothing runs until Start.
func Open(settings config.Settings, options ...Option) (_ *Node, err error) {
	n := &Node{settings: settings, log: newLogger(settings), kinds: map[string]func([]byte) error{}}
	for _, option := range options {
		option(n)
	}
	deny, denyErr := denyList(settings.EgressDeny)
	if err := cmp.Or(settings.Check(), denyErr); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSettings, err)
	}
	n.outbound = httpclient.New(deny)
	n.databases = sqldb.NewPool(deny)
	connectors := newRegistry(n.outbound, n.databases, func() *query.Service { return n.tables })
	if settings.SubmitToken != "" {
		connectors.PinServers()
	}
	if n.seeds, err = readSeeds(settings.Pipelines, connectors); err != nil {
		return nil, err
	}
	n.begin()
	defer func() {
		if err != nil {
			err = errors.Join(err, n.release())
		}
	}()
	if err := n.openTracing(); err != nil {
		return nil, err
	}
	if err := n.openStores(); err != nil {
		return nil, err
	}
	n.tables = query.New(query.Config{Dir: settings.DataDir, Timeout: settings.QueryTimeout}, n.grid, n.ha)
	env, err := n.pipelineEnv()
	if err != nil {
		return nil, err
	}
	n.feeds = feeds.New(feeds.Config{
		Connectors: connectors, Env: env, Logger: n.log, OnDemand: n.oneOff,
		CheckFilesRoot: newFilesRoot(n.ha, env.FilesRoot, settings.Weight > 0).check,
	}, n.grid)
	for _, view := range n.feeds.Views() {
		n.tables.Expose(view)
	}
	n.register(httpjob.Kind, httpjob.Handler(n.outbound), httpjob.Validate)
	n.register("noop", func(context.Context, *grid.Attempt) (grid.Outcome, error) { return grid.Outcome{}, nil }, nil)
	n.handler = web.New(web.Config{
		Node: n.ha, Grid: n.grid, Feeds: n.feeds, Tables: n.tables, Kinds: n.kinds,
		Tokens: web.Tokens{Full: settings.Token.Values(), Submit: settings.SubmitToken.Values(), Read: settings.ReadToken.Values()},
		Ready:  n.Ready, Drain: n.drain, Closing: n.closing, Version: Version(), Logger: n.log,
		DataDir: settings.DataDir, Tracer: n.tracer,
	})
	n.client = client.NewWith("http://localhost", &http.Client{Transport: inProcess{n}}, client.Pinned())
	return n, nil
}

func (n *Node) openStores() (err error) {
	s := n.settings
	if err := n.checkFolderUse(); err != nil {
		return err
	}
	if s.HTTP != "" {
		if err := n.listen(); err != nil {
			return err
		}
	}
	room := disk.Config{Floor: s.DiskFloor, Reserve: true}
	if n.oneOff {
		room = disk.Config{Floor: config.MinDiskFloor}
	}
	n.ha, err = ha.Open(ha.Config{
		Dir: s.DataDir, Name: s.Name, Partitions: s.Partitions, Replicas: s.Replicas, Zone: s.Zone, Weight: s.Weight,
		RepairAfter: s.RepairAfter, Disk: room, HTTP: n.advertisedAPI(), Join: s.Join,
		Gossip: s.Gossip, Peer: s.Peer, Advertise: s.Advertise,
		ClusterKey: s.ClusterKey.First(), OtherKeys: s.ClusterKey.Values(), Logger: n.log,
	})
	if err != nil {
		return err
	}
	n.grid, err = grid.Open(grid.Config{Dir: filepath.Join(s.DataDir, gridFolder), Workers: s.Workers, Retention: s.Retention, Tracer: n.tracer, Logger: n.log}, n.ha)
	if err != nil {
		return err
	}
	return n.markFolderUse()
}

func (n *Node) pipelineEnv() (pipeline.Env, error) {
	root, err := filepath.Abs(n.settings.FilesRoot)
	return pipeline.Env{Lookup: lookups(n.tables.OpenLookup), Secret: secrets(n.settings.SecretsDir), FilesRoot: root, Confined: !n.oneOff}, err
}

// release closes whatever was opened, in the order that the parts require.
func (n *Node) release() (err error) {
	n.endClosing()
	n.abort()
	if n.listener != nil {
		_ = n.listener.Close() // The server has closed it already, if it ran.
	}
	if n.ha != nil {
		err = n.ha.Close()
	}
	if n.grid != nil {
		err = errors.Join(err, n.grid.Close())
	}
	n.outbound.Close()
	n.databases.Close()
	n.closeTracing()
	return err
}

// Addresses are where a node listens, with the ports that were picked for :0.
// One that it does not listen on is empty.
type Addresses struct{ HTTP, Gossip, Peer string }

// Addresses returns where the node listens, once it has started.
func (n *Node) Addresses() (a Addresses) {
	if n.listener != nil {
		a.HTTP = n.listener.Addr().String()
	}
	if n.ha != nil && n.settings.Peer != "" {
		a.Gossip, a.Peer = n.ha.Addresses()
	}
	return a
}

// Client returns a client that calls this node directly, through no port.
func (n *Node) Client() *client.Client { return n.client }

func newLogger(s config.Settings) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogJSON {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
