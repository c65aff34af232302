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
	lines []*line
}

// line is a row of the table. Without a peer it has no ratio, and a target of 0 is none.
type line struct {
	workload, peer string
	// ours and theirs are the cells that follow each of those names.
	ours, theirs  []string
	ratio, target float64
}

// comparison is the lines of one workload, one for each peer.
type comparison []*line

// compare adds a line for each peer, or one line if there is none.
func (t *table) compare(workload string, m measure, ours series, peers ...series) (added comparison) {
	cells := []string{m.unit, spread(ours, m), peakOf(ours)}
	if len(peers) == 0 {
		t.lines = append(t.lines, &line{workload: workload, ours: cells, theirs: []string{"", ""}})
	}
	for _, peer := range peers {
		ratio := ours.median(m.figure) / peer.median(m.figure)
		if m.lowerIsBetter {
			ratio = 1 / ratio
		}
		added = append(added, &line{workload: workload, peer: peer.name, ours: cells, theirs: []string{spread(peer, m), peakOf(peer)}, ratio: ratio})
	}
	t.lines = append(t.lines, added...)
	return added
}

// aim sets the ratio to reach against each peer, in order.
func (c comparison) aim(targets ...float64) {
	for i := range min(len(c), len(targets)) {
		c[i].target = targets[i]
	}
}

func (l *line) cells() []string {
	var ratio, target string
	if l.peer != "" {
		ratio = fmt.Sprintf("%.2f", l.ratio)
	}
	if l.target != 0 {
		target = number(l.target)
	}
	return slices.Concat([]string{l.workload}, l.ours, []string{l.peer}, l.theirs, []string{ratio, target})
}

// peakOf is blank for what ended too soon to be sampled, or has no process of its own.
func peakOf(s series) string {
	if peak := s.median(memory); peak > 0 {
		return number(peak)
	}
	return ""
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
	header := []string{"workload", "unit", "gridnode", "MiB", "peer", "its figure", "its MiB", "ratio", "target"}
	columns := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	row := func(cells []string) { fmt.Fprintf(columns, "| %s\t|\n", strings.Join(cells, "\t| ")) }
	row(header)
	row(slices.Repeat([]string{"---"}, len(header)))
	for _, l := range t.lines {
		row(l.cells())
	}
	_ = columns.Flush()
}
