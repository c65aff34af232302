package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/gridnode/gridnode/test/harness"
)

const natsConfig = `server_name: %s
listen: %q
jetstream {
  store_dir: %q
  %s
}
cluster {
  name: bench
  listen: %q
  routes: [%s]
}
`

type natsServer struct {
	name, url, dir string
	program        string
	process        *harness.Process
}

// startNATS starts a cluster of nats-server processes, in the version that go.mod names.
func startNATS(s *scope, synced bool) []*natsServer {
	program := harness.Build(s, "github.com/nats-io/nats-server/v2")
	var clients, routes, routeURLs []string
	for range queueNodes {
		addresses := harness.Addresses(s)
		clients, routes = append(clients, addresses[0]), append(routes, addresses[1])
		routeURLs = append(routeURLs, fmt.Sprintf("%q", "nats://"+addresses[1]))
	}
	syncing := ""
	if synced {
		syncing = "sync_interval: always"
	}
	var servers []*natsServer
	for i := range queueNodes {
		server := &natsServer{name: fmt.Sprint("s", i+1), url: "nats://" + clients[i], dir: s.TempDir(), program: program}
		config := fmt.Appendf(nil, natsConfig, server.name, clients[i], server.dir, syncing, routes[i], strings.Join(routeURLs, ", "))
		harness.Must(s, os.WriteFile(filepath.Join(server.dir, "nats.conf"), config, 0o644))
		harness.ShowLogOnFailure(s, server.name, filepath.Join(server.dir, "log"))
		server.start(s)
		servers = append(servers, server)
	}
	return servers
}

func (n *natsServer) start(s *scope) {
	cmd := exec.Command(n.program, "--config", filepath.Join(n.dir, "nats.conf"))
	n.process = harness.SpawnLogged(s, cmd, filepath.Join(n.dir, "log"))
}

func (n *natsServer) connect(s *scope) jetstream.JetStream {
	var conn *nats.Conn
	harness.Eventually(s, n.name+" to listen", func() (err error) {
		conn, err = nats.Connect(n.url)
		return err
	})
	s.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(2*batchSize))
	harness.Must(s, err)
	return js
}

// waitCurrent waits until a Raft group has a leader and followers that have
// caught up, and returns the leader.
func waitCurrent(s *scope, servers []*natsServer, group func(context.Context) (*jetstream.ClusterInfo, error)) (leader *natsServer) {
	harness.Eventually(s, "JetStream's replicas", func() error {
		// A request sent before there is a leader is never answered.
		ctx, cancel := context.WithTimeout(s.Context(), time.Second)
		defer cancel()
		info, err := group(ctx)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(servers, func(n *natsServer) bool { return n.name == info.Leader })
		behind := slices.ContainsFunc(info.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current || p.Offline })
		if i < 0 || behind || len(info.Replicas) != queueNodes-1 {
			return fmt.Errorf("the group is %+v", info)
		}
		leader = servers[i]
		return nil
	})
	return leader
}
