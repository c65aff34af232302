package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
)

const (
	// probeTimeout bounds one question, which a paused node would never answer.
	probeTimeout  = 3 * time.Second
	probeInterval = 100 * time.Millisecond
)

func (a *app) healthCommand() *cobra.Command {
	var (
		ready bool
		nodes uint
		wait  time.Duration
	)
	cmd := &cobra.Command{
		Use:     "health",
		Short:   "Exit 0 if the node at --url answers; for health checks and scripts",
		Example: "  gridnode health\n  gridnode health --ready --wait 1m\n  gridnode health --nodes 3 --wait 5m",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&ready, "ready", false, "the node must also be a member and able to serve")
	cmd.Flags().UintVar(&nodes, "nodes", 0, "as --ready, and the cluster must be settled with at least `N` live nodes; needs the read role")
	cmd.Flags().DurationVar(&wait, "wait", 0, "keep asking for up to this `long`")
	return a.remote(cmd, func(ctx context.Context, s session, _ []string) error {
		ask := s.Healthy
		if ready {
			ask = s.Ready
		}
		if nodes > 0 {
			ask = func(ctx context.Context) error { return s.settledWith(ctx, nodes) }
		}
		for deadline := time.Now().Add(wait); ; {
			bounded, cancel := context.WithTimeout(ctx, probeTimeout)
			err := ask(bounded)
			cancel()
			if err == nil {
				a.show(map[string]string{"status": "ok"}, func() { a.out.printf("ok\n") })
			}
			if err == nil || api.StatusOf(err) == http.StatusUnauthorized || !time.Now().Before(deadline) {
				return err
			}
			select {
			case <-ctx.Done():
				return err
			case <-time.After(probeInterval):
			}
		}
	})
}

// settledWith returns nil once the nodes hold their copies. A node is ready
// before that, while a crash could still stall partitions.
func (s session) settledWith(ctx context.Context, nodes uint) error {
	if err := s.Ready(ctx); err != nil {
		return err
	}
	cluster, err := s.Cluster(ctx)
	if err != nil {
		return err
	}
	var alive uint
	for _, node := range cluster.Nodes {
		if node.State == "alive" {
			alive++
		}
	}
	if alive < nodes {
		return fmt.Errorf("the cluster has %s of the %d asked for", count(int(alive), "live node"), nodes)
	}
	if !cluster.Settled {
		return errors.New("the cluster is not settled: `gridnode status` shows the moves under way")
	}
	return nil
}
