package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
)

// shownViolations is how many a summary lists.
const shownViolations = 5

// summarize prints what became of a feed's records. took is 0 if it has not ended.
func (a *app) summarize(ctx context.Context, s session, feed api.Feed, took time.Duration) error {
	out := a.out
	headline := out.paint(bold, plain(feed.Pipeline)) + " " + out.state(feed.State)
	if took > 0 {
		headline += " in " + elapsed(took)
	}
	out.printf("%s %s\n\n", headline, out.paint(faint, "(feed "+feed.ID+")"))

	records := feed.Records
	width := len(number(records.Read + records.Added))
	var rows [][]string
	add := func(name string, n int64, note string) {
		rows = append(rows, []string{name, fmt.Sprintf("%*s", width, number(n)), note})
	}
	add("read", records.Read, "")
	if records.Added > 0 {
		add("added", records.Added, "by explode")
	}
	add("filtered", records.Filtered, "")
	add("rejected", records.Rejected, ruleCounts(feed.Violations))
	if records.Pending > 0 {
		add("pending", records.Pending, "")
	}
	if len(feed.Targets) == 1 {
		add("delivered", records.Delivered, destination(s, feed.Targets[0]))
	} else {
		add("delivered", records.Delivered, "")
		for _, target := range feed.Targets {
			add("", target.Records.Delivered, destination(s, target))
		}
	}
	out.table("  ", nil, rows)
	if c := feed.Children; c != nil && c.Succeeded < c.Total {
		out.printf("\n%s of %s have succeeded. To list them:\n  %s\n", number(c.Succeeded), count(c.Total, "child feed"),
			out.paint(bold, "gridnode feeds --parent "+feed.ID+s.flag))
	}
	for _, warning := range feed.Warnings {
		a.errOut.printf("\n%s %s\n", a.errOut.paint(yellow, "Warning:"), plain(warning))
	}
	if len(feed.Violations) == 0 {
		return nil
	}

	first, err := s.Violations(ctx, feed.ID, client.Page{Limit: shownViolations})
	if err != nil {
		return err
	}
	rows = nil
	for _, v := range first.Items {
		rows = append(rows, violationRow(v))
	}
	if more := records.Rejected - int64(len(rows)); more > 0 && first.Next != "" {
		rows = append(rows, []string{"and " + number(more) + " more"})
	}
	out.printf("\n")
	out.table("  ", violationHeader, rows)
	out.printf("\nRejected records are kept. To see them whole, or to correct and replay them:\n  %s\n  %s\n",
		out.paint(bold, "gridnode violations "+feed.ID+s.flag), out.paint(bold, "gridnode violations "+feed.ID+" --output bad.xlsx"+s.flag))
	return nil
}

func ruleCounts(counts []api.RuleCount) string {
	const shown = 4
	var parts []string
	for _, c := range counts[:min(len(counts), shown)] {
		parts = append(parts, number(c.Count)+" "+plain(c.Rule))
	}
	if len(counts) > shown {
		parts = append(parts, "…")
	}
	return strings.Join(parts, ", ")
}

func destination(s session, target api.FeedTarget) string {
	place := cmp.Or(target.Location, target.Kind)
	if here, err := os.Getwd(); err == nil && s.local {
		if near, err := filepath.Rel(here, place); err == nil && filepath.IsLocal(near) {
			place = near
		}
	}
	if target.State != api.Succeeded {
		return "→ " + plain(place) + " (unfinished)"
	}
	return "→ " + plain(place)
}
