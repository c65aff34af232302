package query

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/grid"
	"github.com/gridnode/gridnode/partition"
	"github.com/gridnode/gridnode/query/engine"
	"github.com/gridnode/gridnode/query/rows"
)

// A write may reach a partition more than once, so it leaves a mark there, under
// writtenPrefix and its id, for as long as finished jobs are kept.
const writtenPrefix = "written/"

// digest has a fixed length, so that no mark's key begins another's.
func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

func writeID(r Request) string {
	if r.IdempotencyKey == "" {
		return digest(rand.Text())
	}
	return digest(r.IdempotencyKey, r.SQL, engine.AppendValues(nil, r.Args))
}

// mark returns the number that a write has left, if it has been here.
func mark(s *grid.Snapshot, id string) (n uint64, found bool, err error) {
	stored, err := s.Get(writtenPrefix + id)
	n, _ = binary.Uvarint(stored)
	return n, stored != nil, err
}

func setMark(change *grid.Change, id string, n uint64, first bool) {
	if change.Ops = append(change.Ops, grid.Put(writtenPrefix+id, binary.AppendUvarint(nil, n))); first {
		change.Ops = append(change.Ops, grid.Expire(writtenPrefix+id))
	}
}

// rowKeyPrefix begins the keys that a write gives the rows of a table without a
// key, and appendRowKey ends one. They grow with time, so that new rows go to the last leaf.
func rowKeyPrefix(began time.Time, id string) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(max(began.UnixMicro(), 0))), id[:12]...)
}

func appendRowKey(dst []byte, block uint64, row int) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, uint32(block)), uint32(row))
}

// commit stores the change that prepare makes of the present state of a
// partition. Writes take turns here; the checks in the change cover a change of owner.
func (s *Service) commit(ctx context.Context, snapshot *grid.Snapshot, prepare func(*grid.Change) error) error {
	stored, _ := s.writers.LoadOrStore(snapshot.Partition(), make(chan struct{}, 1))
	turn, _ := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for {
		var change grid.Change
		if err := snapshot.Renew(); err != nil {
			return err
		}
		if err := prepare(&change); err != nil || len(change.Ops) == 0 {
			return err
		}
		if _, err := s.grid.Commit(ctx, snapshot.Partition(), change); !errors.Is(err, grid.ErrConflict) {
			return err
		}
	}
}

// store adds rows to a change, unless they make a global table too large.
func store(change *grid.Change, t *engine.Table, part *rows.Part, changes []rows.Row) error {
	head, err := part.Write(change, changes, t.Version, len(t.Columns))
	if err != nil || !t.Global || head.Bytes <= max(part.Bytes, maxGlobalBytes) {
		return err
	}
	for _, row := range changes {
		if row.Values != nil {
			return engine.Invalid("the table %s would pass %d MiB, the limit of a global table: make it a partitioned one", t.Name, maxGlobalBytes>>20)
		}
	}
	return nil
}

// write sends a transaction to the owner of its partition.
func (l *leader) write() (end api.QueryEnd, err error) {
	env := l.env()
	tx, err := l.script.Transaction(env)
	if err != nil {
		return end, err
	}
	l.planned = true
	p := partition.Of(l.once, l.partitions)
	if len(tx.Partitions) > 0 {
		p = tx.Partitions[0]
	}
	if l.script.Explain {
		l.request.Stale = false
		return end, l.explain([]int{p}, []string{tx.Statements[0].Step()}, nil, false)
	}
	t := l.task(env)
	t.Once = l.once
	request, err := t.encode()
	if err != nil {
		return end, fmt.Errorf("encode the transaction: %w", err)
	}
	answer, err := l.ask(l.ctx, readerTransaction, p, false, request)
	if err != nil {
		return end, err
	}
	changed, _ := binary.Uvarint(answer)
	l.begun = true
	return api.QueryEnd{Partitions: 1, Changed: int64(changed)}, l.out.Head(api.QueryHead{Columns: []string{}, Types: []string{}}, tx.Route)
}

// runTransaction answers with the number of rows changed.
func (s *Service) runTransaction(ctx context.Context, request []byte, snapshot *grid.Snapshot) ([]byte, error) {
	t, script, env, err := s.receive(ctx, request)
	if err != nil {
		return nil, err
	}
	tx, err := script.Transaction(env)
	if err != nil {
		return nil, err
	}
	prefix, keys := rowKeyPrefix(time.Now(), t.Once), 0
	site := engine.Site{
		Partition: snapshot.Partition(), Partitions: env.Partitions,
		Open: func(t *engine.Table) (*rows.Part, error) { return open(snapshot, t) },
		NewKey: func() string {
			keys++
			return string(appendRowKey(prefix, 0, keys))
		},
	}
	var changed uint64
	err = s.commit(ctx, snapshot, func(change *grid.Change) (err error) {
		var repeated bool
		if changed, repeated, err = mark(snapshot, t.Once); repeated || err != nil {
			return err
		}
		drafts, n, err := tx.Run(ctx, s.runtime, site)
		for i := 0; err == nil && i < len(drafts); i++ {
			err = store(change, drafts[i].Table, drafts[i].Part, drafts[i].Rows())
		}
		if err == nil && slices.ContainsFunc(drafts, (*engine.Draft).Stores) {
			err = s.grid.Room(site.Partition)
		}
		changed = uint64(n)
		setMark(change, t.Once, changed, true)
		return err
	})
	return binary.AppendUvarint(nil, changed), err
}
