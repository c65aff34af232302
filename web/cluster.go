package web

import (
	"context"
	"net/http"

	"github.com/gridnode/gridnode/api"
)

func (s *server) routeCluster() {
	const get, post = http.MethodGet, http.MethodPost
	route(s, operation{get, "/healthz", "healthy", "Whether the process answers", 0, nil}, s.healthy)
	route(s, operation{get, "/readyz", "ready", "Whether the node is a member and able to serve", 0, nil}, s.ready)
	route(s, operation{get, "/v1/cluster", "getCluster", "Describe the nodes and partitions", 0, nil}, s.cluster)
	route(s, operation{post, "/v1/cluster/init", "initCluster", "Found a cluster on a node that waits to join one", 0, nil}, s.initCluster)
	route(s, operation{post, "/v1/cluster/stop", "stopCluster", "Stop every node without moving data", http.StatusNoContent, nil}, s.stopCluster)
	route(s, operation{post, "/v1/cluster/recover", "recoverCluster", "Declare the absent nodes dead, and rebuild what lost its majority", 0, nil}, s.recoverCluster)
	route(s, operation{post, "/v1/node/drain", "drainNode", "Hand everything over, leave the cluster for good and exit", 0, nil}, s.drain)
}

func (s *server) healthy(context.Context, *nothing) (api.Health, error) {
	return api.Health{Status: "ok", Node: string(s.Node.Self().ID)}, nil
}

func (s *server) ready(ctx context.Context, in *nothing) (api.Health, error) {
	if err := s.Ready(); err != nil && roleOf(ctx) == roleNone {
		// The reason names addresses and folders.
		return api.Health{}, refuse(http.StatusServiceUnavailable, "the node is not ready; with a token, this call says why")
	} else if err != nil {
		return api.Health{}, refuse(http.StatusServiceUnavailable, "%v", err)
	}
	return s.healthy(ctx, in)
}

func (s *server) cluster(ctx context.Context, _ *nothing) (api.Cluster, error) {
	view, err := s.Node.Cluster(ctx)
	cluster := api.Cluster{ID: view.ID, Settled: view.Settled}
	for _, n := range view.Nodes {
		cluster.Nodes = append(cluster.Nodes, api.Node{
			ID: string(n.ID), Name: n.Name, HTTP: n.HTTP, Gossip: n.Gossip, State: n.State,
			Zone: n.Zone, Weight: n.Weight, Owns: n.Owned, Holds: n.Replicas, DiskLow: n.DiskLow,
		})
	}
	for _, p := range view.Partitions {
		cluster.Partitions = append(cluster.Partitions, api.Partition{
			ID: p.ID, Owner: api.Text(p.Owner), Replicas: p.Replicas, Move: p.Move, WaitsFor: p.WaitsFor,
		})
	}
	return cluster, err
}

func (s *server) initCluster(ctx context.Context, in *nothing) (api.Cluster, error) {
	if err := s.Node.Init(ctx); err != nil {
		return api.Cluster{}, err
	}
	return s.cluster(ctx, in)
}

func (s *server) stopCluster(ctx context.Context, _ *nothing) (nothing, error) {
	return nothing{}, s.Node.StopAll(ctx)
}

func (s *server) recoverCluster(ctx context.Context, _ *nothing) (api.Recovery, error) {
	done, err := s.Node.Recover(ctx)
	return api.Recovery(done), err
}

func (s *server) drain(ctx context.Context, _ *nothing) (api.Departure, error) {
	exit, err := s.Drain(ctx)
	return api.Departure{Node: s.Node.Self().Name, KeepDisk: exit.KeepDisk}, err
}
