package store

import (
	"errors"
	"fmt"
	"math"

	"github.com/dgraph-io/badger/v4"
)

// metaShelved is the user meta of a Badger entry whose value is a place.
const metaShelved = 1

func (db *DB) get(key []byte) (value []byte, err error) {
	defer db.shelf.leave(db.shelf.enter())
	err = db.withItem(key, func(item *badger.Item) (err error) {
		value, err = db.valueOf(item, nil)
		return err
	})
	return value, err
}

// withItem calls use with the newest version of the key, unless it is absent.
func (db *DB) withItem(key []byte, use func(*badger.Item) error) error {
	txn := db.badger.NewTransactionAt(math.MaxUint64, false)
	defer txn.Discard()
	item, err := txn.Get(key)
	if damage := db.Err(); damage != nil {
		return damage
	}
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read key %q: %w", key, err)
	}
	return use(item)
}

func (db *DB) valueOf(item *badger.Item, room []byte) ([]byte, error) {
	if at, shelved := placeOf(item); shelved {
		return db.shelved(at, room)
	}
	return item.ValueCopy(nil)
}

func (db *DB) shelved(at place, room []byte) ([]byte, error) {
	value, err := db.shelf.get(at, room)
	return value, db.note(err)
}

func placeOf(item *badger.Item) (at place, shelved bool) {
	if item.UserMeta() != metaShelved {
		return at, false
	}
	// Only a value in Badger's value log can fail to be read, and there is none.
	_ = item.Value(func(encoded []byte) error {
		at = decodePlace(encoded)
		return nil
	})
	return at, true
}

// iterator sees the database as it was when it was made.
type iterator struct {
	*badger.Iterator
	txn *badger.Txn
	db  *DB
	era uint64
	// room is what is left of the memory that a reader has lent.
	room []byte
}

func (db *DB) iterate(prefix []byte) iterator {
	era := db.shelf.enter()
	for {
		version := db.version.Load()
		txn := db.badger.NewTransactionAt(version, false)
		it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
		// Two commits later, a compaction may have discarded that version before the iterator held its tables.
		if db.version.Load() <= version+1 {
			return iterator{Iterator: it, txn: txn, db: db, era: era}
		}
		it.Close()
		txn.Discard()
	}
}

// Valid ends a scan at damage, so whoever scans must look at DB.Err afterwards.
func (it *iterator) Valid() bool { return it.Iterator.Valid() && it.db.Err() == nil }

func (it *iterator) value() ([]byte, error) {
	value, err := it.db.valueOf(it.Item(), it.room)
	it.room = it.room[min(len(value), len(it.room)):]
	return value, err
}

func (it *iterator) close() {
	it.Close()
	it.txn.Discard()
	it.db.shelf.leave(it.era)
}
