package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/backup"
)

const (
	// backupTries bounds how often a backup begins anew because a node was lost.
	backupTries = 3
	// backupSilence is how long a node may send nothing before it counts as lost.
	backupSilence = 2 * time.Minute
)

const s3Help = `S3's keys and server come from $AWS_ACCESS_KEY_ID, $AWS_SECRET_ACCESS_KEY,
$AWS_SESSION_TOKEN, $AWS_REGION and $AWS_ENDPOINT_URL.`

func (a *app) backupCommand() *cobra.Command {
	var force, verify bool
	cmd := &cobra.Command{
		Use:   "backup DEST",
		Short: "Save the whole cluster, as of one instant, while it runs",
		Long: `Save the pipelines, watermarks, tables, feeds and jobs of a running cluster, all as
of one instant. DEST is a file, s3://BUCKET/KEY, or - for standard output. A file
or object appears whole or not at all.

` + s3Help,
		Example: `  gridnode backup monday.backup
  gridnode backup s3://backups/grid/monday.backup
  gridnode backup - | ssh vault 'cat > monday.backup'
  gridnode backup --verify monday.backup`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace DEST if it exists")
	cmd.Flags().BoolVar(&verify, "verify", false, "take no backup: check the one at DEST, which needs no cluster")
	cmd.MarkFlagsMutuallyExclusive("force", "verify")
	return a.anywhere(cmd, func(ctx context.Context, s session, args []string) error {
		place, err := openBackupPlace(ctx, args[0])
		if err != nil {
			return err
		}
		defer place.close()
		if !verify {
			return a.backUp(ctx, s, place, force)
		}
		about, err := a.verifyBackup(ctx, place)
		if err == nil {
			a.show(about, func() { a.out.printf("%s is whole: %s\n", plain(place.shown), describeBackup(about)) })
		}
		return err
	})
}

func (a *app) backUp(ctx context.Context, s session, place *backupPlace, force bool) error {
	report := a.out
	if place.standard() {
		if report = a.errOut; a.out.terminal {
			return usagef("a backup is not text: redirect standard output, or name a file")
		}
	} else if err := place.checkFree(ctx, force); err != nil {
		return err
	}
	var about api.Backup
	for try := 1; ; try++ {
		var lost bool
		err := place.create(ctx, func(to io.Writer) (err error) {
			about, lost, err = a.download(ctx, s, to)
			return err
		})
		if err == nil {
			break
		}
		if !lost || try == backupTries || place.standard() || ctx.Err() != nil {
			if place.standard() {
				a.json = false // Standard output holds a part of the backup.
			}
			return fmt.Errorf("back up to %s: %w", place.shown, err)
		}
		a.errOut.printf("%s; beginning again\n", plain(err.Error()))
	}
	if a.json {
		report.json(about)
	} else {
		report.printf("saved to %s: %s\n", plain(place.shown), describeBackup(about))
	}
	return nil
}

// download checks a backup as it copies it. lost says that the fault was a node's.
func (a *app) download(ctx context.Context, s session, to io.Writer) (about api.Backup, lost bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stream, err := s.Backup(ctx)
	if err != nil {
		return about, false, err
	}
	defer stream.Close()
	node := &watchedNode{Reader: stream, giveUp: func() { cancel(fmt.Errorf("the node sent nothing for %v", backupSilence)) }}
	metered := a.meter("saved", 0, node)
	defer metered.end()
	about, err = backup.Verify(io.TeeReader(metered, to))
	if node.err != nil && errors.Is(err, node.err) {
		return about, true, fmt.Errorf("the node was lost while it sent the backup: %w", err)
	}
	return about, errors.Is(err, backup.ErrBrokenOff), err
}

// watchedNode keeps a stream's error, and gives up on a read that takes too long.
type watchedNode struct {
	io.Reader
	giveUp func()
	err    error
}

func (w *watchedNode) Read(p []byte) (n int, err error) {
	defer time.AfterFunc(backupSilence, w.giveUp).Stop()
	n, w.err = w.Reader.Read(p)
	return n, w.err
}

func (a *app) verifyBackup(ctx context.Context, place *backupPlace) (about api.Backup, err error) {
	err = place.read(ctx, func(from io.Reader, size int64) error {
		metered := a.meter("checked", size, from)
		defer metered.end()
		about, err = backup.Verify(metered)
		return err
	})
	return about, err
}

func describeBackup(b api.Backup) string {
	return fmt.Sprintf("%s as of %s, with %s (%s unfinished) in %s", humanize.IBytes(uint64(b.Bytes)),
		b.TakenAt.Format(time.RFC3339), count(b.Jobs, "job"), number(b.Unfinished), count(b.Partitions, "partition"))
}
