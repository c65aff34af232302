package sql

import (
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/gridnode/gridnode/pipeline"
)

// A tally is the sum of the hashes of a feed's blocks, and the number of rows
// refused. The feed and the ledger each keep one. They part only if one side has
// gone back in time: a restored feed reads its source again, and must not pass over
// blocks by their numbers unless they are the blocks that the table was given.

// abandoned is the tally of a feed that was cancelled.
const abandoned = math.MinInt64

var (
	errDiverged = pipeline.Permanentf("the feed was restored or recovered to an earlier point, and the table has since had other records from it, " +
		"or refused some; cancel it, check the table, and start a new feed")
	errEndedSince = pipeline.Permanentf("the feed has ended at this table, after the point that it was restored or recovered to; " +
		"cancel it, check the table, and start a new feed if rows are missing")
	errTableBehind = pipeline.Permanentf("the database has lost rows that the feed wrote, as after a restore of the database; cancel the feed and start a new one")
)

// tally sums the blocks after one number and up to another.
func tally(d pipeline.Delivery, after, upTo uint64) (sum int64) {
	for _, block := range d.Blocks {
		if block.Seq > after && block.Seq <= upTo {
			sum += int64(xxhash.Sum64(block.Data) * (2*block.Seq + 1))
		}
	}
	return sum
}

// checkOverlap compares the tallies, in the delivery that catches up with the ledger.
func (d *destination) checkOverlap(e entry, delivery pipeline.Delivery, b *batch) error {
	if e.Seq < d.state.Seq {
		return errTableBehind
	}
	expected := d.state.Tally + tally(delivery, d.state.Seq, e.Seq)
	for _, r := range e.refused {
		if slices.ContainsFunc(b.blocks, func(b block) bool { return b.seq == r.Seq && r.Index >= b.records }) {
			return errDiverged
		}
		if r.Seq > d.state.Seq {
			expected++
		}
	}
	if b.last() >= e.Seq && expected != e.Tally {
		return errDiverged
	}
	return nil
}

// checkEnd fails unless the table was given exactly what the feed has delivered.
func (d *destination) checkEnd(e entry) error {
	switch {
	case e.Tally == abandoned:
		return errEndedSince
	case e.Seq < d.state.Seq:
		return errTableBehind
	case e.Seq != d.state.Seq || e.Tally != d.state.Tally:
		return errDiverged
	}
	return nil
}

// retrace takes a delivery of a feed that the ledger shows as ended, and writes nothing.
func (d *destination) retrace(e entry, delivery pipeline.Delivery, b *batch) error {
	if d.env.Whole != "" || d.env.Term <= e.Term || e.Tally == abandoned || b.last() > e.Seq {
		return errEndedSince
	}
	if err := d.checkOverlap(e, delivery, b); err != nil {
		return err
	}
	d.state.Tally += tally(delivery, d.state.Seq, b.last())
	if d.state.Seq = b.last(); d.staged() {
		d.state.add(b.records, nil)
	}
	return nil
}
