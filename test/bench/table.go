package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
)

// measure names a figure and says which way is better.
type measure struct {
	figure, unit  string
	lowerIsBetter bool
}

// table collects the results. A ratio above 1 is in gridnode's favour.
type table struct {
	lines [][]string
}

// compare adds a line for each peer, or one line if there is none.
func (t *table) compare(workload string, m measure, ours series, peers ...series) {
	line := []string{workload, m.unit, spread(ours, m), number(ours.median(memory))}
	if len(peers) == 0 {
		t.lines = append(t.lines, append(line, "", "", "", ""))
	}
	for _, peer := range peers {
		ratio := ours.median(m.figure) / peer.median(m.figure)
		if m.lowerIsBetter {
			ratio = 1 / ratio
		}
		t.lines = append(t.lines, slices.Concat(line,
			[]string{peer.name, spread(peer, m), number(peer.median(memory)), fmt.Sprintf("%.2f", ratio)}))
	}
}

func spread(s series, m measure) string {
	values := s.values(m.figure)
	if len(values) == 1 {
		return number(values[0])
	}
	return fmt.Sprintf("%s (%s-%s)", number(s.median(m.figure)), number(slices.Min(values)), number(slices.Max(values)))
}

// print writes the table as Markdown.
func (t *table) print(out io.Writer) {
	if len(t.lines) == 0 {
		return
	}
	fmt.Fprintf(out, "\nMedian (lowest-highest) of %d runs, unless stated, on %d cores with %s. A ratio above 1 favours gridnode.\n\n",
		*runs, runtime.NumCPU(), runtime.Version())
	header := []string{"workload", "unit", "gridnode", "MiB", "peer", "its figure", "its MiB", "ratio"}
	columns := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	for _, line := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, t.lines) {
		fmt.Fprintf(columns, "| %s\t|\n", strings.Join(line, "\t| "))
	}
	_ = columns.Flush()
}
