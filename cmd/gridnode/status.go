package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gridnode/gridnode/api"
)

const (
	// countPatience bounds the wait for job counts, which need every partition.
	countPatience = 3 * time.Second
	shownMoves    = 8
)

func (a *app) statusCommand() *cobra.Command {
	return a.anywhere(&cobra.Command{
		Use:     "status",
		Short:   "Show the nodes, their shares, and what moves or is stalled",
		Long:    "Show the nodes, their shares, and what moves or is stalled.\nExits 1 if a partition has no owner, or the node has no cluster yet.",
		Example: "  gridnode status\n  gridnode status --url http://10.0.0.5:8420 --json",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s session, _ []string) error {
		if s.local {
			// A node that has just started answers this once every partition has its owner.
			if _, err := s.Stats(ctx); err != nil {
				return err
			}
		}
		cluster, err := s.Cluster(ctx)
		if err != nil {
			return err
		}
		serving := !slices.ContainsFunc(cluster.Partitions, stalled)
		a.show(cluster, func() {
			describeCluster(a.out, cluster, s.flag)
			if serving {
				a.countJobs(ctx, s)
			}
		})
		if !serving {
			return errReported
		}
		return nil
	})
}

func stalled(p api.Partition) bool { return p.Owner == "" || len(p.WaitsFor) > 0 }

func (a *app) countJobs(ctx context.Context, s session) {
	ctx, cancel := context.WithTimeout(ctx, countPatience)
	defer cancel()
	stats, err := s.Stats(ctx)
	if err != nil {
		a.errOut.printf("\nThe jobs could not be counted: %s\n", plain(err.Error()))
		return
	}
	j := stats.Jobs
	a.out.printf("\nJobs: %s queued, %s running, %s succeeded, %s failed, %s cancelled\n",
		number(j.Queued), number(j.Running), number(j.Succeeded), number(j.Failed), number(j.Cancelled))
}

func describeCluster(out *screen, c api.Cluster, flag string) {
	verdict := out.paint(yellow, "not settled")
	if slices.ContainsFunc(c.Partitions, stalled) {
		verdict = out.paint(red, "stalled")
	} else if c.Settled {
		verdict = out.paint(green, "settled")
	}
	out.printf("Cluster %s: %s, %s, %s\n\n", c.ID, count(len(c.Nodes), "node"), count(len(c.Partitions), "partition"), verdict)
	var rows [][]string
	for _, n := range c.Nodes {
		share := fmt.Sprintf("%d (%.0f%%)", n.Owns, 100*float64(n.Owns)/float64(max(len(c.Partitions), 1)))
		rows = append(rows, []string{plain(n.Name), out.state(n.State), share, number(n.Holds), fmt.Sprint(n.Weight), n.HTTP, n.Gossip, plain(n.Zone)})
	}
	out.table("  ", []string{"NODE", "STATE", "OWNS", "HOLDS", "WEIGHT", "HTTP", "GOSSIP", "ZONE"}, rows)
	for _, n := range c.Nodes {
		if n.DiskLow {
			out.printf("\n%s\n", out.paint(red, "The disk of "+plain(n.Name)+" is nearly full, so its partitions refuse new work. Free some space there, or add nodes."))
		}
	}
	describeMoves(out, c.Partitions)
	describeStalls(out, c.Partitions, flag)
}

// grouped sorts partitions by what is said of them, and leaves out those with nothing.
func grouped(partitions []api.Partition, say func(api.Partition) string) (texts []string, ids map[string][]int) {
	ids = map[string][]int{}
	for _, p := range partitions {
		if text := say(p); text != "" {
			ids[text] = append(ids[text], p.ID)
		}
	}
	return slices.Sorted(maps.Keys(ids)), ids
}

func describeMoves(out *screen, partitions []api.Partition) {
	moves, ids := grouped(partitions, func(p api.Partition) string { return p.Move })
	if len(moves) > 0 {
		out.printf("\nMoves under way:\n")
	}
	for _, move := range moves[:min(len(moves), shownMoves)] {
		out.printf("  %s: %s\n", partitionList(ids[move]), plain(move))
	}
	if len(moves) > shownMoves {
		out.printf("  and %d more; --json has them all\n", len(moves)-shownMoves)
	}
}

func describeStalls(out *screen, partitions []api.Partition, flag string) {
	const electing = "electing an owner, which takes a few seconds at most"
	causes, ids := grouped(partitions, func(p api.Partition) string {
		if len(p.WaitsFor) > 0 {
			return "no majority; waiting for " + strings.Join(slices.Sorted(slices.Values(p.WaitsFor)), ", ")
		} else if p.Owner == "" {
			return electing
		}
		return ""
	})
	if len(causes) > 0 {
		out.printf("\n%s\n", out.paint(red, "Stalled:"))
	}
	for _, cause := range causes {
		out.printf("  %s: %s\n", partitionList(ids[cause]), plain(cause))
	}
	if slices.ContainsFunc(causes, func(cause string) bool { return cause != electing }) {
		out.printf("\nStart those nodes again, each with its data folder, and nothing is lost.\n")
		out.printf("If their disks are gone for good, this rebuilds from the survivors, and may lose the last writes:\n  %s\n",
			out.paint(bold, "gridnode recover"+flag))
	}
}

func partitionList(ids []int) string {
	const shown = 6
	var first []string
	for _, id := range ids[:min(len(ids), shown)] {
		first = append(first, fmt.Sprint(id))
	}
	if len(ids) > shown {
		first = append(first, "…")
	}
	return fmt.Sprintf("%s (%s)", count(len(ids), "partition"), strings.Join(first, ", "))
}
