package feeds

import (
	"strconv"
	"testing"
)

func TestSeriesPastTheBoundAreAddedUp(t *testing.T) {
	var a activity
	for i := range maxSeries + 10 {
		a.add(Series{Violations, strconv.Itoa(i), "rule" + strconv.Itoa(i)}, 1)
	}
	first := Series{Violations, "0", "rule0"}
	a.add(first, 1)
	if other := a.counts[Series{Violations, overflow, overflow}]; len(a.counts) != maxSeries+1 || other != 10 || a.counts[first] != 2 {
		t.Errorf("there are %d series, with %v in the first and %v under %s", len(a.counts), a.counts[first], other, overflow)
	}
}
