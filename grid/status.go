package grid

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Job returns a job's status. With a wait it returns as soon as the job has
// ended, or as it stands when the wait is over.
func (g *Grid) Job(ctx context.Context, id ID, wait time.Duration) (Status, error) {
	if err := g.checkPartition(ctx, id.Partition); err != nil {
		return Status{}, err
	}
	if wait > 0 {
		waiting, cancel := context.WithTimeout(ctx, wait)
		var w writer
		w.uint(id.Seq)
		// The read below tells the outcome, and meets any fault again.
		_, _ = g.sendOne(waiting, callAwait, id.Partition, w)
		cancel()
	}
	view, err := g.Read(ctx, id.Partition, Query{Jobs: []Ref{{ID: id}}})
	if err != nil {
		return Status{}, err
	}
	if view.Jobs[0] == nil {
		return Status{}, fmt.Errorf("%w: %s", ErrNotFound, id)
	}
	return *view.Jobs[0], nil
}

// await returns nil once the job has ended or is gone.
func (r *replica) await(ctx context.Context, message reader) error {
	for {
		var seq uint64
		var watcher chan struct{}
		err := r.asOwner(func(l *ledger) {
			request := message
			if seq = l.resolve(Ref{ID: ID{Seq: request.uint()}}); seq == 0 || l.view(seq).state.Ended() {
				return
			}
			if r.watchers == nil {
				r.watchers = map[uint64][]chan struct{}{}
			}
			watcher = make(chan struct{})
			r.watchers[seq] = append(r.watchers[seq], watcher)
		})
		if watcher == nil {
			return err
		}
		select {
		case <-watcher:
		case <-ctx.Done():
			r.unwatch(seq, watcher)
			return errNotOwner
		}
	}
}

func (r *replica) unwatch(seq uint64, watcher chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if rest := slices.DeleteFunc(r.watchers[seq], func(c chan struct{}) bool { return c == watcher }); len(rest) > 0 {
		r.watchers[seq] = rest
	} else {
		delete(r.watchers, seq)
	}
}

func (l *ledger) writeStatus(w *writer, seq uint64, s *slot, withPayload bool) {
	body := l.body(seq, s)
	if !withPayload {
		body = body[:len(body)-len(decodeBody(body).Payload)]
	}
	var node string
	if s.runner != (runner{}) {
		node = s.runner.Value().Name
	}
	var note []byte
	if s.flags.has(flagNote) {
		note = l.get(numberKey(prefixNote, seq))
	}
	w.bytes(body)
	w.uint(uint64(s.flags))
	w.uint(uint64(s.maxAttempts))
	w.uint(seq)
	w.byte(byte(s.state))
	w.uint(uint64(s.attempts))
	w.string(node)
	w.instant(s.created)
	w.instant(s.at)
	w.bytes(note)
}

func (r *reader) status(partition int) Status {
	s := Status{
		Job: decodeJob(r.bytes(), flags(r.uint()), uint32(r.uint())),
		ID:  ID{partition, r.uint()}, State: State(r.byte()), Attempts: int(r.uint()),
		Node: r.string(), CreatedAt: r.instant().time(),
	}
	if at := r.instant().time(); s.State.Ended() {
		s.EndedAt = at
	} else {
		s.DueAt = at
	}
	if note := r.bytes(); s.State == Succeeded {
		s.Result = note
	} else {
		s.Error = string(note)
	}
	return s
}

// Counts returns the jobs in each state, over the cluster.
func (g *Grid) Counts(ctx context.Context) (total Counts, err error) {
	errands, err := g.sendToAll(ctx, callCount, nil)
	if err != nil {
		return total, err
	}
	err = guard(func() {
		for _, e := range errands {
			r := reader(e.reply)
			for _, sum := range [...]*int64{&total.Queued, &total.Running, &total.Succeeded, &total.Failed, &total.Cancelled, &total.Runnable, &total.Accepted} {
				*sum += r.int()
			}
		}
	})
	return total, err
}

func (l *ledger) answerCount() (w writer) {
	for _, n := range l.jobs[Queued:] {
		w.int(n)
	}
	w.int(int64(l.runnable() + l.lanes[laneSuspect].length))
	w.int(int64(l.lastSeq))
	return w
}
