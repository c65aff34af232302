package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/skl"

	"github.com/gridnode/gridnode/ha/raftlog"
)

// journalChunk cuts a journal into values of a size that the store takes.
const journalChunk = 8 << 20

// write with no value is a deletion.
type write struct{ key, value []byte }

// cost is no less than what a write counts toward Badger's bound on a
// transaction's bytes, and large enough that the bound on its keys holds too.
func (w write) cost() int64 {
	const perKey = 20 // two bytes of meta, and the version
	stored := len(w.value)
	if stored >= shelveFrom {
		stored = placeSize
	}
	return int64(max(len(w.key)+stored+perKey, skl.MaxNodeSize))
}

// Write stores the batches in as few synced transactions as Badger allows. Calls
// must not overlap.
func (db *DB) Write(batches []Batch) error {
	pending := transaction{db: db}
	for _, batch := range batches {
		var cost int64
		for _, w := range batch.writes {
			cost += w.cost()
		}
		var err error
		if cost > db.transactionRoom() {
			err = db.writeThroughJournal(batch.writes)
		} else {
			err = pending.add(cost, batch.writes...)
		}
		if err != nil {
			return err
		}
	}
	return pending.flush()
}

func (db *DB) transactionRoom() int64 { return db.badger.MaxBatchSize() * 9 / 10 }

// transaction gathers writes and commits whenever the next ones would not fit.
type transaction struct {
	db     *DB
	writes []write
	cost   int64
}

func (t *transaction) add(cost int64, writes ...write) error {
	if t.cost+cost > t.db.transactionRoom() {
		if err := t.flush(); err != nil {
			return err
		}
	}
	t.writes, t.cost = append(t.writes, writes...), t.cost+cost
	return nil
}

func (t *transaction) flush() error {
	writes := t.writes
	t.writes, t.cost = nil, 0
	return t.db.commit(writes)
}

func (db *DB) commit(writes []write) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	return db.commitLocked(writes)
}

// commitLocked syncs the large values before the tree points to them.
func (db *DB) commitLocked(writes []write) error {
	if err := db.Err(); err != nil || len(writes) == 0 {
		return err
	}
	var large [][]byte
	var shelved int64
	for _, w := range writes {
		if len(w.value) >= shelveFrom {
			large, shelved = append(large, w.value), shelved+int64(len(w.value))
		}
	}
	var places []place
	err := db.disk.Write(shelved, func() (err error) {
		places, err = db.shelf.put(large)
		return err
	})
	if err == nil {
		err = db.disk.Await(0)
	}
	if err != nil {
		return fmt.Errorf("write to the store: %w", err)
	}
	db.shelvedBytes.Add(shelved)
	version := db.version.Load() + 1
	txn := db.badger.NewTransactionAt(version, true)
	defer txn.Discard()
	link := db.nextLink()
	for _, w := range slices.Concat(writes, link[:]) {
		switch {
		case len(w.value) == 0:
			db.deletions.Add(1)
			err = txn.Delete(w.key)
		case len(w.value) >= shelveFrom:
			err = txn.SetEntry(badger.NewEntry(w.key, places[0].encode()).WithMeta(metaShelved))
			places = places[1:]
		default:
			err = txn.Set(w.key, w.value)
		}
		if err != nil {
			return fmt.Errorf("write key %q: %w", w.key, err)
		}
	}
	if err := txn.CommitAt(version, nil); err != nil {
		return fmt.Errorf("commit to the store: %w", err)
	}
	db.commits++
	db.version.Store(version)
	db.badger.SetDiscardTs(version - 1)
	db.changed.Store(true)
	// The commit may have begun a new write-ahead log, whose name Badger does not sync.
	return raftlog.SyncDir(db.dir)
}

// writeThroughJournal makes a batch atomic although it takes several
// transactions: it is first stored whole, as a few large values.
func (db *DB) writeThroughJournal(writes []write) error {
	deletions, err := db.writeJournal(writes)
	if err != nil {
		return err
	}
	pending := transaction{db: db}
	for _, w := range writes {
		if err := pending.add(w.cost(), w); err != nil {
			return err
		}
	}
	if err := pending.flush(); err != nil {
		return err
	}
	return db.commit(deletions)
}

// writeJournal returns the writes that delete the journal again.
func (db *DB) writeJournal(writes []write) (deletions []write, _ error) {
	size := 2
	for _, w := range writes {
		size += len(w.key) + len(w.value) + 2*binary.MaxVarintLen32
	}
	journal := make([]byte, 0, size)
	for _, w := range writes {
		journal = appendWrite(journal, w)
	}
	var chunks []write
	for chunk := range slices.Chunk(appendWrite(journal, write{}), journalChunk) {
		key := binary.BigEndian.AppendUint32([]byte{tagJournal}, uint32(len(chunks)))
		chunks, deletions = append(chunks, write{key, chunk}), append(deletions, write{key: key})
	}
	return deletions, db.commit(chunks)
}

// finishJournal applies the journal that a crash has left, if any, and deletes it.
func (db *DB) finishJournal() error {
	var journal []byte
	var deletions []write
	chunks := db.iterate([]byte{tagJournal})
	defer chunks.close()
	for chunks.Rewind(); chunks.Valid(); chunks.Next() {
		chunk, err := chunks.value()
		if err != nil {
			return err
		}
		journal = append(journal, chunk...)
		deletions = append(deletions, write{key: chunks.Item().KeyCopy(nil)})
	}
	if err := db.Err(); err != nil || journal == nil {
		return err
	}
	if err := db.load(bufio.NewReader(bytes.NewReader(journal)), ""); err != nil {
		return err
	}
	return db.commit(deletions)
}
