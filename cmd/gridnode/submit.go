package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
)

func (a *app) submitCommand() *cobra.Command {
	var (
		params              paramsFlag
		code, key, from, to string
		wait                bool
	)
	cmd := &cobra.Command{
		Use:     "submit NAME",
		Short:   "Start a feed of a stored pipeline, and print its id",
		Example: "  gridnode submit orders --param region=us --wait",
		Args:    takes("NAME"),
	}
	params.declare(cmd)
	cmd.Flags().BoolVar(&wait, "wait", false, "show progress until the feed ends, and exit 1 unless it succeeded")
	cmd.Flags().StringVar(&code, "partition-code", "", "a `code` in place of the pipeline's own; none lifts it")
	cmd.Flags().StringVar(&key, "idempotency-key", "", "a repeat with the same `key` returns the first feed")
	cmd.Flags().StringVar(&from, "from", "", "backfill from this `value` of the incremental field; the watermark stays")
	cmd.Flags().StringVar(&to, "to", "", "backfill up to this `value`, which is left out")
	return a.remote(cmd, func(ctx context.Context, s session, args []string) error {
		feed, err := s.SubmitFeed(ctx, api.FeedRequest{Pipeline: args[0], Params: api.Params(params), PartitionCode: code, From: from, To: to}, key)
		if err != nil {
			return err
		}
		if wait {
			return a.follow(ctx, s, feed, retryAdvice(s, feed))
		}
		a.show(feed, func() { a.out.printf("%s\n", feed.ID) })
		return nil
	})
}
