package store

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/dgraph-io/badger/v4"
)

// smallFile is what a file counts as at least, so that small ones are merged.
const smallFile = 256 << 10

// reclaim gives back the shelf's files that are mostly dead, after copying what
// still lives in them.
func (db *DB) reclaim(ctx context.Context) error {
	db.shelvedBytes.Store(0)
	stale := db.staleFiles(ctx)
	if len(stale) == 0 || ctx.Err() != nil {
		return nil
	}
	db.writing.Lock()
	if open := db.shelf.open; open != nil && stale[open.number] {
		db.shelf.open = nil
	}
	db.writing.Unlock()

	// From here on nothing new points to a stale file, so one pass finds all that does.
	var moves []move
	var cost int64
	for key, at := range db.places(ctx) {
		if !stale[at.file] {
			continue
		}
		moves = append(moves, move{slices.Clone(key), at})
		if cost += db.streamedCost(write{key: key}, int(at.size)); cost >= db.transactionRoom()/2 {
			if err := db.move(moves); err != nil {
				return err
			}
			moves, cost = nil, 0
		}
	}
	if err := db.move(moves); err != nil || ctx.Err() != nil {
		return err
	}
	// A key that the scan missed would lose its value.
	if err := db.verifyTables(""); err != nil {
		return err
	}
	db.shelf.retire(stale)
	return db.shelf.removeRetired()
}

func (db *DB) staleFiles(ctx context.Context) map[uint32]bool {
	db.writing.Lock()
	sizes, open := db.shelf.sizes(), db.shelf.open
	db.writing.Unlock()
	live := map[uint32]int64{}
	for _, at := range db.places(ctx) {
		live[at.file] += int64(at.size)
	}
	stale := map[uint32]bool{}
	emptiestFirst := slices.SortedFunc(maps.Keys(sizes), func(a, b uint32) int { return cmp.Compare(live[a], live[b]) })
	var copied int64
	for _, number := range emptiestFirst {
		size := sizes[number]
		if open != nil && number == open.number && size < smallFile || live[number] >= max(size, smallFile)/2 {
			continue
		}
		// Copies take room before they free any, so a nearly full disk gets them a few at
		// a time, and only once the files that need none are gone.
		if db.disk.Low() && (copied > loadBytes || copied == 0 && len(stale) > 0 && live[number] > 0) {
			db.changed.Store(true)
			break
		}
		stale[number], copied = true, copied+live[number]
	}
	return stale
}

// places yields every key whose value is on the shelf, until ctx ends.
func (db *DB) places(ctx context.Context) iter.Seq2[[]byte, place] {
	return func(yield func([]byte, place) bool) {
		keys := db.iterate(nil)
		defer keys.close()
		for keys.Rewind(); keys.Valid() && ctx.Err() == nil; keys.Next() {
			if at, shelved := placeOf(keys.Item()); shelved && !yield(keys.Item().Key(), at) {
				return
			}
		}
	}
}

type move struct {
	key  []byte
	from place
}

// move writes values again, unless their keys have changed since they were found.
func (db *DB) move(moves []move) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	var writes []write
	for _, m := range moves {
		err := db.withItem(m.key, func(item *badger.Item) error {
			if at, _ := placeOf(item); at != m.from {
				return nil
			}
			value, err := db.shelved(m.from, nil)
			writes = append(writes, write{m.key, value})
			return err
		})
		if err != nil {
			return err
		}
	}
	return db.commitLocked(writes)
}
