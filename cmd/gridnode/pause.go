package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.remote(&cobra.Command{
		Use:     "pause NAME",
		Short:   "Stop a pipeline's schedule; a feed that has begun goes on",
		Example: "  gridnode pause orders",
		Args:    takes("NAME"),
	}, func(ctx context.Context, s session, args []string) error {
		p, err := s.PausePipeline(ctx, args[0])
		if err == nil {
			a.show(p, func() { a.out.printf("%s is paused\n", p.Name) })
		}
		return err
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.remote(&cobra.Command{
		Use:     "resume NAME",
		Short:   "Start a paused schedule at its next tick",
		Example: "  gridnode resume orders",
		Args:    takes("NAME"),
	}, func(ctx context.Context, s session, args []string) error {
		p, err := s.ResumePipeline(ctx, args[0])
		if err != nil {
			return err
		}
		a.show(p, func() {
			a.out.printf("%s is resumed", p.Name)
			if p.Schedule != nil && p.Schedule.NextAt != nil {
				a.out.printf("; its next tick is at %s", p.Schedule.NextAt.Format(time.RFC3339))
			}
			a.out.printf("\n")
		})
		return nil
	})
}
