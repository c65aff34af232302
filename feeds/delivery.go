package feeds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/telemetry"
)

const deliveryBlocks = 1024

// deliveryBounds are those of one write to a target, which always takes at least one block.
type deliveryBounds struct {
	stored, bytes, records int
	// lead is the stored bytes that the cascade should be ahead: enough for this write and the next.
	lead int64
}

// bulkTarget is one for which each write has a high fixed cost.
type bulkTarget interface{ WritesInBulk() bool }

func boundsOf(target pipeline.Target) deliveryBounds {
	if bulk, ok := target.(bulkTarget); ok && bulk.WritesInBulk() {
		// The target may refuse every record, and one change must hold the violations.
		return deliveryBounds{stored: 4 << 20, bytes: 16 << 20, records: 100_000, lead: 10 << 20}
	}
	return deliveryBounds{stored: 1 << 20, bytes: 4 << 20, records: math.MaxInt, lead: 4 << 20}
}

var deliveryBuffers = sync.Pool{New: func() any { return new([]byte) }}

// deliver writes the first of the rows to the target, and commits that it has.
func (d *distribution) deliver(ctx context.Context, rows []grid.Row) error {
	buffer := deliveryBuffers.Get().(*[]byte)
	defer deliveryBuffers.Put(buffer)
	t := d.targets[d.index]
	t.Refused = maps.Clone(t.Refused)
	parent, begets := d.target.(*feedTarget)
	if begets {
		rows = rows[:min(len(rows), 1)] // each record becomes a key
	}
	delivery, deletes, err := d.unpack(rows, buffer, &t)
	if err != nil {
		return err
	}
	var refused []pipeline.Violation
	var plans []grid.KeyOp
	switch {
	case len(delivery.Blocks) == 0:
	case begets:
		plans, refused, err = d.planChildren(ctx, parent, delivery.Blocks[0], &t)
	default:
		err = d.call(ctx, "write", func(ctx context.Context) (err error) {
			t.State, refused, err = d.target.Write(ctx, d.env, delivery, t.State)
			return err
		}, telemetry.Records.Int64(t.Records-d.targets[d.index].Records))
	}
	name := seqText(t.Last) + "t" + strconv.Itoa(d.index+1)
	switch {
	case errors.Is(err, pipeline.ErrPartial):
		state := t.State
		t, deletes = d.targets[d.index], nil
		t.State, t.Refused, t.Ahead = state, maps.Clone(t.Refused), t.Ahead+int64(len(refused))
		// The count of refusals so far makes the name new, and keeps the order.
		name = seqText(t.Last) + "t" + strconv.Itoa(d.index+1) + "p" + seqText(uint64(t.Refused.total()))
	case err != nil:
		return targetError{err}
	default:
		t.Ahead = 0
	}
	interruption := pipeline.Interruption(err)
	change := grid.Change{Ops: append(deletes, grid.Add(undeliveredKey, d.targets[d.index].Bytes-t.Bytes))}
	if len(refused) > 0 {
		for i := range refused {
			refused[i].Rule = cmp.Or(refused[i].Rule, pipeline.RuleTarget)
			refused[i].Target, refused[i].Shaped = d.index+1, d.def.Reshapes(d.index+1)
		}
		pack, err := packViolations(refused, &t.Refused)
		if err != nil {
			return err
		}
		key := d.id.violationsPrefix(d.control.Generation) + name
		change.If = []grid.Check{d.sameControl} // a dismissal would have purged this prefix
		change.Ops = append(change.Ops, grid.Put(key, pack))
	}
	t.Outage = outage{}
	change.Ops = slices.Concat(change.Ops, plans, d.save(t).Ops)
	if err := d.attempt.Checkpoint(ctx, change); err != nil {
		return fmt.Errorf("commit the delivery: %w", err)
	}
	d.countDelivery(&d.targets[d.index], &t)
	if d.targets[d.index] = t; interruption != nil {
		return targetError{interruption}
	}
	return nil
}

// unpack makes a delivery, in buffer, of the committed blocks among rows. It
// advances t past them and returns the operations that delete them.
func (d *distribution) unpack(rows []grid.Row, buffer *[]byte, t *targetRecord) (delivery pipeline.Delivery, deletes []grid.KeyOp, err error) {
	prefix := d.id.blockPrefix(d.index)
	var sizes []int
	total, records, most := 0, 0, boundsOf(d.target)
	for _, row := range rows {
		size, err := storedBlock(row.Value).size()
		if err != nil {
			return delivery, nil, err
		}
		staged := seqOf(strings.TrimPrefix(row.Key, prefix)) > d.cascade.Blocks
		records += storedBlock(row.Value).records()
		if staged || len(sizes) > 0 && (total+size > most.bytes || records > most.records) {
			break
		}
		sizes, total = append(sizes, size), total+size
	}
	if len(sizes) == 0 {
		return delivery, nil, fmt.Errorf("the blocks after number %d are missing from the store", t.Last)
	}
	*buffer = slices.Grow((*buffer)[:0], total)
	free := (*buffer)[:total]
	for i, size := range sizes {
		block := storedBlock(rows[i].Value)
		data, err := block.unpack(free[:size:size])
		if err != nil {
			return delivery, nil, err
		}
		free = free[size:]
		t.Last = seqOf(strings.TrimPrefix(rows[i].Key, prefix))
		t.Records += int64(block.records())
		t.Accepted += int64(block.accepted())
		t.Bytes += int64(len(block))
		deletes = append(deletes, grid.Delete(rows[i].Key))
		if len(data) > 0 || block.records() > 0 { // one without records may empty a group
			delivery.Blocks = append(delivery.Blocks, pipeline.Encoded{Seq: t.Last, Records: block.records(), Data: data})
		}
	}
	return delivery, deletes, nil
}
