package sql

import (
	"encoding/binary"
	"slices"

	"github.com/gridnode/gridnode/connect/sqldb"
	"github.com/gridnode/gridnode/pipeline/record"
)

// A run is rows that one statement can take: all delete or none does, they have the same columns, and no key repeats.

func (r row) has(place int) bool { return r.values[place].Kind() != record.KindAbsent }

func (r row) alike(other row) bool {
	for place := range r.values {
		if r.has(place) != other.has(place) {
			return false
		}
	}
	return r.remove == other.remove
}

// shape is equal for rows that are alike.
func (r row) shape() string {
	shape := make([]byte, len(r.values), len(r.values)+1)
	for place := range r.values {
		if r.has(place) {
			shape[place] = 1
		}
	}
	if r.remove {
		shape = append(shape, 1)
	}
	return string(shape)
}

func (r row) places() []int {
	var places []int
	for place := range r.values {
		if r.has(place) {
			places = append(places, place)
		}
	}
	return places
}

func (l *loader) runsOf(rows []row) [][]row {
	switch {
	case len(rows) == 0:
		return nil
	case l.merges():
		return l.keyedRuns(rows)
	}
	return consecutiveRuns(rows)
}

func consecutiveRuns(rows []row) (runs [][]row) {
	start := 0
	for i := range rows {
		if !rows[i].alike(rows[start]) {
			runs, start = append(runs, rows[start:i]), i
		}
	}
	return append(runs, rows[start:])
}

// keyedRuns keeps the order among the rows of one key only. A row that overwrites all
// that the one before it wrote takes its place; any other goes into a later layer.
func (l *loader) keyedRuns(rows []row) (runs [][]row) {
	type position struct{ layer, index int32 }
	latest := make(map[string]position, len(rows))
	layers := [][]row{make([]row, 0, len(rows))}
	var keys []byte
	for _, r := range rows {
		start := len(keys)
		for _, place := range l.key {
			from := len(keys)
			keys = r.values[place].AppendText(keys)
			keys = binary.AppendUvarint(keys, uint64(len(keys)-from))
		}
		key := record.View(keys[start:])
		at, seen := latest[key]
		if seen {
			if earlier := &layers[at.layer][at.index]; r.alike(*earlier) && l.comparable(r, *earlier) {
				if l.stamp < 0 || !sqldb.Older(r.values[l.stamp], earlier.values[l.stamp]) {
					*earlier = r
				}
				continue
			}
			if at.layer++; int(at.layer) == len(layers) {
				layers = append(layers, nil)
			}
		}
		latest[key] = position{at.layer, int32(len(layers[at.layer]))}
		layers[at.layer] = append(layers[at.layer], r)
	}
	for _, layer := range layers {
		runs = append(runs, byShape(layer)...)
	}
	return runs
}

// comparable is false if just one of the rows has a stamp: which wins then depends on the stored row.
func (l *loader) comparable(a, b row) bool {
	return l.stamp < 0 || a.values[l.stamp].IsNull() == b.values[l.stamp].IsNull()
}

func byShape(rows []row) (runs [][]row) {
	numbers := map[string]int{}
	for _, run := range consecutiveRuns(rows) {
		shape := run[0].shape()
		if n, ok := numbers[shape]; ok {
			runs[n] = append(runs[n], run...)
		} else {
			numbers[shape], runs = len(runs), append(runs, slices.Clip(run))
		}
	}
	return runs
}
