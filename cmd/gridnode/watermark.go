package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
)

func (a *app) watermarkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "watermark",
		Short:   "Show, move or reset how far an incremental pipeline has read",
		Example: "  gridnode watermark get orders\n  gridnode watermark set orders 2026-01-01 --param region=us\n  gridnode watermark reset orders --data-dir .gridnode",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("watermark needs get, set or reset") },
	}
	a.jsonFlag(cmd)
	var params paramsFlag
	add := func(sub *cobra.Command, act func(context.Context, session, []string) (api.Watermark, error)) {
		params.declare(sub)
		cmd.AddCommand(a.anywhere(sub, func(ctx context.Context, s session, args []string) error {
			w, err := act(ctx, s, args)
			if err == nil {
				a.show(w, func() { a.printWatermark(w) })
			}
			return err
		}))
	}
	add(&cobra.Command{Use: "get NAME", Short: "Print the watermark", Example: "  gridnode watermark get orders --param region=us", Args: takes("NAME")},
		func(ctx context.Context, s session, args []string) (api.Watermark, error) {
			return s.Watermark(ctx, args[0], api.Params(params))
		})
	nameAndValue := func(_ *cobra.Command, args []string) error {
		if len(args) != 2 {
			return errors.New("set needs NAME and VALUE; put a value with a space in quotes")
		}
		return nil
	}
	add(&cobra.Command{Use: "set NAME VALUE", Short: "Move it, backwards too", Example: "  gridnode watermark set orders 2026-01-01", Args: nameAndValue},
		func(ctx context.Context, s session, args []string) (api.Watermark, error) {
			return s.SetWatermark(ctx, args[0], api.Params(params), args[1])
		})
	add(&cobra.Command{Use: "reset NAME", Short: "Have the next feed start as the first did", Example: "  gridnode watermark reset orders", Args: takes("NAME")},
		func(ctx context.Context, s session, args []string) (api.Watermark, error) {
			return s.ResetWatermark(ctx, args[0], api.Params(params))
		})
	return cmd
}

func (a *app) printWatermark(w api.Watermark) {
	switch {
	case w.Value != nil:
		a.out.printf("%s\n", plain(*w.Value))
	case w.Field == "" && w.Feed != "":
		a.errOut.printf("%s remembers the files that it has read, last in feed %s\n", w.Pipeline, w.Feed)
	default:
		a.errOut.printf("%s has no watermark: its next feed starts from the beginning\n", w.Pipeline)
	}
}
