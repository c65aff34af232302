package grid

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// cancelPatience is how long Cancel waits for a running job's handler to return.
const cancelPatience = 2 * time.Second

// ticketBook issues this node's tickets for one partition.
type ticketBook struct {
	mu   sync.Mutex
	last uint64
	// open holds the serials that wait for a reply, in order.
	open []uint64
}

func (g *Grid) issue(partition int) ticket {
	b := &g.tickets[partition]
	b.mu.Lock()
	defer b.mu.Unlock()
	b.last++
	b.open = append(b.open, b.last)
	return ticket{sender: g.sender, serial: b.last, floor: b.open[0]}
}

func (g *Grid) redeem(partition int, t ticket) {
	b := &g.tickets[partition]
	b.mu.Lock()
	defer b.mu.Unlock()
	i, _ := slices.BinarySearch(b.open, t.serial)
	b.open = slices.Delete(b.open, i, i+1)
}

func (b *ticketBook) busy() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.open) > 0
}

// consignment is the jobs of one submission that go to one partition.
type consignment struct {
	errand
	ticket ticket
	// jobs are their places in the submission.
	jobs []int
	size int
}

// Submit stores jobs, and returns a receipt for each. Of each code it takes all
// the jobs or none. After ErrUnavailable or a context's error, a job may have been stored.
func (g *Grid) Submit(ctx context.Context, jobs []Job) []Receipt {
	return g.SubmitBatch(ctx, jobs, Batch{})
}

// SubmitBatch is Submit with what holds for the jobs together.
func (g *Grid) SubmitBatch(ctx context.Context, jobs []Job, batch Batch) []Receipt {
	receipts := make([]Receipt, len(jobs))
	refuse := func(places []int, err error) {
		for _, i := range places {
			receipts[i].Err = err
		}
	}
	accepted, size := g.screen(jobs, receipts)
	defer g.submitting.Add(-size)
	if waiting := g.submitting.Add(size); waiting > maxSubmittingBytes && waiting > size {
		refuse(accepted, fmt.Errorf("%w: this node has too many submissions under way", ErrFull))
		return receipts
	}
	consignments, err := g.consign(ctx, jobs, accepted, batch)
	if err != nil {
		refuse(accepted, err)
		return receipts
	}

	errands := make([]*errand, 0, len(consignments))
	for _, c := range consignments {
		c.ticket = g.issue(c.partition)
		if c.size > MaxChangeBytes {
			c.err = tooLarge("the part of the batch for one partition", c.size, MaxChangeBytes)
			continue
		}
		if c.err = g.Room(c.partition); c.err != nil {
			continue
		}
		w := newWrite(len(c.jobs), true, c.size)
		w.request(opSubmit, c.ticket)
		w.count(len(c.jobs))
		batch.write(&w, jobs, c.jobs)
		c.message, errands = w, append(errands, &c.errand)
	}
	g.send(ctx, callWrite, errands)
	for _, c := range consignments {
		g.redeem(c.partition, c.ticket)
		if c.err == nil {
			_, c.err = readReply(c.partition, c.reply, func(i int, r Receipt) { receipts[c.jobs[i]] = r })
		}
		if c.err != nil {
			refuse(c.jobs, c.err)
		}
	}
	return receipts
}

// screen refuses the invalid jobs and the others of their codes, and returns the
// places and the size of the rest.
func (g *Grid) screen(jobs []Job, receipts []Receipt) (accepted []int, size int64) {
	refusedCodes := map[string]int{}
	for i := range jobs {
		if receipts[i].Err = g.validate(&jobs[i]); receipts[i].Err != nil && jobs[i].Code != "" {
			refusedCodes[jobs[i].Code] = i
		}
	}
	accepted = make([]int, 0, len(jobs))
	for i := range jobs {
		if culprit, refused := refusedCodes[jobs[i].Code]; refused && receipts[i].Err == nil {
			receipts[i].Err = invalid("jobs[%d], which has the same partition code, is invalid", culprit)
		}
		if receipts[i].Err == nil {
			accepted, size = append(accepted, i), size+int64(jobs[i].encodedSize())
		}
	}
	return accepted, size
}

// consign groups jobs by partition, keeping their order.
func (g *Grid) consign(ctx context.Context, jobs []Job, places []int, batch Batch) ([]*consignment, error) {
	partitions, err := g.partitions(ctx)
	if err != nil {
		return nil, err
	}
	if p := batch.Partition; p != nil && (*p < 0 || *p >= partitions) {
		return nil, invalid("partition must be from 0 to %d", partitions-1)
	}
	var consignments []*consignment
	// index holds one more than each partition's place in consignments.
	var index [maxPartitions]uint16
	hand := hand{grid: g, partitions: partitions, jobs: len(places)}
	for _, i := range places {
		p, fixed := batch.place(jobs, i, partitions)
		if !fixed {
			p = hand.place(jobs[i].Code, jobs[i].Key)
		}
		if index[p] == 0 {
			consignments = append(consignments, &consignment{
				errand: errand{partition: p}, jobs: make([]int, 0, min(len(places), 16)),
			})
			index[p] = uint16(len(consignments))
		}
		c := consignments[index[p]-1]
		c.jobs, c.size = append(c.jobs, i), c.size+jobs[i].encodedSize()
	}
	return consignments, nil
}

// Commit applies a change in a partition, once, and returns a receipt for each
// job that it enqueues. Those jobs stay in that partition, whatever their code.
func (g *Grid) Commit(ctx context.Context, partition int, change Change) ([]Receipt, error) {
	if err := g.checkPartition(ctx, partition); err != nil {
		return nil, err
	}
	receipts, _, err := g.commit(ctx, opCommit, ID{Partition: partition}, 0, &change)
	return receipts, err
}

func (g *Grid) checkPartition(ctx context.Context, partition int) error {
	partitions, err := g.partitions(ctx)
	if err == nil && (partition < 0 || partition >= partitions) {
		return fmt.Errorf("%w: the cluster has no partition %d", ErrNotFound, partition)
	}
	return err
}

func (g *Grid) commit(ctx context.Context, op byte, by ID, fence uint64, change *Change) (receipts []Receipt, affected int, err error) {
	if err := g.validateChange(change); err != nil {
		return nil, 0, err
	}
	t := g.issue(by.Partition)
	defer g.redeem(by.Partition, t)
	w := newWrite(change.starts(), true, change.size()+64)
	w.request(op, t)
	w.uint(by.Seq)
	w.uint(fence)
	w.change(change)
	reply, err := g.sendOne(ctx, callWrite, by.Partition, w)
	if err != nil {
		return nil, 0, err
	}
	affected, err = readReply(by.Partition, reply, func(_ int, r Receipt) { receipts = append(receipts, r) })
	return receipts, affected, err
}

// Cancel ends a job that has not succeeded. A running one is interrupted, and is
// cancelled once its handler returns, unless that reports success.
func (g *Grid) Cancel(ctx context.Context, id ID) (Status, error) {
	if _, err := g.Commit(ctx, id.Partition, Change{Cancel: []Ref{{ID: id}}}); err != nil {
		return Status{}, err
	}
	status, err := g.Job(ctx, id, cancelPatience)
	if err == nil && status.State == Succeeded {
		err = fmt.Errorf("%w: job %s has succeeded", ErrState, id)
	}
	return status, err
}

// Retry queues a failed or cancelled job again, with a fresh count of attempts.
// It joins the tail of its code, unless it was holding that code.
func (g *Grid) Retry(ctx context.Context, id ID) (Status, error) {
	if err := g.checkPartition(ctx, id.Partition); err != nil {
		return Status{}, err
	}
	_, affected, err := g.commit(ctx, opCommit, id, 0, &Change{Retry: []Ref{{ID: id}}})
	if err != nil {
		return Status{}, err
	}
	status, err := g.Job(ctx, id, 0)
	if err == nil && affected == 0 {
		err = fmt.Errorf("%w: job %s is %s, and only a failed or cancelled job can be retried", ErrState, id, status.State)
	}
	return status, err
}
