package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/feeds"
)

func (a *app) replayCommand() *cobra.Command {
	var (
		replay           client.Replay
		file, definition string
		wait             bool
	)
	cmd := &cobra.Command{
		Use:   "replay ID",
		Short: "Run a feed's violations through the newest version, or from a corrected export",
		Long: `Run a feed's violations through the newest version of its pipeline, as a new feed.

Each violation is replayed once, and only to the targets that have not had it.
A file target gets a second file; the first stays as it is.`,
		Example: "  gridnode replay ID --wait\n  gridnode replay ID --file fixed.xlsx\n  gridnode replay ID --data-dir .gridnode --pipeline orders.yaml",
		Args:    takes("ID"),
	}
	cmd.Flags().StringVar(&file, "file", "", "replay only the rows of this corrected `export`")
	cmd.Flags().StringVar(&replay.Format, "format", "", "csv, xlsx or jsonl, if the file's extension does not say")
	cmd.Flags().StringVar(&replay.Encoding, "encoding", "", "the `encoding` of a file that is not UTF-8, such as windows-1252")
	cmd.Flags().StringVar(&definition, "pipeline", "", "first store this `file` as the pipeline's newest version")
	cmd.Flags().BoolVar(&wait, "wait", false, "show progress until the feed ends, and exit 1 unless it succeeded")
	cmd.Flags().BoolVar(&replay.Force, "force", false, "replay what a cancelled replay may have delivered already")
	cmd.Flags().StringVar(&replay.IdempotencyKey, "idempotency-key", "", "a repeat with the same `key` returns the first replay")
	return a.anywhere(cmd, func(ctx context.Context, s session, args []string) (err error) {
		// An empty --file, as from an unset variable, must not stand for all violations.
		if cmd.Flags().Changed("file") {
			if err := readCorrections(file, &replay); err != nil {
				return err
			}
		} else if replay.Format != "" || replay.Encoding != "" {
			return usagef("--format and --encoding are for --file")
		}
		if definition != "" {
			if err := applyFor(ctx, s, args[0], definition); err != nil {
				return err
			}
		}
		feed, err := s.ReplayFeed(ctx, args[0], replay)
		if err != nil {
			return err
		}
		if wait || s.local {
			return a.follow(ctx, s, feed, retryAdvice(s, feed))
		}
		a.show(feed, func() { a.out.printf("%s\n", feed.ID) })
		return nil
	})
}

func readCorrections(name string, into *client.Replay) (err error) {
	if into.Format, err = exportFormat(into.Format, name); err != nil {
		return err
	}
	if info, err := os.Stat(name); err == nil && info.Size() > feeds.MaxCorrectionBytes {
		return usagef("%s is larger than %d MiB: replay it in parts", word(name), feeds.MaxCorrectionBytes>>20)
	}
	if into.File, err = os.ReadFile(name); err != nil {
		return usageError{err}
	}
	return nil
}

// applyFor stores a file as the newest version of a feed's pipeline.
func applyFor(ctx context.Context, s session, id, path string) error {
	file, err := readPipeline(path)
	if err != nil {
		return err
	}
	feed, err := s.Feed(ctx, id, 0)
	if err != nil {
		return err
	}
	if file.Name != feed.Pipeline {
		return usagef("%s defines %s, but feed %s is of %s", word(path), file.Name, id, feed.Pipeline)
	}
	_, err = s.PutPipeline(ctx, file.Name, file.text)
	return err
}
