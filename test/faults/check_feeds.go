package faults

import (
	"fmt"
	"slices"
	"time"
)

const (
	// lease is how long a node that is cut off keeps its work. A long cut can cost a feed one runner after another.
	lease = 5 * time.Second
	// aftermath is how long after a cut TCP may still be backing off, so that a lease can run out.
	aftermath = 2 * lease
)

// request is a feed's request for a page of the source.
type request struct {
	page    int
	from    string
	arrived instant
}

// checkRequests checks a feed's requests against its limits, and that each
// repeat has a crash to answer for it. The source always refuses the broken page.
func checkRequests(requests []request, maxAttempts, maxRequests, brokenPage int, faults []fault) (repeats int, err error) {
	if len(requests) > maxRequests {
		return 0, fmt.Errorf("it made %d requests, and its limit is %d", len(requests), maxRequests)
	}
	spent := make([]int, len(faults))
	tries, previous := map[int]int{}, map[int]request{}
	for _, r := range requests {
		if tries[r.page]++; tries[r.page] > maxAttempts {
			return 0, fmt.Errorf("it asked for page %d more than %d times", r.page, maxAttempts)
		}
		if before, again := previous[r.page]; again && r.page != brokenPage {
			if !blame(faults, spent, before.arrived, r.arrived) {
				return 0, fmt.Errorf("no crash explains why %+v was repeated as %+v", before, r)
			}
			repeats++
		}
		previous[r.page] = r
	}
	return repeats, nil
}

// blame charges a repeat to the first fault between the two requests that can still answer for one.
func blame(faults []fault, spent []int, first, second instant) bool {
	for i, f := range faults {
		end := min(f.end, second)
		if f.severity != gentle && f.began <= second && first <= end+aftermath && spent[i] <= int((end-f.began)/lease) {
			spent[i]++
			return true
		}
	}
	return false
}

// checkCopy checks that a target has the wanted records, each once and in order.
func checkCopy(got, want []int) error {
	if slices.Equal(got, want) {
		return nil
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	return fmt.Errorf("it has %d records and should have %d; after %d that agree come %v instead of %v",
		len(got), len(want), same, got[same:min(len(got), same+5)], want[same:min(len(want), same+5)])
}
