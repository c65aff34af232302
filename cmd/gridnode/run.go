package main

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/config"
)

func (a *app) runCommand() *cobra.Command {
	var (
		params   paramsFlag
		settings = config.Local("")
		fresh    bool
	)
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a pipeline once, with no server",
		Long: `Run a pipeline once, on an embedded node that opens no port.

A run that was interrupted or failed resumes at its last committed page, unless
the definition or the source has changed. Relative paths start at FILE's folder.`,
		Example: "  gridnode run examples/orders.yaml\n  gridnode run orders.yaml --param region=us --fresh",
		Args:    takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := readPipeline(args[0])
			if err != nil {
				return err
			}
			settings.FilesRoot = filepath.Dir(file.path)
			settings.DataDir = cmp.Or(settings.DataDir, filepath.Join(settings.FilesRoot, ".gridnode"))
			return a.withOneOff(settings, func(node *gridnode.Node, s session) error {
				return a.run(cmd.Context(), node, s, file, api.Params(params), fresh)
			})
		},
	}
	params.declare(cmd)
	cmd.Flags().StringVar(&settings.DataDir, "data-dir", "", "the `folder` for the run's state (default: .gridnode beside FILE)")
	cmd.Flags().BoolVar(&fresh, "fresh", false, "start over, even if the last run could resume")
	secretsFlag(cmd, &settings.SecretsDir)
	cmd.Flags().StringSliceVar(&settings.EgressDeny, "egress-deny", nil, "an address `range` that the source may not dial, besides the link-local ones; none lifts those")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) run(ctx context.Context, node *gridnode.Node, s session, file pipelineFile, params api.Params, fresh bool) error {
	if err := applySiblings(ctx, s, file); err != nil {
		return err
	}
	started, err := node.StartFeed(ctx, file.path, file.text, params, fresh)
	if err != nil {
		return err
	}
	feed := started.Feed
	if started.Resumed {
		a.errOut.printf("Resuming feed %s after %s.\n", feed.ID, count(feed.Records.Read, "record"))
	} else if started.Restarted != "" {
		a.errOut.printf("Starting over: %s.\n", plain(started.Restarted))
	}
	return a.follow(ctx, s, feed, "run the same command again")
}
