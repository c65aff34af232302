package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
)

// isJobID tells the id of a job from that of a feed.
func isJobID(id string) bool {
	_, err := grid.ParseID(id)
	return err == nil
}

func retryAdvice(s session, feed api.Feed) string {
	return "`gridnode retry " + feed.ID + s.flag + "` resumes the feed"
}

func (a *app) retryCommand() *cobra.Command {
	var (
		retry api.FeedRetry
		wait  bool
	)
	cmd := &cobra.Command{
		Use:     "retry ID",
		Short:   "Resume a failed feed, or queue a failed job again",
		Example: "  gridnode retry ID --wait\n  gridnode retry ID --max-requests 500000",
		Args:    takes("ID"),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "show progress until the end, and exit 1 unless it succeeded")
	cmd.Flags().Int64Var(&retry.MaxRequests, "max-requests", 0, "raise the feed's cap on source requests to this `count`")
	cmd.Flags().BoolVar(&retry.Force, "force", false, "resume a feed even though a later one of its partition code has run")
	return a.anywhere(cmd, func(ctx context.Context, s session, args []string) error {
		if isJobID(args[0]) {
			if retry != (api.FeedRetry{}) {
				return usagef("--max-requests and --force are for feeds, and %s is a job", args[0])
			}
			return a.retryJob(ctx, s, args[0], wait)
		}
		feed, err := s.RetryFeed(ctx, args[0], retry)
		if err != nil {
			return err
		}
		if wait || s.local {
			return a.follow(ctx, s, feed, retryAdvice(s, feed))
		}
		a.show(feed, func() { a.out.printf("feed %s resumes after %s\n", feed.ID, count(feed.Pages, "page")) })
		return nil
	})
}

func (a *app) retryJob(ctx context.Context, s session, id string, wait bool) error {
	job, err := s.RetryJob(ctx, id)
	if err == nil && wait {
		job, err = a.watchJob(ctx, s, job)
	}
	if err != nil {
		return err
	}
	a.show(job, func() { a.describeJob(job) })
	if wait && job.State != api.Succeeded {
		return errReported
	}
	return nil
}

// watchJob returns the job once it has ended, and meanwhile reports each attempt that it sees.
func (a *app) watchJob(ctx context.Context, s session, job api.Job) (api.Job, error) {
	for told := ""; !api.Ended(job.State); {
		note := told
		if job.State == api.Running {
			note = fmt.Sprintf("Attempt %d is running on %s.", job.Attempts, plain(job.Node))
		} else if job.Error != "" && job.Attempts > 0 {
			note = a.errOut.paint(yellow, "Will try again: ") + plain(job.Error)
		}
		if note != told {
			a.errOut.printf("%s\n", note)
		}
		next, err := s.Job(ctx, job.ID, quietRefresh)
		if err != nil && ctx.Err() != nil {
			return job, fmt.Errorf("no longer waiting; the job goes on, and `gridnode cancel %s%s` stops it", job.ID, s.flag)
		} else if err != nil {
			return job, err
		}
		job, told = next, note
	}
	return job, nil
}
