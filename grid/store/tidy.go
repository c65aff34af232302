package store

import (
	"context"
	"fmt"
)

const (
	// reclaimBytes is how much may be shelved between two reclaims.
	reclaimBytes = 8 * shelfFileSize
	// compactFrom deletions are worth a compaction, if there is also one for each
	// bytesPerDeletion of the tree, all of which it may rewrite.
	compactFrom      = 10_000
	bytesPerDeletion = 512
)

// Tidy checks a table, deletes abandoned spaces and gives dead values' room back to the disk. It
// does the latter after much writing, or, if thorough, after any. Calls must not overlap.
func (db *DB) Tidy(ctx context.Context, thorough bool) error {
	if err := db.scrub(); err != nil {
		return fmt.Errorf("check the store: %w", err)
	}
	if err := db.shelf.removeRetired(); err != nil {
		return fmt.Errorf("reclaim disk space: %w", err)
	}
	db.mu.Lock()
	hasGarbage := db.hasGarbage
	db.hasGarbage = false
	db.mu.Unlock()
	if hasGarbage {
		if err := db.deleteGarbage(ctx); err != nil {
			return fmt.Errorf("delete dropped partitions: %w", err)
		}
	}
	tree := db.treeBytes()
	if deletions := db.deletions.Load(); thorough && !db.disk.Low() && deletions >= max(compactFrom, tree/bytesPerDeletion) {
		if err := db.compact(); err != nil {
			return fmt.Errorf("compact the store: %w", err)
		}
	}
	// A reclaim reads the whole tree, so the larger that is, the rarer.
	if db.shelvedBytes.Load() >= max(reclaimBytes, tree) || thorough && db.changed.Swap(false) {
		if err := db.reclaim(ctx); err != nil {
			return fmt.Errorf("reclaim disk space: %w", err)
		}
	}
	return nil
}

func (db *DB) deleteGarbage(ctx context.Context) error {
	pending := transaction{db: db}
	keys := db.iterate([]byte{tagData})
	defer keys.close()
	for keys.Rewind(); keys.Valid() && ctx.Err() == nil; {
		w := write{key: keys.Item().KeyCopy(nil)}
		g := generation(w.key[:generationSize])
		db.mu.Lock()
		live := db.live[g]
		db.mu.Unlock()
		if live {
			// No partition's key begins with this byte.
			keys.Seek([]byte(g + "\xff"))
			continue
		}
		if err := pending.add(w.cost(), w); err != nil {
			return err
		}
		keys.Next()
	}
	return pending.flush()
}

func (db *DB) treeBytes() (bytes int64) {
	for _, level := range db.badger.Levels() {
		bytes += level.Size
	}
	return bytes
}

// compact brings all that was written into one level of the tree, which drops
// deleted keys. Dropping a prefix is Badger's one call that flushes on demand.
func (db *DB) compact() error {
	db.deletions.Store(0)
	nudge := []byte{tagNudge}
	if err := db.commit([]write{{nudge, nudge}}); err != nil {
		return err
	}
	db.writing.Lock()
	err := db.badger.DropPrefix(nudge)
	db.writing.Unlock()
	if err != nil {
		return err
	}
	return db.badger.Flatten(1)
}
