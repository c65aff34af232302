package client

import (
	"context"

	"github.com/gridnode/gridnode/api"
)

// Cluster describes the nodes and partitions.
func (c *Client) Cluster(ctx context.Context) (api.Cluster, error) {
	return get[api.Cluster](ctx, c, "/v1/cluster")
}

// Healthy returns nil if the node's process answers.
func (c *Client) Healthy(ctx context.Context) error {
	_, err := get[api.Health](ctx, c, "/healthz")
	return err
}

// Ready returns nil if the node is a member and able to serve, else what it waits for.
func (c *Client) Ready(ctx context.Context) error {
	_, err := get[api.Health](ctx, c, "/readyz")
	return err
}

// Init founds a cluster on a node that waits to join one.
func (c *Client) Init(ctx context.Context) (api.Cluster, error) {
	return post[api.Cluster](ctx, c, "/v1/cluster/init", nil)
}

// Drain takes the node out of its cluster for good. It returns once the node
// has handed everything over, and the node then exits.
func (c *Client) Drain(ctx context.Context) (api.Departure, error) {
	return post[api.Departure](ctx, c, "/v1/node/drain", nil)
}

// StopAll stops every node without moving data. All data folders must be kept.
func (c *Client) StopAll(ctx context.Context) error {
	_, err := post[struct{}](ctx, c, "/v1/cluster/stop", nil)
	return err
}

// Recover declares the nodes that are away dead for good, and rebuilds the
// partitions that lost their majority. Their last writes may be lost.
func (c *Client) Recover(ctx context.Context) (api.Recovery, error) {
	return post[api.Recovery](ctx, c, "/v1/cluster/recover", nil)
}
