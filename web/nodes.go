package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/ha"
)

// methodDrain asks a peer to drain. Its reply is empty, or why it will not.
const methodDrain = "web.drain"

func (s *server) routeNodes() {
	s.Node.Handle(methodDrain, s.beginDrain)
	route(s, operation{
		http.MethodPost, "/v1/nodes/{name}/drain", "drainNamedNode", "Have the node of that name or id begin to leave for good", http.StatusAccepted, nil,
	}, s.drainNamed)
}

func (s *server) drainNamed(ctx context.Context, in *byName) (api.Node, error) {
	cluster, err := s.cluster(ctx, nil)
	if err != nil {
		return api.Node{}, err
	}
	named := slices.DeleteFunc(cluster.Nodes, func(n api.Node) bool { return n.ID != in.Name && n.Name != in.Name })
	if len(named) == 0 {
		return api.Node{}, refuse(http.StatusNotFound, "there is no node %.100q; /v1/cluster lists them", in.Name)
	}
	running := slices.DeleteFunc(named, func(n api.Node) bool { return n.State != "alive" && n.State != "leaving" })
	switch {
	case len(running) == 0:
		return api.Node{}, refuse(http.StatusConflict, "node %s is not running, so it can hand nothing over", in.Name)
	case len(running) > 1:
		return api.Node{}, refuse(http.StatusConflict, "%d running nodes are named %s; give the id of one", len(running), in.Name)
	}
	node := running[0]
	refusal, err := s.Node.Call(ctx, ha.NodeID(node.ID), methodDrain, nil)
	if err != nil {
		return api.Node{}, fmt.Errorf("ask node %s to drain: %w", node.Name, err)
	}
	if len(refusal) > 0 {
		return api.Node{}, refuse(http.StatusConflict, "%s", refusal)
	}
	node.State = "leaving"
	return node, nil
}

// beginDrain does not wait for the end, at which the node closes the connection that the reply needs.
func (s *server) beginDrain(ctx context.Context, _ []byte) (refusal []byte, _ error) {
	impatient, cancel := context.WithCancel(ctx)
	cancel()
	if _, err := s.Drain(impatient); err != nil && !errors.Is(err, context.Canceled) {
		return []byte(err.Error()), nil
	}
	return nil, nil
}
