package query

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/ha"
	"github.com/gridnode/gridnode/pipeline/record"
)

// explain answers with a row for each step: where it runs, and what it does.
func (l *leader) explain(partitions []int, partial, final []string, local bool) error {
	self := l.node.Self().Name
	var lines [][2]string
	add := func(node string, steps ...string) {
		for _, step := range steps {
			lines = append(lines, [2]string{node, step})
		}
	}
	if local {
		add(self, partial...)
	} else {
		names := map[ha.NodeID]string{}
		for _, holder := range l.node.Holders() {
			names[holder.ID] = holder.Name
		}
		assignments := l.grid.Assign(grid.Gathering{Partitions: partitions, Stale: l.request.Stale, FanOut: l.cfg.FanOut})
		slices.SortFunc(assignments, func(a, b grid.Assignment) int { return strings.Compare(names[a.Node], names[b.Node]) })
		add(self, fmt.Sprintf("ask for %d of %d partitions", len(partitions), l.partitions))
		for _, a := range assignments {
			role := "answer for"
			if a.Relay {
				role = "relay for"
			}
			add(names[a.Node], role+" partitions "+spans(a.Partitions))
		}
		add("each", partial...)
	}
	add(self, final...)

	l.begun = true
	err := l.out.Head(api.QueryHead{Columns: []string{"node", "step"}, Types: []string{"string", "string"}}, nil)
	for i := 0; err == nil && i < len(lines); i++ {
		err = l.out.Row([]record.Value{record.String(lines[i][0]), record.String(lines[i][1])})
	}
	return err
}

// spans writes numbers as in "0-3, 7".
func spans(numbers []int) string {
	var parts []string
	for rest := slices.Sorted(slices.Values(numbers)); len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n] == rest[0]+n {
			n++
		}
		part := strconv.Itoa(rest[0])
		if n > 1 {
			part += "-" + strconv.Itoa(rest[n-1])
		}
		parts, rest = append(parts, part), rest[n:]
	}
	return strings.Join(parts, ", ")
}
