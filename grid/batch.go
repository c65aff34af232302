package grid

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gridnode/gridnode/partition"
)

const (
	// batchKeyPrefix begins the keys that are derived from a batch's.
	batchKeyPrefix = "batch/"
	// longestShare is the most jobs that a keyed batch puts in one partition
	// while it leaves another unused.
	longestShare = 256
)

// Batch is what holds for the jobs of one submission together.
type Batch struct {
	// Key makes a repeat of the same jobs, in the same order, return the first ones.
	// It is stored once for each code and partition, and not for each job.
	Key string
	// Partition, if set, takes the jobs that have neither a code nor a key.
	Partition *int
}

// place returns the partition of jobs[i], if the batch decides it. With a key
// that must not depend on the node or the moment, so nothing is dealt.
func (b Batch) place(jobs []Job, i, partitions int) (p int, fixed bool) {
	switch {
	case jobs[i].Code != "" || jobs[i].Key != "":
		return 0, false
	case b.Partition != nil:
		return *b.Partition, true
	case b.Key == "":
		return 0, false
	}
	spread := max(batchSpread, len(jobs)/longestShare)
	return (partition.Of(b.Key, partitions) + i%spread) % partitions, true
}

// write appends the jobs at those places, which it may reorder, keeping the
// order within each code. The batch's key goes on the first of each run: jobs
// of one code, or of none, that have no key of their own.
func (b Batch) write(w *writer, jobs []Job, places []int) {
	if b.Key != "" {
		slices.SortStableFunc(places, func(i, j int) int {
			if jobs[i].Code == "" && jobs[j].Code == "" {
				return cmp.Compare(min(len(jobs[i].Key), 1), min(len(jobs[j].Key), 1))
			}
			return strings.Compare(jobs[i].Code, jobs[j].Code)
		})
	}
	for len(places) > 0 {
		first := jobs[places[0]]
		if b.Key != "" && first.Key == "" {
			for _, i := range places[1:] {
				if jobs[i].Code != first.Code || jobs[i].Key != "" {
					break
				}
				first.followers++
			}
			// A code may have several runs, which their places tell apart.
			var run string
			if first.Code != "" {
				run = strconv.Itoa(places[0])
			}
			first.Key = batchKeyPrefix + run + "/" + b.Key
		}
		w.arrival(&first, flagOnce)
		for _, i := range places[1 : 1+first.followers] {
			w.arrival(&jobs[i], flagOnce)
		}
		places = places[1+first.followers:]
	}
}
