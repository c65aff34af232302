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
	if db.reclaimCutShort {
		if err := db.endReclaim(true); err != nil {
			return fmt.Errorf("end an interrupted reclaim: %w", err)
		}
		db.reclaimCutShort = false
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
	if db.deletions.Load() == 0 || (!thorough && db.loggedBytes.Load() < db.reclaimAfter()) {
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

// reclaimAfter grows with the tree, since a reclaim may rewrite all of it.
func (db *DB) reclaimAfter() int64 {
	var tree int64
	for _, level := range db.badger.Levels() {
		tree += level.Size
	}
	return max(reclaimBytes, tree)
}

// reclaim shrinks the value log.
//
// Badger's collector writes back every value whose version is still in the tree,
// even below a deletion. If a compaction then drops the deletion, the key is back.
// So earlier deletions first meet their values, and later ones are kept until they
// have met what was written back.
func (db *DB) reclaim(ctx context.Context) error {
	db.deletions.Store(0)
	db.loggedBytes.Store(0)
	db.keepNewVersions(true)
	if err := errors.Join(db.commit([]write{{reclaimingKey, reclaimingKey}}), db.compact()); err != nil {
		return err
	}
	var err error
	rewritten := false
	for err == nil && ctx.Err() == nil {
		if err = db.badger.RunValueLogGC(staleShare); !errors.Is(err, badger.ErrNoRewrite) {
			rewritten = true
		}
	}
	if errors.Is(err, badger.ErrNoRewrite) {
		err = nil
	}
	return errors.Join(err, db.endReclaim(rewritten))
}

// reclaimingKey is on disk during a reclaim, so that one cut short by a crash is ended at the next start.
var reclaimingKey = []byte{tagReclaiming}

func (db *DB) endReclaim(rewritten bool) error {
	if rewritten {
		if err := db.compact(); err != nil {
			return err
		}
	}
	if err := db.commit([]write{{key: reclaimingKey}}); err != nil {
		return err
	}
	db.keepNewVersions(false)
	return nil
}

// keepNewVersions stops or resumes the discarding of what is committed from now on.
func (db *DB) keepNewVersions(keep bool) {
	db.writing.Lock()
	defer db.writing.Unlock()
	if !db.keepsVersions || !keep {
		db.badger.SetDiscardTs(db.version.Load())
	}
	db.keepsVersions = keep
}

// compact brings all that was written into one level of the tree, which is also
// how Badger learns which values are dead. Dropping a prefix is its one call that
// flushes on demand.
func (db *DB) compact() error {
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
