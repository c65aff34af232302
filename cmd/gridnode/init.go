package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) initCommand() *cobra.Command {
	return a.remote(&cobra.Command{
		Use:   "init",
		Short: "Found a cluster among nodes that all have --join",
		Long: `A node with --join never founds a cluster. Where all nodes have the same
settings, send this to one of them, once; the others then join it.`,
		Example: "  gridnode init --url http://10.0.0.5:8420",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s session, _ []string) error {
		cluster, err := s.Init(ctx)
		if err == nil {
			a.show(cluster, func() { a.out.printf("founded cluster %s\n", cluster.ID) })
		}
		return err
	})
}
