package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
)

func (a *app) pipelinesCommand() *cobra.Command {
	var page client.Page
	cmd := &cobra.Command{
		Use:     "pipelines [NAME]",
		Short:   "List the stored pipelines, or print the newest version of one",
		Example: "  gridnode pipelines\n  gridnode pipelines orders > orders.yaml",
		Args:    takes("[NAME]"),
	}
	pageFlags(cmd, &page, 100)
	return a.anywhere(cmd, func(ctx context.Context, s session, args []string) error {
		if len(args) == 1 {
			p, err := s.Pipeline(ctx, args[0])
			if err == nil {
				a.show(p, func() {
					if a.out.terminal {
						p.Definition = lines(strings.ReplaceAll(p.Definition, "\r\n", "\n"))
					}
					a.out.printf("%s", p.Definition)
				})
			}
			return err
		}
		list := func(p client.Page) (api.List[api.Pipeline], error) { return s.Pipelines(ctx, p) }
		header := []string{"NAME", "VERSION", "UPDATED", "SCHEDULE", "NEXT"}
		return listing(a, "pipelines", page, list, asTable(a.out, header, func(p api.Pipeline) []string {
			row := []string{p.Name, number(p.Version), ago(p.UpdatedAt)}
			switch {
			case p.Schedule == nil:
				return row
			case p.Schedule.Paused:
				return append(row, plain(p.Schedule.Cron), a.out.state("paused"))
			case p.Schedule.NextAt != nil:
				return append(row, plain(p.Schedule.Cron), ago(*p.Schedule.NextAt))
			}
			return append(row, plain(p.Schedule.Cron))
		}))
	})
}

func (a *app) deleteCommand() *cobra.Command {
	return a.remote(&cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a pipeline, and end its schedule",
		Example: "  gridnode delete orders",
		Args:    takes("NAME"),
	}, func(ctx context.Context, s session, args []string) error {
		err := s.DeletePipeline(ctx, args[0])
		if err == nil {
			a.show(struct{}{}, func() { a.out.printf("%s is deleted\n", plain(args[0])) })
		}
		return err
	})
}
