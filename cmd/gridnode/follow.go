package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/gridnode/gridnode/api"
)

const (
	// refresh is how often the progress bar is drawn.
	refresh = 100 * time.Millisecond
	// quietRefresh is how soon, without a bar, a failing attempt is reported.
	quietRefresh = time.Second
)

// follow waits for a feed's end and prints its summary. resume says how to go
// on after a failure.
func (a *app) follow(ctx context.Context, s session, feed api.Feed, resume string) error {
	began := time.Now()
	feed, err := a.watch(ctx, s, feed)
	switch {
	case err == nil:
	case ctx.Err() != nil && s.local:
		return errors.New("interrupted; run the pipeline again, and it resumes where it stopped")
	case ctx.Err() != nil:
		return fmt.Errorf("no longer waiting; the feed goes on, and `gridnode cancel %s%s` stops it", feed.ID, s.flag)
	default:
		return fmt.Errorf("lost sight of feed %s: %w", feed.ID, err)
	}
	if a.json {
		a.out.json(feed)
	} else if err := a.summarize(ctx, s, feed, time.Since(began)); err != nil {
		return err
	}
	switch feed.State {
	case api.Succeeded:
		return nil
	case api.Failed:
		a.errOut.printf("\n%s %s\nOnce that is fixed, %s.\n", a.errOut.paint(red, "gridnode:"), lines(reason(feed)), resume)
	}
	return errReported
}

// watch returns the feed once it has ended, or as last seen with an error.
func (a *app) watch(ctx context.Context, s session, feed api.Feed) (api.Feed, error) {
	var latest atomic.Pointer[api.Feed]
	latest.Store(new(feed))
	notes, wait := io.Writer(a.errOut.file), quietRefresh
	if a.errOut.terminal {
		progress := mpb.New(mpb.WithOutput(a.errOut.file), mpb.WithRefreshRate(refresh))
		bar := progress.New(0, mpb.NopStyle(), mpb.PrependDecorators(decor.Any(progressLine(&latest))))
		defer progress.Wait()
		defer bar.Abort(true)
		notes, wait = progress, refresh
	}
	for told := reason(feed); !api.Ended(feed.State); {
		next, err := s.Feed(ctx, feed.ID, wait)
		if err != nil {
			return feed, err
		}
		feed = next
		latest.Store(&next)
		if why := reason(feed); why != told && why != "" && !api.Ended(feed.State) {
			fmt.Fprintf(notes, "%s %s\n", a.errOut.paint(yellow, "Will try again:"), plain(why))
		}
		told = reason(feed)
	}
	return feed, nil
}

// reason is why the feed, or else one of its targets, last failed.
func reason(feed api.Feed) string {
	if feed.Error != nil {
		return *feed.Error
	}
	for _, target := range feed.Targets {
		if target.Error != nil {
			return *target.Error
		}
	}
	return ""
}

// progressLine draws a bar if the source knows its size, and else a spinner.
func progressLine(latest *atomic.Pointer[api.Feed]) decor.DecorFunc {
	const barWidth = 24
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	began, before := time.Now(), *latest.Load()
	return func(decor.Statistics) string {
		feed, spent := latest.Load(), time.Since(began)
		gauge := string(spinner[int(spent/refresh)%len(spinner)])
		facts := []string{count(feed.Records.Read, "record")}
		if feed.Records.Rejected > 0 {
			facts = append(facts, number(feed.Records.Rejected)+" rejected")
		}
		if read := feed.Records.Read - before.Records.Read; read > 0 {
			facts = append(facts, number(int64(float64(read)/spent.Seconds()))+"/s")
		}
		if p := feed.Progress; p != nil && p.Total > 0 {
			share := min(float64(p.Done)/float64(p.Total), 1)
			full := int(share * barWidth)
			gauge = fmt.Sprintf("%s%s %3d%%", strings.Repeat("█", full), strings.Repeat("░", barWidth-full), int(share*100))
		} else if feed.Pages > 0 {
			facts = append([]string{count(feed.Pages, "page")}, facts...)
		}
		if feed.State == api.Queued {
			facts = append(facts, "waiting")
		}
		return fmt.Sprintf("%s %s  %s · %s", plain(feed.Pipeline), gauge, strings.Join(facts, " · "), spent.Truncate(time.Second))
	}
}
