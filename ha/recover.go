package ha

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gridnode/gridnode/ha/membership"
	"github.com/gridnode/gridnode/ha/raftlog"
)

// The lost copies of a partition may have seen later terms than the survivor. A
// recovery outruns them: it goes on from the number of seconds since TermEpoch,
// and leaps RecoveryLeap terms at least, by which the machine can tell.
const (
	TermEpoch    = 1_735_689_600 // 2025, in Unix time
	RecoveryLeap = 256
)

// Recovery is what Recover did.
type Recovery struct {
	// Dead names the nodes that were declared dead.
	Dead []string
	// Rebuilt lists the partitions rebuilt from a survivor. They may have lost their last writes.
	Rebuilt []int
	// Emptied lists the partitions of which no copy survived.
	Emptied []int
}

type rebuild struct {
	Epoch uint32 `json:"epoch"`
	// Known is the latest epoch that the survey showed.
	Known      uint32 `json:"known"`
	Partitions []int  `json:"partitions"`
}

// Recover declares the nodes that are away dead, and rebuilds each partition
// that has lost its majority from its freshest surviving copy, under a new
// epoch that older copies cannot join. If no partition has, it does nothing.
func (n *Node) Recover(ctx context.Context) (Recovery, error) {
	v := n.view.Load()
	if len(v.plan) == 0 {
		return Recovery{}, ErrNotMember
	}
	s := n.survey(ctx, v, true)
	if s.err != nil {
		return Recovery{}, fmt.Errorf("cannot tell what survives; stop that node or try again: %w", s.err)
	}

	var done Recovery
	work, dead := map[NodeID][]int{}, map[NodeID]string{}
	epochs := make([]uint32, len(s.reports))
	for id, reports := range s.reports {
		line := freshestLineup(reports).Lineup
		absent := line.absent(func(s seat) bool {
			return slices.ContainsFunc(reports, func(r report) bool { return r.Replica == s.ID })
		})
		// A recovery that was cut short has rebuilt partitions without publishing their epoch.
		epochs[id] = epochOf(line.Version)
		switch heir := NodeID(v.plan[id].Owner); {
		case len(reports) == 0 && heir == "":
			return Recovery{}, errors.New("no running node can hold partitions: start one with a weight above 0")
		case len(reports) == 0:
			work[heir], done.Emptied = append(work[heir], id), append(done.Emptied, id)
		case absent != nil:
			heir = slices.MaxFunc(reports, compareLogs).node
			work[heir], done.Rebuilt = append(work[heir], id), append(done.Rebuilt, id)
		}
		for _, s := range absent {
			if !v.isLive(s.Node) {
				dead[s.Node] = s.Name
			}
		}
	}
	if len(work) == 0 {
		return done, n.adoptEpochs(epochs)
	}

	n.roster.expelAbsent()
	for _, m := range v.members {
		if !m.live && (!m.out || m.Phase != membership.Left) {
			dead[NodeID(m.ID)] = m.Name
		}
	}
	for _, name := range dead {
		done.Dead = append(done.Dead, name)
	}
	slices.Sort(done.Dead)

	// The clock keeps apart two recoveries that know nothing of each other.
	known := max(n.roster.introduce().Epoch, latestEpoch(epochs))
	epoch := max(uint32(time.Now().Unix()), known+1)
	// The epochs are published last, or a survivor would set aside the very copy to rebuild from.
	for node, partitions := range work {
		if _, err := call[none](ctx, n, node, methodRebuild, rebuild{epoch, known, partitions}); err != nil {
			return Recovery{}, fmt.Errorf("rebuild on %s; run recover again: %w", v.nameOf(node, ""), err)
		}
		for _, id := range partitions {
			epochs[id] = epoch
		}
	}
	if err := n.adoptEpochs(epochs); err != nil {
		return Recovery{}, err
	}
	n.announce(ctx)
	n.logger.Warn("recovered partitions that had lost their majority", "dead", done.Dead, "rebuilt", len(done.Rebuilt), "emptied", len(done.Emptied))
	return done, nil
}

func compareLogs(a, b report) int {
	return cmp.Or(cmp.Compare(epochOf(a.Replica), epochOf(b.Replica)), cmp.Compare(a.LastTerm, b.LastTerm), cmp.Compare(a.LastIndex, b.LastIndex))
}

func (r *roster) expelAbsent() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, other := range r.others {
		other.out = !other.live
	}
	r.touch()
}

func (n *Node) serveRebuild(ctx context.Context, r rebuild) (none, error) {
	l := n.loop
	refusal, err := await(ctx, l, func(reply func(error)) {
		for _, id := range r.Partitions {
			if id < 0 || id >= len(l.slots) || l.slots[id].busy || l.slots[id].receiving {
				reply(fmt.Errorf("partition %d is busy", id))
				return
			}
			// Starting over would use ids again, or begin from a copy that has since moved on.
			if g := l.group(id); l.epoch(id) > r.Known || g != nil && epochOf(g.id) > r.Known {
				reply(errors.New("another recovery came first"))
				return
			}
		}
		for _, id := range r.Partitions {
			l.rebuild(id, r.Epoch)
		}
		l.afterWrite(func() { reply(nil) })
	})
	return none{}, errors.Join(refusal, err)
}

// rebuild makes this node the only voter. Electing itself commits whatever its log holds.
func (l *loop) rebuild(id int, epoch uint32) {
	replica, term := firstID(epoch), uint64(max(epoch, TermEpoch)-TermEpoch)
	var at Position
	if g := l.slots[id].group; g != nil {
		l.close(g)
		at.Index = g.handed
		at.Term, _ = g.log.Term(g.handed) // the log is never cut past what was handed on
		g.log.Rename(replica, max(term, g.log.State().Term+RecoveryLeap))
	} else {
		l.log.Partition(id).Reset(raftlog.State{Replica: replica, Term: max(term, RecoveryLeap)})
	}
	l.openSole(id, at)
}

func latestEpoch(epochs []uint32) uint32 { return slices.Max(append([]uint32{0}, epochs...)) }

// adoptEpochs retires the replicas that a recovery has replaced, and remembers it.
func (n *Node) adoptEpochs(epochs []uint32) error {
	merge := func(own []uint32) []uint32 {
		merged := make([]uint32, max(len(own), len(epochs)))
		copy(merged, own)
		for id, epoch := range epochs {
			merged[id] = max(merged[id], epoch)
		}
		return merged
	}
	if own := n.manifest.read().Epochs; latestEpoch(epochs) == 0 || slices.Equal(merge(own), own) {
		return nil
	}
	n.loop.inbox.post(func() { n.loop.raiseEpochs(merge(n.loop.epochs)) })
	if err := n.manifest.update(func(s *saved) { s.Epochs = merge(s.Epochs) }); err != nil {
		err = fmt.Errorf("save a recovery: %w", err)
		n.fail(err)
		return err
	}
	n.roster.update(func(self *membership.Member) { self.Epoch = max(self.Epoch, latestEpoch(epochs)) })
	return nil
}

func (l *loop) raiseEpochs(epochs []uint32) {
	l.epochs = epochs
	for g := range l.groups {
		if epochOf(g.id) < l.epoch(g.partition) {
			l.retire(g, true)
		}
	}
}

func (l *loop) epoch(partition int) uint32 {
	if partition < len(l.epochs) {
		return l.epochs[partition]
	}
	return 0
}

// setAside saves a replica's snapshot in the data folder.
func (n *Node) setAside(partition int) error {
	if err := n.shipping.Acquire(n.ctx, 1); err != nil {
		return err
	}
	defer n.shipping.Release(1)
	at, body, err := n.machine.Snapshot(partition)
	if err != nil {
		return err
	}
	defer body.Close()
	dir := filepath.Join(n.cfg.Dir, "set-aside")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, fmt.Sprintf("partition-%d-term-%d-entry-%d.snapshot", partition, at.Term, at.Index))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, body)
	if err := errors.Join(err, file.Sync(), file.Close(), raftlog.SyncDir(dir)); err != nil {
		return err
	}
	n.logger.Warn("set aside a copy that a recovery has replaced", "partition", partition, "file", path)
	return nil
}
