package ha

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

const (
	// maxShipments bounds the snapshots that a node sends at once, and so the bytes in flight.
	maxShipments = 8
	shipPause    = 200 * time.Millisecond
)

// shipment is the header of a snapshot's stream.
type shipment struct {
	Partition int      `json:"partition"`
	To        uint64   `json:"to"`
	At        Position `json:"at"`
}

// shipToLaggards serves the replicas whose next entry has been cut from the log.
func (l *loop) shipToLaggards(g *group) {
	g.lagging = false
	g.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if id != g.id && progress.Next <= g.log.State().BaseIndex {
			l.ship(g, id)
		}
	})
}

// ship sends a replica a snapshot, unless one is on its way. A leader may have
// to do so before it is the owner, to commit anything at all.
func (l *loop) ship(g *group, to uint64) {
	n, term, receiver := l.node, g.term, g.lineup.byID(to)
	if !g.leads() || receiver.ID == 0 || l.down[receiver.Node] || g.shipments[to] != nil {
		return
	}
	ctx, cancel := context.WithCancel(n.ctx)
	if g.shipments == nil {
		g.shipments = map[uint64]context.CancelFunc{}
	}
	g.shipments[to] = cancel
	send := func() {
		defer cancel()
		index, err := n.sendSnapshot(ctx, g.partition, receiver)
		if err != nil && pause(ctx, shipPause) {
			n.logger.Debug("a snapshot did not arrive", "partition", g.partition, "peer", receiver.Name, "error", err)
		}
		l.inbox.post(func() {
			if g.closed || !g.leads() || g.term != term {
				return
			}
			delete(g.shipments, to)
			if err == nil {
				g.step(&pb.Message{Type: pb.MsgAppResp.Enum(), From: &to, To: &g.id, Term: &term, Index: &index})
				g.verbose = true
				l.touch(g)
			}
		})
	}
	// The machine must first apply the entry that gave the receiver its seat.
	n.applier.then(func() error {
		n.tasks.Go(send)
		return nil
	})
}

// sendSnapshot returns the index that the receiver then has on disk.
func (n *Node) sendSnapshot(ctx context.Context, partition int, to seat) (uint64, error) {
	if err := n.shipping.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer n.shipping.Release(1)
	at, body, err := n.machine.Snapshot(partition)
	if err != nil {
		if ctx.Err() == nil {
			n.logger.Warn("could not read a partition to copy it; will try again", "partition", partition, "error", err)
		}
		return 0, err
	}
	defer body.Close()
	header, err := json.Marshal(shipment{partition, to.ID, at})
	if err != nil {
		return 0, err
	}
	return at.Index, n.transport.Stream(ctx, string(to.Node), header, body)
}

// receiveSnapshot stages the stream beside whatever the node has, and only then swaps it in.
func (n *Node) receiveSnapshot(header []byte, body io.Reader) error {
	var s shipment
	if err := json.Unmarshal(header, &s); err != nil {
		return err
	}
	line, err := decodeLineup(s.At.Group)
	if err != nil {
		return err
	}
	if s.To == 0 || line.byNode(n.self.ID).ID != s.To {
		return errors.New("the snapshot is for another replica")
	}
	if n.disk.Low() {
		return errors.New("this node's disk is nearly full")
	}
	l := n.loop
	refusal, err := ask(n.ctx, l, func() error {
		if err := l.wants(s); err != nil {
			return err
		}
		if l.slots[s.Partition].receiving {
			return errors.New("another snapshot of the partition is arriving")
		}
		l.slots[s.Partition].receiving = true
		return nil
	})
	if err = errors.Join(refusal, err); err != nil {
		return err
	}
	defer l.inbox.post(func() { l.slots[s.Partition].receiving = false })

	staged, err := n.machine.Stage(s.Partition, body)
	if err != nil {
		n.logger.Warn("could not take in a copy of a partition; it will be sent again", "partition", s.Partition, "error", err)
		return err
	}
	var used atomic.Bool
	defer func() {
		if !used.Swap(true) {
			staged.Discard()
		}
	}()
	refusal, err = await(n.ctx, l, func(reply func(error)) {
		l.install(s, line, reply, func() error {
			if used.Swap(true) {
				return ErrClosed
			}
			return staged.Install(s.At)
		})
	})
	return errors.Join(refusal, err)
}

// wants returns why a snapshot is not welcome, if it is not.
func (l *loop) wants(s shipment) error {
	if s.Partition < 0 || s.Partition >= len(l.slots) {
		return ErrNotMember
	}
	g, state := l.slots[s.Partition].group, l.log.Partition(s.Partition).State()
	switch {
	case s.To < state.Replica || s.To == state.Replica && state.Dropped || epochOf(s.To) < l.epoch(s.Partition):
		return errors.New("that replica has been removed")
	case g != nil && g.id < s.To:
		l.retire(g, epochOf(s.To) > epochOf(g.id))
		return errors.New("an earlier replica is being deleted")
	case l.slots[s.Partition].busy:
		return errors.New("the partition is busy")
	case g == nil && l.leaving:
		return errors.New("the node is leaving")
	}
	return nil
}

func (l *loop) install(s shipment, line lineup, reply func(error), install func() error) {
	if err := l.wants(s); err != nil {
		reply(err)
		return
	}
	acknowledge := func() { l.afterWrite(func() { reply(nil) }) }
	if g := l.slots[s.Partition].group; g != nil {
		// A log that agrees with the snapshot may go on past it, and what it has acknowledged must stay.
		if l.advance(g); s.At.Index <= g.commit || g.log.Has(s.At.Index, s.At.Term) {
			acknowledge()
			return
		}
		if g.closed {
			reply(errors.New("that replica has been removed"))
			return
		}
		l.close(g)
	}
	l.slots[s.Partition].busy = true
	l.node.applier.beside(func() error {
		if err := install(); err != nil {
			return fmt.Errorf("install a snapshot of partition %d: %w", s.Partition, err)
		}
		l.inbox.post(func() {
			l.open(s.Partition, line, s.At)
			acknowledge()
		})
		return nil
	})
}
