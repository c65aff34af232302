package main

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/config"
)

func (a *app) restoreCommand() *cobra.Command {
	var how client.Restore
	cmd := &cobra.Command{
		Use:   "restore SOURCE",
		Short: "Load a backup into an empty cluster of any size",
		Long: `Load a backup into a running cluster that holds no data and has as many partitions.
SOURCE is a file, s3://BUCKET/KEY, or - for standard input. No job starts until all
of it is loaded. If it is interrupted, run it again.

Stop the cluster that the backup came from first. What that has done since the
backup is done again. Watermarks go back too, so a schedule that would then deliver
records twice is paused, and named.

` + s3Help,
		Example: `  gridnode restore monday.backup
  gridnode restore s3://backups/grid/monday.backup --pause-schedules
  gridnode restore laptop.backup --data-dir .gridnode`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&how.PauseSchedules, "pause-schedules", false, "pause every schedule, and not only those that would deliver records twice")
	act := func(ctx context.Context, s session, args []string) error { return a.restore(ctx, s, args[0], how) }
	overURL := a.remote(cmd, act).RunE
	dir := cmd.Flags().String("data-dir", "", "make a `folder` for run, in place of calling a node's API")
	cmd.MarkFlagsMutuallyExclusive("url", "data-dir")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("data-dir") {
			return overURL(cmd, args)
		}
		return a.withOneOff(config.Local(*dir), func(_ *gridnode.Node, s session) error { return act(cmd.Context(), s, args) })
	}
	return cmd
}

func (a *app) restore(ctx context.Context, s session, source string, how client.Restore) error {
	place, err := openBackupPlace(ctx, source)
	if err != nil {
		return err
	}
	defer place.close()
	// The node checks it too, but finds a fault only after loading all that comes before.
	if !place.standard() {
		if _, err := a.verifyBackup(ctx, place); err != nil {
			return err
		}
	}
	var done api.Restored
	err = place.read(ctx, func(from io.Reader, size int64) error {
		metered := a.meter("loaded", size, from)
		defer metered.end()
		done, err = s.Restore(ctx, metered, how)
		return err
	})
	if err != nil {
		if api.StatusOf(err)/100 != 4 {
			a.errOut.printf("The restore did not finish. It is safe to run it again.\n")
		}
		return err
	}
	a.show(done, func() {
		a.out.printf("restored %s: %s\n", plain(place.shown), describeBackup(done.Backup))
		if len(done.Paused) > 0 {
			a.out.printf("paused the schedules of %s\n", plain(strings.Join(done.Paused, ", ")))
		}
	})
	if len(done.Repeating) > 0 {
		a.errOut.printf("The next feed of %s would deliver a second time what was delivered after the backup.\n"+
			"If anything was, first move the watermark to where the target stands:\n  gridnode watermark set NAME VALUE%s\n",
			plain(strings.Join(done.Repeating, ", ")), s.flag)
	}
	if len(done.Paused) > 0 {
		a.errOut.printf("Start each paused schedule again with:\n  gridnode resume NAME%s\n", s.flag)
	}
	return nil
}
