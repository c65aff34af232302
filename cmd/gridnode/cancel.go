package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
)

func (a *app) cancelCommand() *cobra.Command {
	return a.anywhere(&cobra.Command{
		Use:     "cancel ID",
		Short:   "Stop a feed or a job",
		Example: "  gridnode cancel ID\n  gridnode cancel ID --data-dir .gridnode",
		Args:    takes("ID"),
	}, func(ctx context.Context, s session, args []string) error {
		tell := func(what, state string) func() {
			if state != api.Cancelled {
				state = "being cancelled"
			}
			return func() { a.out.printf("%s %s is %s\n", what, args[0], state) }
		}
		if isJobID(args[0]) {
			job, err := s.CancelJob(ctx, args[0])
			if err == nil {
				a.show(job, tell("job", job.State))
			}
			return err
		}
		feed, err := s.CancelFeed(ctx, args[0])
		if err == nil {
			a.show(feed, tell("feed", feed.State))
		}
		return err
	})
}
