package client

import (
	"context"
	"net/http"

	"github.com/gridnode/gridnode/api"
)

// ofGivenNode makes a call that is about the node at the URL given, once.
func ofGivenNode[T any](ctx context.Context, c *Client, method, path string) (reply T, err error) {
	err = c.try(ctx, c.given, &message{request: request{method: method, path: path}}, into(&reply))
	return reply, err
}

// Cluster describes the nodes and partitions.
func (c *Client) Cluster(ctx context.Context) (api.Cluster, error) {
	return callAt[api.Cluster](ctx, c, route{brief: true}, request{method: http.MethodGet, path: "/v1/cluster"})
}

// Healthy returns nil if the node's process answers.
func (c *Client) Healthy(ctx context.Context) error {
	_, err := ofGivenNode[api.Health](ctx, c, http.MethodGet, "/healthz")
	return err
}

// Ready returns nil if the node is a member and able to serve, else what it waits for.
func (c *Client) Ready(ctx context.Context) error {
	_, err := ofGivenNode[api.Health](ctx, c, http.MethodGet, "/readyz")
	return err
}

// Init founds a cluster on a node that waits to join one.
func (c *Client) Init(ctx context.Context) (api.Cluster, error) {
	return ofGivenNode[api.Cluster](ctx, c, http.MethodPost, "/v1/cluster/init")
}

// Drain takes the node out of its cluster for good. It returns once the node
// has handed everything over, and the node then exits.
func (c *Client) Drain(ctx context.Context) (api.Departure, error) {
	return ofGivenNode[api.Departure](ctx, c, http.MethodPost, "/v1/node/drain")
}

// StopAll stops every node without moving data. All data folders must be kept.
func (c *Client) StopAll(ctx context.Context) error {
	_, err := ofGivenNode[struct{}](ctx, c, http.MethodPost, "/v1/cluster/stop")
	return err
}

// Recover declares the nodes that are away dead for good, and rebuilds the
// partitions that lost their majority. Their last writes may be lost.
func (c *Client) Recover(ctx context.Context) (api.Recovery, error) {
	return ofGivenNode[api.Recovery](ctx, c, http.MethodPost, "/v1/cluster/recover")
}
