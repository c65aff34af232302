package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

// journalChunk cuts a journal into values that Badger accepts.
const journalChunk = 8 << 20

// write with no value is a deletion.
type write struct{ key, value []byte }

// cost is no less than what a write counts toward Badger's bound on a
// transaction's bytes, and large enough that the bound on its keys holds too.
func (w write) cost() int64 {
	const perKey = 128
	if len(w.value) >= valueThreshold {
		return int64(len(w.key)) + perKey
	}
	return int64(len(w.key)+len(w.value)) + perKey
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
	if len(writes) == 0 {
		return nil
	}
	db.writing.Lock()
	defer db.writing.Unlock()
	version := db.version.Load() + 1
	txn := db.badger.NewTransactionAt(version, true)
	defer txn.Discard()
	for _, w := range writes {
		var err error
		if len(w.value) == 0 {
			if w.key[0] == tagData {
				db.deletions.Add(1)
			}
			err = txn.Delete(w.key)
		} else {
			err = txn.Set(w.key, w.value)
		}
		if err != nil {
			return fmt.Errorf("write key %q: %w", w.key, err)
		}
		if len(w.value) >= valueThreshold {
			db.loggedBytes.Add(int64(len(w.value)))
		}
	}
	if err := txn.CommitAt(version, nil); err != nil {
		return fmt.Errorf("commit to the store: %w", err)
	}
	db.version.Store(version)
	if !db.keepsVersions {
		db.badger.SetDiscardTs(version - 1)
	}
	return nil
}

// writeThroughJournal makes a batch atomic although it takes several
// transactions: it is first stored whole, as a few large values.
func (db *DB) writeThroughJournal(writes []write) error {
	if err := db.writeJournal(writes); err != nil {
		return err
	}
	return db.finishJournal()
}

func (db *DB) writeJournal(writes []write) error {
	var journal []byte
	for _, w := range writes {
		journal = appendWrite(journal, w)
	}
	var chunks []write
	for chunk := range slices.Chunk(appendWrite(journal, write{}), journalChunk) {
		chunks = append(chunks, write{binary.BigEndian.AppendUint32([]byte{tagJournal}, uint32(len(chunks))), chunk})
	}
	return db.commit(chunks)
}

// finishJournal applies the journal, if there is one, and deletes it.
func (db *DB) finishJournal() error {
	var journal []byte
	var deletions []write
	chunks := db.iterate([]byte{tagJournal})
	defer chunks.close()
	for chunks.Rewind(); chunks.Valid(); chunks.Next() {
		chunk, err := valueOf(chunks.Item())
		if err != nil {
			return err
		}
		journal = append(journal, chunk...)
		deletions = append(deletions, write{key: chunks.Item().KeyCopy(nil)})
	}
	if journal == nil {
		return nil
	}
	if err := db.load(bufio.NewReader(bytes.NewReader(journal)), ""); err != nil {
		return err
	}
	return db.commit(deletions)
}
