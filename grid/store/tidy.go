package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/dgraph-io/badger/v4"
)

const (
	// reclaimBytes is how much may enter the value log between two reclaims.
	reclaimBytes = 4 * valueLogFileSize
	// staleShare is how much of a value log file must be dead for it to be rewritten.
	staleShare = 0.5
)

// Tidy deletes abandoned spaces and gives dead values' room back to the disk. It
// does the latter after much writing, or, if thorough, after any deletion.
func (db *DB) Tidy(ctx context.Context, thorough bool) error {
	db.mu.Lock()
	hasGarbage := db.hasGarbage
	db.hasGarbage = false
	db.mu.Unlock()
	if hasGarbage {
		if err := db.deleteGarbage(ctx); err != nil {
			return fmt.Errorf("delete dropped partitions: %w", err)
		}
	}
	if db.deletions.Load() == 0 || (!thorough && db.loggedBytes.Load() < reclaimBytes) {
		return nil
	}
	if err := db.reclaim(ctx); err != nil {
		return fmt.Errorf("reclaim disk space: %w", err)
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

// reclaim shrinks the value log. Badger learns which values are dead only by
// compacting, and a tree that holds just pointers to them hardly ever fills.
// Dropping a prefix is its one call that flushes and compacts on demand.
func (db *DB) reclaim(ctx context.Context) error {
	db.deletions.Store(0)
	db.loggedBytes.Store(0)
	nudge := []byte{tagNudge}
	if err := db.commit([]write{{nudge, nudge}}); err != nil {
		return err
	}
	db.writing.Lock()
	err := db.badger.DropPrefix(nudge)
	db.writing.Unlock()
	for err == nil && ctx.Err() == nil {
		err = db.badger.RunValueLogGC(staleShare)
	}
	if errors.Is(err, badger.ErrNoRewrite) {
		return nil
	}
	return err
}
