package main

import (
	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
)

// pageFlags declares --limit and --after.
func pageFlags(cmd *cobra.Command, page *client.Page, limit int) {
	cmd.Flags().IntVar(&page.Limit, "limit", limit, "how many to list; 0 for all")
	cmd.Flags().StringVar((*string)(&page.After), "after", "", "go on from the `cursor` that the last listing ended with")
}

// listing prints want.Limit items, or all for 0: as one REST list under --json,
// and else by show, a page at a time, so that a long one needs little memory.
func listing[T any](a *app, what string, want client.Page, list func(client.Page) (api.List[T], error), show func(items []T, first bool)) error {
	const largestPage = 1000
	if want.Limit < 0 {
		return usagef("--limit cannot be negative")
	}
	all, seen := api.List[T]{Next: want.After}, 0
	for {
		size := largestPage
		if want.Limit > 0 {
			size = min(size, want.Limit-seen)
		}
		page, err := list(client.Page{Limit: size, After: all.Next})
		if err != nil {
			return err
		}
		if a.json {
			all.Items = append(all.Items, page.Items...)
		} else if len(page.Items) > 0 {
			show(page.Items, seen == 0)
		}
		all.Next, seen = page.Next, seen+len(page.Items)
		if all.Next == "" || want.Limit > 0 && seen >= want.Limit {
			break
		}
	}
	a.show(all, func() {
		if all.Next != "" {
			a.errOut.printf("There are more: add --after %s, or --limit 0 for all.\n", word(string(all.Next)))
		} else if seen == 0 {
			a.errOut.printf("No %s.\n", what)
		}
	})
	return nil
}

// asTable shows a listing as rows under one header.
func asTable[T any](out *screen, header []string, row func(T) []string) func([]T, bool) {
	return func(items []T, first bool) {
		rows := make([][]string, len(items))
		for i, item := range items {
			rows[i] = row(item)
		}
		if !first {
			header = nil
		}
		out.table("", header, rows)
	}
}
