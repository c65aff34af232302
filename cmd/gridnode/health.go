package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
)

const (
	// probeTimeout bounds one question, which a paused node would never answer.
	probeTimeout  = 3 * time.Second
	probeInterval = 100 * time.Millisecond
)

func (a *app) healthCommand() *cobra.Command {
	var (
		ready bool
		wait  time.Duration
	)
	cmd := &cobra.Command{
		Use:     "health",
		Short:   "Exit 0 if the node at --url answers; for health checks and scripts",
		Example: "  gridnode health\n  gridnode health --ready --wait 1m",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&ready, "ready", false, "the node must also be a member and able to serve")
	cmd.Flags().DurationVar(&wait, "wait", 0, "keep asking for up to this `long`")
	return a.remote(cmd, func(ctx context.Context, s session, _ []string) error {
		ask := s.Healthy
		if ready {
			ask = s.Ready
		}
		for deadline := time.Now().Add(wait); ; {
			bounded, cancel := context.WithTimeout(ctx, probeTimeout)
			err := ask(bounded)
			cancel()
			if err == nil {
				a.show(map[string]string{"status": "ok"}, func() { a.out.printf("ok\n") })
			}
			if err == nil || !time.Now().Before(deadline) {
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
