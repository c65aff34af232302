package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) dismissCommand() *cobra.Command {
	return a.anywhere(&cobra.Command{
		Use:     "dismiss ID",
		Short:   "Drop a feed's violations, for good",
		Example: "  gridnode violations ID --output bad.csv && gridnode dismiss ID",
		Args:    takes("ID"),
	}, func(ctx context.Context, s session, args []string) error {
		feed, err := s.DismissFeed(ctx, args[0])
		if err == nil {
			a.show(feed, func() { a.out.printf("the violations of feed %s are dismissed\n", feed.ID) })
		}
		return err
	})
}
