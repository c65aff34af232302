package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) stopCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "stop --all",
		Short:   "Stop every node, without moving any data",
		Long:    "Stop every node, without moving any data. Keep all data folders, and start the\nnodes again in any order.",
		Example: "  gridnode stop --all",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&all, "all", false, "confirm that the whole cluster is meant")
	return a.remote(cmd, func(ctx context.Context, s session, _ []string) error {
		if !all {
			return usagef("stop needs --all, and stops the whole cluster; for one node, use `gridnode drain` or send it SIGTERM")
		}
		err := s.StopAll(ctx)
		if err == nil {
			a.show(struct{}{}, func() { a.out.printf("every node is stopping; keep their data folders\n") })
		}
		return err
	})
}
