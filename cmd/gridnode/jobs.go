package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
)

func (a *app) jobsCommand() *cobra.Command {
	var filter client.JobFilter
	cmd := &cobra.Command{
		Use:     "jobs [ID]",
		Short:   "List jobs, newest first, or show one",
		Example: "  gridnode jobs --state failed --kind http",
		Args:    takes("[ID]"),
	}
	stateFlag(cmd, &filter.State)
	cmd.Flags().StringVar(&filter.Kind, "kind", "", "only the jobs of this `kind`")
	cmd.Flags().StringVar(&filter.PartitionCode, "partition-code", "", "only the jobs with this `code`")
	pageFlags(cmd, &filter.Page, 20)
	return a.anywhere(cmd, func(ctx context.Context, s session, args []string) error {
		if len(args) == 1 {
			job, err := s.Job(ctx, args[0], 0)
			if err == nil {
				a.show(job, func() { a.describeJob(job) })
			}
			return err
		}
		list := func(page client.Page) (api.List[api.Job], error) {
			filter.Page = page
			return s.Jobs(ctx, filter)
		}
		header := []string{"ID", "KIND", "STATE", "CODE", "ATTEMPTS", "NODE", "CREATED", "ERROR"}
		return listing(a, "jobs", filter.Page, list, asTable(a.out, header, func(j api.Job) []string {
			return []string{j.ID, plain(j.Kind), a.out.state(j.State), brief(j.PartitionCode), number(j.Attempts), plain(j.Node), ago(j.CreatedAt), brief(j.Error)}
		}))
	})
}

func (a *app) describeJob(job api.Job) {
	a.out.printf("job %s %s\n", job.ID, a.out.state(job.State))
	rows := [][]string{{"kind", plain(job.Kind)}, {"attempts", number(job.Attempts)}, {"created", ago(job.CreatedAt)}}
	add := func(name, value string) {
		if value != "" && value != "null" {
			rows = append(rows, []string{name, plain(value)})
		}
	}
	if !job.DueAt.IsZero() {
		add("due", ago(job.DueAt))
	}
	add("code", string(job.PartitionCode))
	add("node", string(job.Node))
	add("result", string(job.Result))
	add("error", string(job.Error))
	a.out.table("  ", nil, rows)
}
