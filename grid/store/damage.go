package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/dgraph-io/badger/v4/y"

	"github.com/gridnode/gridnode/ha/disk"
	"github.com/gridnode/gridnode/ha/raftlog"
)

// ErrDamaged is wrapped by the error of a store that holds other bytes than were written.
var ErrDamaged = errors.New("the store is damaged")

// verdictFile keeps a store from opening again once Badger may have covered the damage up.
const verdictFile = "DAMAGED"

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %w; %s", ErrDamaged, fmt.Errorf(format, args...), disk.Cure)
}

// Damaged is closed when damage is first found. Every later read and write fails with Err.
func (db *DB) Damaged() <-chan struct{} { return db.found }

// Err returns the damage that was found, if any. A read counts only if Err is nil after it.
func (db *DB) Err() error {
	if first := db.damage.Load(); first != nil {
		return *first
	}
	return nil
}

// note records err if it is damage, and returns it.
func (db *DB) note(err error) error {
	if !errors.Is(err, ErrDamaged) {
		return err
	}
	if db.damage.CompareAndSwap(nil, new(err)) {
		close(db.found)
	}
	return err
}

// condemn notes damage that the next start might not find by itself.
func (db *DB) condemn(what error) error {
	file, err := os.OpenFile(filepath.Join(db.dir, verdictFile), os.O_WRONLY|os.O_CREATE|os.O_SYNC, 0o600)
	if err == nil {
		_, err = file.WriteString(what.Error())
		err = errors.Join(err, file.Close(), raftlog.SyncDir(db.dir))
	}
	return db.note(errors.Join(damaged("%w", what), err))
}

func checkVerdict(dir string) error {
	verdict, err := os.ReadFile(filepath.Join(dir, verdictFile))
	if err == nil {
		return damaged("%s", verdict)
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// openStores holds each open *DB of the process.
var openStores sync.Map

// Badger takes a block with a wrong checksum for the end of its table: a read
// misses keys, and a compaction drops them for good. Its only trace is that it
// words this error, on the goroutine that read the block and before that goes on.
func init() { y.ErrChecksumMismatch = mismatch{} }

type mismatch struct{}

func (mismatch) Error() string {
	blameTable()
	return "checksum mismatch"
}

func blameTable() {
	var cleared []*DB
	found := false
	for key := range openStores.Range {
		db := key.(*DB)
		if db.Err() != nil || db.verifyTables("") != nil {
			found = true
		} else {
			cleared = append(cleared, db)
		}
	}
	if found {
		return
	}
	// The table has been replaced since, or reads well the second time.
	for _, db := range cleared {
		_ = db.condemn(fmt.Errorf("a table (*.sst) in %s had a wrong checksum", db.dir))
	}
}
