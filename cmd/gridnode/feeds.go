package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
)

func (a *app) feedsCommand() *cobra.Command {
	var filter client.FeedFilter
	cmd := &cobra.Command{
		Use:     "feeds [ID]",
		Short:   "List feeds, newest first, or show one",
		Example: "  gridnode feeds --pipeline orders --state failed\n  gridnode feeds --data-dir .gridnode",
		Args:    takes("[ID]"),
	}
	cmd.Flags().StringVar(&filter.Pipeline, "pipeline", "", "only the feeds of the pipeline with this `name`")
	cmd.Flags().StringVar(&filter.Parent, "parent", "", "only the child feeds, or the parts, of the feed with this `id`")
	stateFlag(cmd, &filter.State)
	pageFlags(cmd, &filter.Page, 20)
	return a.anywhere(cmd, func(ctx context.Context, s session, args []string) error {
		if len(args) == 1 {
			return a.showFeed(ctx, s, args[0])
		}
		list := func(page client.Page) (api.List[api.Feed], error) {
			filter.Page = page
			return s.Feeds(ctx, filter)
		}
		header := []string{"ID", "PIPELINE", "STATE", "READ", "REJECTED", "DELIVERED", "CREATED", "ERROR"}
		return listing(a, "feeds", filter.Page, list, asTable(a.out, header, func(f api.Feed) []string {
			return []string{f.ID, plain(f.Pipeline), a.out.state(f.State), number(f.Records.Read), number(f.Records.Rejected),
				number(f.Records.Delivered), ago(f.CreatedAt), brief(reason(f))}
		}))
	})
}

func (a *app) showFeed(ctx context.Context, s session, id string) error {
	feed, err := s.Feed(ctx, id, 0)
	if err != nil {
		return err
	}
	if a.json {
		a.out.json(feed)
		return nil
	}
	var took time.Duration
	if feed.StartedAt != nil && feed.EndedAt != nil {
		took = feed.EndedAt.Sub(*feed.StartedAt)
	}
	if err := a.summarize(ctx, s, feed, took); err != nil {
		return err
	}
	if why := reason(feed); why != "" {
		a.out.printf("\n%s %s\n", a.out.paint(red, "Error:"), lines(why))
	}
	return nil
}

func stateFlag(cmd *cobra.Command, state *string) {
	cmd.Flags().StringVar(state, "state", "", "only those in this `state`: queued, running, succeeded, failed or cancelled")
}
