package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) drainCommand() *cobra.Command {
	return a.remote(&cobra.Command{
		Use:   "drain",
		Short: "Take the node at --url out of the cluster for good",
		Long: `The node at --url lets its running jobs finish, hands over all that it holds,
and exits. Unlike after SIGTERM, the cluster does not wait for it to come back.
The last node cannot be drained.`,
		Example: "  gridnode drain --url http://127.0.0.1:8422",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s session, _ []string) error {
		left, err := s.Drain(ctx)
		if err != nil {
			return err
		}
		a.show(left, func() {
			if left.KeepDisk {
				a.out.printf("%s has stopped, but no node stayed: keep its data folder\n", plain(left.Node))
			} else {
				a.out.printf("%s has left; its data folder may be deleted\n", plain(left.Node))
			}
		})
		if left.KeepDisk {
			return errReported
		}
		return nil
	})
}
