package main

import (
	"context"
	"fmt"
	"path"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
)

var violationHeader = []string{"WHERE", "RULE", "WHY"}

func violationRow(v api.Violation) []string {
	return []string{where(v.Position), plain(v.Rule), plain(v.Message)}
}

func where(p api.Position) string {
	switch {
	case p.File != "":
		return fmt.Sprintf("%s row %d", plain(path.Base(p.File)), p.Row)
	case p.Page > 0:
		return fmt.Sprintf("page %d row %d", p.Page, p.Row)
	}
	return fmt.Sprint("row ", p.Row)
}

func (a *app) violationsCommand() *cobra.Command {
	var (
		page           client.Page
		output, format string
	)
	cmd := &cobra.Command{
		Use:     "violations ID",
		Short:   "List the records that a feed rejected, and why, or export them",
		Example: "  gridnode violations ID\n  gridnode violations ID --output bad.xlsx\n  gridnode violations ID --data-dir .gridnode --limit 0 --json",
		Args:    takes("ID"),
	}
	pageFlags(cmd, &page, 100)
	cmd.Flags().StringVarP(&output, "output", "o", "", "export all of them to a new .csv, .xlsx or .jsonl `file`, or with - to stdout")
	cmd.Flags().StringVar(&format, "format", "", "csv, xlsx or jsonl, if the file's extension does not say")
	cmd.MarkFlagsMutuallyExclusive("output", "limit")
	cmd.MarkFlagsMutuallyExclusive("output", "after")
	return a.anywhere(cmd, func(ctx context.Context, s session, args []string) error {
		if output != "" {
			return a.export(ctx, s, args[0], output, format)
		} else if format != "" {
			return usagef("--format is for --output")
		}
		list := func(p client.Page) (api.List[api.Violation], error) { return s.Violations(ctx, args[0], p) }
		return listing(a, "violations", page, list, func(violations []api.Violation, _ bool) {
			for _, v := range violations {
				a.out.printf("%s  %s  %s\n  %s\n", a.out.paint(bold, where(v.Position)), a.out.paint(yellow, plain(v.Rule)),
					plain(v.Message), plain(string(v.Record)))
			}
		})
	})
}
