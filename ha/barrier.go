package ha

import (
	"context"
	"encoding/binary"

	"go.etcd.io/raft/v3"
)

// Barrier returns once this node is confirmed as the owner of each partition
// and the machine has applied all that was committed before the call. There is
// one error per partition: nil, ErrNotOwner or ctx's. Concurrent calls share rounds.
func (n *Node) Barrier(ctx context.Context, partitions []int) []error {
	verdicts := make(chan verdict, len(partitions))
	partitions = append([]int(nil), partitions...)
	l := n.loop
	l.inbox.post(func() {
		for i, partition := range partitions {
			if g := l.group(partition); g != nil && g.leads() {
				g.reads.waiting = append(g.reads.waiting, reader{verdicts, i})
				l.touch(g)
			} else {
				verdicts <- verdict{i, ErrNotOwner}
			}
		}
	})

	errs, answered := make([]error, len(partitions)), make([]bool, len(partitions))
	giveUp := func(err error) []error {
		for i := range errs {
			if !answered[i] {
				errs[i] = err
			}
		}
		return errs
	}
	for range partitions {
		select {
		case v := <-verdicts:
			errs[v.position], answered[v.position] = v.err, true
		case <-ctx.Done():
			return giveUp(ctx.Err())
		case <-n.ctx.Done():
			return giveUp(ErrNotOwner)
		}
	}
	return errs
}

type verdict struct {
	position int
	err      error
}

type reader struct {
	verdicts chan<- verdict
	position int
}

// reads has one ReadIndex under way at a time. Readers that come meanwhile share the next.
type reads struct {
	waiting, asking []reader
	round           uint64
	index           uint64 // that the round was given, or 0
}

func tell(readers []reader, err error) {
	for _, r := range readers {
		r.verdicts <- verdict{r.position, err}
	}
}

func (r *reads) refuse() {
	r.restart()
	tell(r.waiting, ErrNotOwner)
	r.waiting = nil
}

// restart asks again, since the voters who were asked may be gone.
func (r *reads) restart() {
	r.waiting, r.asking = append(r.waiting, r.asking...), nil
}

// startRead is for the owner only: a lone voter would answer at once, even before it has caught up.
func (g *group) startRead() {
	if r := &g.reads; len(r.waiting) > 0 && r.asking == nil {
		r.asking, r.waiting, r.index = r.waiting, nil, 0
		r.round++
		g.raft.ReadIndex(binary.LittleEndian.AppendUint64(nil, r.round))
	}
}

func (l *loop) finishRead(g *group, states []raft.ReadState) {
	r := &g.reads
	for _, state := range states {
		if binary.LittleEndian.Uint64(state.RequestCtx) == r.round {
			r.index = state.Index
		}
	}
	if readers := r.asking; readers != nil && r.index != 0 && g.handed >= r.index {
		r.asking = nil
		l.node.applier.then(func() error {
			tell(readers, nil)
			return nil
		})
	}
}
